//! Subgroup operations, made of ballots and shuffles.

use naga::BinaryOperator::{
    Add, And, ExclusiveOr, GreaterEqual, InclusiveOr, Modulo, NotEqual, ShiftRight, Subtract,
};
use naga::{CollectiveOperation, GatherMode, MathFunction, Scalar, SubgroupOperation};
use polydev_wgsl::internals::{self, Combine};

use super::number::Number;
use super::{Frame, Lowering};
use crate::code::Given;
use crate::{SUBGROUP_SIZE, lanes};

impl<'a> Lowering<'a> {
    /// The invocation's number in its subgroup.
    pub(super) fn lane(&mut self) -> Number {
        self.binary(Modulo, Number::given(Given::LocalIndex), SUBGROUP_SIZE.into())
    }

    pub(super) fn ballot(&mut self, predicate: Number) -> Number {
        self.compute(lanes::ballot(), Scalar::U32, &[predicate])
    }

    pub(super) fn shuffle(&mut self, value: Number, source: Number) -> Number {
        let mut words = value.registers().map(|word| {
            self.compute(lanes::shuffle(), Scalar::U32, &[Number::word(word), source]).words[0]
        });
        Number::new(value.ty, &mut words)
    }

    fn first_active_lane(&mut self) -> Number {
        let active = self.ballot(true.into());
        self.math(MathFunction::CountTrailingZeros, &[active])
    }

    pub(super) fn source_lane(&mut self, frame: &mut Frame<'a>, mode: GatherMode) -> Number {
        let lane = self.lane();
        let (op, operand) = match mode {
            GatherMode::BroadcastFirst => return self.first_active_lane(),
            GatherMode::QuadSwap(direction) => {
                return self.binary(ExclusiveOr, lane, (direction as u32 + 1).into());
            }
            GatherMode::Broadcast(id) | GatherMode::Shuffle(id) => return self.value(frame, id)[0],
            GatherMode::QuadBroadcast(id) => {
                let (quad, id) = (self.binary(And, lane, (!3u32).into()), self.value(frame, id)[0]);
                return self.binary(InclusiveOr, quad, id);
            }
            GatherMode::ShuffleDown(delta) => (Add, delta),
            GatherMode::ShuffleUp(delta) => (Subtract, delta),
            GatherMode::ShuffleXor(mask) => (ExclusiveOr, mask),
        };
        let operand = self.value(frame, operand)[0];
        self.binary(op, lane, operand)
    }

    /// A scan, in which the lanes that are not active hold a number that changes nothing.
    pub(super) fn collective(
        &mut self,
        op: SubgroupOperation,
        kind: CollectiveOperation,
        value: Number,
    ) -> Number {
        if value.ty == Scalar::F16 {
            let wide = self.convert(value, Scalar::F32);
            let wide = self.collective(op, kind, wide);
            return self.convert(wide, Scalar::F16);
        }
        let neutral = internals::neutral(op, value.ty).map(Number::literal).unwrap_or_else(|| {
            let first = self.first_active_lane();
            self.shuffle(value, first)
        });
        let (lane, active) = (self.lane(), self.ballot(true.into()));
        let own_bit = self.binary(ShiftRight, active, lane);
        let own_bit = self.binary(And, own_bit, 1u32.into());
        let is_active = self.binary(NotEqual, own_bit, 0u32.into());

        let earlier = |this: &mut Self, value: Number, distance: u32| {
            let source = this.binary(Subtract, lane, distance.into());
            let (exists, theirs) =
                (this.binary(GreaterEqual, lane, distance.into()), this.shuffle(value, source));
            this.select(exists, theirs, neutral)
        };
        let mut total = self.select(is_active, value, neutral);
        for distance in (0..SUBGROUP_SIZE.ilog2()).map(|power| 1 << power) {
            let before = earlier(self, total, distance);
            total = match Combine::of(op) {
                Combine::Operator(op) => self.binary(op, before, total),
                Combine::Function(function) => self.math(function, &[before, total]),
            };
        }
        match kind {
            CollectiveOperation::Reduce => self.shuffle(total, (SUBGROUP_SIZE - 1).into()),
            CollectiveOperation::InclusiveScan => total,
            CollectiveOperation::ExclusiveScan => earlier(self, total, 1),
        }
    }
}
