//! Operators, conversions and built-in functions of single numbers. Only conversions see an `f16`.

use half::f16;
use naga::proc::min_max_float_representable_by;
use naga::{BinaryOperator as B, MathFunction as M, Scalar, ScalarKind, UnaryOperator};

use super::Lowering;
use super::number::Number;
use crate::lanes::Lane;

/// Evaluates `$body` with `$T` as the Rust type of a scalar.
macro_rules! with_type {
    (floats $($rest:tt)*) => { with_type!([F32 f32, F64 f64] $($rest)*) };
    (integers $($rest:tt)*) => { with_type!([I32 i32, U32 u32, I64 i64, U64 u64] $($rest)*) };
    (numbers $($rest:tt)*) => {
        with_type!([I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64] $($rest)*)
    };
    ([$($name:ident $ty:ty),*] $T:ident = $scalar:expr => $body:expr) => {
        match $scalar {
            $(Scalar::$name => {
                type $T = $ty;
                $body
            })*
            other => unreachable!("{other:?} has no such operation"),
        }
    };
}

impl Lowering<'_> {
    pub(super) fn unary(&mut self, op: UnaryOperator, a: Number) -> Number {
        match op {
            UnaryOperator::Negate if a.ty.kind == ScalarKind::Float => {
                with_type!(floats T = a.ty => self.map([a], |[a]: [T; 1]| -a))
            }
            UnaryOperator::Negate => self.binary(B::Subtract, Number::constant(a.ty, 0), a),
            _ => self.binary(B::ExclusiveOr, a, Number::constant(a.ty, u64::MAX)),
        }
    }

    pub(super) fn binary(&mut self, op: B, a: Number, b: Number) -> Number {
        if a.ty == Scalar::BOOL {
            let result = self.binary(op, a.of_type(Scalar::U32), b.of_type(Scalar::U32));
            return result.of_type(Scalar::BOOL);
        }
        let result = match op {
            B::Greater => self.binary(B::Less, b, a),
            B::GreaterEqual => self.binary(B::LessEqual, b, a),
            B::Less => with_type!(numbers T = a.ty => self.map([a, b], |[a, b]: [T; 2]| a < b)),
            B::LessEqual => {
                with_type!(numbers T = a.ty => self.map([a, b], |[a, b]: [T; 2]| a <= b))
            }
            B::Equal => with_type!(numbers T = a.ty => self.map([a, b], |[a, b]: [T; 2]| a == b)),
            B::NotEqual => {
                with_type!(numbers T = a.ty => self.map([a, b], |[a, b]: [T; 2]| a != b))
            }
            B::Add if let Some(sum) = self.add_product(a, b).or_else(|| self.add_product(b, a)) => {
                sum
            }
            _ if a.ty.kind == ScalarKind::Float => self.real_arithmetic(op, a, b),
            _ => self.integer_arithmetic(op, a, b),
        };
        if op == B::Multiply {
            self.products.insert(result.words[0], [a, b]);
        }
        result
    }

    /// A product and a sum in one step, which rounds as the two would.
    fn add_product(&mut self, product: Number, c: Number) -> Option<Number> {
        let &[a, b] = self.products.get(&product.words[0]).filter(|[a, _]| a.ty == c.ty)?;
        Some(match c.ty {
            Scalar::F32 => self.map([a, b, c], |[a, b, c]: [f32; 3]| a * b + c),
            Scalar::U32 | Scalar::I32 => self
                .map([a, b, c], |[a, b, c]: [u32; 3]| a.wrapping_mul(b).wrapping_add(c))
                .of_type(c.ty),
            _ => return None,
        })
    }

    fn real_arithmetic(&mut self, op: B, a: Number, b: Number) -> Number {
        with_type!(floats T = a.ty => match op {
            B::Add => self.map([a, b], |[a, b]: [T; 2]| a + b),
            B::Subtract => self.map([a, b], |[a, b]: [T; 2]| a - b),
            B::Multiply => self.map([a, b], |[a, b]: [T; 2]| a * b),
            B::Divide => self.map([a, b], |[a, b]: [T; 2]| a / b),
            _ => self.call_each([a, b], |[a, b]: [T; 2]| a - b * (a / b).trunc()),
        })
    }

    fn integer_arithmetic(&mut self, op: B, a: Number, b: Number) -> Number {
        let unsigned = Scalar { kind: ScalarKind::Uint, ..a.ty };
        // A shift's count has 32 bits, and the word above those is zero.
        let both = [a, b.of_type(a.ty)];
        let power = b.bits().filter(|b| a.ty == unsigned && b.is_power_of_two());
        match (op, power) {
            (B::Divide, Some(b)) => self.binary(B::ShiftRight, a, b.ilog2().into()),
            (B::Modulo, Some(b)) => self.binary(B::And, a, Number::constant(a.ty, b - 1)),
            (B::Divide | B::Modulo | B::ShiftRight, _) => {
                with_type!(integers T = a.ty => match op {
                    B::Divide => self.call_each(both, |[a, b]: [T; 2]| a.checked_div(b).unwrap_or(a)),
                    B::Modulo => self.call_each(both, |[a, b]: [T; 2]| a.checked_rem(b).unwrap_or(0)),
                    _ => self.map(both, |[a, b]: [T; 2]| a.wrapping_shr(b as _)),
                })
            }
            _ => with_type!([U32 u32, U64 u64] T = unsigned => match op {
                B::Add => self.map(both, |[a, b]: [T; 2]| a.wrapping_add(b)),
                B::Subtract => self.map(both, |[a, b]: [T; 2]| a.wrapping_sub(b)),
                B::Multiply => self.map(both, |[a, b]: [T; 2]| a.wrapping_mul(b)),
                B::ShiftLeft => self.map(both, |[a, b]: [T; 2]| a.wrapping_shl(b as _)),
                B::And | B::LogicalAnd => self.map(both, |[a, b]: [T; 2]| a & b),
                B::InclusiveOr | B::LogicalOr => self.map(both, |[a, b]: [T; 2]| a | b),
                _ => self.map(both, |[a, b]: [T; 2]| a ^ b),
            })
            .of_type(a.ty),
        }
    }

    pub(super) fn convert(&mut self, a: Number, to: Scalar) -> Number {
        use ScalarKind::{Float, Sint, Uint};
        match (a.ty, to) {
            (from, _) if from == to => a,
            (Scalar::I32, Scalar::U32) | (Scalar::U32, Scalar::I32) => a.of_type(to),
            (Scalar::F16, Scalar::F32) => self.map([a], |[a]: [f16; 1]| widen(a)),
            (Scalar::F32, Scalar::F16) => self.map([a], |[a]: [f32; 1]| f16::from_f32(a)),
            (Scalar::BOOL, _) => {
                let bit = self.binary(B::And, a.of_type(Scalar::U32), 1u32.into());
                self.convert(bit, to)
            }
            (from, _) if from.kind == Float && matches!(to.kind, Sint | Uint) => {
                // WGSL clamps to the integers that both types hold exactly. NaN gives zero here.
                let wide = if from == Scalar::F16 { Scalar::F32 } else { from };
                let (low, high) = min_max_float_representable_by(from, to);
                let all = [a, Number::literal(low), Number::literal(high)]
                    .map(|it| self.convert(it, wide));
                with_type!(floats A = wide => with_type!(integers R = to => {
                    self.call_each(all, |[a, low, high]: [A; 3]| {
                        (if a < low { low } else if a > high { high } else { a }) as R
                    })
                }))
            }
            (Scalar::F16, _) | (_, Scalar::F16) => {
                let wide = self.convert(a, Scalar::F32);
                self.convert(wide, to)
            }
            (from, Scalar::BOOL) => self.binary(B::NotEqual, a, Number::constant(from, 0)),
            (from, Scalar::F32) if from.width == 4 => {
                with_type!([I32 i32, U32 u32] A = from => self.map([a], |[a]: [A; 1]| a as f32))
            }
            (from, _) => with_type!(numbers A = from => with_type!(numbers R = to => {
                self.call_each([a], |[a]: [A; 1]| a as R)
            })),
        }
    }

    /// For `modf` and `frexp`, this gives the fraction.
    pub(super) fn math(&mut self, function: M, arguments: &[Number]) -> Number {
        let a = arguments[0];
        match (function, arguments) {
            (M::Clamp, &[_, low, high]) => {
                let raised = self.math(M::Max, &[a, low]);
                self.math(M::Min, &[raised, high])
            }
            (M::Saturate, _) => {
                self.math(M::Clamp, &[a, Number::float(a.ty, 0.0), Number::float(a.ty, 1.0)])
            }
            (M::Min, &[_, b]) => {
                with_type!(numbers T = a.ty => self.map([a, b], |[a, b]: [T; 2]| a.min(b)))
            }
            (M::Max, &[_, b]) => {
                with_type!(numbers T = a.ty => self.map([a, b], |[a, b]: [T; 2]| a.max(b)))
            }
            (M::QuantizeToF16, _) => {
                let narrow = self.convert(a, Scalar::F16);
                self.convert(narrow, a.ty)
            }
            _ if a.ty.kind == ScalarKind::Float => self.real_function(function, arguments),
            _ => self.integer_function(function, arguments),
        }
    }

    /// The other member of what `modf` or `frexp` gives.
    pub(super) fn second_result(&mut self, function: M, a: Number) -> Option<Number> {
        match function {
            M::Modf => Some(self.math(M::Trunc, &[a])),
            M::Frexp => {
                let wide = self.convert(a, Scalar::F64);
                let exponent = self.call_each([wide], |[a]: [f64; 1]| libm::frexp(a).1);
                // naga makes the exponent as wide as the number.
                Some(self.convert(exponent, Scalar { kind: ScalarKind::Sint, ..a.ty }))
            }
            _ => None,
        }
    }

    fn real_function(&mut self, function: M, arguments: &[Number]) -> Number {
        let a = arguments[0];
        with_type!(floats T = a.ty => match (function, arguments) {
            (M::Abs, _) => self.map([a], |[a]: [T; 1]| a.abs()),
            (M::Floor, _) => self.map([a], |[a]: [T; 1]| a.floor()),
            (M::Sqrt, _) => self.map([a], |[a]: [T; 1]| a.sqrt()),
            (M::InverseSqrt, _) => self.map([a], |[a]: [T; 1]| a.sqrt().recip()),
            (M::Fma, &[_, b, c]) => self.map([a, b, c], |[a, b, c]: [T; 3]| a.mul_add(b, c)),
            (M::Mix, &[_, b, c]) => self.map([a, b, c], |[a, b, c]: [T; 3]| a * (1.0 - c) + b * c),
            (M::SmoothStep, &[_, b, c]) => self.call_each([a, b, c], |[a, b, c]: [T; 3]| {
                let t = (c - a) / (b - a);
                let t = if t > 0.0 { t.min(1.0) } else { 0.0 };
                t * t * (3.0 - 2.0 * t)
            }),
            (M::Step, &[_, b]) => self.call_each([a, b], |[a, b]: [T; 2]| T::from(u8::from(a <= b))),
            (M::Pow, &[_, b]) => self.call_each([a, b], |[a, b]: [T; 2]| a.powf(b)),
            (M::Atan2, &[_, b]) => self.call_each([a, b], |[a, b]: [T; 2]| a.atan2(b)),
            (M::Ldexp, &[_, b]) => {
                let b = self.convert(b, a.ty);
                self.call_each([a, b], |[a, b]: [T; 2]| libm::Libm::<T>::ldexp(a, b as i32))
            }
            _ => self.call_each::<T, T, 1>([a], match function {
                M::Sin => |[a]| a.sin(),
                M::Cos => |[a]| a.cos(),
                M::Tan => |[a]| a.tan(),
                M::Asin => |[a]| a.asin(),
                M::Acos => |[a]| a.acos(),
                M::Atan => |[a]| a.atan(),
                M::Sinh => |[a]| a.sinh(),
                M::Cosh => |[a]| a.cosh(),
                M::Tanh => |[a]| a.tanh(),
                M::Asinh => |[a]| libm::Libm::<T>::asinh(a),
                M::Acosh => |[a]| libm::Libm::<T>::acosh(a),
                M::Atanh => |[a]| libm::Libm::<T>::atanh(a),
                M::Exp => |[a]| a.exp(),
                M::Exp2 => |[a]| a.exp2(),
                M::Log => |[a]| a.ln(),
                M::Log2 => |[a]| a.log2(),
                M::Radians => |[a]| a.to_radians(),
                M::Degrees => |[a]| a.to_degrees(),
                M::Ceil => |[a]| a.ceil(),
                M::Round => |[a]| a.round_ties_even(),
                M::Trunc => |[a]| a.trunc(),
                M::Fract => |[a]| a - a.floor(),
                M::Modf => |[a]| a - a.trunc(),
                M::Frexp => |[a]| libm::Libm::<T>::frexp(a).0,
                M::Sign => |[a]| T::from(i8::from(a > 0.0) - i8::from(a < 0.0)),
                other => unreachable!("{other:?} takes no floats"),
            }),
        })
    }

    fn integer_function(&mut self, function: M, arguments: &[Number]) -> Number {
        let a = arguments[0];
        let all = |count: usize| arguments[count].of_type(a.ty);
        with_type!(integers T = a.ty => {
            /// Cuts a field to the bits that exist.
            fn field(offset: T, count: T) -> (u32, u32) {
                let offset = (offset.to_words() as u32).min(T::BITS);
                (offset, (count.to_words() as u32).min(T::BITS - offset))
            }
            match function {
                M::ExtractBits => self.call_each([0, 1, 2].map(all), |[a, offset, count]: [T; 3]| {
                    let (offset, count) = field(offset, count);
                    if count == 0 { 0 } else { a << (T::BITS - offset - count) >> (T::BITS - count) }
                }),
                M::InsertBits => self.call_each([0, 1, 2, 3].map(all), |[a, b, offset, count]: [T; 4]| {
                    let (offset, count) = field(offset, count);
                    let mask = (!T::unbounded_shl(!0, count)).unbounded_shl(offset);
                    a & !mask | b.unbounded_shl(offset) & mask
                }),
                _ => self.call_each::<T, T, 1>([a], match function {
                    M::Abs => |[a]| a.abs_diff(0) as T,
                    M::Sign => |[a]| a.cmp(&0) as T,
                    M::CountOneBits => |[a]| a.count_ones() as T,
                    M::CountLeadingZeros => |[a]| a.leading_zeros() as T,
                    M::CountTrailingZeros => |[a]| a.trailing_zeros() as T,
                    M::FirstTrailingBit => |[a]| if a == 0 { !0 } else { a.trailing_zeros() as T },
                    M::FirstLeadingBit => |[a]| {
                        let magnitude = if a.cmp(&0).is_lt() { !a } else { a };
                        magnitude.checked_ilog2().map_or(!0, |bit| bit as T)
                    },
                    M::ReverseBits => |[a]| a.reverse_bits(),
                    other => unreachable!("{other:?} takes no integers"),
                }),
            }
        })
    }
}

/// Weights are widened far more often than anything is narrowed, and this form has no branch.
#[inline(always)]
fn widen(half: f16) -> f32 {
    const REBIAS: f32 = (1u128 << 112) as f32;
    let bits = u32::from(half.to_bits());
    let (sign, magnitude) = ((bits & 0x8000) << 16, (bits & 0x7fff) << 13);
    let finite = match bits & 0x7c00 {
        0 => (bits & 0x3ff) as i32 as f32 * f16::MIN_POSITIVE_SUBNORMAL.to_f32_const(),
        _ => f32::from_bits(magnitude + (REBIAS.to_bits() - 1f32.to_bits())),
    };
    let is_finite = bits & 0x7c00 != 0x7c00;
    f32::from_bits(
        sign | if is_finite { finite.to_bits() } else { magnitude | f32::INFINITY.to_bits() },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_is_widened_exactly() {
        for half in (0..=u16::MAX).map(f16::from_bits) {
            let (ours, theirs) = (widen(half), half.to_f32());
            assert!(
                ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan(),
                "{half}"
            );
        }
    }
}
