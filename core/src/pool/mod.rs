//! Caching pools of device memory and of pinned memory.
//!
//! `cache` keeps the driver's allocations, `limit` says how far they may grow, and `figures` counts.
//! None of those calls the driver. This module does, and waits where freed memory is still in use.

mod cache;
mod figures;
mod limit;
mod settings;
mod source;
mod span;

use std::sync::Arc;

use cache::{Cache, Segment};
pub(crate) use cache::{Claim, Loan};
pub(crate) use figures::Figures;
use limit::Limit;
pub(crate) use settings::Settings;
use source::Source;
pub(crate) use span::{Allocation, Span};

use crate::error::Setback;
use crate::queue::{Deferred, QueueId, Queues, Tickets};
use crate::sync::{Latch, Mutex};
use crate::vendor::DeviceError;
use crate::{Error, Result};

/// A pool could not grow. It holds the driver's answer, unless the limit came first.
pub(crate) struct Full(pub(crate) Option<DeviceError>);

/// Frees some of what is on loan, and says whether it did.
pub(crate) type Relieve<'a> = &'a mut dyn FnMut() -> Result<bool>;

struct State {
    cache: Cache,
    figures: Figures,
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
    /// Last, so that the memory is dropped before its device.
    queues: Arc<Queues>,
}

impl Pool {
    pub(crate) fn new(settings: Settings, queues: Arc<Queues>) -> Self {
        let cache = Cache::new(settings.alignment, settings.largest);
        let state = Latch::new(State { cache, figures: Figures::default(), starved: false });
        Self { settings, state, deferred: Deferred::default(), growth: Mutex::new(()), queues }
    }

    pub(crate) fn figures(&self) -> Figures {
        self.state.lock().figures
    }

    pub(crate) fn reset_peaks(&self) {
        self.state.lock().figures.reset_peaks();
    }

    /// Lends `bytes`, which is neither zero nor above the largest block.
    ///
    /// When the pool cannot grow, it waits for deferred frees, gives back its cache, and then calls
    /// `relieve` for as long as that reports having freed something.
    #[inline]
    pub(crate) fn take(&self, bytes: usize, relieve: Relieve<'_>) -> Result<Loan, Setback<Full>> {
        let loan = self.take_cached(bytes).map_or_else(|| self.take_slowly(bytes, relieve), Ok);
        self.trace();
        loan
    }

    /// The part of [`Self::take`] that needs no driver. It leaves nothing in the trace.
    #[inline(always)]
    pub(crate) fn take_cached(&self, bytes: usize) -> Option<Loan> {
        self.take_by(bytes, |state| if state.starved { None } else { state.cache.take(bytes) })
    }

    #[inline(always)]
    fn take_by(&self, bytes: usize, find: impl FnOnce(&mut State) -> Option<Loan>) -> Option<Loan> {
        let mut state = self.settings.caches.then(|| self.state.lock())?;
        let loan = find(&mut state)?;
        state.figures.lent(bytes);
        Some(loan)
    }

    #[cold]
    fn take_slowly(&self, bytes: usize, relieve: Relieve<'_>) -> Result<Loan, Setback<Full>> {
        let least = bytes.next_multiple_of(self.settings.alignment);
        if least > self.settings.limit.room(0) {
            return Err(Setback::Refused(Full(None)));
        }
        let _growth = self.growth.lock();
        self.restock(self.deferred.take_polled(&self.queues)?);
        if let Some(loan) = self.take_cached(bytes) {
            return Ok(loan);
        }
        let mut wanted = least;
        if self.settings.caches {
            let growth = self.state.lock().cache.plan_growth(bytes);
            wanted = growth.bytes;
            self.release(growth.release)?;
        }
        match self.grow(least, wanted, bytes) {
            Err(Setback::Refused(_)) => {}
            outcome => return outcome,
        }
        self.state.lock().starved = true;
        let outcome = self.make_room(least, bytes, relieve);
        self.state.lock().starved = false;
        outcome
    }

    /// Tries until nothing more is freed. Nobody else allocates meanwhile, so that comes to an end.
    fn make_room(
        &self,
        least: usize,
        bytes: usize,
        relieve: Relieve<'_>,
    ) -> Result<Loan, Setback<Full>> {
        loop {
            let live = self.figures().live;
            self.restock(self.deferred.take_all(&self.queues)?);
            if let Some(loan) = self.take_by(bytes, |state| state.cache.take(bytes)) {
                return Ok(loan);
            }
            self.release_empty()?;
            let full = match self.grow(least, least, bytes) {
                Err(Setback::Refused(full)) => full,
                outcome => return outcome,
            };
            if let Some(loan) = self.take_by(bytes, |state| state.cache.take_anywhere(bytes)) {
                return Ok(loan);
            }
            // A free may also finish while `relieve` looks in vain.
            let freed_since = || self.figures().live < live;
            if !(freed_since() || relieve()? || freed_since()) {
                return Err(Setback::Refused(full));
            }
        }
    }

    /// Adds a segment of between `least` and `wanted` bytes, and lends `bytes` of it.
    fn grow(&self, least: usize, wanted: usize, bytes: usize) -> Result<Loan, Setback<Full>> {
        let Settings { alignment, limit, source, .. } = self.settings;
        let size = wanted.min(limit.room(self.figures().reserved) / alignment * alignment);
        if size < least {
            return Err(Setback::Refused(Full(None)));
        }
        let allocation = source.allocate(&self.queues.driver, size)?;
        let mut state = self.state.lock();
        state.figures.allocated(size);
        state.figures.lent(bytes);
        Ok(state.cache.add(allocation, size, bytes))
    }

    /// Takes back a loan that the work behind `tickets` may still use.
    ///
    /// Device memory that only the default queue uses is lent again at once, since that queue runs
    /// the next owner's work afterwards. Anything else waits for its tickets.
    #[inline]
    pub(crate) fn give(&self, span: Span, claim: Claim, tickets: &Tickets) {
        let inherits = self.settings.caches && self.settings.source != Source::Pinned;
        let mut pending = tickets.iter().filter(|&ticket| !self.queues.has_passed(ticket));
        let size = span.bytes + span.padding;
        let mut state = self.state.lock();
        state.figures.live -= claim.bytes;
        state.cache.end_loan(span, &claim);
        match (pending.next(), pending.next()) {
            (None, _) => state.cache.restock(claim, None),
            (Some(ticket), None) if inherits && ticket.queue == QueueId::DEFAULT => {
                state.cache.restock(claim, Some(ticket));
            }
            _ => self.deferred.push(claim, size, tickets.clone()),
        }
        drop(state);
        if !self.settings.caches {
            self.collect();
        }
        self.trace();
    }

    /// Takes back the blocks whose work is known to have finished. If the pool is busy growing, they
    /// wait for the next time.
    pub(crate) fn collect(&self) {
        if let Some(_growth) = self.growth.try_lock() {
            self.restock(self.deferred.take_passed(&self.queues));
        }
    }

    fn restock(&self, claims: Vec<Claim>) {
        let mut state = self.state.lock();
        claims.into_iter().for_each(|claim| state.cache.restock(claim, None));
        drop(state);
        if !self.settings.caches {
            // Nothing is inherited without a cache, so there is no wait here that could fail.
            let _ = self.release_empty();
        }
    }

    /// Gives every unused segment back to the driver.
    pub(crate) fn trim(&self) -> Result<()> {
        let _growth = self.growth.lock();
        self.restock(self.deferred.take_all(&self.queues)?);
        self.release_empty()?;
        self.trace();
        Ok(())
    }

    /// Gives back all that is not in unfinished work, for the last time.
    pub(crate) fn close(&self) {
        self.collect();
        let _ = self.release_empty();
    }

    fn release_empty(&self) -> Result<()> {
        let empty = self.state.lock().cache.remove_empty();
        self.release(empty)
    }

    /// Frees segments once their work has finished. One whose work may never finish is leaked.
    fn release(&self, segments: Vec<Segment>) -> Result<()> {
        let mut outcome = Ok(());
        for segment in segments {
            let bytes = segment.bytes;
            match self.queues.wait_twice(segment.last_use) {
                Ok(()) => drop(segment),
                Err(error) => {
                    std::mem::forget(segment.allocation);
                    outcome = Err(error);
                }
            }
            self.state.lock().figures.reserved -= bytes;
        }
        outcome
    }

    #[cold]
    pub(crate) fn out_of_memory(&self, requested: usize, Full(cause): Full) -> Error {
        let Figures { live, reserved, .. } = self.figures();
        Error::OutOfMemory {
            device: self.queues.driver.id.clone(),
            requested,
            live,
            cached: reserved.saturating_sub(live),
            limit: self.settings.limit.bytes(),
            cause: cause.map(Box::new),
        }
    }

    #[inline]
    fn trace(&self) {
        if let Some(track) = &self.queues.track {
            let Figures { live, reserved, .. } = self.figures();
            track.memory(self.settings.source.name(), live, reserved);
        }
    }
}

impl Drop for Pool {
    /// The context has released what it could. Any segment that is left is in unfinished work.
    fn drop(&mut self) {
        let state = self.state.get_mut();
        if state.figures.reserved > 0 {
            std::mem::forget(std::mem::replace(&mut state.cache, Cache::new(1, 1)));
        }
    }
}
