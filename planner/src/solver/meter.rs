//! Counts work, and says when to stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// Steps are what the algorithms count: about one visit to an item or a section each.
pub(super) const STEPS_PER_UNIT: u64 = 400;
const STEPS_BETWEEN_LOOKS: u64 = 50_000;

/// One thread's account of its work.
pub(super) struct Meter<'a> {
    spent: u64,
    budget: u64,
    deadline: Option<Instant>,
    /// Set when any thread has the answer.
    finished: &'a AtomicBool,
    next_look: u64,
    stopped: bool,
}

impl<'a> Meter<'a> {
    pub(super) fn new(budget: u64, deadline: Option<Instant>, finished: &'a AtomicBool) -> Self {
        Self { spent: 0, budget, deadline, finished, next_look: 0, stopped: false }
    }

    pub(super) fn with_budget(budget: u64) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Self::new(budget, None, &NEVER)
    }

    pub(super) fn spend(&mut self, steps: usize) {
        self.spent += steps as u64;
    }

    pub(super) fn spent(&self) -> u64 {
        self.spent
    }

    /// Whether to stop. Once true, it stays true.
    pub(super) fn is_out(&mut self) -> bool {
        if self.spent >= self.next_look && !self.stopped {
            self.next_look = self.spent + STEPS_BETWEEN_LOOKS;
            self.stopped = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        }
        self.stopped || self.spent >= self.budget || self.finished.load(Ordering::Relaxed)
    }
}
