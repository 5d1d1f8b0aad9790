//! The capabilities `pinned-memory`, `host-register` and `unified-memory`.

use std::ptr::NonNull;

use polydev_core::Capability;
use polydev_core::vendor::Direction::{Download, Upload};
use polydev_core::vendor::Handle;

use super::Probe;
use super::probe::{Host, optional};
use crate::check::{Check, Checked, checks, ensure, pattern, require, same};

pub(super) const CHECKS: &[Check<Probe>] = checks![
    pinned_memory_serves_both_directions,
    registered_memory_keeps_its_bytes_and_serves_both_directions,
    unified_memory_is_one_allocation_for_both_sides,
    wrapped_memory_keeps_its_bytes_and_its_place,
];

const BYTES: usize = 256 << 10;

/// Uploads the first half of `host` and downloads it into the second.
fn bounce(probe: &Probe, host: Host, seed: usize) -> Checked {
    let (data, memory) = (pattern(seed, BYTES / 2), probe.allocate(BYTES / 2)?);
    let (from, to) = (host.part(0..BYTES / 2).write(&data), host.part(BYTES / 2..BYTES));
    probe.transfer(None, Upload, (&memory, 0), from)?;
    probe.transfer(None, Download, (&memory, 0), to)?;
    probe.finish(None)?;
    same("a round trip", &to.read(), &data)
}

fn pinned_memory_serves_both_directions(probe: &Probe) -> Checked {
    require(&probe.info, Capability::PinnedMemory)?;
    let mut blocks = Vec::new();
    for seed in 0..3 {
        let pinned = probe.device.allocate_pinned(BYTES)?.holding(BYTES)?;
        let host = Host(NonNull::slice_from_raw_parts(pinned.address(), BYTES));
        probe.keep(pinned.into_handle());
        ensure!(host.0.addr().get().is_multiple_of(16), "{:p} is not aligned to 16", host.0);
        bounce(probe, host, seed)?;
        blocks.push(host);
    }
    (0..).zip(blocks).try_for_each(|(seed, host)| {
        same("one of several allocations", &host.read(), &pattern(seed, BYTES / 2).repeat(2))
    })
}

fn registered_memory_keeps_its_bytes_and_serves_both_directions(probe: &Probe) -> Checked {
    require(&probe.info, Capability::HostRegister)?;
    let host = probe.host(BYTES)?.write(&pattern(0, BYTES));
    // SAFETY: the probe frees host memory after its handles.
    let register = || unsafe { probe.device.register(host.0.cast(), BYTES) };
    // Registering a second time works only if the first was undone.
    drop(register()?);
    probe.keep(register()?);
    same("registered memory", &host.read(), &pattern(0, BYTES))?;
    bounce(probe, host, 1)
}

fn unified_memory_is_one_allocation_for_both_sides(probe: &Probe) -> Checked {
    require(&probe.info, Capability::UnifiedMemory)?;
    let unified = probe.device.allocate_unified(BYTES)?.holding(BYTES)?;
    let host = Host(NonNull::slice_from_raw_parts(unified.address(), BYTES));
    is_shared(probe, host, &probe.keep(unified.into_handle()))
}

fn wrapped_memory_keeps_its_bytes_and_its_place(probe: &Probe) -> Checked {
    require(&probe.info, Capability::UnifiedMemory)?;
    let host = probe.host(BYTES)?.write(&pattern(4, BYTES));
    // SAFETY: the probe frees host memory after its handles.
    let wrapped = optional("wrap_host", unsafe { probe.device.wrap_host(host.0.cast(), BYTES) })?;
    let address = wrapped.address();
    let memory = probe.keep(wrapped.holding(BYTES)?.into_handle());
    ensure!(address == host.0.cast(), "it is at {address:p}, and not at {:p}", host.0);
    probe.expect("wrapped memory", &memory, &pattern(4, BYTES))?;
    is_shared(probe, host, &memory)
}

fn is_shared(probe: &Probe, host: Host, memory: &Handle) -> Checked {
    for seed in [0, 2] {
        host.write(&pattern(seed, BYTES));
        probe.expect("the device's view of the host's write", memory, &pattern(seed, BYTES))?;
        probe.upload(None, memory, 0, &pattern(seed + 1, BYTES))?;
        probe.finish(None)?;
        same("the host's view of the device's write", &host.read(), &pattern(seed + 1, BYTES))?;
    }
    Ok(())
}
