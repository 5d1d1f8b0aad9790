//! The host's copy of synced memory, and where it came from.

use std::ops::Range;
use std::ptr::NonNull;

use crate::context::HostBlock;
use crate::pool::Span;
use crate::queue::Tickets;
use crate::transfer::Lane;
use crate::vendor::Handle;
use crate::{Capability, Context, Result};

pub(super) enum Owner {
    Context(HostBlock),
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
    pub(super) fn from_block(block: HostBlock, bytes: usize, zero: bool) -> Self {
        if zero && matches!(block, HostBlock::Pinned(..)) {
            // SAFETY: the block is ours, idle, and this long.
            unsafe { block.address().write_bytes(0, bytes) };
        }
        // SAFETY: the block owns the memory.
        unsafe { Self::new(block.address(), bytes, Owner::Context(block)) }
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
                Owner::Context(HostBlock::Pinned(..)) | Owner::Device { pinned: true }
            )
    }

    /// Borrowed memory is staged so that no wait, which could fail, stands between its owner and
    /// getting it back.
    fn is_staged(&self, context: &Context) -> bool {
        !self.is_pinned()
            && (context.0.host.prefers_pinned || matches!(self.owner, Owner::Borrowed(_)))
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
            if self.is_staged(lane.context) {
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
            if self.is_staged(lane.context) {
                lane.download_into(to.as_mut(), from)
            } else {
                lane.download_direct(to.cast(), from)
            }
        }
    }

    /// Whether queued work may still use the memory after a transfer has returned.
    pub(super) fn is_lent_to_work(&self, context: &Context) -> bool {
        !self.is_staged(context)
    }

    /// Pins the memory where it is, if the device can.
    pub(super) fn register(&mut self, context: &Context) -> Result<()> {
        let (shared, capability) = (&*context.0, Capability::HostRegister);
        if self.is_pinned() || self.is_unified() {
            return Ok(());
        } else if !context.has(capability) {
            return shared.degradations.missing(capability);
        }
        // SAFETY: `release` drops the registration before the owner.
        let registered = shared
            .queues
            .driver
            .attempt("pinning", |device| unsafe { device.register(self.address, self.bytes) })?;
        match registered {
            Ok(registration) => {
                self.registration = Some(registration);
                shared.counters.registered_bytes.add(self.bytes);
                Ok(())
            }
            Err(cause) => {
                let reason = format!("the driver could not pin host memory in place: {cause}");
                shared.degradations.refused(capability, "refused", &reason)
            }
        }
    }

    /// Frees the memory once the copies behind `tickets` have finished.
    pub(super) fn release(self, context: &Context, tickets: Tickets) {
        let (Self { bytes, registration, owner, .. }, shared) = (self, &*context.0);
        let queues = &shared.queues;
        if registration.is_some() {
            shared.counters.registered_bytes.subtract(bytes);
        }
        match (owner, registration) {
            (Owner::Context(block), None) => shared.host.free(queues, block, tickets),
            (Owner::Borrowed(owner), registration) => {
                if tickets.iter().try_for_each(|ticket| queues.wait_twice(ticket)).is_err() {
                    return std::mem::forget((registration, owner));
                }
                drop((registration, owner));
            }
            (Owner::Adopted(owner), registration) => {
                shared.host.discard(queues, (registration, owner), bytes, tickets);
            }
            (owner, registration) => {
                shared.host.discard(queues, (registration, owner), bytes, tickets)
            }
        }
    }
}
