//! The host's copy of synced memory, and where it came from.

use std::ops::Range;
use std::ptr::NonNull;

use crate::Result;
use crate::host_pool::{HostBuffer, HostPool};
use crate::pool::Span;
use crate::queue::Tickets;
use crate::transfer::Lane;
use crate::vendor::Handle;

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
    pub(super) owner: Owner,
}

// SAFETY: the address is of memory that the owner keeps alive, wherever that is dropped.
unsafe impl Send for HostCopy {}

impl HostCopy {
    /// # Safety
    /// `bytes` at `address` are valid for as long as `owner` says.
    pub(super) unsafe fn new(address: NonNull<u8>, bytes: usize, owner: Owner) -> Self {
        Self { address, bytes, registration: None, owner }
    }

    /// Without `zero`, the caller writes every byte before anybody reads one.
    pub(super) fn from_buffer(buffer: HostBuffer, bytes: usize, zero: bool) -> Self {
        if zero && matches!(buffer, HostBuffer::Pinned(..)) {
            // SAFETY: the buffer is ours, idle, and this long.
            unsafe { buffer.address().write_bytes(0, bytes) };
        }
        // SAFETY: the buffer owns the memory.
        unsafe { Self::new(buffer.address(), bytes, Owner::Pool(buffer)) }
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
        if !self.is_pinned() && !self.is_unified() {
            // SAFETY: `release` drops the registration before the owner.
            self.registration = unsafe { pool.register(self.address, self.bytes) }?;
        }
        Ok(())
    }

    /// Frees the memory once the copies behind `tickets` have finished, and the caller's `native` work.
    pub(super) fn release(self, pool: &HostPool, mut tickets: Tickets, native: &Tickets) {
        let Self { bytes, registration, owner, .. } = self;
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
