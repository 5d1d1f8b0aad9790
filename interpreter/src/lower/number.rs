//! One number in each lane, and the steps that compute one.

use std::iter::Map;
use std::ops::Range;

use naga::{Literal, Scalar};

use super::Lowering;
use crate::code::{Effect, Given, Instruction, Register, Step, Work};
use crate::lanes::{self, Lane};

#[derive(Clone, Copy)]
pub(super) struct Number {
    pub(super) ty: Scalar,
    /// The second is zero unless it has 64 bits.
    pub(super) words: [Register; 2],
}

pub(super) fn words_in(ty: Scalar) -> usize {
    usize::from(ty.width).div_ceil(4)
}

impl Number {
    /// Takes as many of `words` as the type has.
    pub(super) fn new(ty: Scalar, words: &mut impl Iterator<Item = Register>) -> Self {
        let mut number = Self::constant(ty, 0);
        number.words.iter_mut().take(words_in(ty)).zip(words).for_each(|(to, word)| *to = word);
        number
    }

    pub(super) fn constant(ty: Scalar, bits: u64) -> Self {
        Self { ty, words: [bits as u32, (bits >> 32) as u32].map(Register::constant) }
    }

    pub(super) fn word(word: Register) -> Self {
        Self { ty: Scalar::U32, words: [word, Register::constant(0)] }
    }

    pub(super) fn given(given: Given) -> Self {
        Self::word(Register::Given(given))
    }

    /// A constant of type `f32` or `f64`.
    pub(super) fn float(ty: Scalar, value: f64) -> Self {
        if ty == Scalar::F64 { value.into() } else { (value as f32).into() }
    }

    pub(super) fn literal(literal: Literal) -> Self {
        match literal {
            Literal::Bool(value) => value.into(),
            Literal::U32(value) => value.into(),
            Literal::I32(value) => value.into(),
            Literal::U64(value) => value.into(),
            Literal::I64(value) => value.into(),
            Literal::F16(value) => value.into(),
            Literal::F32(value) => value.into(),
            Literal::F64(value) => value.into(),
            other => unreachable!("{other:?} is refused"),
        }
    }

    pub(super) fn registers(self) -> impl Iterator<Item = Register> {
        self.words.into_iter().take(words_in(self.ty))
    }

    /// Its bits, if it is a constant.
    pub(super) fn bits(self) -> Option<u64> {
        let [Register::Given(Given::Constant(low)), Register::Given(Given::Constant(high))] =
            self.words
        else {
            return None;
        };
        Some(u64::from(high) << 32 | u64::from(low))
    }

    /// The same words as another type.
    pub(super) fn of_type(self, ty: Scalar) -> Self {
        Self { ty, ..self }
    }
}

impl<T: Lane> From<T> for Number {
    fn from(value: T) -> Self {
        Self::constant(T::SCALAR, value.to_words())
    }
}

impl Lowering<'_> {
    /// Adds a step, and gives its outputs.
    pub(super) fn step(
        &mut self,
        work: Work,
        effect: Effect,
        outputs: usize,
        inputs: impl IntoIterator<Item = Register>,
    ) -> Map<Range<u32>, fn(u32) -> Register> {
        let first = self.code.temporaries;
        self.code.temporaries += outputs as u32;
        let results = (first..self.code.temporaries).map(Register::Temporary as _);
        let operands = results.clone().chain(inputs).collect();
        self.add(Instruction::Step(Step { work, operands, outputs, effect, assigning: None }));
        results
    }

    pub(super) fn add(&mut self, instruction: Instruction<Register>) {
        self.code.instructions.push(instruction);
    }

    pub(super) fn compute(&mut self, work: Work, result: Scalar, arguments: &[Number]) -> Number {
        let inputs = arguments.iter().flat_map(|argument| argument.registers());
        Number::new(result, &mut self.step(work, Effect::Computes, words_in(result), inputs))
    }

    /// Applies `function` in each lane. The arguments have as many words as `A` has.
    pub(super) fn map<A: Lane, R: Lane, const N: usize>(
        &mut self,
        arguments: [Number; N],
        function: impl Fn([A; N]) -> R + Send + Sync + 'static,
    ) -> Number {
        debug_assert!(arguments.iter().all(|argument| words_in(argument.ty) == A::WORDS));
        self.compute(lanes::map(function), R::SCALAR, &arguments)
    }

    /// As [`Self::map`], for a function that is too slow or rare to be worth a loop of its own.
    pub(super) fn call_each<A: Lane, R: Lane, const N: usize>(
        &mut self,
        arguments: [Number; N],
        function: fn([A; N]) -> R,
    ) -> Number {
        self.map(arguments, function)
    }

    pub(super) fn select(&mut self, condition: Number, accept: Number, reject: Number) -> Number {
        let mut words = accept.registers().zip(reject.registers()).map(|(accept, reject)| {
            let arguments = [condition, Number::word(accept), Number::word(reject)];
            self.map(arguments, |[mask, a, b]: [u32; 3]| a & mask | b & !mask).words[0]
        });
        Number::new(accept.ty, &mut words)
    }
}
