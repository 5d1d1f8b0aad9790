//! The report's file. Each part is written as it ends, so an interrupted report keeps what it has.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;

use super::PROGRESS;
use super::schedule::Ended;
use crate::output::printable;

pub(super) struct Document {
    file: File,
    summary: Summary,
}

#[derive(Default, Serialize)]
pub(super) struct Summary {
    file: PathBuf,
    parts: usize,
    failed: Vec<String>,
    stopped: Vec<String>,
}

impl Document {
    pub(super) fn begin(mut file: File) -> Result<Self> {
        use std::env::consts::{ARCH, OS};
        let (version, now) = (env!("CARGO_PKG_VERSION"), SystemTime::now());
        writeln!(
            file,
            "# polydev {version} on {OS} {ARCH}\n\n{}",
            humantime::format_rfc3339_seconds(now)
        )?;
        Ok(Self { file, summary: Summary::default() })
    }

    pub(super) fn note(&mut self, text: &str) -> Result<()> {
        Ok(writeln!(self.file, "\n{}", printable(text))?)
    }

    pub(super) fn add(&mut self, part: &Ended) -> Result<()> {
        let (title, seconds) = (printable(&part.title), part.took.as_secs_f64());
        let ending = match part.status {
            Some(status) => format!("It ended after {seconds:.1} s with {status}."),
            None => format!("It was stopped after {seconds:.1} s, its share of the time."),
        };
        let is_progress = |line: &&str| line.starts_with(PROGRESS);
        let log = part.log.lines().filter(|it| part.output.is_empty() || !is_progress(it));
        let mut seen = HashSet::new();
        let log = log.filter(|it| seen.insert(*it));
        writeln!(self.file, "\n## polydev {title}\n")?;
        // Indented, so that nothing that a driver prints can end the block.
        log.chain(part.output.lines())
            .try_for_each(|it| writeln!(self.file, "    {}", printable(it)))?;
        self.note(&ending)?;
        let _ = writeln!(std::io::stderr(), "polydev {title}: {ending}");

        self.summary.parts += 1;
        match part.status {
            None => self.summary.stopped.push(title),
            Some(status) if !status.success() => self.summary.failed.push(title),
            Some(_) => {}
        }
        Ok(())
    }

    pub(super) fn end(mut self, path: &Path) -> Result<Summary> {
        self.summary.file = path.into();
        write!(self.file, "\n## Result\n\n{}", self.summary)?;
        Ok(self.summary)
    }
}

impl Summary {
    pub(super) fn is_complete(&self) -> bool {
        self.failed.is_empty() && self.stopped.is_empty()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, parts, failed, stopped } = self;
        let (file, failures, stops) = (file.display(), failed.len(), stopped.len());
        writeln!(f, "{file} has {parts} parts: {failures} failed, and {stops} ran out of time.")?;
        failed.iter().try_for_each(|title| writeln!(f, "- failed: `polydev {title}`"))?;
        stopped.iter().try_for_each(|title| writeln!(f, "- out of time: `polydev {title}`"))
    }
}
