//! Variables, and what pointers point to.

use std::ops::Range;
use std::sync::Arc;

use naga::{Handle, Scalar, Type, TypeInner};

use super::layout::Measure;
use super::number::Number;
use super::{Lowering, Value};
use crate::code::{Effect, Given, Instruction, Register};
use crate::lanes;
use crate::memory::{Address, NOWHERE};

/// A variable with more rows than this is zeroed in one step.
const MOST_ZEROED_SINGLY: usize = 64;

#[derive(Clone)]
pub(super) enum Root {
    /// These rows.
    Variable(Range<u32>),
    /// The words of a constant.
    Table(Arc<[u32]>),
    Buffer {
        number: usize,
        is_constant: bool,
    },
}

/// An index that is not known until a lane runs.
#[derive(Clone, Copy)]
pub(super) struct Index {
    value: Register,
    length: Register,
    stride: u32,
}

#[derive(Clone)]
pub(super) struct Place {
    pub(super) root: Root,
    pub(super) offset: u64,
    /// The first such index on the way. It is the only one that can reach beyond 4 GiB.
    pub(super) index: Option<Index>,
    /// The sum of the others, or [`NOWHERE`].
    pub(super) further: Register,
}

impl Place {
    pub(super) fn new(root: Root, offset: u64) -> Self {
        Self { root, offset, index: None, further: Register::constant(0) }
    }

    pub(super) fn is_in_memory(&self) -> bool {
        matches!(self.root, Root::Buffer { .. })
    }

    fn measure(&self) -> Measure {
        if self.is_in_memory() { Measure::Bytes } else { Measure::Rows }
    }

    /// The address of what lies `offset` further on, and its operands.
    pub(super) fn address(&self, offset: u64) -> (Address, [Register; 3]) {
        let only = Index { value: Register::constant(0), length: Register::constant(1), stride: 0 };
        let Index { value, length, stride } = self.index.unwrap_or(only);
        (Address { offset: self.offset + offset, stride }, [value, length, self.further])
    }

    /// The length of the runtime-sized array that this is.
    pub(super) fn array_length(&self, stride: u64) -> Register {
        let Root::Buffer { number, .. } = self.root else { unreachable!("only a binding has one") };
        let (buffer, offset, stride) = (number as u32, self.offset as u32, stride as u32);
        Register::Given(Given::Length { buffer, offset, stride })
    }
}

impl Lowering<'_> {
    fn rows(&mut self, count: usize) -> Range<u32> {
        let first = self.code.is_indexed.len();
        self.code.is_indexed.resize(first + count, false);
        first as u32..(first + count) as u32
    }

    /// Says that a step reaches `rows` without naming them.
    pub(super) fn mark_indexed(&mut self, rows: &Range<u32>) {
        if !self.code.is_indexed[rows.start as usize] {
            self.code.is_indexed[rows.start as usize..rows.end as usize].fill(true);
        }
    }

    /// A new variable, which starts as zeros unless it has an `initial` value.
    pub(super) fn variable(&mut self, ty: Handle<Type>, initial: Option<Value>) -> Place {
        let ty = &self.module.types[ty].inner;
        let count = self.layout.size(ty, Measure::Rows) as usize;
        if initial.is_some() || count <= MOST_ZEROED_SINGLY {
            return self.variable_of(&initial.unwrap_or_else(|| self.zero(ty)));
        }
        let rows = self.rows(count);
        self.mark_indexed(&rows);
        drop(self.step(lanes::clear(rows.clone()), Effect::Writes, 0, []));
        Place::new(Root::Variable(rows.clone()), rows.start.into())
    }

    pub(super) fn variable_of(&mut self, value: &[Number]) -> Place {
        let words: Vec<_> = value.iter().flat_map(|number| number.registers()).collect();
        let rows = self.rows(words.len());
        for (row, from) in rows.clone().zip(words) {
            self.add(Instruction::Assign { to: Register::Variable(row), from });
        }
        Place::new(Root::Variable(rows.clone()), rows.start.into())
    }

    /// A place that holds `value`, so that it can be indexed.
    pub(super) fn place_of(&mut self, value: &[Number]) -> Place {
        let words = value.iter().flat_map(|number| number.registers());
        let table = words.map(|word| Number::word(word).bits().map(|bits| bits as u32)).collect();
        match table {
            Some(table) => Place::new(Root::Table(table), 0),
            None => self.variable_of(value),
        }
    }

    /// Selects a part of `place`, which holds a `ty`.
    pub(super) fn part(&mut self, mut place: Place, ty: &TypeInner, index: Number) -> Place {
        let (measure, length) = (place.measure(), self.layout.length(ty));
        // A runtime-sized array has at least one element.
        let is_within = |index: &u64| {
            matches!(ty, TypeInner::Struct { .. }) || *index < length.unwrap_or(1).into()
        };
        if let Some(index) = index.bits().filter(is_within) {
            place.offset += self.layout.offset(ty, index as u32, measure);
            return place;
        }
        // A negative index becomes one that is too large.
        let index = match index.ty.width {
            8 => self
                .call_each([index], |[index]: [u64; 1]| u32::try_from(index).unwrap_or(u32::MAX)),
            _ => index.of_type(Scalar::U32),
        };
        let stride = self.layout.stride(ty, measure);
        let length = length.map_or_else(|| place.array_length(stride), Register::constant);
        if place.index.is_none() {
            place.index = Some(Index { value: index.words[0], length, stride: stride as u32 });
            return place;
        }
        let arguments = [index, Number::word(length), Number::word(place.further)];
        let further = self.map(arguments, move |[index, length, further]: [u32; 3]| {
            let sum = further.saturating_add(index.wrapping_mul(stride as u32));
            if index < length { sum } else { NOWHERE }
        });
        Place { further: further.words[0], ..place }
    }

    pub(super) fn zero(&self, ty: &TypeInner) -> Value {
        self.layout.numbers(ty).into_iter().map(|(ty, _)| Number::constant(ty, 0)).collect()
    }
}
