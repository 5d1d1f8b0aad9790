//! Memory from a driver, and parts of it.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::vendor::{Handle, HostAllocation, Region};

/// One allocation from a driver.
#[derive(Debug)]
pub(crate) enum Allocation {
    /// Device memory that the host cannot address.
    Opaque(Handle),
    /// Pinned or unified memory.
    Addressable(HostAllocation),
}

impl Allocation {
    pub(crate) fn handle(&self) -> &Handle {
        match self {
            Self::Opaque(handle) => handle,
            Self::Addressable(allocation) => allocation.handle(),
        }
    }
}

/// Some bytes of an allocation.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) offset: usize,
    pub(crate) bytes: usize,
    /// How many bytes after these belong to no buffer, and so may be written to reach an alignment.
    pub(crate) padding: usize,
}

impl Span {
    #[inline]
    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        debug_assert!(range.start <= range.end && range.end <= self.bytes);
        Self {
            allocation: self.allocation.clone(),
            offset: self.offset + range.start,
            bytes: range.len(),
            padding: if range.end == self.bytes { self.padding } else { 0 },
        }
    }

    /// Takes in the padding up to a multiple of `unit`, if there is enough.
    #[inline]
    pub(crate) fn pad(&mut self, unit: usize) {
        let bytes = self.padded_bytes(unit);
        (self.bytes, self.padding) = (bytes, self.padding - (bytes - self.bytes));
    }

    /// Its length after [`Self::pad`].
    #[inline]
    pub(crate) fn padded_bytes(&self, unit: usize) -> usize {
        let bytes = self.bytes.next_multiple_of(unit);
        if bytes - self.bytes <= self.padding { bytes } else { self.bytes }
    }

    #[inline]
    pub(crate) fn padded(&self, unit: usize) -> Self {
        let mut span = self.clone();
        span.pad(unit);
        span
    }

    /// Whether no other buffer or view has a byte in any `unit` that this touches.
    pub(crate) fn owns_whole_units(&self, unit: usize) -> bool {
        self.offset.is_multiple_of(unit)
            && self.bytes.next_multiple_of(unit) - self.bytes <= self.padding
    }

    #[inline]
    pub(crate) fn region(&self) -> Region<'_> {
        Region { memory: self.allocation.handle(), offset: self.offset, bytes: self.bytes }
    }

    /// Where the host finds these bytes, if it can address them.
    pub(crate) fn address(&self) -> Option<NonNull<u8>> {
        match &*self.allocation {
            Allocation::Opaque(_) => None,
            // SAFETY: a span lies within its allocation.
            Allocation::Addressable(whole) => Some(unsafe { whole.address().add(self.offset) }),
        }
    }
}
