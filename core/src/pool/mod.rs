//! Caching pools of device memory and of pinned memory.
//!
//! [`Heap`] decides which block fits and how far to grow. This module does what it decides, and
//! adds the two things that it does not know: fences, and the memory limit.

mod span;

use std::sync::Arc;

pub(crate) use span::{Allocation, Span};

use crate::Result;
use crate::heap::{Heap, Place};
use crate::queue::{Deferred, QueueId, Queues, Ticket, Tickets};
use crate::sync::{Latch, Mutex};
use crate::vendor::{DeviceError, DeviceErrorKind, DeviceResult, HostAllocation};

/// What a pool allocates from the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Device,
    Unified,
    Pinned,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) source: Source,
    pub(crate) alignment: usize,
    /// The largest block: a multiple of the alignment.
    pub(crate) largest: usize,
    pub(crate) limit: Option<usize>,
    pub(crate) caches: bool,
}

/// Memory on loan from a pool. It must go back through [`Pool::give`].
#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) span: Span,
    pub(crate) claim: Claim,
    /// Work that may still use this memory. The new owner's work must come after it.
    pub(crate) inherited: Ticket,
}

/// What the pool needs to take a block back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    place: Place,
    bytes: usize,
}

/// A pool could not grow. It holds the driver's answer, unless the limit came first.
pub(crate) struct Refusal(pub(crate) Option<DeviceError>);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) live: usize,
    pub(crate) reserved: usize,
    pub(crate) peak_live: usize,
    pub(crate) peak_reserved: usize,
    pub(crate) allocations: u64,
}

struct Segment {
    allocation: Arc<Allocation>,
    /// Clones that freed blocks have handed back. Lending one again costs no atomic operation.
    spares: Vec<Arc<Allocation>>,
    bytes: usize,
    /// The last work on the default queue that used a block which is now free.
    last_use: Ticket,
}

struct State {
    heap: Heap<Segment>,
    usage: Usage,
    /// A thread is making room. Others queue behind it, and do not take the room that it makes.
    starved: bool,
}

pub(crate) struct Pool {
    pub(crate) settings: Settings,
    state: Latch<State>,
    deferred: Deferred<Claim>,
    /// Held while the pool grows or shrinks, so that two threads cannot both take the room under
    /// the limit, and none misses memory that another is half-way through giving back.
    growth: Mutex<()>,
}

impl Pool {
    pub(crate) fn new(settings: Settings) -> Self {
        let heap = Heap::new(settings.alignment, settings.largest);
        let state = Latch::new(State { heap, usage: Usage::default(), starved: false });
        Self { settings, state, deferred: Deferred::default(), growth: Mutex::new(()) }
    }

    pub(crate) fn usage(&self) -> Usage {
        self.state.lock().usage
    }

    pub(crate) fn reset_peaks(&self) {
        let usage = &mut self.state.lock().usage;
        (usage.peak_live, usage.peak_reserved) = (usage.live, usage.reserved);
    }

    /// Lends `bytes`, which is neither zero nor above the largest block.
    ///
    /// When the pool cannot grow, it waits for deferred frees, gives back its cache, and then calls
    /// `relieve` for as long as that reports having freed something.
    #[inline]
    pub(crate) fn take(
        &self,
        queues: &Queues,
        bytes: usize,
        relieve: &mut dyn FnMut() -> Result<bool>,
    ) -> Result<Result<Block, Refusal>> {
        let block = match self.take_cached(bytes) {
            Some(block) => Ok(block),
            None => self.take_slowly(queues, bytes, relieve)?,
        };
        self.trace(queues);
        Ok(block)
    }

    /// The part of [`Self::take`] that needs no driver. It leaves nothing in the trace.
    #[inline(always)]
    pub(crate) fn take_cached(&self, bytes: usize) -> Option<Block> {
        self.take_by(bytes, |state| if state.starved { None } else { state.heap.take(bytes) })
    }

    #[inline(always)]
    fn take_by(
        &self,
        bytes: usize,
        find: impl FnOnce(&mut State) -> Option<Place>,
    ) -> Option<Block> {
        let mut state = self.settings.caches.then(|| self.state.lock())?;
        let place = find(&mut state)?;
        Some(state.lend(place, bytes))
    }

    #[cold]
    fn take_slowly(
        &self,
        queues: &Queues,
        bytes: usize,
        relieve: &mut dyn FnMut() -> Result<bool>,
    ) -> Result<Result<Block, Refusal>> {
        let least = bytes.next_multiple_of(self.settings.alignment);
        if self.settings.limit.is_some_and(|limit| least > limit) {
            return Ok(Err(Refusal(None)));
        }
        let _growth = self.growth.lock();
        self.restock(queues, self.deferred.take_polled(queues)?);
        if let Some(block) = self.take_cached(bytes) {
            return Ok(Ok(block));
        }
        let mut wanted = least;
        if self.settings.caches {
            let growth = self.state.lock().heap.plan_growth(bytes);
            wanted = growth.bytes;
            self.release(queues, growth.release)?;
        }
        if let Ok(block) = self.grow(queues, least, wanted, bytes)? {
            return Ok(Ok(block));
        }
        self.state.lock().starved = true;
        let outcome = self.make_room(queues, least, bytes, relieve);
        self.state.lock().starved = false;
        outcome
    }

    /// Tries until nothing more is freed. Nobody else allocates meanwhile, so that comes to an end.
    fn make_room(
        &self,
        queues: &Queues,
        least: usize,
        bytes: usize,
        relieve: &mut dyn FnMut() -> Result<bool>,
    ) -> Result<Result<Block, Refusal>> {
        loop {
            let live = self.usage().live;
            self.restock(queues, self.deferred.take_all(queues)?);
            if let Some(block) = self.take_by(bytes, |state| state.heap.take(bytes)) {
                return Ok(Ok(block));
            }
            self.release_empty(queues)?;
            let grown = self.grow(queues, least, least, bytes)?;
            let anywhere = || self.take_by(bytes, |state| state.heap.take_anywhere(bytes));
            let freed_since = || self.usage().live < live;
            match grown.or_else(|refusal| anywhere().ok_or(refusal)) {
                // A free may also finish while `relieve` looks in vain.
                Err(_) if freed_since() || relieve()? || freed_since() => {}
                outcome => return Ok(outcome),
            }
        }
    }

    /// Adds a segment of between `least` and `wanted` bytes, and lends `bytes` of it.
    fn grow(
        &self,
        queues: &Queues,
        least: usize,
        wanted: usize,
        bytes: usize,
    ) -> Result<Result<Block, Refusal>> {
        let Settings { alignment, limit, source, .. } = self.settings;
        let room = limit.map_or(usize::MAX, |limit| limit.saturating_sub(self.usage().reserved));
        let size = wanted.min(room / alignment * alignment);
        if size < least {
            return Ok(Err(Refusal(None)));
        }
        let allocation = match source.allocate(queues, size)? {
            Ok(allocation) => Arc::new(allocation),
            // Drivers refuse to pin with all kinds of codes, and pinning always has a fallback.
            Err(cause)
                if cause.kind == DeviceErrorKind::OutOfMemory || source == Source::Pinned =>
            {
                return Ok(Err(Refusal(Some(cause))));
            }
            Err(cause) => return Err(queues.driver.error("allocating", cause)),
        };
        let last_use = Ticket { queue: QueueId::DEFAULT, number: 0 };
        let mut state = self.state.lock();
        state.usage.allocations += 1;
        state.usage.reserved += size;
        state.usage.peak_reserved = state.usage.peak_reserved.max(state.usage.reserved);
        let segment = Segment { allocation, spares: Vec::new(), bytes: size, last_use };
        let place = state.heap.grow(segment, size, bytes);
        Ok(Ok(state.lend(place, bytes)))
    }

    /// Takes back a block that the work behind `tickets` may still use.
    ///
    /// Device memory that only the default queue uses is lent again at once, since that queue runs
    /// the next owner's work afterwards. Anything else waits for its tickets.
    #[inline]
    pub(crate) fn give(&self, queues: &Queues, span: Span, claim: Claim, tickets: &Tickets) {
        let inherits = self.settings.caches && self.settings.source != Source::Pinned;
        let mut pending = tickets.iter().filter(|&ticket| !queues.has_passed(ticket));
        let mut state = self.state.lock();
        state.usage.live -= claim.bytes;
        let segment = state.heap.segment(&claim.place);
        segment.spares.push(span.allocation);
        match (pending.next(), pending.next()) {
            (None, _) => state.heap.give(claim.place),
            (Some(ticket), None) if inherits && ticket.queue == QueueId::DEFAULT => {
                segment.last_use.number = segment.last_use.number.max(ticket.number);
                state.heap.give(claim.place);
            }
            _ => self.deferred.push(claim, claim.place.size, tickets.clone()),
        }
        drop(state);
        if !self.settings.caches {
            self.collect(queues);
        }
        self.trace(queues);
    }

    /// Takes back the blocks whose work is known to have finished. If the pool is busy growing, they
    /// wait for the next time.
    pub(crate) fn collect(&self, queues: &Queues) {
        if let Some(_growth) = self.growth.try_lock() {
            self.restock(queues, self.deferred.take_passed(queues));
        }
    }

    fn restock(&self, queues: &Queues, claims: Vec<Claim>) {
        let mut state = self.state.lock();
        claims.into_iter().for_each(|claim| state.heap.give(claim.place));
        drop(state);
        if !self.settings.caches {
            // Nothing is inherited without a cache, so there is no wait here that could fail.
            let _ = self.release_empty(queues);
        }
    }

    /// Gives every unused segment back to the driver.
    pub(crate) fn trim(&self, queues: &Queues) -> Result<()> {
        let _growth = self.growth.lock();
        self.restock(queues, self.deferred.take_all(queues)?);
        self.release_empty(queues)?;
        self.trace(queues);
        Ok(())
    }

    /// Gives back all that is not in unfinished work, for the last time.
    pub(crate) fn close(&self, queues: &Queues) {
        self.collect(queues);
        let _ = self.release_empty(queues);
    }

    fn release_empty(&self, queues: &Queues) -> Result<()> {
        let empty = self.state.lock().heap.drain_empty();
        self.release(queues, empty)
    }

    /// Frees segments once their work has finished. One whose work may never finish is leaked.
    fn release(&self, queues: &Queues, segments: Vec<Segment>) -> Result<()> {
        let mut outcome = Ok(());
        for Segment { allocation, spares, bytes, last_use } in segments {
            match queues.wait_twice(last_use) {
                Ok(()) => drop((allocation, spares)),
                Err(error) => {
                    std::mem::forget(allocation);
                    outcome = Err(error);
                }
            }
            self.state.lock().usage.reserved -= bytes;
        }
        outcome
    }

    #[inline]
    fn trace(&self, queues: &Queues) {
        if let Some(track) = &queues.track {
            let pinned = self.settings.source == Source::Pinned;
            let Usage { live, reserved, .. } = self.usage();
            track.memory(if pinned { "pinned memory" } else { "device memory" }, live, reserved);
        }
    }
}

impl Drop for Pool {
    /// The context has released what it could. Any segment that is left is in unfinished work.
    fn drop(&mut self) {
        let state = self.state.get_mut();
        if state.usage.reserved > 0 {
            std::mem::forget(std::mem::replace(&mut state.heap, Heap::new(1, 1)));
        }
    }
}

impl State {
    #[inline(always)]
    fn lend(&mut self, place: Place, bytes: usize) -> Block {
        self.usage.live += bytes;
        self.usage.peak_live = self.usage.peak_live.max(self.usage.live);
        let segment = self.heap.segment(&place);
        let allocation = segment.spares.pop().unwrap_or_else(|| segment.allocation.clone());
        Block {
            span: Span { allocation, offset: place.offset, bytes, padding: place.size - bytes },
            claim: Claim { place, bytes },
            inherited: segment.last_use,
        }
    }
}

impl Source {
    fn allocate(self, queues: &Queues, bytes: usize) -> Result<DeviceResult<Allocation>> {
        let addressable = |made: HostAllocation| made.holding(bytes).map(Allocation::Addressable);
        queues.driver.attempt("allocating", |device| match self {
            Self::Device => device.allocate(bytes).map(Allocation::Opaque),
            Self::Unified => device.allocate_unified(bytes).and_then(addressable),
            Self::Pinned => device.allocate_pinned(bytes).and_then(addressable),
        })
    }
}
