//! What a caller may be doing to synced memory with the driver's own calls, which take no ticket.

use smallvec::SmallVec;

use super::state::State;
use crate::queue::{QueueId, Queues};

/// The guards on one queue, of one kind, under which the caller may queue work.
struct Guards {
    queue: QueueId,
    writes: bool,
    count: usize,
}

#[derive(Default)]
pub(super) struct Exposure {
    /// A guard that was forgotten stays here for good.
    open: SmallVec<[Guards; 1]>,
    /// The caller has had the device copy's handle, and so need not ask each guard for it.
    pub(super) device_is_known: bool,
    /// The caller keeps the host copy's address, and may use it in copies of their own.
    pub(super) host_is_known: bool,
}

impl Exposure {
    #[inline]
    pub(super) fn has_open_guards(&self) -> bool {
        !self.open.is_empty()
    }

    pub(super) fn open_guard(&mut self, queue: QueueId, writes: bool) {
        self.device_is_known = true;
        match self.position(queue, writes) {
            Some(at) => self.open[at].count += 1,
            None => self.open.push(Guards { queue, writes, count: 1 }),
        }
    }

    pub(super) fn close_guard(
        &mut self,
        state: &mut State,
        queues: &Queues,
        queue: QueueId,
        writes: bool,
    ) {
        if let Some(at) = self.position(queue, writes) {
            self.open[at].count -= 1;
            self.open.retain(|guards| guards.count > 0);
        }
        if let Some(device) = &mut state.device {
            device.end(queues.issue_native(queue), writes);
        }
    }

    fn position(&self, queue: QueueId, writes: bool) -> Option<usize> {
        self.open.iter().position(|guards| (guards.queue, guards.writes) == (queue, writes))
    }

    /// Takes tickets for what has been queued under open guards so far. Every access starts with
    /// this, which is what makes it sound to forget a guard.
    #[inline]
    pub(super) fn before_access(&self, state: &mut State, queues: &Queues) {
        for guards in &self.open {
            if let Some(device) = &mut state.device {
                device.end(queues.issue_native(guards.queue), guards.writes);
            }
        }
    }

    /// Call before the device copy is freed, replaced or handed on. An address that has outlived
    /// its guard may be in use on any queue that the caller has.
    pub(super) fn before_losing_device(&self, state: &mut State, queues: &Queues) {
        if let Some(device) = state.device.as_mut().filter(|_| self.has_open_guards()) {
            device.writes.add_all(&queues.native_work());
        }
    }

    /// Call before the host copy is freed or replaced.
    pub(super) fn before_losing_host(&self, state: &mut State, queues: &Queues) {
        if self.host_is_known {
            state.note_host_work(&queues.native_work());
        }
    }
}
