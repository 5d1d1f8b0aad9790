//! Views of synced memory, as operators take them.

use std::fmt;
use std::ops::Range;

use bytemuck::Pod;
use half::{bf16, f16};
use polydev_core::internals::Bytes;
use polydev_core::{Error, Result, Slice, SliceMut, SyncedMemory};
use polydev_opset::{Element, Layout, MAX_RANK};
use smallvec::SmallVec;

/// A value for each axis.
pub(crate) type Sizes = SmallVec<[usize; MAX_RANK]>;

/// The inputs of an operator that takes none.
pub const NO_INPUTS: [Option<Operand<'static>>; 0] = [];

/// A Rust type that is an [`Element`].
pub trait Scalar: Pod {
    /// Which one.
    const ELEMENT: Element;
}

macro_rules! scalars {
    ($($rust:ty: $element:ident),*) => {$(
        impl Scalar for $rust {
            const ELEMENT: Element = Element::$element;
        }
    )*};
}

scalars!(f32: F32, f16: F16, bf16: BF16, f64: F64);
scalars!(i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64);

/// Borrowed synced memory, or a slice of it. A mutable borrow makes an operand that can be an output.
pub trait Memory<'a>: sealed::IntoBytes<'a> {
    /// The Rust type of its elements.
    type Item: Pod;
}

mod sealed {
    pub trait IntoBytes<'a> {
        fn into_bytes(self) -> super::Bytes<'a>;
    }
}

macro_rules! memories {
    ($($memory:ty => $access:ident),*) => {$(
        impl<'a, T: Pod> Memory<'a> for $memory {
            type Item = T;
        }

        impl<'a, T: Pod> sealed::IntoBytes<'a> for $memory {
            fn into_bytes(self) -> Bytes<'a> {
                Bytes::$access(self.into())
            }
        }
    )*};
}

memories!(&'a SyncedMemory<T> => readable, Slice<'a, T> => readable);
memories!(&'a mut SyncedMemory<T> => writable, SliceMut<'a, T> => writable);

/// A view of synced memory with a [`Layout`]. It owns nothing, and its methods move no data.
///
/// It is `Copy` even where it borrows mutably, so one view can be both an input and an output, and
/// can serve call after call. Like a `&Cell`, it stays on its thread.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// Exactly those from the first element to the last.
    pub(crate) bytes: Bytes<'a>,
    pub(crate) layout: Layout,
}

impl<'a> Operand<'a> {
    /// The first elements of `memory`, as a dense array of this shape.
    pub fn new<M: Memory<'a, Item: Scalar>>(memory: M, shape: impl AsRef<[usize]>) -> Result<Self> {
        Self::with_layout(memory, Layout::new(M::Item::ELEMENT, shape)?)
    }

    /// The bytes of `memory`, whatever its Rust type, in any layout.
    pub fn with_layout(memory: impl Memory<'a>, layout: Layout) -> Result<Self> {
        Self::within(memory.into_bytes(), 0, layout)
    }

    pub(crate) fn within(bytes: Bytes<'a>, start: usize, layout: Layout) -> Result<Self> {
        let (start, needed) = (if layout.is_empty() { 0 } else { start }, layout.bytes());
        let part = bytes.part(start..start + needed).ok_or_else(|| {
            let count = bytes.count();
            Error::InvalidArgument(format!("{layout} needs {needed} bytes, and has only {count}"))
        })?;
        Ok(Self { bytes: part, layout })
    }

    /// Its element type, shape and strides.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub(crate) fn element(&self) -> Element {
        self.layout.element()
    }

    /// The part that `range` covers along `axis`.
    pub fn narrow(self, axis: usize, range: Range<usize>) -> Result<Self> {
        let (mut shape, strides) = self.axes();
        if shape.get(axis).is_none_or(|&size| range.start > range.end || range.end > size) {
            return Err(self.cannot(format_args!("take {range:?} along axis {axis} of")));
        }
        shape[axis] = range.len();
        let (start, element) = (range.start * strides[axis], self.element());
        if !start.is_multiple_of(element.block_len()) {
            return Err(self.cannot(format_args!("start inside a block of")));
        }
        let start = start / element.block_len() * element.block_bytes();
        Self::within(self.bytes, start, Layout::strided(element, shape, strides)?)
    }

    /// The part at `index` along `axis`, without that axis.
    pub fn select(self, axis: usize, index: usize) -> Result<Self> {
        let part = self.narrow(axis, index..index.saturating_add(1))?;
        let (mut shape, mut strides) = part.axes();
        shape.remove(axis);
        strides.remove(axis);
        part.restrided(&shape, &strides)
    }

    /// With two axes swapped.
    pub fn transpose(self, first: usize, second: usize) -> Result<Self> {
        let (mut shape, mut strides) = self.axes();
        if first.max(second) >= shape.len() {
            return Err(self.cannot(format_args!("swap axes {first} and {second} of")));
        }
        shape.swap(first, second);
        strides.swap(first, second);
        self.restrided(&shape, &strides)
    }

    /// With its axes in this order.
    pub fn permute(self, order: impl AsRef<[usize]>) -> Result<Self> {
        let (order, rank) = (order.as_ref(), self.layout.rank());
        if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
            return Err(self.cannot(format_args!("give the order {order:?} to the axes of")));
        }
        let pick = |values: &[usize]| Sizes::from_iter(order.iter().map(|&axis| values[axis]));
        self.restrided(&pick(self.shape()), &pick(self.layout.strides()))
    }

    /// Repeated to this shape, by numpy's rule.
    pub fn broadcast(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        let aligned = aligned_to(&self.layout, shape)
            .ok_or_else(|| self.cannot(format_args!("broadcast to {shape:?}")))?;
        self.restrided(shape, aligned.strides())
    }

    /// The same elements in the same order, with another shape. It fails if no strides describe that.
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let dense = Layout::new(self.element(), shape)?;
        let strides = reshaped_strides(&self.layout, &dense).ok_or_else(|| {
            self.cannot(format_args!("give the shape {:?}, with no copy, to", dense.shape()))
        })?;
        self.restrided(dense.shape(), &strides)
    }

    /// Every `hop`th element along `axis`, from `first`.
    pub(crate) fn every(self, axis: usize, first: usize, hop: usize) -> Result<Self> {
        let rest = self.narrow(axis, first..self.shape()[axis])?;
        let (mut shape, mut strides) = rest.axes();
        (shape[axis], strides[axis]) = (shape[axis].div_ceil(hop), strides[axis] * hop);
        rest.restrided(&shape, &strides)
    }

    fn axes(&self) -> (Sizes, Sizes) {
        (self.shape().into(), self.layout.strides().into())
    }

    fn restrided(self, shape: &[usize], strides: &[usize]) -> Result<Self> {
        Self::within(self.bytes, 0, Layout::strided(self.element(), shape, strides)?)
    }

    #[cold]
    fn cannot(&self, what: fmt::Arguments<'_>) -> Error {
        Error::InvalidArgument(format!("cannot {what} the operand {}", self.layout))
    }
}

/// `layout` with axes of size 1 in front up to the rank of `shape`, if it broadcasts to that.
pub(crate) fn aligned_to(layout: &Layout, shape: &[usize]) -> Option<Layout> {
    let added = shape.len().checked_sub(layout.rank())?;
    if !layout.shape().iter().zip(&shape[added..]).all(|(&own, &size)| own == size || own == 1) {
        return None;
    } else if added == 0 {
        return Some(*layout);
    }
    let padded = |values: &[usize]| {
        Sizes::from_iter(std::iter::repeat_n(1, added).chain(values.iter().copied()))
    };
    Layout::strided(layout.element(), padded(layout.shape()), padded(layout.strides())).ok()
}

fn reshaped_strides(old: &Layout, new: &Layout) -> Option<Sizes> {
    let mut strides = Sizes::from(new.strides());
    if old.len() != new.len() || old.is_dense() {
        return (old.len() == new.len()).then_some(strides);
    }
    let axes = old.shape().iter().zip(old.strides()).rev();
    let mut axes = axes.filter(|&(&size, _)| size > 1);
    // An even run of the old elements that no new axis has taken yet.
    let (mut left, mut stride) = (1usize, 0);
    for (axis, &size) in new.shape().iter().enumerate().rev() {
        while !left.is_multiple_of(size) {
            let (&outer, &outer_stride) = axes.next()?;
            if left == 1 {
                stride = outer_stride;
            } else if outer_stride != left * stride {
                return None;
            }
            left *= outer;
        }
        strides[axis] = stride;
        (left, stride) = (left / size, stride * size);
    }
    Some(strides)
}

impl fmt::Debug for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Operand({})", self.layout)
    }
}
