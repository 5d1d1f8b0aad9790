//! An open device, and everything that the core keeps for it.

mod comparisons;
mod exit;
mod host_memory;
mod ledger;
mod programs;
mod spill;
mod stopwatch;
mod stream;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use comparisons::Comparison;
use comparisons::Comparisons;
pub(crate) use host_memory::{HostBlock, HostMemory};
use ledger::Ledger;
pub use ledger::{Lifetime, Recording};
pub(crate) use programs::Compiled;
use programs::Programs;
pub(crate) use spill::{Spill, Spilled};
pub(crate) use stopwatch::Stopwatch;
pub use stream::{Event, Stream};

use crate::degrade::Degradations;
use crate::driver::Driver;
use crate::pool::{Pool, Settings, Source};
use crate::queue::Queues;
use crate::stats::Counters;
use crate::sync::Mutex;
use crate::trace::Track;
use crate::vendor::{Backend, Device, DeviceError};
use crate::{
    Capabilities, Capability, Degradation, DeviceInfo, Error, Options, PoolMode, Result, Stats,
};

/// Every block starts at a multiple of this, which suits any vector type of any device.
const BLOCK_ALIGNMENT: usize = 256;

/// An open device. Clones share it, and it closes when the last clone, buffer and stream are gone.
#[derive(Clone)]
pub struct Context(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    /// Tells this context from every other that the process has had.
    pub(crate) serial: u64,
    pub(crate) info: DeviceInfo,
    pub(crate) options: Options,
    pub(crate) degradations: Degradations,
    pub(crate) counters: Counters,
    pub(crate) pool: Pool,
    pub(crate) host: HostMemory,
    pub(crate) idle: spill::IdleList,
    pub(crate) stopwatch: Option<Stopwatch>,
    /// Held while bytes that share a word with another's are rewritten.
    pub(crate) edges: Mutex<()>,
    pub(crate) programs: Programs,
    pub(crate) comparisons: Comparisons,
    pub(crate) ledger: Ledger,
    /// Last, so that every handle above is dropped before the device.
    pub(crate) queues: Arc<Queues>,
}

impl Context {
    /// A context on a device that is already open: a vendor's own, a test's, or an adopted one.
    pub fn new(device: Box<dyn Device>, options: &Options) -> Result<Self> {
        Self::assemble(device.describe(), device, options, true)
    }

    /// Opens the device at `index` of `backend`.
    pub fn open(backend: &dyn Backend, index: usize, options: &Options) -> Result<Self> {
        let name = backend.name();
        let device = backend.open(index);
        let device =
            device.map_err(|cause| Error::Unavailable(format!("{name}:{index}: {cause}")))?;
        let mut info = device.describe();
        (info.backend, info.index) = (name.into(), index);
        Self::assemble(info, device, options, false)
    }

    fn assemble(
        mut info: DeviceInfo,
        device: Box<dyn Device>,
        options: &Options,
        adopted: bool,
    ) -> Result<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);

        let driver = Driver::new(device, info.id(), options.timeout);
        let mut degradations = Degradations::narrow(&mut info, options);
        let settings = pool_settings(&info, options)?;
        let title = format!("{} ({})", info.id(), info.name);
        let track = options.trace.as_deref().map(|path| Track::open(path, &title)).transpose()?;
        degradations.track = track.clone();
        let queues = Arc::new(Queues::new(driver, track.clone(), adopted));
        let device_clock = info.capabilities.has(Capability::Timestamps);
        let shared = Arc::new(Shared {
            serial: SERIALS.fetch_add(1, Relaxed),
            host: HostMemory::new(&info, settings),
            pool: Pool::new(settings),
            stopwatch: track.map(|track| Stopwatch::new(track, &queues, device_clock)),
            options: options.clone(),
            counters: Counters::default(),
            idle: Default::default(),
            edges: Mutex::default(),
            programs: Default::default(),
            comparisons: Default::default(),
            ledger: Ledger::new(options.pool == PoolMode::Debug),
            info,
            degradations,
            queues,
        });
        exit::enrol(&shared);
        Ok(Self(shared))
    }

    /// The device's description, with the capabilities that this context uses.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// What the driver reported, less its known quirks and what config disables.
    pub fn capabilities(&self) -> Capabilities {
        self.0.info.capabilities
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// What has been asked for and not granted, in the order of first occurrence.
    pub fn degradations(&self) -> Vec<Degradation> {
        self.0.degradations.list()
    }

    /// What it holds now, and what it has moved so far.
    pub fn stats(&self) -> Stats {
        let Shared { counters, host, pool, queues, .. } = &*self.0;
        let usage = pool.usage();
        let backend_staging = queues.driver.query(|device| device.staging_bytes()).unwrap_or(0);
        Stats {
            bytes_uploaded: counters.up.bytes.get(),
            bytes_downloaded: counters.down.bytes.get(),
            bytes_copied: counters.across.bytes.get(),
            live_bytes: usage.live as u64,
            reserved_bytes: usage.reserved as u64,
            peak_live_bytes: usage.peak_live as u64,
            peak_reserved_bytes: usage.peak_reserved as u64,
            pinned_bytes: host.pinned_bytes() as u64 + counters.registered_bytes.get(),
            staging_bytes: host.staging_bytes() + backend_staging as u64,
            spilled_bytes: counters.spilled_bytes.get(),
            uploads: counters.up.copies.get(),
            downloads: counters.down.copies.get(),
            device_copies: counters.across.copies.get(),
            launches: counters.launches.get(),
            fallback_launches: counters.fallback_launches.get(),
            driver_calls: queues.driver.calls.get(),
            driver_allocations: usage.allocations,
            overruns: counters.overruns.get(),
        }
    }

    /// Starts the peaks in [`stats`](Self::stats) again from the present figures.
    pub fn reset_peaks(&self) {
        self.0.pool.reset_peaks();
    }

    /// The most device memory that it will hold, if there is a limit.
    pub fn memory_limit(&self) -> Option<usize> {
        self.0.pool.settings.limit
    }

    /// The device memory that it could still give out, counting its cache: the lesser of what the
    /// limit and the driver allow. `None` where neither says.
    pub fn available_bytes(&self) -> Option<usize> {
        let usage = self.0.pool.usage();
        let free = self.0.queues.driver.query(|device| device.free_bytes()).flatten();
        let by_driver = free.map(|free| free + usage.reserved).or(self.0.info.memory_bytes);
        let total = by_driver.into_iter().chain(self.memory_limit()).min()?;
        Some(total.saturating_sub(usage.live))
    }

    /// Waits for all work on all streams.
    pub fn synchronize(&self) -> Result<()> {
        let shared = &*self.0;
        shared.queues.synchronize()?;
        shared.pool.collect(&shared.queues);
        shared.host.collect(&shared.queues);
        shared.programs.collect(&shared.queues);
        shared.flush_trace();
        Ok(())
    }

    /// Waits for all work, then gives cached device, pinned and staging memory back to the driver,
    /// and the programs of kernels that have been dropped.
    pub fn trim(&self) -> Result<()> {
        let shared = &*self.0;
        self.synchronize()?;
        shared.pool.trim(&shared.queues)?;
        shared.host.trim(&shared.queues)?;
        shared.programs.trim(&shared.queues)?;
        shared.queues.driver.query(|device| device.trim());
        Ok(())
    }

    #[inline]
    pub(crate) fn has(&self, capability: Capability) -> bool {
        self.0.info.capabilities.has(capability)
    }

    #[cold]
    pub(crate) fn out_of_memory(&self, requested: usize, cause: Option<DeviceError>) -> Error {
        let usage = self.0.pool.usage();
        Error::OutOfMemory {
            device: self.0.queues.driver.id.clone(),
            requested,
            live: usage.live,
            cached: usage.reserved.saturating_sub(usage.live),
            limit: self.memory_limit(),
            cause: cause.map(Box::new),
        }
    }
}

fn pool_settings(info: &DeviceInfo, options: &Options) -> Result<Settings> {
    let (id, limits) = (info.id(), &info.limits);
    if !limits.copy_alignment.is_power_of_two() || !limits.binding_alignment.is_power_of_two() {
        return Err(Error::Unavailable(format!("{id}: an alignment is not a power of two")));
    }
    // A copy's smallest unit must fit in a slot of the staging ring.
    if limits.copy_alignment.max(limits.binding_alignment) > HostMemory::LARGEST_SLOT {
        let most = crate::error::size(HostMemory::LARGEST_SLOT);
        return Err(Error::Unavailable(format!("{id}: an alignment is above {most}")));
    }
    let configured = options.memory_limit.map(|limit| {
        limit.resolve(info.memory_bytes).ok_or_else(|| {
            Error::Config(format!(
                "{id} does not report its memory, so `memory_limit` cannot be `{limit}`; give a size"
            ))
        })
    });
    let safe = info.memory_bytes.filter(|_| info.overcommits);
    let alignment = BLOCK_ALIGNMENT.max(limits.copy_alignment).max(limits.binding_alignment);
    let unified = info.capabilities.has(Capability::UnifiedMemory);
    Ok(Settings {
        source: if unified { Source::Unified } else { Source::Device },
        alignment,
        largest: limits.max_buffer_bytes.min(isize::MAX as usize / 2) / alignment * alignment,
        limit: configured.transpose()?.into_iter().chain(safe).min(),
        caches: options.pool != PoolMode::Off,
    })
}

impl Shared {
    fn flush_trace(&self) {
        if let Some(stopwatch) = &self.stopwatch {
            stopwatch.flush(&self.queues);
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let queues = &self.queues;
        if queues.driver.is_forked() {
            return;
        }
        // The second try keeps one passing fault from leaking everything.
        let timeout = queues.driver.timeout;
        let finished = queues.drain(timeout).or_else(|_| queues.drain(timeout)).is_ok();
        self.flush_trace();
        self.programs.collect(queues);
        self.host.close(queues);
        self.pool.close(queues);
        if !finished {
            // Closing a device or unloading a program with work under way could hang.
            std::mem::forget((queues.clone(), std::mem::take(&mut self.programs)));
        }
    }
}

impl PartialEq for Context {
    /// Whether the two are clones of one context.
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({}, {:?})", self.0.queues.driver.id, self.0.info.name)
    }
}
