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

/// Gives the whole pages within `memory` back to the system, which an allocator may not do on a free.
///
/// # Safety
/// The caller owns the memory, and has no more use for its contents.
#[cfg(unix)]
pub(crate) unsafe fn return_pages(memory: NonNull<[u8]>) {
    // SAFETY: this only asks.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let lead = memory.addr().get().wrapping_neg() % page;
    let bytes = memory.len().saturating_sub(lead) / page * page;
    if bytes > 0 {
        // SAFETY: the pages lie within the memory.
        unsafe { libc::madvise(memory.byte_add(lead).as_ptr().cast(), bytes, libc::MADV_DONTNEED) };
    }
}

#[cfg(not(unix))]
pub(crate) unsafe fn return_pages(_memory: NonNull<[u8]>) {}
