//! Borrowed synced memory that may be named several times in one call.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::synced::View;
use crate::{Context, Result, Slice, SliceMut, SyncedMemory};

/// Some bytes of synced memory. As with a `&Cell`, copies of writable bytes may exist together,
/// because they stay on one thread and give out no reference.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    pub(super) view: View<'a>,
    is_writable: bool,
    one_thread: PhantomData<*const ()>,
}

impl<'a> Bytes<'a> {
    /// Bytes that may only be read.
    #[inline]
    pub fn readable<T: Pod>(slice: Slice<'a, T>) -> Self {
        Self { view: slice.view, is_writable: false, one_thread: PhantomData }
    }

    /// Bytes that may be written too.
    #[inline]
    pub fn writable<T: Pod>(slice: SliceMut<'a, T>) -> Self {
        Self { is_writable: true, ..Self::readable(slice.0) }
    }

    /// How many there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.view.bytes
    }

    /// Whether they were borrowed for writing.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// The context of their memory.
    #[inline]
    pub fn context(&self) -> &'a Context {
        self.view.context()
    }

    /// Some of them, or `None` if `range` is not within them.
    #[inline]
    pub fn part(self, range: Range<usize>) -> Option<Self> {
        let is_within = range.start <= range.end && range.end <= self.view.bytes;
        is_within.then(|| Self { view: self.view.part(range), ..self })
    }

    /// How far after the start of these `other` starts, if the two have a byte in common.
    #[inline]
    pub fn overlap(&self, other: &Self) -> Option<isize> {
        self.view.overlap(&other.view)
    }

    /// Where they start in their memory.
    pub fn start(&self) -> usize {
        self.view.range().start
    }

    /// Whether their memory is small enough to have a copy on the device.
    #[inline]
    pub fn fit_the_device(&self) -> Result<bool> {
        let largest = self.context().pool().settings.largest;
        Ok(self.view.capacity()? <= largest)
    }

    /// New memory that holds the same.
    pub fn to_memory(self) -> Result<SyncedMemory<u8>> {
        SyncedMemory::from_slice(self.context(), &self.as_slice().host()?)
    }

    pub(super) fn as_slice(&self) -> Slice<'_, u8> {
        Slice::new(self.view, self.view.bytes)
    }
}
