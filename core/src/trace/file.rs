//! A trace file that is whole JSON after every flush.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use serde_json::Value;

use super::claim::claim;

const OPENING: &str = r#"{"displayTimeUnit":"ms","traceEvents":["#;
const CLOSING: &str = "\n]}\n";
const FLUSH_BYTES: usize = 64 << 10;
/// How many files stay open with no context, so that a later one can add to them.
const MOST_IDLE: usize = 4;

pub(super) struct TraceFile {
    /// The path that config names.
    wanted: PathBuf,
    path: PathBuf,
    process: u32,
    /// Time zero of every event.
    pub(super) epoch: Instant,
    writer: Mutex<Writer>,
}

struct Writer {
    /// `None` once a write has failed.
    file: Option<File>,
    unwritten: String,
    events: u64,
}

impl TraceFile {
    /// The contexts of one process that name one path share its file.
    pub(super) fn open(path: &Path) -> io::Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Arc<TraceFile>>> = Mutex::new(Vec::new());

        let (wanted, process) = (std::path::absolute(path)?, std::process::id());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        // A forked child must not write to its parent's.
        let known = open.extract_if(.., |file| file.wanted == wanted).next();
        if let Some(known) = known.filter(|file| file.process == process && file.path.exists()) {
            return Ok(open.push_mut(known).clone());
        }
        let is_idle = |file: &Arc<Self>| Arc::strong_count(file) == 1;
        let excess = open.iter().filter(|file| is_idle(file)).count().saturating_sub(MOST_IDLE - 1);
        open.extract_if(.., |file| is_idle(file)).take(excess).for_each(drop);

        let (mut file, path) = claim(&wanted)?;
        write!(file, "{OPENING}{CLOSING}")?;
        let writer = Mutex::new(Writer { file: Some(file), unwritten: String::new(), events: 0 });
        let file = Self { wanted, path, process, epoch: Instant::now(), writer };
        Ok(open.push_mut(Arc::new(file)).clone())
    }

    pub(super) fn add(&self, event: &Value) {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let separator = if writer.events == 0 { "\n" } else { ",\n" };
        writer.events += 1;
        writer.unwritten += separator;
        writer.unwritten += &event.to_string();
        let full = writer.unwritten.len() >= FLUSH_BYTES;
        drop(writer);
        if full {
            self.flush();
        }
    }

    pub(super) fn flush(&self) {
        let mut writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        let text = std::mem::take(&mut writer.unwritten) + CLOSING;
        let Some(file) = &mut writer.file else { return };
        let rewound = file.seek(SeekFrom::End(-(CLOSING.len() as i64)));
        if let Err(error) = rewound.and_then(|_| file.write_all(text.as_bytes())) {
            writer.file = None;
            drop(writer);
            log::warn!(target: "polydev", "the trace {} ends here: {error}", self.path.display());
        }
    }
}
