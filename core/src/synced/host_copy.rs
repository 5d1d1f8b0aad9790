//! The host's copy of synced memory, and where it came from.

use std::ops::Range;
use std::ptr::NonNull;

use crate::host_pool::{HostBuffer, HostPool};
use crate::pool::Span;
use crate::queue::Tickets;
use crate::transfer::Lane;
use crate::vendor::Handle;
use crate::{Result, pageable};

/// Pinning is slow, so this much stays cached even when host copies are given up.
const KEPT_FOR_REUSE: usize = 4 << 20;

pub(super) enum Owner {
    Pool(HostBuffer),
    /// The copy is the device's own memory. It may count as pinned.
    Device {
        pinned: bool,
    },
    /// A caller's memory, which lives until this value is dropped.
    Adopted(Box<dyn Send>),
    /// A caller's memory, which lives only as long as the synced memory.
    Borrowed(Box<dyn Send>),
}

/// It goes back to its own source through [`HostCopy::release`], and never moves before that.
pub(super) struct HostCopy {
    address: NonNull<u8>,
    bytes: usize,
    registration: Option<Handle>,
    owner: Owner,
    /// Its address has left the memory's lock, or the caller has asked that it stay.
    was_lent: bool,
}

// SAFETY: the address is of memory that the owner keeps alive, wherever that is dropped.
unsafe impl Send for HostCopy {}

impl HostCopy {
    /// # Safety
    /// `bytes` at `address` are valid for as long as `owner` says.
    pub(super) unsafe fn new(
        pool: &HostPool,
        address: NonNull<u8>,
        bytes: usize,
        owner: Owner,
    ) -> Self {
        if !matches!(owner, Owner::Device { .. }) {
            pool.copy_bytes.add(bytes);
        }
        Self { address, bytes, registration: None, owner, was_lent: false }
    }

    /// Without `zero`, the caller writes every byte before anybody reads one.
    pub(super) fn from_buffer(
        pool: &HostPool,
        buffer: HostBuffer,
        bytes: usize,
        zero: bool,
    ) -> Self {
        if zero && matches!(buffer, HostBuffer::Pinned(..)) {
            // SAFETY: the buffer is ours, idle, and this long.
            unsafe { buffer.address().write_bytes(0, bytes) };
        }
        // SAFETY: the buffer owns the memory.
        unsafe { Self::new(pool, buffer.address(), bytes, Owner::Pool(buffer)) }
    }

    /// `range`, for use outside the memory's lock.
    #[inline]
    pub(super) fn lend(&mut self, range: &Range<usize>) -> NonNull<[u8]> {
        self.was_lent = true;
        self.slice(range)
    }

    /// Whether it is a caller's vector that nobody could tell from a copy of it.
    pub(super) fn may_move(&self) -> bool {
        matches!(self.owner, Owner::Adopted(_)) && !self.was_lent
    }

    /// Makes a unified copy an ordinary one, by keeping the `device` memory that it shared.
    pub(super) fn part_from(&mut self, pool: &HostPool, device: impl Send + 'static) {
        pool.copy_bytes.add(self.bytes);
        self.owner = Owner::Borrowed(Box::new(device));
    }

    #[inline]
    pub(super) fn slice(&self, range: &Range<usize>) -> NonNull<[u8]> {
        assert!(range.start <= range.end && range.end <= self.bytes);
        // SAFETY: the range is within the memory.
        NonNull::slice_from_raw_parts(unsafe { self.address.add(range.start) }, range.len())
    }

    #[inline]
    pub(super) fn is_unified(&self) -> bool {
        matches!(self.owner, Owner::Device { .. })
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.registration.is_some()
            || matches!(
                self.owner,
                Owner::Pool(HostBuffer::Pinned(..)) | Owner::Device { pinned: true }
            )
    }

    /// Borrowed memory is staged so that no wait, which could fail, stands between its owner and
    /// getting it back.
    fn is_staged(&self, lane: &Lane<'_>) -> bool {
        !self.is_pinned() && (lane.prefers_pinned() || matches!(self.owner, Owner::Borrowed(_)))
    }

    /// Starts uploading `range`.
    ///
    /// # Safety
    /// Nothing writes the range until the upload has finished.
    pub(super) unsafe fn upload(
        &self,
        lane: &Lane<'_>,
        to: &Span,
        range: &Range<usize>,
    ) -> Result<()> {
        let from = self.slice(range);
        // SAFETY: the caller vouches for the range, and `release` waits for the lane's ticket.
        unsafe {
            if self.is_staged(lane) {
                lane.upload(to, from.as_ref())
            } else {
                lane.upload_direct(to, from.cast())
            }
        }
    }

    /// Starts downloading `range`.
    ///
    /// # Safety
    /// Nothing else uses the range until the download has finished.
    pub(super) unsafe fn download(
        &self,
        lane: &Lane<'_>,
        from: &Span,
        range: &Range<usize>,
    ) -> Result<()> {
        let mut to = self.slice(range);
        // SAFETY: as for `upload`.
        unsafe {
            if self.is_staged(lane) {
                lane.download_into(to.as_mut(), from)
            } else {
                lane.download_direct(to.cast(), from)
            }
        }
    }

    /// Whether queued work may still use the memory after a transfer has returned.
    pub(super) fn is_lent_to_work(&self, lane: &Lane<'_>) -> bool {
        !self.is_staged(lane)
    }

    /// Pins the memory where it is, if the device can.
    pub(super) fn register(&mut self, pool: &HostPool) -> Result<()> {
        self.was_lent = true;
        if !self.is_pinned() && !self.is_unified() {
            // SAFETY: `release` drops the registration before the owner.
            self.registration = unsafe { pool.register(self.address, self.bytes) }?;
        }
        Ok(())
    }

    /// Frees memory that no work uses, and gives it to the system rather than to a cache.
    pub(super) fn give_up(self, pool: &HostPool) {
        let is_ours = matches!(self.owner, Owner::Pool(_) | Owner::Adopted(_));
        let is_pinned = self.is_pinned();
        if is_ours && !is_pinned {
            // SAFETY: the memory is ours, and nothing reads it again.
            unsafe { pageable::return_pages(self.slice(&(0..self.bytes))) };
        }
        self.release(pool, Tickets::default(), &Tickets::default());
        if is_ours && is_pinned && pool.cached_bytes() > KEPT_FOR_REUSE {
            pool.shed();
        }
    }

    /// Frees the memory once the copies behind `tickets` have finished, and the caller's `native` work.
    pub(super) fn release(self, pool: &HostPool, mut tickets: Tickets, native: &Tickets) {
        let Self { bytes, registration, owner, .. } = self;
        pool.copy_bytes.subtract(bytes);
        if registration.is_some() {
            pool.registered_bytes.subtract(bytes);
        }
        if let Owner::Borrowed(owner) = owner {
            let waited = tickets.iter().try_for_each(|ticket| pool.queues.wait_twice(ticket));
            return match waited.and_then(|()| pool.queues.wait_native(native)) {
                Ok(()) => drop((registration, owner)),
                Err(_) => std::mem::forget((registration, owner)),
            };
        }
        tickets.add_all(native);
        match (owner, registration) {
            (Owner::Pool(buffer), None) => pool.free(buffer, tickets),
            (Owner::Adopted(owner), registration) => {
                pool.discard((registration, owner), bytes, tickets)
            }
            (owner, registration) => pool.discard((registration, owner), bytes, tickets),
        }
    }
}
