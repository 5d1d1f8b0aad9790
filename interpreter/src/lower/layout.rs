//! Where the numbers of a type lie: in a value, in a variable's rows, and in memory.

use naga::proc::IndexableLength;
use naga::{Handle, Module, Scalar, Type, TypeInner, VectorSize};

use super::number::words_in;

/// What an offset counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    Numbers,
    Rows,
    Bytes,
}

pub(super) struct Layout<'a> {
    module: &'a Module,
    /// The numbers and the rows of each type.
    sizes: Vec<[u64; 2]>,
}

impl<'a> Layout<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        let mut layout = Self { module, sizes: Vec::new() };
        for (_, ty) in module.types.iter() {
            let sizes = [Measure::Numbers, Measure::Rows].map(|it| layout.size(&ty.inner, it));
            layout.sizes.push(sizes);
        }
        layout
    }

    fn size_of(&self, ty: Handle<Type>, measure: Measure) -> u64 {
        self.sizes[ty.index()][measure as usize]
    }

    /// In numbers or rows.
    pub(super) fn size(&self, ty: &TypeInner, measure: Measure) -> u64 {
        match *ty {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => scalar_size(scalar, measure),
            TypeInner::Struct { ref members, .. } => {
                members.iter().map(|it| self.size_of(it.ty, measure)).sum()
            }
            _ => self.length(ty).map_or(0, |length| u64::from(length) * self.stride(ty, measure)),
        }
    }

    /// How many components, columns or elements there are. A runtime-sized array has `None`.
    pub(super) fn length(&self, ty: &TypeInner) -> Option<u32> {
        match *ty {
            TypeInner::Vector { size, .. } | TypeInner::Matrix { columns: size, .. } => {
                Some(size as u32)
            }
            TypeInner::Array { size, .. } => match size.resolve(self.module.to_ctx()) {
                Ok(IndexableLength::Known(length)) => Some(length),
                _ => None,
            },
            _ => None,
        }
    }

    /// From one of those to the next.
    pub(super) fn stride(&self, ty: &TypeInner, measure: Measure) -> u64 {
        match *ty {
            TypeInner::Vector { scalar, .. } => scalar_size(scalar, measure),
            TypeInner::Matrix { rows, scalar, .. } => {
                let is_padded = measure == Measure::Bytes && rows == VectorSize::Tri;
                (rows as u64 + u64::from(is_padded)) * scalar_size(scalar, measure)
            }
            TypeInner::Array { stride, .. } if measure == Measure::Bytes => stride.into(),
            TypeInner::Array { base, .. } => self.size_of(base, measure),
            ref other => unreachable!("{other:?} has no elements"),
        }
    }

    /// Where a member, component, column or element starts.
    pub(super) fn offset(&self, ty: &TypeInner, index: u32, measure: Measure) -> u64 {
        match ty {
            TypeInner::Struct { members, .. } if measure == Measure::Bytes => {
                members[index as usize].offset.into()
            }
            TypeInner::Struct { members, .. } => {
                members[..index as usize].iter().map(|it| self.size_of(it.ty, measure)).sum()
            }
            _ => u64::from(index) * self.stride(ty, measure),
        }
    }

    /// The type of each number, with its offset in bytes.
    pub(super) fn numbers(&self, ty: &TypeInner) -> Vec<(Scalar, u64)> {
        let mut numbers = Vec::new();
        self.collect(ty, 0, &mut numbers);
        numbers
    }

    fn collect(&self, ty: &TypeInner, start: u64, numbers: &mut Vec<(Scalar, u64)>) {
        let element = match *ty {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                return numbers.push((scalar, start));
            }
            TypeInner::Struct { ref members, .. } => {
                for member in members {
                    self.collect(
                        &self.module.types[member.ty].inner,
                        start + u64::from(member.offset),
                        numbers,
                    );
                }
                return;
            }
            TypeInner::Vector { scalar, .. } => &TypeInner::Scalar(scalar),
            TypeInner::Matrix { rows, scalar, .. } => &TypeInner::Vector { size: rows, scalar },
            TypeInner::Array { base, .. } => &self.module.types[base].inner,
            ref other => unreachable!("{other:?} holds no numbers"),
        };
        for index in 0..self.length(ty).unwrap_or(0) {
            self.collect(element, start + self.offset(ty, index, Measure::Bytes), numbers);
        }
    }
}

fn scalar_size(scalar: Scalar, measure: Measure) -> u64 {
    match measure {
        Measure::Numbers => 1,
        Measure::Rows => words_in(scalar) as u64,
        Measure::Bytes => scalar.width.into(),
    }
}
