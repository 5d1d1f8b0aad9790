//! Caching pools of device memory and of pinned memory.
//!
//! `cache` keeps the driver's allocations, `limit` says how far they may grow, and `figures` counts.
//! None of those calls the driver. This module does, and waits where freed memory is still in use.

mod cache;
mod figures;
mod limit;
mod segment;
mod settings;
mod source;
mod span;
mod whole;

use std::sync::Arc;

use cache::{Cache, Growth, Shelf};
pub(crate) use cache::{Claim, Loan};
pub(crate) use figures::Figures;
use limit::Limit;
use segment::Segment;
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
        let cache = Cache::new(&settings);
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
        let loan = self.take_any_cached(bytes).map_or_else(|| self.take_slowly(bytes, relieve), Ok);
        self.trace();
        loan
    }

    /// The usual case of [`Self::take`]: a block of a shared segment. It leaves nothing in the trace.
    #[inline(always)]
    pub(crate) fn take_cached(&self, bytes: usize) -> Option<Loan> {
        self.take_by(
            bytes,
            |state| if state.starved { None } else { state.cache.take_shared(bytes) },
        )
    }

    fn take_any_cached(&self, bytes: usize) -> Option<Loan> {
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
        if bytes.next_multiple_of(self.settings.alignment) > self.settings.limit.room(0) {
            return Err(Setback::Refused(Full(None)));
        }
        let _growth = self.growth.lock();
        self.restock(self.deferred.take_polled(&self.queues)?);
        if let Some(loan) = self.take_any_cached(bytes) {
            return Ok(loan);
        }
        match self.grow(self.plan_growth(bytes, Shelf::Main, &|_| true), bytes) {
            Err(Setback::Refused(_)) => {}
            outcome => return outcome.map(|loan| self.count(loan)),
        }
        self.state.lock().starved = true;
        let outcome = self.make_room(bytes, relieve);
        self.state.lock().starved = false;
        outcome
    }

    /// Tries until nothing more is freed. Nobody else allocates meanwhile, so that comes to an end.
    fn make_room(&self, bytes: usize, relieve: Relieve<'_>) -> Result<Loan, Setback<Full>> {
        loop {
            let live = self.figures().live;
            self.restock(self.deferred.take_all(&self.queues)?);
            if let Some(loan) = self.take_by(bytes, |state| state.cache.take(bytes)) {
                return Ok(loan);
            }
            let release = self.state.lock().cache.remove_empty();
            let full = match self.grow(Growth { release, bytes, shelf: None }, bytes) {
                Err(Setback::Refused(full)) => full,
                outcome => return outcome.map(|loan| self.count(loan)),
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

    fn plan_growth(&self, bytes: usize, shelf: Shelf, usable: &dyn Fn(&Segment) -> bool) -> Growth {
        if !self.settings.caches {
            return Growth { release: Vec::new(), bytes, shelf: None };
        }
        let mut state = self.state.lock();
        let room = self.settings.limit.room(state.figures.reserved);
        state.cache.plan_growth(bytes, shelf, room, usable)
    }

    /// Adds a segment that is as near to the plan as the limit allows, and lends `bytes` of it.
    fn grow(&self, growth: Growth, bytes: usize) -> Result<Loan, Setback<Full>> {
        self.release(growth.release)?;
        let Settings { alignment, limit, source, .. } = self.settings;
        let room = limit.room(self.figures().reserved) / alignment * alignment;
        let size = growth.bytes.next_multiple_of(alignment).min(room);
        if size < bytes {
            return Err(Setback::Refused(Full(None)));
        }
        let segment = Segment::new(source.allocate(&self.queues.driver, size)?, size);
        let mut state = self.state.lock();
        state.figures.allocated(size);
        Ok(state.cache.add(segment, growth.shelf, bytes))
    }

    fn count(&self, loan: Loan) -> Loan {
        self.state.lock().figures.lent(loan.claim.bytes);
        loan
    }

    /// Swaps a loan that has not been used for one with no work to inherit, and says whether it did.
    /// This is for work that should not wait for the default queue, so it waits for no room.
    pub(crate) fn exchange(&self, span: &mut Span, claim: &mut Claim) -> bool {
        let Some(loan) = self.take_quiet(claim.bytes) else { return false };
        let former = std::mem::replace(claim, loan.claim);
        let cache = &mut self.state.lock().cache;
        cache.end_loan(std::mem::replace(span, loan.span), &former, None);
        cache.restock(&former);
        true
    }

    fn take_quiet(&self, bytes: usize) -> Option<Loan> {
        let is_idle = |segment: &Segment| self.queues.has_passed(segment.last_use);
        let cached = || self.state.lock().cache.take_quiet(bytes, &is_idle);
        cached().or_else(|| {
            let _growth = self.growth.try_lock()?;
            self.restock(self.deferred.take_polled(&self.queues).ok()?);
            cached()
                .or_else(|| self.grow(self.plan_growth(bytes, Shelf::Quiet, &is_idle), bytes).ok())
        })
    }

    /// Takes back a loan that the work behind `tickets` may still use.
    ///
    /// Device memory that only the default queue uses is lent again at once, since that queue runs
    /// the next owner's work afterwards. Anything else waits for its tickets.
    #[inline]
    pub(crate) fn give(&self, span: Span, claim: &Claim, tickets: &Tickets) {
        let inherits = self.settings.caches
            && self.settings.source != Source::Pinned
            && claim.may_be_inherited();
        let mut pending = tickets.iter().filter(|&ticket| !self.queues.has_passed(ticket));
        let (first, is_alone) = (pending.next(), pending.next().is_none());
        let inherited = first.filter(|it| inherits && is_alone && it.queue == QueueId::DEFAULT);
        let size = span.bytes + span.padding;
        let mut state = self.state.lock();
        state.figures.live -= claim.bytes;
        state.cache.end_loan(span, claim, inherited);
        if first == inherited {
            state.cache.restock(claim);
        } else {
            self.deferred.push(*claim, size, tickets.clone());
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
        claims.iter().for_each(|claim| state.cache.restock(claim));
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

    /// Gives back all that is not in unfinished work.
    pub(crate) fn shed(&self) {
        let _growth = self.growth.lock();
        self.restock(self.deferred.take_passed(&self.queues));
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
            self.state.lock().figures.released(bytes);
        }
        outcome
    }

    /// The largest block that it could lend now, if it may hold `total` bytes in all.
    pub(crate) fn largest_within(&self, total: usize) -> usize {
        self.collect();
        let alignment = self.settings.alignment;
        self.state.lock().cache.largest_within(total) / alignment * alignment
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
            limit_can_be_raised: self.settings.limit.can_be_raised(),
            spillable: 0,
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
            std::mem::forget(std::mem::replace(&mut state.cache, Cache::new(&self.settings)));
        }
    }
}
