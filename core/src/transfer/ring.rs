//! The staging ring: a bounded number of host buffers that copies pass through.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::Result;
use crate::host_pool::{HostBuffer, HostPool};
use crate::queue::Ticket;
use crate::stats::Counter;
use crate::sync::Mutex;

pub(crate) const LARGEST_SLOT: usize = 2 << 20;
/// The size and number of the small and the large slots.
const SLOTS: [(usize, usize); 2] = [(64 << 10, 16), (LARGEST_SLOT, 4)];

pub(crate) struct Ring {
    /// For each size, the slots that no thread is filling, oldest first.
    idle: [Mutex<VecDeque<(HostBuffer, Ticket)>>; 2],
    bytes: Counter,
    pub(super) host: Arc<HostPool>,
}

fn class_of(bytes: usize) -> usize {
    usize::from(bytes > SLOTS[0].0)
}

impl Ring {
    pub(super) fn new(host: Arc<HostPool>) -> Self {
        Self { idle: Default::default(), bytes: Counter::default(), host }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes.get()
    }

    /// A slot for `bytes`, up to [`LARGEST_SLOT`]. When the ring is full, this waits for its oldest
    /// copy.
    pub(super) fn take(&self, bytes: usize) -> Result<HostBuffer> {
        let (class, queues) = (class_of(bytes), &self.host.queues);
        let (size, count) = SLOTS[class];
        let mut idle = self.idle[class].lock();
        let full = idle.len() >= count;
        let oldest = idle.pop_front_if(|(_, ticket)| full || queues.has_passed(*ticket));
        drop(idle);
        let Some((slot, ticket)) = oldest else {
            let slot = self.host.preferred(size, 1)?;
            self.bytes.add(size);
            return Ok(slot);
        };
        match queues.wait(ticket) {
            Ok(()) => Ok(slot),
            Err(error) => {
                self.put_back(slot, ticket);
                Err(error)
            }
        }
    }

    /// Puts back a slot that the copy behind `ticket` may still use.
    pub(super) fn put_back(&self, slot: HostBuffer, ticket: Ticket) {
        let class = class_of(slot.bytes());
        let mut idle = self.idle[class].lock();
        if idle.len() < SLOTS[class].1 {
            return idle.push_back((slot, ticket));
        }
        drop(idle);
        self.free(slot, ticket);
    }

    /// Frees every idle slot, and says whether there were any.
    pub(crate) fn empty(&self) -> bool {
        let slots = self.idle.iter().flat_map(|idle| std::mem::take(&mut *idle.lock()));
        slots.map(|(slot, ticket)| self.free(slot, ticket)).count() > 0
    }

    fn free(&self, slot: HostBuffer, ticket: Ticket) {
        self.bytes.subtract(slot.bytes());
        self.host.free(slot, ticket.into());
    }
}
