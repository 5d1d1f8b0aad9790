//! Naming the lines that are not read as rows.

use std::ops::RangeInclusive;

/// A warning lists this many runs of lines, and counts the rest.
const MOST_RUNS: usize = 20;

/// Some lines of a file, in order.
#[derive(Default)]
pub(super) struct Lines {
    runs: Vec<RangeInclusive<u64>>,
    unlisted: u64,
}

impl Lines {
    pub(super) fn add(&mut self, lines: RangeInclusive<u64>) {
        if lines.is_empty() {
            return;
        }
        let is_full = self.runs.len() == MOST_RUNS;
        match self.runs.last_mut() {
            Some(last) if last.end() + 1 == *lines.start() => *last = *last.start()..=*lines.end(),
            _ if is_full => self.unlisted += lines.count() as u64,
            _ => self.runs.push(lines),
        }
    }

    /// Such as `lines 1 to 3, 7: WHY`, or `None` if there are no lines.
    pub(super) fn warning(&self, why: &str) -> Option<String> {
        let name = |run: &RangeInclusive<u64>| match (run.start(), run.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        };
        let is_one = self.runs.first()?.start() == self.runs.last()?.end();
        let names = self.runs.iter().map(name).collect::<Vec<_>>().join(", ");
        let more =
            if self.unlisted > 0 { format!(" and {} more", self.unlisted) } else { String::new() };
        Some(format!("line{} {names}{more}: {why}", if is_one { "" } else { "s" }))
    }
}
