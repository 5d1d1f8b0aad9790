//! The arguments of one launch.

use std::any::TypeId;
use std::ops::Range;

use half::{bf16, f16};
use polydev_wgsl::Scalar;
use smallvec::SmallVec;

use crate::synced::{Access, View};
use crate::transfer::Lane;

/// An element type that is a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Number {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    BFloat,
}

impl Number {
    pub(super) fn of(element: TypeId) -> Option<Self> {
        let known = [
            (TypeId::of::<f32>(), Self::Float(4)),
            (TypeId::of::<u32>(), Self::Unsigned(4)),
            (TypeId::of::<i32>(), Self::Signed(4)),
            (TypeId::of::<f64>(), Self::Float(8)),
            (TypeId::of::<u64>(), Self::Unsigned(8)),
            (TypeId::of::<i64>(), Self::Signed(8)),
            (TypeId::of::<f16>(), Self::Float(2)),
            (TypeId::of::<bf16>(), Self::BFloat),
            (TypeId::of::<u16>(), Self::Unsigned(2)),
            (TypeId::of::<i16>(), Self::Signed(2)),
            (TypeId::of::<i8>(), Self::Signed(1)),
        ];
        known.into_iter().find(|(id, _)| *id == element).map(|(_, number)| number)
    }

    pub(super) fn of_wgsl(scalar: Scalar) -> Option<Self> {
        match scalar {
            Scalar::F16 => Some(Self::Float(2)),
            Scalar::F32 => Some(Self::Float(4)),
            Scalar::F64 => Some(Self::Float(8)),
            Scalar::I32 => Some(Self::Signed(4)),
            Scalar::I64 => Some(Self::Signed(8)),
            Scalar::U32 => Some(Self::Unsigned(4)),
            Scalar::U64 => Some(Self::Unsigned(8)),
            _ => None,
        }
    }

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Signed(bytes) | Self::Unsigned(bytes) | Self::Float(bytes) => bytes,
            Self::BFloat => 2,
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Float(_) | Self::BFloat)
    }
}

#[derive(Clone)]
pub(super) enum Kind<'a> {
    Memory(View<'a>, Access),
    /// Some of the launch's [`Values`].
    Value(Range<usize>),
}

#[derive(Clone)]
pub(super) struct Argument<'a> {
    pub(super) kind: Kind<'a>,
    pub(super) element: TypeId,
}

pub(super) type Arguments<'a> = SmallVec<[Argument<'a>; 6]>;

/// The bytes of a launch's scalars, each aligned for any number.
#[derive(Default)]
pub(super) struct Values(SmallVec<[u128; 4]>);

impl Values {
    #[inline]
    pub(super) fn push(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = size_of_val(&self.0[..]);
        self.0.resize(self.0.len() + bytes.len().div_ceil(size_of::<u128>()), 0);
        bytemuck::cast_slice_mut(&mut self.0)[start..][..bytes.len()].copy_from_slice(bytes);
        start..start + bytes.len()
    }

    #[inline]
    pub(super) fn get(&self, range: &Range<usize>) -> &[u8] {
        &bytemuck::cast_slice(&self.0)[range.clone()]
    }
}

/// A launch whose arguments have been checked.
pub(super) struct Call<'a> {
    pub(super) lane: Lane<'a>,
    pub(super) arguments: &'a [Argument<'a>],
    pub(super) values: &'a Values,
    /// No axis is zero.
    pub(super) grid: [usize; 3],
}

impl<'a> Call<'a> {
    pub(super) fn memory(&self) -> impl Iterator<Item = (&'a View<'a>, Access)> {
        self.arguments.iter().filter_map(|argument| match &argument.kind {
            Kind::Memory(view, access) => Some((view, *access)),
            Kind::Value(_) => None,
        })
    }
}
