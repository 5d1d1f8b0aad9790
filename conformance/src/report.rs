//! What the kit found.

use std::fmt;

use polydev_ops::Runner;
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
    /// For an operator, who ran its cases. The group is then the operator, and the name an element type.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ran_by: Vec<Runner>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group, name, verdict, .. } = self;
        match verdict {
            Verdict::Passed => write!(f, "passed   {group}: {name}"),
            Verdict::Failed(reason) => write!(f, "FAILED   {group}: {name}: {reason}"),
            Verdict::Skipped(reason) => write!(f, "skipped  {group}: {name}: {reason}"),
        }
    }
}

/// The outcome of every check. It displays as who ran each operator, each failure and skip, the
/// counts, and each group that was skipped whole.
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

    /// If every check of `group` was skipped, the first one's reason.
    pub(crate) fn why_skipped(&self, group: &str) -> Option<&str> {
        let reasons =
            self.checks.iter().filter(|it| it.group == group).map(|it| match &it.verdict {
                Verdict::Skipped(reason) => Some(reason.as_str()),
                _ => None,
            });
        reasons.collect::<Option<Vec<_>>>()?.first().copied()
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

/// Each runner of one operator, with its element types unless it ran them all.
fn runners(outcomes: &[&Outcome]) -> String {
    let mut all: Vec<(&Runner, Vec<&str>)> = Vec::new();
    for (outcome, runner) in outcomes.iter().flat_map(|it| it.ran_by.iter().map(move |by| (it, by)))
    {
        match all.iter_mut().find(|(known, _)| *known == runner) {
            Some((_, types)) => types.push(outcome.name),
            None => all.push((runner, vec![outcome.name])),
        }
    }
    all.sort_by_key(|(_, types)| types.len() == outcomes.len());
    let words = all.iter().map(|(runner, types)| {
        let others = outcomes.iter().map(|it| it.name).filter(|name| !types.contains(name));
        match others.collect::<Vec<_>>() {
            others if others.is_empty() && all.len() > 1 => format!("otherwise {runner}"),
            others if others.is_empty() => runner.to_string(),
            others if others.len() < types.len() => {
                format!("all but {}: {runner}", others.join(", "))
            }
            _ => format!("{}: {runner}", types.join(", ")),
        }
    });
    words.collect::<Vec<_>>().join("; ")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ran: Vec<_> = self.checks.iter().filter(|it| !it.ran_by.is_empty()).collect();
        let mut previous = String::new();
        for outcomes in ran.chunk_by(|a, b| a.group == b.group) {
            let who = runners(outcomes);
            // A long reason is given once, so that a line that differs stands out.
            let is_repeat = who == previous && who.contains("since");
            writeln!(f, "{:<38} {}", outcomes[0].group, if is_repeat { "the same" } else { &who })?;
            previous = who;
        }
        for outcome in self.checks.iter().filter(|it| it.verdict != Verdict::Passed) {
            writeln!(f, "{outcome}")?;
        }
        writeln!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)?;
        let groups = self.checks.chunk_by(|a, b| a.group == b.group).map(|it| &*it[0].group);
        let untested: Vec<_> = groups.filter_map(|it| Some((it, self.why_skipped(it)?))).collect();
        untested.chunk_by(|a, b| a.1 == b.1).try_for_each(|alike| {
            let groups: Vec<_> = alike.iter().map(|(group, _)| *group).collect();
            writeln!(f, "Skipped as a whole: {}, since {}", groups.join(", "), alike[0].1)
        })
    }
}
