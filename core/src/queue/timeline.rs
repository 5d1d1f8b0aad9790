//! How far one queue has got.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use super::MOST_QUEUES;
use crate::Result;
use crate::driver::Driver;
use crate::sync::Mutex;
use crate::vendor::{Handle, Queue};

/// A fence, and the number of tickets that it covers.
#[derive(Clone)]
pub(super) struct Mark {
    pub(super) covers: u64,
    pub(super) fence: Arc<Handle>,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// Fences that are not known to have passed, oldest first. They are dropped before the queue.
    marks: Mutex<VecDeque<Mark>>,
    handle: Option<Handle>,
    issued: AtomicU64,
    passed: AtomicU64,
    /// The latest ticket that has work of the core's behind it.
    pub(super) last_work: AtomicU64,
    /// How much work has been added since the last of `milestones`.
    pub(super) unpaced: AtomicU64,
    /// Tickets at even steps through the latest work, oldest first.
    pub(super) milestones: Mutex<VecDeque<u64>>,
    /// For each other queue, the latest of its tickets that this one is ordered after.
    pub(super) follows: [AtomicU64; MOST_QUEUES],
    /// The caller has the driver's queue, and may put work on it that has no ticket.
    pub(super) exported: AtomicBool,
    /// Cloned by each stream on this queue, to count them.
    pub(super) users: Arc<()>,
}

impl Timeline {
    pub(super) fn new(handle: Handle) -> Self {
        Self { handle: Some(handle), ..Self::default() }
    }

    pub(super) fn queue(&self) -> Queue<'_> {
        self.handle.as_ref()
    }

    /// Numbers work that is already on the queue.
    #[inline]
    pub(super) fn issue(&self) -> u64 {
        self.issued.fetch_add(1, AcqRel) + 1
    }

    #[inline]
    pub(super) fn issued(&self) -> u64 {
        self.issued.load(Acquire)
    }

    #[inline]
    pub(super) fn has_passed(&self, number: u64) -> bool {
        number <= self.passed.load(Acquire)
    }

    /// The earliest fence that covers `number`, made now if there is none.
    pub(super) fn mark(&self, driver: &Driver, number: u64) -> Result<Mark> {
        let mut marks = self.marks.lock();
        if let Some(mark) = marks.get(marks.partition_point(|mark| mark.covers < number)) {
            return Ok(mark.clone());
        }
        // Read first: work that is numbered later may reach the queue after the fence.
        let covers = self.issued();
        let fence = driver.call("recording a fence", |device| device.fence(self.queue()))?;
        let mark = Mark { covers, fence: Arc::new(fence) };
        marks.push_back(mark.clone());
        Ok(mark)
    }

    /// Waits for `mark`, and returns whether it has passed.
    pub(super) fn reach(&self, driver: &Driver, mark: &Mark, timeout: Duration) -> Result<bool> {
        let passed =
            driver.call("waiting", |device| device.wait(self.queue(), &mark.fence, timeout))?;
        if passed {
            self.passed.fetch_max(mark.covers, AcqRel);
            let mut marks = self.marks.lock();
            let done = marks.partition_point(|earlier| earlier.covers <= mark.covers);
            marks.drain(..done);
        }
        Ok(passed)
    }

    /// Polls the oldest fences while there are more than `keep`.
    pub(super) fn retire(&self, driver: &Driver, keep: usize) -> Result<()> {
        loop {
            let marks = self.marks.lock();
            let oldest = marks.front().filter(|_| marks.len() > keep).cloned();
            drop(marks);
            match oldest {
                Some(mark) if self.reach(driver, &mark, Duration::ZERO)? => {}
                _ => return Ok(()),
            }
        }
    }
}
