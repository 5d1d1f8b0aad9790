//! Who holds device memory, and when: for the leak report, and for recording a run to plan it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Context;
use crate::error::size;
use crate::sync::Mutex;
use crate::{Error, Result};

/// When one device buffer lived during a [`Recording`]. Each allocation and free is one tick.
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
struct Pages {
    tick: u64,
    /// Sizes and origins, by the tick of allocation.
    live: BTreeMap<u64, (usize, &'static Location<'static>)>,
    /// The first tick of the recording under way, and the buffers that it has seen freed.
    recording: Option<(u64, Vec<Lifetime>)>,
}

pub(crate) struct Ledger {
    debug: bool,
    open: AtomicBool,
    pages: Mutex<Pages>,
}

impl Ledger {
    pub(super) fn new(debug: bool) -> Self {
        Self { debug, open: AtomicBool::new(debug), pages: Mutex::default() }
    }

    /// Whether anything is interested in allocations. In debug mode, it always is.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.open.load(Relaxed)
    }

    /// Enters an allocation, if the ledger is open. The entry goes to [`Self::freed`].
    pub(crate) fn allocated(&self, bytes: usize, at: &'static Location) -> Option<NonZeroU64> {
        let mut pages = self.is_open().then(|| self.pages.lock())?;
        pages.tick += 1;
        let tick = pages.tick;
        pages.live.insert(tick, (bytes, at));
        NonZeroU64::new(tick)
    }

    pub(crate) fn freed(&self, entry: NonZeroU64) {
        let pages = &mut *self.pages.lock();
        pages.tick += 1;
        if let Some((bytes, _)) = pages.live.remove(&entry.get())
            && let Some((start, freed)) = &mut pages.recording
            && let Some(lower) = entry.get().checked_sub(*start)
        {
            freed.push(Lifetime { lower, upper: pages.tick - *start, bytes });
        }
    }

    pub(super) fn leak_report(&self) -> Option<String> {
        let pages = self.debug.then(|| self.pages.lock()).filter(|pages| !pages.live.is_empty())?;
        let mut origins = BTreeMap::<_, (usize, usize)>::new();
        for &(bytes, at) in pages.live.values() {
            let (count, total) = origins.entry(at).or_default();
            (*count, *total) = (*count + 1, *total + bytes);
        }
        let mut report = String::from("these device buffers are still live:");
        for (at, (count, total)) in origins {
            let _ = write!(report, "\n  {count} allocated at {at}: {}", size(total));
        }
        Some(report)
    }

    fn end_recording(&self) -> Vec<Lifetime> {
        let mut pages = self.pages.lock();
        let Some((start, mut lifetimes)) = pages.recording.take() else { return Vec::new() };
        self.open.store(self.debug, Relaxed);
        let upper = pages.tick + 1 - start;
        let live = pages.live.range(start..);
        lifetimes.extend(live.map(|(tick, &(bytes, _))| Lifetime {
            lower: tick - start,
            upper,
            bytes,
        }));
        lifetimes.sort_by_key(|lifetime| lifetime.lower);
        lifetimes
    }
}

/// Notes every device buffer that its context allocates, until it is finished or dropped.
#[derive(Debug)]
#[must_use]
pub struct Recording(Option<Context>);

impl Recording {
    /// The buffers that were allocated, in that order. Synced memory allocates at its first use.
    pub fn finish(mut self) -> Vec<Lifetime> {
        self.0.take().map(|context| context.0.ledger.end_recording()).unwrap_or_default()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(context) = &self.0 {
            context.0.ledger.end_recording();
        }
    }
}

impl Context {
    /// Starts recording the lifetimes of device buffers, to plan them. One recording runs at a time.
    pub fn record(&self) -> Result<Recording> {
        let ledger = &self.0.ledger;
        let mut pages = ledger.pages.lock();
        if pages.recording.is_some() {
            return Err(Error::invalid("this context is already being recorded"));
        }
        pages.recording = Some((pages.tick + 1, Vec::new()));
        ledger.open.store(true, Relaxed);
        Ok(Recording(Some(self.clone())))
    }

    /// In the pool's debug mode, the device buffers that are still live and the lines that made
    /// them. `None` if there are none, and in other modes. It is also logged at exit.
    pub fn leak_report(&self) -> Option<String> {
        self.0.ledger.leak_report()
    }
}
