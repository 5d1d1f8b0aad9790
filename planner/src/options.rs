//! What a plan must meet, and how long to look for it.

use std::time::Duration;

/// The limits of a plan and of the search for it.
///
/// By default the planner looks for the lowest plan in one arena, on all cores, for up to a second.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(crate) effort: Effort,
    pub(crate) threads: usize,
    pub(crate) capacity: Option<u64>,
    pub(crate) largest_arena: Option<u64>,
    pub(crate) alignment: u64,
}

/// When the search gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    Time(Duration),
    Work(u64),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            effort: Effort::Time(Duration::from_secs(1)),
            threads: 0,
            capacity: None,
            largest_arena: None,
            alignment: 1,
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the best plan so far after this time, or the first plan if that takes longer.
    /// Replaces a work budget.
    pub fn time_limit(self, limit: Duration) -> Self {
        Self { effort: Effort::Time(limit), ..self }
    }

    /// Stops after this much work, and not by the clock, so that one version of the planner gives
    /// the same plan on every run, whatever the load. A unit is roughly a microsecond. The search then
    /// uses one thread. Replaces the time limit.
    pub fn work_budget(self, units: u64) -> Self {
        Self { effort: Effort::Work(units), ..self }
    }

    /// Searches on at most this many threads. The default, 0, means one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Stops at the first plan whose height is at most `bytes`, and fails if none is found.
    pub fn capacity(self, bytes: u64) -> Self {
        Self { capacity: Some(bytes), ..self }
    }

    /// Uses as many arenas as it takes to keep each within `bytes`.
    pub fn largest_arena(self, bytes: u64) -> Self {
        Self { largest_arena: Some(bytes), ..self }
    }

    /// Makes every offset a multiple of `bytes`, as well as of its buffer's own alignment.
    pub fn alignment(self, bytes: u64) -> Self {
        Self { alignment: bytes, ..self }
    }
}
