//! The state of synced memory behind its lock, which the spiller can reach too.

use std::num::NonZeroU64;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::{Arc, Weak};

use super::coherence::{Coherence, Side};
use super::exposure::Exposure;
use super::state::{Access, State};
use crate::allocator::{Spill, Spilled};
use crate::host_pool::HostPool;
use crate::queue::{QueueId, Queues};
use crate::sync::{Mutex, MutexGuard};
use crate::transfer::Lane;
use crate::{Context, DeviceBuffer, Result};

pub(super) struct Cell {
    pub(super) context: Context,
    contents: Mutex<Contents>,
    this: Weak<Cell>,
}

pub(super) struct Contents {
    state: State,
    /// In bytes.
    pub(super) len: usize,
    pub(super) name: Option<Arc<str>>,
    /// How many guards and launches are using the device copy. Only counted where `spill` is on.
    pub(super) holds: usize,
    pub(super) exposure: Exposure,
    idle_turn: Option<NonZeroU64>,
}

impl Deref for Contents {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Contents {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

/// The one owner of a cell. Dropping it frees both copies then and there, even if the spiller is
/// looking at the cell.
pub(super) struct OwnedCell(Arc<Cell>);

impl OwnedCell {
    pub(super) fn new(context: &Context, len: usize, capacity: usize, alignment: usize) -> Self {
        let contents = Mutex::new(Contents {
            state: State::new(capacity, alignment),
            len,
            name: None,
            holds: 0,
            exposure: Exposure::default(),
            idle_turn: None,
        });
        Self(Arc::new_cyclic(|this| Cell {
            context: context.clone(),
            contents,
            this: this.clone(),
        }))
    }
}

impl Deref for OwnedCell {
    type Target = Cell;

    #[inline]
    fn deref(&self) -> &Cell {
        &self.0
    }
}

impl Drop for OwnedCell {
    fn drop(&mut self) {
        let Ok(mut contents) = self.lock() else {
            return std::mem::forget(self.0.clone());
        };
        contents.drop_host(self.context.host_pool());
        contents.take_device(self.context.queues());
        // Last, so that a spiller waits for the room that this makes.
        self.forget_idle(&mut contents);
    }
}

impl Cell {
    /// Fails only in a forked child.
    #[inline]
    pub(super) fn lock(&self) -> Result<MutexGuard<'_, Contents>> {
        self.context.driver().check_process()?;
        Ok(self.contents.lock())
    }

    /// Runs `work` with a lane on `queue`.
    #[inline]
    pub(super) fn on_lane<R>(
        &self,
        contents: &mut Contents,
        queue: QueueId,
        at: &'static Location,
        work: impl FnOnce(&mut State, &Lane<'_>) -> R,
    ) -> R {
        contents.exposure.before_access(&mut contents.state, self.context.queues());
        let subject = contents.name.as_deref().unwrap_or(UNNAMED);
        work(&mut contents.state, &self.context.transfers().lane(queue, at, subject))
    }

    /// Makes this the most recently used memory of its context.
    pub(super) fn touch(&self, contents: &mut Contents) {
        if self.context.options().spill && !contents.resident {
            let turn =
                self.context.allocator().spiller.touch(contents.idle_turn, self.this.clone());
            contents.idle_turn = Some(turn);
        }
    }

    pub(super) fn forget_idle(&self, contents: &mut Contents) {
        if let Some(turn) = contents.idle_turn.take() {
            self.context.allocator().spiller.remove(turn);
        }
    }
}

/// What the trace calls memory that has no name.
pub(super) const UNNAMED: &str = "unnamed";

impl Spill for Cell {
    fn spill(&self, at: &'static Location) -> Result<Spilled> {
        let Some(mut contents) = self.contents.try_lock() else { return Ok(Spilled::Busy) };
        if contents.holds > 0 || contents.resident || contents.device.is_none() {
            return Ok(Spilled::InUse);
        }
        let (len, queue) = (contents.len, contents.last_writer());
        self.on_lane(&mut contents, queue, at, |state, lane| {
            if len == 0 || state.host.is_none() && !state.coherence.is_stale(Side::Host, &(0..len))
            {
                state.coherence = Coherence::default();
                return Ok(());
            }
            state
                .prepare_host(&self.context, lane, &(0..len), Access::Read)
                .map(|()| state.coherence.evicted(len))
        })?;
        self.forget_idle(&mut contents);
        contents.take_device(self.context.queues());
        Ok(Spilled::Bytes(contents.capacity))
    }
}

impl Contents {
    /// The one way for the device copy to leave. It has the tickets of all work that may use it.
    pub(super) fn take_device(&mut self, queues: &Queues) -> Option<DeviceBuffer> {
        self.exposure.before_losing_device(&mut self.state, queues);
        self.state.device.take()
    }

    /// Frees the host copy, once all work that may use it has finished.
    pub(super) fn drop_host(&mut self, pool: &HostPool) {
        self.exposure.before_losing_host(&mut self.state, &pool.queues);
        self.state.release_host(pool);
    }

    /// Waits for all work that may use the host copy, and frees it. The device's copy is current.
    pub(super) fn give_up_host(&mut self, pool: &HostPool) -> Result<()> {
        self.exposure.before_losing_host(&mut self.state, &pool.queues);
        self.state.finish_transfers(&pool.queues)?;
        pool.queues.driver.check()?;
        if let Some(host) = self.state.host.take_if(|host| !host.is_unified()) {
            host.give_up(pool);
            self.exposure.host_is_known = false;
            self.state.coherence.written(Side::Device, 0..self.len);
        }
        Ok(())
    }

    pub(super) fn close_guard(&mut self, queues: &Queues, queue: QueueId, writes: bool) {
        self.exposure.close_guard(&mut self.state, queues, queue, writes);
    }

    /// The best queue to download on: it need not wait for another, nor for unrelated work.
    pub(super) fn last_writer(&self) -> QueueId {
        let writes = self.device.iter().flat_map(|device| device.writes.iter());
        writes.last().map_or(QueueId::DEFAULT, |ticket| ticket.queue)
    }
}
