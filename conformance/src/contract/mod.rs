//! Checks that call the `Device` trait directly, one file for each subject.

mod fences;
mod host_memory;
mod memory;
mod on_device;
mod probe;
mod queues;
mod transfers;

use polydev_core::{Capability, DeviceInfo};
pub(crate) use probe::Probe;

use crate::check::{Check, Checked, ensure};

pub(crate) const GROUPS: &[(&str, &[Check<Probe>])] = &[
    ("transfers", transfers::CHECKS),
    ("fences", fences::CHECKS),
    ("memory", memory::CHECKS),
    ("host memory", host_memory::CHECKS),
    ("queues", queues::CHECKS),
    ("on the device", on_device::CHECKS),
];

/// Every other check relies on this one.
pub(crate) fn makes_sense(info: &DeviceInfo) -> Checked {
    let (limits, smallest) = (&info.limits, 1 << 20);
    ensure!(!info.name.is_empty() && !info.backend.is_empty(), "it or its backend has no name");
    for alignment in [limits.copy_alignment, limits.binding_alignment] {
        let valid = alignment.is_power_of_two() && alignment <= 4096;
        ensure!(valid, "the alignment {alignment} is not a power of two up to 4096");
    }
    let largest = limits.max_buffer_bytes.min(info.memory_bytes.unwrap_or(usize::MAX));
    ensure!(largest >= smallest, "its largest buffer has {largest} bytes, and the kit needs 1 MiB");
    let mute = info.capabilities.has(Capability::Kernels) && info.languages.is_empty();
    ensure!(!mute, "it reports `kernels` and no language");
    Ok(())
}
