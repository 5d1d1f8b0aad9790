//! The built-ins that pack a vector into one `u32`, and those that unpack it.

use naga::{BinaryOperator, MathFunction as M, Scalar};

use super::{Library, Numeric, Op, Value};

/// How one component is held in its share of the 32 bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// The low bits of an integer.
    Truncated,
    /// An integer clamped to what fits.
    Clamped,
    /// A number from 0 or -1 to 1, scaled to the range of the integer.
    Normalized,
}

/// A layout of components in a `u32`.
#[derive(Clone, Copy)]
pub struct Packing {
    /// How many there are.
    pub lanes: usize,
    /// How each is held.
    pub encoding: Encoding,
    /// `i32` if that is as a signed integer, and else `u32`.
    pub integer: Scalar,
}

impl Packing {
    /// The layout that `function` packs to or unpacks from.
    pub fn of(function: M) -> Option<Self> {
        use Encoding::{Clamped, Normalized, Truncated};
        let (lanes, encoding, integer) = match function {
            M::Pack4x8snorm | M::Unpack4x8snorm => (4, Normalized, Scalar::I32),
            M::Pack4x8unorm | M::Unpack4x8unorm => (4, Normalized, Scalar::U32),
            M::Pack2x16snorm | M::Unpack2x16snorm => (2, Normalized, Scalar::I32),
            M::Pack2x16unorm | M::Unpack2x16unorm => (2, Normalized, Scalar::U32),
            M::Pack4xI8 | M::Unpack4xI8 => (4, Truncated, Scalar::I32),
            M::Pack4xU8 | M::Unpack4xU8 => (4, Truncated, Scalar::U32),
            M::Pack4xI8Clamp => (4, Clamped, Scalar::I32),
            M::Pack4xU8Clamp => (4, Clamped, Scalar::U32),
            _ => return None,
        };
        Some(Self { lanes, encoding, integer })
    }

    fn bits(self) -> usize {
        32 / self.lanes
    }

    /// The least and the greatest integer that a lane holds.
    pub fn range(self) -> (i32, i32) {
        let count = 1 << self.bits();
        if self.integer == Scalar::I32 { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    fn unpacked(self) -> Numeric {
        let is_real = self.encoding == Encoding::Normalized;
        Numeric::vector(if is_real { Scalar::F32 } else { self.integer }, self.lanes)
    }
}

impl Library<'_> {
    /// Applies `op` if it is such a built-in.
    pub(super) fn packing(&mut self, op: Op, args: &[&Value]) -> Option<Value> {
        let Op::Math(function) = op else { return None };
        Some(match function {
            M::Pack2x16float => {
                let halves = self.convert(args[0], Scalar::F16);
                self.bitcast(&halves, Scalar::U32.into())
            }
            M::Unpack2x16float => {
                let halves = self.bitcast(args[0], Numeric::vector(Scalar::F16, 2));
                self.convert(&halves, Scalar::F32)
            }
            M::Dot4I8Packed | M::Dot4U8Packed => {
                let unpack =
                    if function == M::Dot4I8Packed { M::Unpack4xI8 } else { M::Unpack4xU8 };
                let (a, b) = (self.apply(unpack, &args[..1]), self.apply(unpack, &args[1..]));
                self.apply(M::Dot, &[&a, &b])
            }
            _ if args[0].ty.is_scalar() => {
                let format = Packing::of(function)?;
                self.formula(op, args, format.unpacked(), |library, _| library.unpack(format))
            }
            _ => {
                let format = Packing::of(function)?;
                self.formula(op, args, Scalar::U32, |library, args| library.pack(format, &args[0]))
            }
        })
    }

    fn pack(&mut self, format: Packing, vector: &Value) -> Value {
        let mask = (1 << format.bits()) - 1;
        let fields = vector.parts().into_iter().enumerate().map(|(lane, part)| {
            let (integer, shift) = (self.encode(format, part).code, lane * format.bits());
            Value::new(format!("((u32){integer} & {mask:#x}u) << {shift}"), Scalar::U32)
        });
        let fields = fields.collect();
        self.fold(BinaryOperator::InclusiveOr, fields)
    }

    fn encode(&mut self, format: Packing, part: Value) -> Value {
        let integer = format.integer;
        match format.encoding {
            Encoding::Truncated => part,
            Encoding::Clamped => {
                let (low, high) = format.range();
                let [low, high] = [low, high].map(|bound| Value::new(bound.to_string(), integer));
                self.apply(M::Clamp, &[&part, &low, &high])
            }
            Encoding::Normalized => {
                let (low, high) = format.range();
                let [least, one] = [low.signum(), 1].map(|n| self.float(n.into(), Scalar::F32));
                let unit = self.apply(M::Clamp, &[&part, &least, &one]).code;
                let scaled = Value::new(format!("0.5f + {high}.0f * {unit}"), Scalar::F32);
                let rounded = self.apply(M::Floor, &[&scaled]).code;
                Value::new(format!("({}){rounded}", self.numeric(integer)), integer)
            }
        }
    }

    /// Unpacks the parameter `a`.
    fn unpack(&mut self, format: Packing) -> Value {
        let integer = format.integer;
        let (ty, spare) = (self.numeric(integer), 32 - format.bits());
        let parts = (0..format.lanes).map(|lane| {
            let field = format!("({ty})(a << {}) >> {spare}", spare - lane * format.bits());
            let Encoding::Normalized = format.encoding else {
                return Value::new(field, integer);
            };
            let unit = format!("(f32)({field}) / {}.0f", format.range().1);
            self.apply(M::Max, &[&Value::new(unit, Scalar::F32), &Value::new("-1.0f", Scalar::F32)])
        });
        let parts: Vec<_> = parts.collect();
        self.assemble(format.unpacked(), &parts)
    }
}
