//! Ordinary host memory from the global allocator.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

/// Zeroed, aligned host memory that is only ever reached through raw pointers.
#[derive(Debug)]
pub struct Pageable {
    base: NonNull<u8>,
    layout: Layout,
    padding: usize,
}

// SAFETY: it owns its allocation, and no access goes through `&self`.
unsafe impl Send for Pageable {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pageable {}

impl Pageable {
    /// Allocates `bytes` of zeros at a multiple of `alignment`, which is a power of two. `None`
    /// when the host is out of memory.
    pub fn zeroed(bytes: usize, alignment: usize) -> Option<Self> {
        // Aligning by hand keeps this a `calloc`, which leaves fresh pages untouched. Asked for a
        // large alignment, the allocator would write every byte.
        let layout = Layout::array::<u8>(bytes.checked_add(alignment.max(1))?).ok()?;
        // SAFETY: the layout is not empty.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        let padding = base.addr().get().wrapping_neg() % alignment.max(1);
        Some(Self { base, layout, padding })
    }

    /// Where the bytes start.
    pub fn address(&self) -> NonNull<u8> {
        // SAFETY: the padding is less than the alignment, which was added to the size.
        unsafe { self.base.add(self.padding) }
    }
}

impl Drop for Pageable {
    fn drop(&mut self) {
        // SAFETY: this is the pointer and the layout of the allocation.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
    }
}
