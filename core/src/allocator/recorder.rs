//! When each device buffer lived, for planning a run.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Serial;
use crate::sync::Mutex;
use crate::{Error, Result};

/// When one device buffer lived during a [`Recording`](crate::Recording). Each allocation and free is one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lifetime {
    /// The tick of its allocation.
    pub lower: u64,
    /// The tick of its free, or the recording's last if it was still live.
    pub upper: u64,
    /// Its size.
    pub bytes: usize,
}

#[derive(Default)]
struct Log {
    tick: u64,
    /// In the order of allocation.
    lifetimes: Vec<Lifetime>,
    /// Where each buffer that is still live is among them.
    live: HashMap<Serial, usize>,
}

#[derive(Default)]
pub(crate) struct Recorder {
    is_on: AtomicBool,
    log: Mutex<Option<Log>>,
}

impl Recorder {
    #[inline]
    pub(super) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(crate) fn start(&self) -> Result<()> {
        let mut log = self.log.lock();
        if log.is_some() {
            return Err(Error::invalid("this context is already being recorded"));
        }
        *log = Some(Log::default());
        self.is_on.store(true, Relaxed);
        Ok(())
    }

    pub(super) fn allocated(&self, serial: Serial, bytes: usize) {
        if let Some(log) = &mut *self.log.lock() {
            log.live.insert(serial, log.lifetimes.len());
            log.lifetimes.push(Lifetime { lower: log.tick, upper: log.tick, bytes });
            log.tick += 1;
        }
    }

    pub(super) fn freed(&self, serial: Serial) {
        if let Some(log) = &mut *self.log.lock() {
            if let Some(position) = log.live.remove(&serial) {
                log.lifetimes[position].upper = log.tick;
            }
            log.tick += 1;
        }
    }

    pub(crate) fn finish(&self) -> Vec<Lifetime> {
        let mut log = self.log.lock();
        self.is_on.store(false, Relaxed);
        let Log { tick, mut lifetimes, live } = log.take().unwrap_or_default();
        live.into_values().for_each(|position| lifetimes[position].upper = tick);
        lifetimes
    }
}
