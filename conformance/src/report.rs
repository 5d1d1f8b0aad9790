//! What the kit found.

use std::fmt;

use serde::Serialize;

/// How one check ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase", tag = "verdict", content = "reason")]
#[non_exhaustive]
pub enum Verdict {
    /// The rule holds.
    Passed,
    /// The rule is broken, in this way.
    Failed(String),
    /// The check did not run, for this reason.
    Skipped(String),
}

/// One check and its verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Its subject, such as `transfers`, or the way in which the context was set up, such as
    /// `without streams`.
    pub group: String,
    /// The rule that it checks.
    pub name: &'static str,
    /// How it ended.
    #[serde(flatten)]
    pub verdict: Verdict,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, name, verdict } = self;
        match verdict {
            Verdict::Passed => write!(f, "passed   {group}: {name}"),
            Verdict::Failed(reason) => write!(f, "FAILED   {group}: {name}: {reason}"),
            Verdict::Skipped(reason) => write!(f, "skipped  {group}: {name}: {reason}"),
        }
    }
}

/// The outcome of every check. It displays as each failure and skip, and then the counts.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Report {
    /// How many checks passed.
    pub passed: usize,
    /// How many failed.
    pub failed: usize,
    /// How many did not run.
    pub skipped: usize,
    /// All of them, in order.
    pub checks: Vec<Outcome>,
}

impl Report {
    pub(crate) fn add(&mut self, outcome: Outcome) {
        match outcome.verdict {
            Verdict::Passed => self.passed += 1,
            Verdict::Failed(_) => self.failed += 1,
            Verdict::Skipped(_) => self.skipped += 1,
        }
        self.checks.push(outcome);
    }

    /// For use in a test.
    ///
    /// # Panics
    /// With the report, if a check failed.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.failed == 0, "the device does not conform:\n{self}");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for outcome in self.checks.iter().filter(|it| it.verdict != Verdict::Passed) {
            writeln!(f, "{outcome}")?;
        }
        writeln!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}
