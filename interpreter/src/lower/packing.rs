//! Bitcasts, and the built-ins that pack a vector into one `u32` or unpack it.

use naga::BinaryOperator::{Add, And, Divide, InclusiveOr, Multiply, ShiftLeft, ShiftRight};
use naga::{MathFunction as M, Scalar};
use polydev_wgsl::internals::{Encoding, Packing};

use super::number::Number;
use super::{Lowering, Value};

impl Lowering<'_> {
    /// The same bits as numbers of another type.
    pub(super) fn bitcast(&mut self, value: &[Number], to: Scalar) -> Value {
        if value[0].ty.width == to.width {
            return value.iter().map(|number| number.of_type(to)).collect();
        }
        let words: Value = match value[0].ty {
            Scalar::F16 => value.chunks(2).map(|pair| self.join(pair)).collect(),
            _ => value.iter().flat_map(|it| it.registers()).map(Number::word).collect(),
        };
        if to == Scalar::F16 {
            return words
                .into_iter()
                .flat_map(|it| self.split(it, 2))
                .map(|it| it.of_type(to))
                .collect();
        }
        let mut words = words.into_iter().map(|number| number.words[0]).peekable();
        std::iter::from_fn(|| words.peek().is_some().then(|| Number::new(to, &mut words))).collect()
    }

    /// Applies `function` if it is such a built-in.
    pub(super) fn packing(&mut self, function: M, arguments: &[Value]) -> Option<Value> {
        let first = &arguments[0];
        Some(match function {
            M::Pack2x16float => {
                let halves = self.each(&[first], |this, it| this.convert(it[0], Scalar::F16));
                self.bitcast(&halves, Scalar::U32)
            }
            M::Unpack2x16float => {
                let halves = self.bitcast(first, Scalar::F16);
                self.each(&[halves], |this, it| this.convert(it[0], Scalar::F32))
            }
            M::Dot4I8Packed | M::Dot4U8Packed => {
                let integer = if function == M::Dot4I8Packed { Scalar::I32 } else { Scalar::U32 };
                let [a, b] =
                    [0, 1].map(|index| self.split(arguments[index][0].of_type(integer), 4));
                vec![self.dot(&a, &b)]
            }
            _ if first.len() == 1 => {
                let packing = Packing::of(function)?;
                let fields = self.split(first[0].of_type(packing.integer), packing.lanes);
                self.each(&[fields], |this, it| this.decode(packing, it[0]))
            }
            _ => {
                let packing = Packing::of(function)?;
                let fields = self.each(&[first], |this, it| this.encode(packing, it[0]));
                vec![self.join(&fields)]
            }
        })
    }

    /// One word with an equal share for the low bits of each field.
    fn join(&mut self, fields: &[Number]) -> Number {
        let bits = 32 / fields.len() as u32;
        let placed = (0..).zip(fields).map(|(lane, field)| {
            let low =
                self.binary(And, field.of_type(Scalar::U32), (u32::MAX >> (32 - bits)).into());
            self.binary(ShiftLeft, low, (lane * bits).into())
        });
        let placed: Value = placed.collect();
        self.fold(InclusiveOr, &placed)
    }

    /// The reverse. The fields of a signed word are signed.
    fn split(&mut self, word: Number, lanes: usize) -> Value {
        let bits = 32 / lanes as u32;
        let field = |lane: u32| {
            let top = self.binary(ShiftLeft, word, (32 - bits - lane * bits).into());
            self.binary(ShiftRight, top, (32 - bits).into())
        };
        (0..lanes as u32).map(field).collect()
    }

    fn encode(&mut self, packing: Packing, part: Number) -> Number {
        let (low, high) = packing.range();
        match packing.encoding {
            Encoding::Truncated => part,
            Encoding::Clamped => {
                let [low, high] = [low, high].map(|bound| Number::from(bound).of_type(part.ty));
                self.math(M::Clamp, &[part, low, high])
            }
            Encoding::Normalized => {
                let unit = self.math(M::Clamp, &[part, (low.signum() as f32).into(), 1f32.into()]);
                let scaled = self.binary(Multiply, unit, (high as f32).into());
                let raised = self.binary(Add, scaled, 0.5f32.into());
                let rounded = self.math(M::Floor, &[raised]);
                self.convert(rounded, Scalar::I32)
            }
        }
    }

    fn decode(&mut self, packing: Packing, field: Number) -> Number {
        if packing.encoding != Encoding::Normalized {
            return field;
        }
        let real = self.convert(field, Scalar::F32);
        let unit = self.binary(Divide, real, (packing.range().1 as f32).into());
        self.math(M::Max, &[unit, (-1f32).into()])
    }
}
