//! The public handle of an open device. `parts` has what is behind it.

mod exit;
mod parts;
mod recording;
mod stream;

use std::fmt;
use std::sync::Arc;

use parts::{Kernels, Parts};
pub use recording::Recording;
pub use stream::{Event, Stream};

use crate::allocator::Allocator;
use crate::degrade::Degradations;
use crate::driver::Driver;
use crate::host_pool::HostPool;
use crate::pool::Pool;
use crate::queue::{Queues, Watcher};
use crate::transfer::Transfers;
use crate::vendor::{Backend, Device};
use crate::{
    Capabilities, Capability, Comparison, Degradation, DeviceInfo, Error, KernelTotals, Options,
    Result, Stats,
};

/// An open device. Clones share it, and it closes when the last clone, buffer and stream are gone.
#[derive(Clone)]
pub struct Context(Arc<Parts>);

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
        info: DeviceInfo,
        device: Box<dyn Device>,
        options: &Options,
        adopted: bool,
    ) -> Result<Self> {
        let parts = Arc::new(Parts::new(info, device, options, adopted)?);
        exit::enrol(&parts);
        Ok(Self(parts))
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

    /// For each kernel that `autocompare` has matched, the largest difference so far. Of more than
    /// 1,024 kernels, those that differ least are left out.
    pub fn comparisons(&self) -> Vec<Comparison> {
        self.0.kernels.comparisons.list()
    }

    /// With `profile` on, waits for all launches, and gives each kernel's totals in the order of its
    /// first one. Kernels beyond the first 1,024 are counted together.
    pub fn kernel_totals(&self) -> Result<Vec<KernelTotals>> {
        let Some(totals) = &self.0.kernels.totals else { return Ok(Vec::new()) };
        self.driver().check_process()?;
        self.queues().wait_all(&self.queues().all_work())?;
        self.0.transfers.flush_times();
        Ok(totals.list())
    }

    /// In the pool's debug mode, the device buffers that are still live and the lines that made
    /// them. `None` if there are none, and in other modes. It is also logged at exit.
    pub fn leak_report(&self) -> Option<String> {
        self.0.allocator.leak_report()
    }

    /// What it holds now, and what it has moved so far.
    pub fn stats(&self) -> Stats {
        let Parts { allocator, host, kernels, transfers, .. } = &*self.0;
        let figures = self.pool().figures();
        let backend_staging = self.driver().query(|device| device.staging_bytes()).unwrap_or(0);
        Stats {
            bytes_uploaded: transfers.up.bytes.get(),
            bytes_downloaded: transfers.down.bytes.get(),
            bytes_copied: transfers.across.bytes.get(),
            live_bytes: figures.live as u64,
            reserved_bytes: figures.reserved as u64,
            peak_live_bytes: figures.peak_live as u64,
            peak_reserved_bytes: figures.peak_reserved as u64,
            pinned_bytes: host.pinned_bytes(),
            staging_bytes: transfers.ring.bytes() + backend_staging as u64,
            spilled_bytes: allocator.spiller.bytes.get(),
            uploads: transfers.up.copies.get(),
            downloads: transfers.down.copies.get(),
            device_copies: transfers.across.copies.get(),
            launches: kernels.launches.get(),
            fallback_launches: kernels.fallback_launches.get(),
            driver_calls: self.driver().calls.get(),
            driver_allocations: figures.allocations,
            overruns: allocator.overruns.get(),
            host_bytes: host.copy_bytes.get(),
            compilations: kernels.programs.compilations.get(),
            cache_hits: kernels.programs.disk_hits.get(),
            vendor_launches: kernels.vendor_launches.get(),
            returned_bytes: figures.returned,
        }
    }

    /// Starts the peaks in [`stats`](Self::stats) again from the present figures.
    pub fn reset_peaks(&self) {
        self.pool().reset_peaks();
    }

    /// The most device memory that it will hold, if there is a limit.
    pub fn memory_limit(&self) -> Option<usize> {
        self.pool().settings.limit.bytes()
    }

    /// The largest request that there is room for now, without spilling, under the limit and by what
    /// the driver says. `None` where neither says. One buffer is also bound by the device's limits.
    pub fn available_bytes(&self) -> Option<usize> {
        let figures = self.pool().figures();
        let free = self.driver().query(|device| device.free_bytes()).flatten();
        let by_driver = free.map(|free| free + figures.reserved).or(self.0.info.memory_bytes);
        let total = by_driver.into_iter().chain(self.memory_limit()).min()?;
        Some(self.pool().largest_within(total).saturating_sub(self.allocator().guard_bytes()))
    }

    /// Waits for all work on all streams.
    pub fn synchronize(&self) -> Result<()> {
        let Parts { host, kernels, transfers, queues, .. } = &*self.0;
        queues.synchronize()?;
        self.pool().collect();
        host.collect();
        kernels.programs.collect(queues);
        transfers.flush_times();
        Ok(())
    }

    /// Waits for all work, then gives cached device, pinned and staging memory back to the driver,
    /// and the programs of kernels that have been dropped.
    pub fn trim(&self) -> Result<()> {
        let Parts { host, kernels, transfers, queues, .. } = &*self.0;
        self.synchronize()?;
        self.pool().trim()?;
        transfers.ring.empty();
        host.trim()?;
        kernels.programs.trim(queues)?;
        queues.driver.query(|device| device.trim());
        Ok(())
    }
}

/// Memory and kernels are made from a context, and take from it the one part that each step needs.
impl Context {
    #[inline]
    pub(crate) fn has(&self, capability: Capability) -> bool {
        self.0.info.capabilities.has(capability)
    }

    #[inline]
    pub(crate) fn serial(&self) -> u64 {
        self.0.serial
    }

    #[inline]
    pub(crate) fn kernels(&self) -> &Kernels {
        &self.0.kernels
    }

    #[inline]
    pub(crate) fn allocator(&self) -> &Allocator {
        &self.0.allocator
    }

    #[inline]
    pub(crate) fn transfers(&self) -> &Transfers {
        &self.0.transfers
    }

    #[inline]
    pub(crate) fn host_pool(&self) -> &HostPool {
        &self.0.host
    }

    #[inline]
    pub(crate) fn pool(&self) -> &Pool {
        &self.0.allocator.pool
    }

    #[inline]
    pub(crate) fn degrade(&self) -> &Degradations {
        &self.0.degradations
    }

    pub(crate) fn watcher(&self) -> &Watcher {
        &self.0.watcher
    }

    #[inline]
    pub(crate) fn queues(&self) -> &Queues {
        &self.0.queues
    }

    #[inline]
    pub(crate) fn driver(&self) -> &Driver {
        &self.0.queues.driver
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
