//! Ordering: which work is on which queue, and whether it has finished.
//!
//! Each piece of work gets a [`Ticket`], and each piece of memory remembers the tickets of the
//! work that uses it. Everything else is one of two questions: make the host wait for these
//! tickets, or make this queue wait for them.

mod deferred;
mod ticket;
mod timeline;
mod watcher;

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub(crate) use deferred::Deferred;
pub(crate) use ticket::{QueueId, Ticket, Tickets};
use timeline::Timeline;
pub(crate) use watcher::Watcher;

use crate::driver::Driver;
use crate::sync::Mutex;
use crate::trace::Track;
use crate::vendor::{DeviceError, DeviceErrorKind, Native, Queue};
use crate::{Error, Result};

/// Streams beyond this many share queues.
const MOST_QUEUES: usize = 32;
/// Fences that nobody waits for are polled away once a queue has this many.
const MOST_MARKS: usize = 64;
/// A driver keeps a record of each piece of unfinished work, so the host waits at this many.
const MOST_UNFINISHED: u64 = 16 << 10;
/// Work that nobody waits for is fenced this often, so that no one wait covers more.
const FENCE_EVERY: u64 = 1 << 10;
/// How long a fence gets to pass before its queue counts as busy, where the driver cannot be asked.
/// Even on an idle queue, a fence passes only once the driver's thread has run.
const IDLE_GRACE: Duration = Duration::from_millis(20);

/// A device with its queues. A queue lives as long as the device, so a ticket is always valid.
pub(crate) struct Queues {
    timelines: [OnceLock<Box<Timeline>>; MOST_QUEUES],
    opening: Mutex<()>,
    pub(crate) track: Option<Track>,
    /// Last, so that the queues are dropped before the device.
    pub(crate) driver: Driver,
}

impl Queues {
    /// An `adopted` device was opened by the caller, who may so have its default queue.
    pub(crate) fn new(driver: Driver, track: Option<Track>, adopted: bool) -> Self {
        let queues = Self { timelines: Default::default(), opening: Mutex::new(()), track, driver };
        queues.timelines[0].get_or_init(Box::default).exported.store(adopted, Relaxed);
        queues
    }

    #[inline]
    fn timeline(&self, queue: QueueId) -> &Timeline {
        self.timelines[queue.0].get().expect("a queue id comes from `open`")
    }

    fn all(&self) -> impl Iterator<Item = QueueId> {
        self.timelines.iter().map_while(OnceLock::get).enumerate().map(|(index, _)| QueueId(index))
    }

    /// A queue for a new stream, with the token that marks it as taken: an unused one, else a new
    /// one, else the least shared. `None` if the device makes no queues.
    pub(crate) fn open(&self) -> Result<Option<(QueueId, Arc<()>)>> {
        let _opening = self.opening.lock();
        let users = |queue: &QueueId| Arc::strong_count(&self.timeline(*queue).users) - 1;
        let count = self.all().count();
        let queue = match self.all().skip(1).min_by_key(users) {
            Some(queue) if users(&queue) == 0 || count == MOST_QUEUES => queue,
            _ => {
                let made =
                    self.driver.optional("creating a stream", |device| device.create_queue());
                let Some(handle) = made? else { return Ok(None) };
                self.timelines[count].get_or_init(|| Box::new(Timeline::new(handle)));
                QueueId(count)
            }
        };
        Ok(Some((queue, self.timeline(queue).users.clone())))
    }

    #[inline]
    pub(crate) fn handle(&self, queue: QueueId) -> Queue<'_> {
        self.timeline(queue).queue()
    }

    pub(crate) fn export(&self, queue: QueueId) -> Result<Option<Native>> {
        self.timeline(queue).exported.store(true, Relaxed);
        self.driver.optional("exporting a stream", |device| device.export_queue(self.handle(queue)))
    }

    /// A ticket for work that has just been put on `queue`.
    #[inline]
    pub(crate) fn issue(&self, queue: QueueId) -> Ticket {
        let timeline = self.timeline(queue);
        let number = timeline.issue();
        timeline.last_work.store(number, Relaxed);
        Ticket { queue, number }
    }

    /// A ticket for whatever the caller's own driver calls have put on `queue`, which may be nothing.
    #[inline]
    pub(crate) fn issue_native(&self, queue: QueueId) -> Ticket {
        Ticket { queue, number: self.timeline(queue).issue() }
    }

    /// The ticket of the last work that the core put on `queue`.
    #[inline]
    pub(crate) fn latest(&self, queue: QueueId) -> Ticket {
        Ticket { queue, number: self.timeline(queue).issued() }
    }

    /// Whether the caller's own driver calls may put work on `queue`. A backend may make the
    /// driver's implicit queue its default one, which the caller reaches with no handle.
    #[inline]
    pub(crate) fn is_shared(&self, queue: QueueId) -> bool {
        queue == QueueId::DEFAULT || self.timeline(queue).exported.load(Relaxed)
    }

    /// A ticket for everything on `queue`, the caller's own work included.
    pub(crate) fn everything(&self, queue: QueueId) -> Ticket {
        if self.is_shared(queue) { self.issue_native(queue) } else { self.latest(queue) }
    }

    /// Tickets for the caller's own work so far, on every queue whose handle the caller has.
    pub(crate) fn native_work(&self) -> Tickets {
        let exported = self.all().filter(|&queue| self.timeline(queue).exported.load(Relaxed));
        exported.map(|queue| self.issue_native(queue)).collect()
    }

    /// Tickets for the core's own work so far, on every queue.
    pub(crate) fn all_work(&self) -> Tickets {
        self.all().map(|queue| self.latest(queue)).collect()
    }

    /// Whether `ticket` is known to have passed. This does not ask the device.
    #[inline]
    pub(crate) fn has_passed(&self, ticket: Ticket) -> bool {
        self.timeline(ticket.queue).has_passed(ticket.number)
    }

    #[inline]
    pub(crate) fn have_passed(&self, tickets: &Tickets) -> bool {
        tickets.iter().all(|ticket| self.has_passed(ticket))
    }

    /// Call before adding work to `queue`. It waits if the host is too far ahead of the device.
    #[inline]
    pub(crate) fn keep_pace(&self, queue: QueueId) -> Result<()> {
        // Threads that race lose a count, which costs less than an atomic addition.
        let unpaced = &self.timeline(queue).unpaced;
        let count = unpaced.load(Relaxed) + 1;
        unpaced.store(count % FENCE_EVERY, Relaxed);
        if count < FENCE_EVERY { Ok(()) } else { self.catch_up(self.latest(queue)) }
    }

    #[cold]
    fn catch_up(&self, latest: Ticket) -> Result<()> {
        self.start(latest)?;
        let mut milestones = self.timeline(latest.queue).milestones.lock();
        milestones.push_back(latest.number);
        let is_far_ahead = milestones.len() as u64 > MOST_UNFINISHED / FENCE_EVERY;
        let oldest = milestones.pop_front_if(|_| is_far_ahead);
        drop(milestones);
        oldest.map_or(Ok(()), |number| self.wait(Ticket { number, ..latest }))
    }

    /// Starts the work up to `ticket` and fences it, so that a wait for it will not take in later
    /// work too.
    pub(crate) fn start(&self, ticket: Ticket) -> Result<()> {
        if self.has_passed(ticket) {
            return Ok(());
        }
        let timeline = self.timeline(ticket.queue);
        timeline.mark(&self.driver, ticket.number)?;
        timeline.retire(&self.driver, MOST_MARKS)
    }

    /// Asks the device how far the queue has got, and returns whether `ticket` has passed.
    pub(crate) fn poll(&self, ticket: Ticket) -> Result<bool> {
        if !self.has_passed(ticket) {
            let timeline = self.timeline(ticket.queue);
            timeline.mark(&self.driver, ticket.number)?;
            timeline.retire(&self.driver, 0)?;
        }
        Ok(self.has_passed(ticket))
    }

    /// Whether everything on `queue` has finished, the caller's own work included.
    pub(crate) fn is_idle(&self, queue: QueueId) -> Result<bool> {
        let timeline = self.timeline(queue);
        // This covers the fence of an earlier call too, so a loop that polls adds only one.
        if !self.poll(Ticket { queue, number: timeline.last_work.load(Relaxed) })? {
            return Ok(false);
        } else if !self.is_shared(queue) {
            return self.poll(self.latest(queue));
        }
        let asked = self.driver.optional("polling", |it| it.queue_is_idle(timeline.queue()))?;
        if let Some(idle) = asked {
            return Ok(idle);
        }
        let mark = timeline.mark(&self.driver, self.issue(queue).number)?;
        timeline.reach(&self.driver, &mark, IDLE_GRACE)
    }

    /// Makes the host wait for `ticket`. Past the timeout, the device is lost.
    #[inline]
    pub(crate) fn wait(&self, ticket: Ticket) -> Result<()> {
        self.wait_within(ticket, self.driver.timeout)
    }

    #[inline]
    pub(crate) fn wait_all(&self, tickets: &Tickets) -> Result<()> {
        tickets.iter().try_for_each(|ticket| self.wait(ticket))
    }

    /// Waits where failing means a leak. The second try rides out one passing fault.
    pub(crate) fn wait_twice(&self, ticket: Ticket) -> Result<()> {
        self.wait(ticket).or_else(|_| self.wait(ticket))
    }

    /// Waits for the caller's own work. That is the caller's concern once the device is lost, so
    /// that their memory can still be read and given back.
    pub(crate) fn wait_native(&self, tickets: &Tickets) -> Result<()> {
        match tickets.iter().try_for_each(|ticket| self.wait_twice(ticket)) {
            Err(Error::DeviceLost { .. }) => Ok(()),
            outcome => outcome,
        }
    }

    fn wait_within(&self, ticket: Ticket, timeout: Duration) -> Result<()> {
        if self.has_passed(ticket) {
            return Ok(());
        }
        let began = self.track.as_ref().map(|track| (track, Instant::now()));
        if !self.reaches(ticket, timeout)? {
            let limit = if timeout.is_zero() { self.driver.timeout } else { timeout };
            let message = format!("no answer in {limit:?}; raise `timeout` if work takes longer");
            return Err(self
                .driver
                .lose("waiting", DeviceError::new(DeviceErrorKind::Lost, message)));
        }
        if let Some((track, began)) = began {
            track.wait(ticket.queue.0, began);
        }
        Ok(())
    }

    /// Waits for up to `patience`, and returns whether `ticket` has passed.
    fn reaches(&self, ticket: Ticket, patience: Duration) -> Result<bool> {
        if self.has_passed(ticket) {
            return Ok(true);
        }
        self.driver.check()?;
        let timeline = self.timeline(ticket.queue);
        timeline.reach(&self.driver, &timeline.mark(&self.driver, ticket.number)?, patience)
    }

    /// Makes later work on `queue` wait for `tickets`.
    #[inline]
    pub(crate) fn order(&self, queue: QueueId, tickets: &Tickets) -> Result<()> {
        let mut others = tickets.iter().filter(|ticket| ticket.queue != queue);
        others.try_for_each(|ticket| self.follow(queue, ticket))
    }

    fn follow(&self, queue: QueueId, ticket: Ticket) -> Result<()> {
        let follows = &self.timeline(queue).follows[ticket.queue.0];
        if self.has_passed(ticket) || ticket.number <= follows.load(Acquire) {
            return Ok(());
        }
        let source = self.timeline(ticket.queue);
        let mark = source.mark(&self.driver, ticket.number)?;
        let ordered = self.driver.optional("ordering two streams", |device| {
            device.queue_wait(self.handle(queue), &mark.fence)
        })?;
        if ordered.is_none() {
            return self.wait(ticket);
        }
        self.issue(queue);
        follows.fetch_max(mark.covers, AcqRel);
        source.retire(&self.driver, MOST_MARKS)
    }

    /// Waits for every queue, the user's own work on it included.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.driver.check()?;
        self.all().try_for_each(|queue| self.wait(self.everything(queue)))
    }

    /// Waits for the core's own work, for at most `timeout` on each queue.
    pub(crate) fn drain(&self, timeout: Duration) -> Result<()> {
        self.all().try_for_each(|queue| self.wait_within(self.latest(queue), timeout))
    }
}
