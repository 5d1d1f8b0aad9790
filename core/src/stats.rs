//! What a context has held and moved.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::Serialize;

/// What a context holds now, and what it has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Bytes copied from the host to the device, without padding for alignment.
    pub bytes_uploaded: u64,
    /// Bytes copied from the device to the host, without padding for alignment.
    pub bytes_downloaded: u64,
    /// Bytes copied within the device, or directly from a peer.
    pub bytes_copied: u64,
    /// Device memory in use now, as it was requested.
    pub live_bytes: u64,
    /// Device memory held from the driver now.
    pub reserved_bytes: u64,
    /// The highest `live_bytes`.
    pub peak_live_bytes: u64,
    /// The highest `reserved_bytes`.
    pub peak_reserved_bytes: u64,
    /// Host memory that is pinned now, cached and staging memory included.
    pub pinned_bytes: u64,
    /// Memory held for staging copies now.
    pub staging_bytes: u64,
    /// Device memory that has been given up by spilling, in total.
    pub spilled_bytes: u64,
    /// Copies from the host to the device.
    pub uploads: u64,
    /// Copies from the device to the host.
    pub downloads: u64,
    /// Copies within the device, or directly from a peer.
    pub device_copies: u64,
    /// Kernels run on the device.
    pub launches: u64,
    /// Kernels whose host version ran in the device's place.
    pub fallback_launches: u64,
    /// Calls into the backend.
    pub driver_calls: u64,
    /// Allocations of device memory from the driver.
    pub driver_allocations: u64,
    /// Buffers whose guard bytes were found changed, in the pool's debug mode.
    pub overruns: u64,
    /// Host memory in the host copies of synced memory now. Unified memory counts as the device's.
    pub host_bytes: u64,
    /// Kernels whose source the driver has compiled.
    pub compilations: u64,
    /// Kernels that came from `cache_dir` instead.
    pub cache_hits: u64,
    /// Those of `launches` in which a vendor's operator ran.
    pub vendor_launches: u64,
    /// Device memory that has been given back to the driver, in total.
    pub returned_bytes: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    pub(crate) fn subtract(&self, amount: usize) {
        self.0.fetch_sub(amount as u64, Relaxed);
    }

    pub(crate) fn reset(&self) {
        self.0.store(0, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

thread_local! {
    static MOVED: Cell<[u64; 3]> = const { Cell::new([0; 3]) };
}

/// The bytes that this thread has moved in any context: up, down and across.
pub(crate) fn moved_by_this_thread() -> [u64; 3] {
    MOVED.get()
}

/// Copies in one direction, which is an index into [`moved_by_this_thread`].
#[derive(Debug, Default)]
pub(crate) struct Traffic<const WAY: usize> {
    pub(crate) copies: Counter,
    pub(crate) bytes: Counter,
}

impl<const WAY: usize> Traffic<WAY> {
    pub(crate) fn count(&self, bytes: usize) {
        self.copies.add(1);
        self.bytes.add(bytes);
        let mut moved = MOVED.get();
        moved[WAY] += bytes as u64;
        MOVED.set(moved);
    }
}
