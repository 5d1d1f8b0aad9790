//! Memory that several threads may read and write at once. Every access is checked.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use bytemuck::Pod;

/// A binding, or the memory of a wave's workgroups.
#[derive(Clone, Copy)]
pub(crate) struct Buffer<'a> {
    start: *mut u8,
    bytes: usize,
    is_writable: bool,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: all accesses to memory that can be written are atomic.
unsafe impl Sync for Buffer<'_> {}

/// An unsigned integer as wide as some number in memory.
pub(crate) trait Unit: Pod + Into<u64> + Send + Sync {
    fn truncate(bits: u64) -> Self;

    /// # Safety
    /// `at` is aligned and valid, and every access that may race with this one is also by these methods.
    unsafe fn load(at: *mut Self) -> Self;
    /// # Safety
    /// As for [`Self::load`].
    unsafe fn store(self, at: *mut Self);
    /// # Safety
    /// As for [`Self::load`].
    unsafe fn update(at: *mut Self, change: impl Fn(Self) -> Self) -> Self;
}

macro_rules! units {
    ($($ty:ty: $atomic:ty),*) => {$(
        impl Unit for $ty {
            #[inline(always)]
            fn truncate(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            unsafe fn load(at: *mut Self) -> Self {
                // SAFETY: the caller vouches for the address.
                unsafe { <$atomic>::from_ptr(at) }.load(Relaxed)
            }

            #[inline(always)]
            unsafe fn store(self, at: *mut Self) {
                // SAFETY: as above.
                unsafe { <$atomic>::from_ptr(at) }.store(self, Relaxed);
            }

            unsafe fn update(at: *mut Self, change: impl Fn(Self) -> Self) -> Self {
                // SAFETY: as above.
                unsafe { <$atomic>::from_ptr(at) }.update(Relaxed, Relaxed, change)
            }
        }
    )*};
}

units!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

impl<'a> Buffer<'a> {
    pub(crate) fn readable(bytes: &'a [u8]) -> Self {
        let start = bytes.as_ptr().cast_mut();
        Self { start, bytes: bytes.len(), is_writable: false, borrow: PhantomData }
    }

    pub(crate) fn writable(bytes: &'a mut [u8]) -> Self {
        let start = bytes.as_mut_ptr();
        Self { start, bytes: bytes.len(), is_writable: true, borrow: PhantomData }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Where `count` units are, if they are aligned and within the buffer.
    #[inline(always)]
    fn find<U>(&self, offset: u64, count: usize) -> Option<*mut U> {
        let last = self.bytes.checked_sub(count * size_of::<U>())?;
        let at = self.start.wrapping_add(offset as usize).cast::<U>();
        (offset <= last as u64 && at.is_aligned()).then_some(at)
    }

    #[inline(always)]
    pub(crate) fn read<U: Unit, const N: usize>(&self, offset: u64) -> Option<[U; N]> {
        let at = self.find::<U>(offset, N)?;
        if !self.is_writable {
            // SAFETY: the units are within memory that nothing writes.
            return Some(unsafe { at.cast::<[U; N]>().read() });
        }
        let mut units = [U::zeroed(); N];
        for (index, unit) in units.iter_mut().enumerate() {
            // SAFETY: the unit is within the buffer. Bytes have one type, and so one size of unit.
            *unit = unsafe { U::load(at.add(index)) };
        }
        Some(units)
    }

    #[inline(always)]
    pub(crate) fn write<U: Unit, const N: usize>(&self, offset: u64, units: [U; N]) -> Option<()> {
        let at = self.find::<U>(offset, N).filter(|_| self.is_writable)?;
        for (index, unit) in units.into_iter().enumerate() {
            // SAFETY: as in `read`.
            unsafe { unit.store(at.add(index)) };
        }
        Some(())
    }

    /// Changes a unit atomically, and gives what it was.
    pub(crate) fn update<U: Unit>(&self, offset: u64, change: impl Fn(U) -> U) -> Option<U> {
        let at = self.find::<U>(offset, 1).filter(|_| self.is_writable)?;
        // SAFETY: as in `read`.
        Some(unsafe { U::update(at, change) })
    }
}
