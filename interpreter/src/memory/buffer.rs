//! Memory that several threads may read and write at once. Every access is checked.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use bytemuck::Pod;

use super::Targets;
use crate::wave::each;

/// A binding, or the memory of a wave's workgroups.
#[derive(Clone, Copy)]
pub(crate) struct Buffer<'a> {
    start: *mut u8,
    bytes: usize,
    access: Access,
    borrow: PhantomData<&'a [u8]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    ReadOnly,
    /// Other threads may be writing it.
    Shared,
    /// No other thread has it.
    Private,
}

// SAFETY: all accesses to memory that another thread can write are atomic.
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
        Self { start, bytes: bytes.len(), access: Access::ReadOnly, borrow: PhantomData }
    }

    pub(crate) fn writable(bytes: &'a mut [u8]) -> Self {
        let start = bytes.as_mut_ptr();
        Self { start, bytes: bytes.len(), access: Access::Shared, borrow: PhantomData }
    }

    /// # Safety
    /// Only this thread uses it.
    pub(crate) unsafe fn private(bytes: &'a mut [u8]) -> Self {
        Self { access: Access::Private, ..Self::writable(bytes) }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Where `count` units are, if they are aligned and within the buffer.
    #[inline(always)]
    fn find<U>(&self, offset: u64, count: usize) -> Option<*mut U> {
        let last = self.bytes.checked_sub(count * size_of::<U>())?;
        let is_aligned = (self.start.addr() | offset as usize).is_multiple_of(size_of::<U>());
        (offset <= last as u64 && is_aligned)
            .then(|| self.start.wrapping_add(offset as usize).cast())
    }

    /// Whether `count` units can be reached at each of `targets`, once that is rounded down to a unit.
    #[inline(always)]
    pub(super) fn holds<U>(&self, targets: &Targets<'_>, count: usize) -> bool {
        let last = targets.greatest as usize / size_of::<U>() * size_of::<U>();
        self.bytes < u32::MAX as usize && self.find::<U>(last as u64, count).is_some()
    }

    /// Calls `work` with a copy whose kind of access a compiler knows.
    #[inline(always)]
    pub(super) fn specialised(self, mut work: impl FnMut(Self)) {
        match self.access {
            Access::Shared => work(Self { access: Access::Shared, ..self }),
            _ => work(self),
        }
    }

    /// # Safety
    /// The units at `offset`, rounded down to a unit, are aligned and within the buffer. Its bytes
    /// have one type, and so one size of unit.
    #[inline(always)]
    pub(super) unsafe fn get<U: Unit, const N: usize>(&self, offset: usize) -> [U; N] {
        // SAFETY: the caller vouches for the place, and only shared memory can change meanwhile.
        unsafe {
            let at = self.start.cast::<U>().add(offset / size_of::<U>());
            if self.access == Access::Shared {
                each(|unit| U::load(at.add(unit)))
            } else {
                at.cast::<[U; N]>().read()
            }
        }
    }

    /// # Safety
    /// As for [`Self::get`].
    #[inline(always)]
    pub(super) unsafe fn set<U: Unit, const N: usize>(&self, offset: usize, units: [U; N]) {
        // SAFETY: the caller vouches for the place, and no other thread has private memory.
        unsafe {
            let at = self.start.cast::<U>().add(offset / size_of::<U>());
            match self.access {
                Access::ReadOnly => {}
                Access::Shared => (0..N).for_each(|unit| units[unit].store(at.add(unit))),
                Access::Private => at.cast::<[U; N]>().write(units),
            }
        }
    }

    #[inline(always)]
    pub(crate) fn read<U: Unit, const N: usize>(&self, offset: u64) -> Option<[U; N]> {
        // SAFETY: they have been found.
        self.find::<U>(offset, N).map(|_| unsafe { self.get(offset as usize) })
    }

    #[inline(always)]
    pub(crate) fn write<U: Unit, const N: usize>(&self, offset: u64, units: [U; N]) -> Option<()> {
        // SAFETY: they have been found.
        self.find::<U>(offset, N).map(|_| unsafe { self.set(offset as usize, units) })
    }

    /// Changes a unit atomically, and gives what it was.
    pub(crate) fn update<U: Unit>(&self, offset: u64, change: impl Fn(U) -> U) -> Option<U> {
        let at = self.find::<U>(offset, 1).filter(|_| self.access != Access::ReadOnly)?;
        // SAFETY: it has been found.
        Some(unsafe { U::update(at, change) })
    }
}
