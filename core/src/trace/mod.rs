//! A timeline in Chrome's trace format. Each context is a process in it, and each stream a thread.

mod claim;
mod file;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use file::TraceFile;
use serde_json::{Value, json};

use crate::{Error, Result};

/// One context's part of a trace.
#[derive(Clone)]
pub(crate) struct Track {
    file: Arc<TraceFile>,
    process: u64,
    /// A bit for each row that has been given its name.
    named_rows: Arc<AtomicU64>,
}

impl Track {
    pub(crate) fn open(path: &Path, title: &str) -> Result<Self> {
        static PROCESSES: AtomicU64 = AtomicU64::new(1);

        let file = TraceFile::open(path).map_err(|error| {
            Error::Config(format!("cannot write the trace {}: {error}", path.display()))
        })?;
        let track =
            Self { file, process: PROCESSES.fetch_add(1, Relaxed), named_rows: Arc::default() };
        track.add(0, json!({"ph": "M", "name": "process_name", "args": {"name": title}}));
        Ok(track)
    }

    /// A copy, fill or kernel that ran on `stream`.
    pub(crate) fn work(&self, stream: usize, mut event: Value, began: Instant, took: Duration) {
        event["ph"] = "X".into();
        event["ts"] = self.microseconds(began).into();
        event["dur"] = (took.as_secs_f64() * 1e6).into();
        self.add(self.row(2 * stream, || format!("stream {stream}")), event);
    }

    /// The host has waited for `stream` from `began` until now.
    pub(crate) fn wait(&self, stream: usize, began: Instant) {
        let row = self.row(2 * stream + 1, || format!("waits for stream {stream}"));
        let (ts, dur) = (self.microseconds(began), began.elapsed().as_secs_f64() * 1e6);
        self.add(row, json!({"ph": "X", "name": "wait", "cat": "wait", "ts": ts, "dur": dur}));
    }

    pub(crate) fn memory(&self, name: &str, live: usize, reserved: usize) {
        let ts = self.microseconds(Instant::now());
        let args = json!({"live_bytes": live, "reserved_bytes": reserved});
        self.add(0, json!({"ph": "C", "name": name, "ts": ts, "args": args}));
    }

    pub(crate) fn degradation(&self, what: &str, reason: &str, fallback: &str) {
        let ts = self.microseconds(Instant::now());
        let args = json!({"reason": reason, "fallback": fallback});
        let event = json!({"ph": "i", "s": "p", "name": what, "cat": "degradation", "ts": ts, "args": args});
        self.add(0, event);
    }

    pub(crate) fn flush(&self) {
        self.file.flush();
    }

    fn row(&self, row: usize, name: impl FnOnce() -> String) -> usize {
        if self.named_rows.fetch_or(1 << row, Relaxed) & (1 << row) == 0 {
            self.add(row + 1, json!({"ph": "M", "name": "thread_name", "args": {"name": name()}}));
        }
        row + 1
    }

    fn microseconds(&self, moment: Instant) -> f64 {
        moment.saturating_duration_since(self.file.epoch).as_secs_f64() * 1e6
    }

    fn add(&self, thread: usize, mut event: Value) {
        event["pid"] = self.process.into();
        event["tid"] = thread.into();
        self.file.add(&event);
    }
}
