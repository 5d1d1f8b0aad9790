//! What a context has held, moved and gone without.

use std::ffi::c_char;

use crate::context::Context;
use crate::devices::item;
use crate::ffi::{lasting, write_sized};
use crate::registry::get;
use crate::status::{Status, call, required};

/// What a context holds now, and what it has done since it was opened.
#[repr(C)]
pub struct Stats {
    /// `sizeof(polydev_stats)`.
    pub struct_size: usize,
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

/// Gives its statistics.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_context_get_stats(
    context: *const Context,
    out: *mut Stats,
) -> Status {
    call(|| {
        let stats = get(context)?.0.stats();
        let stats = Stats {
            struct_size: 0,
            bytes_uploaded: stats.bytes_uploaded,
            bytes_downloaded: stats.bytes_downloaded,
            bytes_copied: stats.bytes_copied,
            live_bytes: stats.live_bytes,
            reserved_bytes: stats.reserved_bytes,
            peak_live_bytes: stats.peak_live_bytes,
            peak_reserved_bytes: stats.peak_reserved_bytes,
            pinned_bytes: stats.pinned_bytes,
            staging_bytes: stats.staging_bytes,
            spilled_bytes: stats.spilled_bytes,
            uploads: stats.uploads,
            downloads: stats.downloads,
            device_copies: stats.device_copies,
            launches: stats.launches,
            fallback_launches: stats.fallback_launches,
            driver_calls: stats.driver_calls,
            driver_allocations: stats.driver_allocations,
            overruns: stats.overruns,
            host_bytes: stats.host_bytes,
            compilations: stats.compilations,
            cache_hits: stats.cache_hits,
            vendor_launches: stats.vendor_launches,
            returned_bytes: stats.returned_bytes,
        };
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(out, &stats) }
    })
}

/// Starts the peaks of its statistics again from the present figures.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_context_reset_peaks(context: *const Context) -> Status {
    call(|| get(context).map(|context| context.0.reset_peaks()))
}

/// Gives the device memory that it could still give out, counting its cache, and the most that it
/// will hold. Each is `SIZE_MAX` where nothing says. Either result may be null.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_context_get_memory(
    context: *const Context,
    available: Option<&mut usize>,
    limit: Option<&mut usize>,
) -> Status {
    call(|| {
        let context = get(context)?;
        *available.unwrap_or(&mut 0) = context.0.available_bytes().unwrap_or(usize::MAX);
        *limit.unwrap_or(&mut 0) = context.0.memory_limit().unwrap_or(usize::MAX);
        Ok(())
    })
}

/// Something that was asked for and replaced with a slower way to the same result.
#[repr(C)]
pub struct Degradation {
    /// `sizeof(polydev_degradation)`.
    pub struct_size: usize,
    /// What was asked for: the name of a capability, or another, such as `device-memory` for a spill.
    pub capability: *const c_char,
    /// Why it was not granted.
    pub reason: *const c_char,
    /// What was used instead.
    pub fallback: *const c_char,
    /// How often it happened.
    pub count: u64,
}

/// Counts its degradations. New ones are added at the end.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_context_count_degradations(
    context: *const Context,
    out: Option<&mut usize>,
) -> Status {
    call(|| {
        *required(out, "out")? = get(context)?.0.degradations().len();
        Ok(())
    })
}

/// Describes its degradation at `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_context_get_degradation(
    context: *const Context,
    index: usize,
    out: *mut Degradation,
) -> Status {
    call(|| {
        let degradations = get(context)?.0.degradations();
        let found = item(&degradations, index, "degradation")?;
        let degradation = Degradation {
            struct_size: 0,
            capability: lasting(found.capability),
            reason: lasting(&found.reason),
            fallback: lasting(found.fallback),
            count: found.count,
        };
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(out, &degradation) }
    })
}

/// What the launches of one kernel have cost. Kernels that have one name count as one.
#[repr(C)]
pub struct KernelTotals {
    /// `sizeof(polydev_kernel_totals)`.
    pub struct_size: usize,
    /// The kernel's name.
    pub kernel: *const c_char,
    /// The launches that succeeded.
    pub calls: u64,
    /// Those of them in which the host version ran in the device's place.
    pub fallback_calls: u64,
    /// The time that it ran for, without the transfers.
    pub seconds: f64,
    /// Bytes that its launches copied from the host to the device.
    pub bytes_uploaded: u64,
    /// Bytes that they copied from the device to the host.
    pub bytes_downloaded: u64,
    /// Bytes that they copied within the device.
    pub bytes_copied: u64,
}

/// Counts the kernels that it has totals for: none, unless `profile` is on. New ones are added at
/// the end.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_context_count_kernel_totals(
    context: *const Context,
    out: Option<&mut usize>,
) -> Status {
    call(|| {
        *required(out, "out")? = get(context)?.0.kernel_totals()?.len();
        Ok(())
    })
}

/// Waits for its launches, and gives the totals of the kernel at `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_context_get_kernel_totals(
    context: *const Context,
    index: usize,
    out: *mut KernelTotals,
) -> Status {
    call(|| {
        let all = get(context)?.0.kernel_totals()?;
        let found = item(&all, index, "kernel")?;
        let totals = KernelTotals {
            struct_size: 0,
            kernel: lasting(&found.kernel),
            calls: found.calls,
            fallback_calls: found.fallback_calls,
            seconds: found.seconds,
            bytes_uploaded: found.bytes_uploaded,
            bytes_downloaded: found.bytes_downloaded,
            bytes_copied: found.bytes_copied,
        };
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(out, &totals) }
    })
}
