//! Device memory from the pool, with what surrounds it: spilling when it is full, and the records of
//! who holds it.

mod leaks;
mod recorder;
mod spill;

use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use leaks::Leaks;
pub use recorder::Lifetime;
use recorder::Recorder;
use spill::Spiller;
pub(crate) use spill::{Spill, Spilled};

use crate::degrade::Degradations;
use crate::pool::{Loan, Pool};
use crate::stats::Counter;
use crate::{Options, PoolMode, Result};

/// Tells a buffer from every other that its context has kept a record of.
pub(crate) type Serial = NonZeroU64;

pub(crate) struct Allocator {
    pub(crate) spiller: Spiller,
    /// While `spill` is off, the device memory that it could move.
    pub(crate) unspilled: Counter,
    pub(crate) recorder: Recorder,
    /// Only in the pool's debug mode.
    leaks: Option<Leaks>,
    /// Buffers whose guard bytes were found changed, in that mode.
    pub(crate) overruns: Counter,
    is_traced: bool,
    serials: AtomicU64,
    pub(crate) pool: Arc<Pool>,
}

impl Allocator {
    pub(crate) fn new(pool: Arc<Pool>, options: &Options, degradations: Arc<Degradations>) -> Self {
        Self {
            spiller: Spiller::new(degradations),
            unspilled: Counter::default(),
            recorder: Recorder::default(),
            leaks: (options.pool == PoolMode::Debug).then(Leaks::default),
            overruns: Counter::default(),
            is_traced: options.trace.is_some(),
            serials: AtomicU64::new(0),
            pool,
        }
    }

    fn is_debugging(&self) -> bool {
        self.leaks.is_some()
    }

    /// What lies round each buffer. Each side keeps the buffer aligned.
    pub(crate) fn guard_bytes(&self) -> usize {
        if self.is_debugging() { 2 * self.pool.settings.alignment } else { 0 }
    }

    /// Whether a buffer of `bytes` may come straight from the pool's cache, with no record.
    #[inline]
    pub(crate) fn is_plain(&self, bytes: usize) -> bool {
        let is_watched = self.is_debugging() || self.is_traced || self.recorder.is_on();
        (1..=self.pool.settings.largest).contains(&bytes) && !is_watched
    }

    /// Lends `bytes` and `extra` more, spilling if it must. `at` is the line that needs them.
    pub(crate) fn take(&self, bytes: usize, extra: usize, at: &'static Location) -> Result<Loan> {
        let loan = self.pool.take(bytes + extra, &mut || self.spiller.spill_one(at));
        let spillable = |_| self.unspilled.get() as usize;
        let explain = |full| self.pool.out_of_memory(bytes, full).with_spillable(spillable);
        loan.map_err(|setback| setback.into_error(explain))
    }

    /// Enters a new buffer in the records, if any are kept. The serial goes to [`Self::freed`].
    pub(crate) fn allocated(&self, bytes: usize, at: &'static Location) -> Option<Serial> {
        if !self.is_debugging() && !self.recorder.is_on() {
            return None;
        }
        let serial = Serial::MIN.saturating_add(self.serials.fetch_add(1, Relaxed));
        self.leaks.iter().for_each(|leaks| leaks.allocated(serial, bytes, at));
        self.recorder.allocated(serial, bytes);
        Some(serial)
    }

    #[cold]
    pub(crate) fn freed(&self, serial: Serial) {
        self.leaks.iter().for_each(|leaks| leaks.freed(serial));
        self.recorder.freed(serial);
    }

    pub(crate) fn leak_report(&self) -> Option<String> {
        self.leaks.as_ref()?.report()
    }
}
