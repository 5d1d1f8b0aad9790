//! The host memory that a context hands out: pinned where it can be, and pageable.

use std::ptr::NonNull;
use std::sync::Arc;

use crate::degrade::Degradations;
use crate::error::Setback;
use crate::pageable::Pageable;
use crate::pool::{Claim, Full, Pool, Relieve, Settings, Span};
use crate::queue::{Deferred, Queues, Tickets};
use crate::stats::Counter;
use crate::vendor::{DeviceError, Handle};
use crate::{Capability, DeviceKind, Error, Result};

/// Pinned memory cannot be paged out, so the core stops pinning unasked at this much.
const MOST_UNASKED_PINNED: usize = 1 << 30;
/// How much may be discarded before the device is asked whether any of it can be freed.
const DISCARDED_BETWEEN_POLLS: u64 = 32 << 20;

/// Host memory that goes back through [`HostPool::free`].
#[derive(Debug)]
pub(crate) enum HostBuffer {
    /// Zeroed.
    Pageable(Pageable, usize),
    /// With any contents.
    Pinned(Span, Claim),
}

impl HostBuffer {
    pub(crate) fn pageable(bytes: usize, alignment: usize) -> Result<Self> {
        let memory = Pageable::zeroed(bytes, alignment.max(64));
        Ok(Self::Pageable(memory.ok_or(Error::OutOfHostMemory { requested: bytes })?, bytes))
    }

    pub(crate) fn address(&self) -> NonNull<u8> {
        match self {
            Self::Pageable(memory, _) => memory.address(),
            Self::Pinned(span, _) => span.address().expect("the pinned pool is addressable"),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Pageable(_, bytes) | Self::Pinned(Span { bytes, .. }, _) => *bytes,
        }
    }
}

pub(crate) struct HostPool {
    pinned: Pool,
    /// Whether copies are faster from pinned memory, so that the core wants it unasked.
    pub(crate) prefers_pinned: bool,
    /// The host copies of synced memory, but for those that are the device's own memory.
    pub(crate) copy_bytes: Counter,
    /// Memory that is pinned where it is.
    pub(crate) registered_bytes: Counter,
    /// Owners of memory that queued copies may still touch.
    discarded: Deferred<Box<dyn Send>>,
    discarded_unpolled: Counter,
    degradations: Arc<Degradations>,
    pub(crate) queues: Arc<Queues>,
}

impl HostPool {
    pub(crate) fn new(
        kind: DeviceKind,
        settings: Settings,
        degradations: Arc<Degradations>,
        queues: Arc<Queues>,
    ) -> Self {
        Self {
            pinned: Pool::new(settings, queues.clone()),
            prefers_pinned: kind == DeviceKind::Discrete
                && degradations.has(Capability::PinnedMemory),
            copy_bytes: Counter::default(),
            registered_bytes: Counter::default(),
            discarded: Deferred::default(),
            discarded_unpolled: Counter::default(),
            degradations,
            queues,
        }
    }

    /// Pinned memory that is free for reuse.
    pub(crate) fn cached_bytes(&self) -> usize {
        let figures = self.pinned.figures();
        figures.reserved - figures.live
    }

    pub(crate) fn pinned_bytes(&self) -> u64 {
        self.pinned.figures().reserved as u64 + self.registered_bytes.get()
    }

    /// For a user who asked for pinned memory. Pageable memory in its place is a degradation.
    pub(crate) fn pinned(
        &self,
        bytes: usize,
        alignment: usize,
        relieve: Relieve<'_>,
    ) -> Result<HostBuffer> {
        match self.pin(bytes, alignment, relieve) {
            Ok(buffer) => Ok(buffer),
            Err(Setback::Failed(error)) => Err(error),
            Err(Setback::Refused(why)) => {
                let reason = format!("pinned host memory could not be had: {why}");
                self.degradations.refused(Capability::PinnedMemory, "refused", &reason)?;
                HostBuffer::pageable(bytes, alignment)
            }
        }
    }

    /// Pinned memory where that is faster and can be had, else pageable.
    pub(crate) fn preferred(&self, bytes: usize, alignment: usize) -> Result<HostBuffer> {
        if self.prefers_pinned
            && self.queues.driver.check().is_ok()
            && self.pinned.figures().live.saturating_add(bytes) <= MOST_UNASKED_PINNED
            && let Ok(buffer) = self.pin(bytes, alignment, &mut || Ok(false))
        {
            return Ok(buffer);
        }
        HostBuffer::pageable(bytes, alignment)
    }

    fn pin(
        &self,
        bytes: usize,
        alignment: usize,
        relieve: Relieve<'_>,
    ) -> Result<HostBuffer, Setback<String>> {
        if bytes > self.pinned.settings.largest {
            return Err(Setback::Refused("it is larger than the device's largest buffer".into()));
        }
        let explain = |Full(cause)| {
            Setback::Refused(cause.unwrap_or_else(DeviceError::unsupported).to_string())
        };
        let loan = self.pinned.take(bytes, relieve).map_err(|setback| setback.refine(explain))?;
        let buffer = HostBuffer::Pinned(loan.span, loan.claim);
        if !buffer.address().addr().get().is_multiple_of(alignment) {
            self.free(buffer, Tickets::default());
            return Err(Setback::Refused(format!(
                "the driver's memory is not aligned to {alignment} bytes"
            )));
        }
        Ok(buffer)
    }

    /// Pins memory where it is, until the handle is dropped. `None` is a recorded degradation.
    ///
    /// # Safety
    /// The memory outlives the handle.
    pub(crate) unsafe fn register(
        &self,
        address: NonNull<u8>,
        bytes: usize,
    ) -> Result<Option<Handle>> {
        let capability = Capability::HostRegister;
        if !self.degradations.has(capability) {
            return self.degradations.missing(capability).map(|()| None);
        }
        // SAFETY: the contracts are the same.
        match self.queues.driver.attempt("pinning", |it| unsafe { it.register(address, bytes) }) {
            Ok(registration) => {
                self.registered_bytes.add(bytes);
                Ok(Some(registration))
            }
            Err(Setback::Failed(error)) => Err(error),
            Err(Setback::Refused(cause)) => {
                let reason = format!("the driver could not pin host memory in place: {cause}");
                self.degradations.refused(capability, "refused", &reason).map(|()| None)
            }
        }
    }

    /// Frees `buffer` once the copies behind `tickets` have finished.
    pub(crate) fn free(&self, buffer: HostBuffer, tickets: Tickets) {
        match buffer {
            HostBuffer::Pinned(span, claim) => self.pinned.give(span, &claim, &tickets),
            HostBuffer::Pageable(memory, bytes) => self.discard(memory, bytes, tickets),
        }
    }

    /// Drops the `owner` of some memory once the copies behind `tickets` have finished.
    pub(crate) fn discard(&self, owner: impl Send + 'static, bytes: usize, tickets: Tickets) {
        if self.queues.have_passed(&tickets) {
            return;
        }
        self.discarded.push(Box::new(owner), bytes, tickets);
        // Each entry counts for at least this much, so that tiny ones cannot pile up either.
        self.discarded_unpolled.add(bytes.max(256 << 10));
        if self.discarded_unpolled.get() >= DISCARDED_BETWEEN_POLLS {
            self.discarded_unpolled.reset();
            let _ = self.discarded.take_polled(&self.queues);
        }
    }

    pub(crate) fn collect(&self) {
        self.discarded.take_passed(&self.queues);
        self.pinned.collect();
    }

    pub(crate) fn trim(&self) -> Result<()> {
        self.pinned.trim()
    }

    /// Gives back all that is free, without waiting.
    pub(crate) fn shed(&self) {
        self.discarded.take_passed(&self.queues);
        self.pinned.shed();
    }
}
