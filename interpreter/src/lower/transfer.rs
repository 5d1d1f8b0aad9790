//! Loads, stores and atomics.

use naga::{AtomicFunction, Scalar, ScalarKind, TypeInner};

use super::layout::Measure;
use super::number::{Number, words_in};
use super::place::{Place, Root};
use super::{Lowering, Value};
use crate::code::{Effect, Given, Instruction, Register};
use crate::lanes::{self, Lane};
use crate::memory::{buffers, variables};

/// Neighbouring units of memory, each of which fills one register.
struct Run {
    offset: u64,
    width: u8,
    count: usize,
}

impl Lowering<'_> {
    /// The pieces in which a `ty` moves. They leave out its padding.
    fn runs(&self, ty: &TypeInner) -> Vec<Run> {
        let units = self.layout.numbers(ty).into_iter().flat_map(|(scalar, offset)| {
            (0..words_in(scalar) as u64).map(move |word| (offset + 4 * word, scalar.width.min(4)))
        });
        let (units, mut runs) = (units.collect::<Vec<_>>(), Vec::new());
        for mut rest in units.chunk_by(|a, b| (a.0 + u64::from(a.1), a.1) == *b) {
            while let Some(&(offset, width)) = rest.first() {
                let count = buffers::at_once(width, rest.len());
                runs.push(Run { offset, width, count });
                rest = &rest[count..];
            }
        }
        runs
    }

    /// The type of an atomic that may change, and that a load or store of single words would tear.
    fn wide_atomic(&self, place: &Place, ty: &TypeInner) -> Option<Scalar> {
        match (&place.root, ty) {
            (Root::Buffer { is_constant: false, .. }, &TypeInner::Atomic(ty)) if ty.width == 8 => {
                Some(ty)
            }
            _ => None,
        }
    }

    pub(super) fn load(&mut self, place: &Place, ty: &TypeInner) -> Value {
        if let Some(zero) = self.wide_atomic(place, ty).map(|ty| Number::constant(ty, 0)) {
            return vec![self.atomic(place, AtomicFunction::Add, [zero; 2])];
        }
        let words: Vec<_> = match place.root {
            Root::Buffer { number, is_constant } => self
                .runs(ty)
                .into_iter()
                .flat_map(|run| self.load_run(place, number, is_constant, run))
                .collect(),
            _ => (0..self.layout.size(ty, Measure::Rows))
                .flat_map(|row| self.load_row(place, row))
                .collect(),
        };
        let (mut words, is_in_memory) = (words.into_iter(), place.is_in_memory());
        let numbers =
            self.layout.numbers(ty).into_iter().map(|(ty, _)| match Number::new(ty, &mut words) {
                byte if ty == Scalar::BOOL && is_in_memory => {
                    self.map([byte], |[it]: [u32; 1]| it != 0)
                }
                number => number,
            });
        numbers.collect()
    }

    fn load_run(
        &mut self,
        place: &Place,
        buffer: usize,
        is_constant: bool,
        run: Run,
    ) -> Vec<Register> {
        let (Run { offset, width, count }, (address, operands)) = (&run, place.address(run.offset));
        if is_constant && place.index.is_none() {
            let unit = |unit| {
                let offset = (place.offset + offset + unit * u64::from(*width)) as u32;
                Register::Given(Given::Bytes { buffer: buffer as u32, offset, count: *width })
            };
            return (0..*count as u64).map(unit).collect();
        }
        self.step(
            buffers::load(buffer, address, *width, *count),
            Effect::Computes,
            *count,
            operands,
        )
        .collect()
    }

    fn load_row(&mut self, place: &Place, row: u64) -> Option<Register> {
        let (address, operands) = place.address(row);
        let work = match &place.root {
            Root::Table(table) => variables::look_up(table.clone(), address),
            Root::Variable(rows) if place.index.is_some() => {
                self.mark_indexed(rows);
                variables::load(address)
            }
            _ => {
                let variable = Register::Variable(address.offset as u32);
                return self
                    .step(lanes::map(|[it]: [u32; 1]| it), Effect::Copies, 1, [variable])
                    .next();
            }
        };
        self.step(work, Effect::Computes, 1, operands).next()
    }

    pub(super) fn store(&mut self, place: &Place, ty: &TypeInner, value: &[Number]) {
        if self.wide_atomic(place, ty).is_some() {
            self.atomic(place, AtomicFunction::Exchange { compare: None }, [value[0]; 2]);
            return;
        }
        let mut words = value.iter().flat_map(|number| number.registers());
        match &place.root {
            &Root::Buffer { number, .. } => {
                for Run { offset, width, count } in self.runs(ty) {
                    let (address, operands) = place.address(offset);
                    let inputs = words.by_ref().take(count).chain(operands);
                    drop(self.step(
                        buffers::store(number, address, width, count),
                        Effect::Writes,
                        0,
                        inputs,
                    ));
                }
            }
            Root::Variable(rows) if place.index.is_some() => {
                self.mark_indexed(rows);
                for (row, word) in (0..).zip(words) {
                    let (address, operands) = place.address(row);
                    let inputs = [word].into_iter().chain(operands);
                    drop(self.step(variables::store(address), Effect::Writes, 0, inputs));
                }
            }
            _ => (place.offset as u32..).zip(words).for_each(|(row, from)| {
                self.add(Instruction::Assign { to: Register::Variable(row), from });
            }),
        }
    }

    /// Gives the old value.
    pub(super) fn atomic(
        &mut self,
        place: &Place,
        function: AtomicFunction,
        arguments: [Number; 2],
    ) -> Number {
        let Root::Buffer { number, .. } = place.root else {
            unreachable!("an atomic is in memory")
        };
        let (ty, (address, operands)) = (arguments[0].ty, place.address(0));
        let change = change(function, ty);
        let work = match ty.width {
            8 => buffers::atomic::<u64>(number, address, change),
            _ => buffers::atomic::<u32>(number, address, change),
        };
        let inputs = arguments.into_iter().flat_map(|it| it.words).chain(operands);
        Number::new(ty, &mut self.step(work, Effect::Writes, 2, inputs))
    }
}

/// The new bits, from the old ones, the operand and the value that is expected.
type Change = fn(u64, [u64; 2]) -> u64;

fn change(function: AtomicFunction, ty: Scalar) -> Change {
    use AtomicFunction::*;

    fn ordered<T: Lane + Ord>(function: AtomicFunction) -> Change {
        match function {
            Min => |old, [it, _]| T::from_words(old).min(T::from_words(it)).to_words(),
            _ => |old, [it, _]| T::from_words(old).max(T::from_words(it)).to_words(),
        }
    }
    match (function, ty.kind) {
        (Add, ScalarKind::Float) => {
            |old, [it, _]| (f32::from_words(old) + f32::from_words(it)).to_words()
        }
        (Subtract, ScalarKind::Float) => {
            |old, [it, _]| (f32::from_words(old) - f32::from_words(it)).to_words()
        }
        (Add, _) => |old, [it, _]| old.wrapping_add(it),
        (Subtract, _) => |old, [it, _]| old.wrapping_sub(it),
        (And, _) => |old, [it, _]| old & it,
        (InclusiveOr, _) => |old, [it, _]| old | it,
        (ExclusiveOr, _) => |old, [it, _]| old ^ it,
        (Min | Max, ScalarKind::Uint) => ordered::<u64>(function),
        (Min | Max, _) if ty.width == 8 => ordered::<i64>(function),
        (Min | Max, _) => ordered::<i32>(function),
        (Exchange { compare: None }, _) => |_, [it, _]| it,
        (Exchange { .. }, _) => |old, [it, expected]| if old == expected { it } else { old },
    }
}
