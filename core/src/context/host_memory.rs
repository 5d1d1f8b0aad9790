//! The host memory that a context hands out: pinned, pageable, and the slots of its staging ring.

use std::collections::VecDeque;
use std::ptr::NonNull;

use super::BLOCK_ALIGNMENT;
use crate::pageable::Pageable;
use crate::pool::{Claim, Pool, Refusal, Settings, Source, Span};
use crate::queue::{Deferred, Queues, Ticket, Tickets};
use crate::stats::Counter;
use crate::sync::Mutex;
use crate::vendor::DeviceError;
use crate::{Capability, DeviceInfo, DeviceKind, Error, Result};

/// Pinned memory cannot be paged out, so the core stops pinning unasked at this much.
const MOST_UNASKED_PINNED: usize = 1 << 30;
/// How much may be discarded before the device is asked whether any of it can be freed.
const DISCARDED_BETWEEN_POLLS: u64 = 32 << 20;
/// The size and number of the ring's small and large slots.
const SLOTS: [(usize, usize); 2] = [(64 << 10, 16), (HostMemory::LARGEST_SLOT, 4)];

/// Host memory that goes back through [`HostMemory::free`].
#[derive(Debug)]
pub(crate) enum HostBlock {
    /// Zeroed.
    Pageable(Pageable, usize),
    /// With any contents.
    Pinned(Span, Claim),
}

impl HostBlock {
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

    fn bytes(&self) -> usize {
        match self {
            Self::Pageable(_, bytes) | Self::Pinned(Span { bytes, .. }, _) => *bytes,
        }
    }
}

pub(crate) struct HostMemory {
    pinned: Pool,
    /// Whether copies are faster from pinned memory, so that the core wants it unasked.
    pub(crate) prefers_pinned: bool,
    /// Owners of memory that queued copies may still touch.
    discarded: Deferred<Box<dyn Send>>,
    discarded_unpolled: Counter,
    /// The ring's slots that no thread is filling, oldest first, for each size.
    slots: [Mutex<VecDeque<(HostBlock, Ticket)>>; 2],
    slot_bytes: Counter,
}

impl HostMemory {
    pub(crate) const LARGEST_SLOT: usize = 2 << 20;

    pub(super) fn new(info: &DeviceInfo, device_pool: Settings) -> Self {
        let (source, alignment) = (Source::Pinned, BLOCK_ALIGNMENT);
        Self {
            pinned: Pool::new(Settings { source, alignment, limit: None, ..device_pool }),
            prefers_pinned: info.kind == DeviceKind::Discrete
                && info.capabilities.has(Capability::PinnedMemory),
            discarded: Deferred::default(),
            discarded_unpolled: Counter::default(),
            slots: Default::default(),
            slot_bytes: Counter::default(),
        }
    }

    pub(super) fn pinned_bytes(&self) -> usize {
        self.pinned.usage().reserved
    }

    pub(super) fn staging_bytes(&self) -> u64 {
        self.slot_bytes.get()
    }

    /// Pinned memory that a user asked for. The inner error says why there is none.
    pub(crate) fn pinned(
        &self,
        queues: &Queues,
        bytes: usize,
        alignment: usize,
    ) -> Result<Result<HostBlock, String>> {
        self.pin(queues, bytes, alignment, &mut || Ok(self.free_slots(queues)))
    }

    /// Pinned memory where that is faster and can be had, else pageable.
    pub(crate) fn preferred(
        &self,
        queues: &Queues,
        bytes: usize,
        align: usize,
    ) -> Result<HostBlock> {
        if self.prefers_pinned
            && queues.driver.check().is_ok()
            && self.pinned.usage().live.saturating_add(bytes) <= MOST_UNASKED_PINNED
            && let Ok(Ok(block)) = self.pin(queues, bytes, align, &mut || Ok(false))
        {
            return Ok(block);
        }
        HostBlock::pageable(bytes, align)
    }

    fn pin(
        &self,
        queues: &Queues,
        bytes: usize,
        alignment: usize,
        relieve: &mut dyn FnMut() -> Result<bool>,
    ) -> Result<Result<HostBlock, String>> {
        if bytes > self.pinned.settings.largest {
            return Ok(Err("it is larger than the device's largest buffer".into()));
        }
        let block = match self.pinned.take(queues, bytes, relieve)? {
            Ok(block) => HostBlock::Pinned(block.span, block.claim),
            Err(Refusal(cause)) => {
                return Ok(Err(cause.unwrap_or_else(DeviceError::unsupported).to_string()));
            }
        };
        if !block.address().addr().get().is_multiple_of(alignment) {
            self.free(queues, block, Tickets::default());
            return Ok(Err(format!("the driver's memory is not aligned to {alignment} bytes")));
        }
        Ok(Ok(block))
    }

    /// Frees `block` once the copies behind `tickets` have finished.
    pub(crate) fn free(&self, queues: &Queues, block: HostBlock, tickets: Tickets) {
        match block {
            HostBlock::Pinned(span, claim) => self.pinned.give(queues, span, claim, &tickets),
            HostBlock::Pageable(memory, bytes) => self.discard(queues, memory, bytes, tickets),
        }
    }

    /// Drops the `owner` of some memory once the copies behind `tickets` have finished.
    pub(crate) fn discard(
        &self,
        queues: &Queues,
        owner: impl Send + 'static,
        bytes: usize,
        tickets: Tickets,
    ) {
        if queues.have_passed(&tickets) {
            return;
        }
        self.discarded.push(Box::new(owner), bytes, tickets);
        // Each entry counts for at least this much, so that tiny ones cannot pile up either.
        self.discarded_unpolled.add(bytes.max(256 << 10));
        if self.discarded_unpolled.get() >= DISCARDED_BETWEEN_POLLS {
            self.discarded_unpolled.reset();
            let _ = self.discarded.take_polled(queues);
        }
    }

    /// A slot of the staging ring for `bytes`, up to [`Self::LARGEST_SLOT`]. When the ring is full,
    /// this waits for its oldest copy.
    pub(crate) fn take_slot(&self, queues: &Queues, bytes: usize) -> Result<HostBlock> {
        let class = usize::from(bytes > SLOTS[0].0);
        let (size, count) = SLOTS[class];
        let mut idle = self.slots[class].lock();
        let full = idle.len() >= count;
        let oldest = idle.pop_front_if(|(_, ticket)| full || queues.has_passed(*ticket));
        drop(idle);
        let Some((slot, ticket)) = oldest else {
            let slot = self.preferred(queues, size, 1)?;
            self.slot_bytes.add(size);
            return Ok(slot);
        };
        match queues.wait(ticket) {
            Ok(()) => Ok(slot),
            Err(error) => {
                self.return_slot(queues, slot, ticket);
                Err(error)
            }
        }
    }

    /// Puts back a slot that the copy behind `ticket` may still use.
    pub(crate) fn return_slot(&self, queues: &Queues, slot: HostBlock, ticket: Ticket) {
        let class = usize::from(slot.bytes() > SLOTS[0].0);
        let mut idle = self.slots[class].lock();
        if idle.len() < SLOTS[class].1 {
            return idle.push_back((slot, ticket));
        }
        drop(idle);
        self.slot_bytes.subtract(slot.bytes());
        self.free(queues, slot, ticket.into());
    }

    /// Empties the ring, and says whether it held anything.
    fn free_slots(&self, queues: &Queues) -> bool {
        let slots = self.slots.iter().flat_map(|idle| std::mem::take(&mut *idle.lock()));
        let mut any = false;
        for (slot, ticket) in slots {
            self.slot_bytes.subtract(slot.bytes());
            self.free(queues, slot, ticket.into());
            any = true;
        }
        any
    }

    pub(super) fn collect(&self, queues: &Queues) {
        self.discarded.take_passed(queues);
        self.pinned.collect(queues);
    }

    pub(super) fn trim(&self, queues: &Queues) -> Result<()> {
        self.free_slots(queues);
        self.pinned.trim(queues)
    }

    pub(super) fn close(&self, queues: &Queues) {
        self.free_slots(queues);
        self.discarded.take_passed(queues);
        self.pinned.close(queues);
    }
}
