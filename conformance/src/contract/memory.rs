//! Allocating, freeing, exporting and importing device memory.

use polydev_core::vendor::DeviceErrorKind::OutOfMemory;

use super::Probe;
use super::probe::optional;
use crate::check::{Check, Checked, checks, ensure, pattern, same, skip};

pub(super) const CHECKS: &[Check<Probe>] = checks![
    allocations_do_not_overlap,
    the_end_of_a_large_allocation_is_usable,
    dropping_a_handle_frees_its_memory,
    an_impossible_allocation_is_out_of_memory,
    trimming_keeps_live_data,
    exported_memory_can_be_imported,
];

fn allocations_do_not_overlap(probe: &Probe) -> Checked {
    let data = |seed: usize| pattern(seed, (1 + seed * seed * 37).next_multiple_of(probe.unit()));
    let all = (0..24).map(|seed| probe.holding(&data(seed))).collect::<Checked<Vec<_>>>()?;
    (0..).zip(all).try_for_each(|(seed, memory)| probe.expect("one of many", &memory, &data(seed)))
}

fn the_end_of_a_large_allocation_is_usable(probe: &Probe) -> Checked {
    let bytes = probe.size(64 << 20);
    let (memory, end) = (probe.allocate(bytes)?, bytes - 4096..bytes);
    probe.upload(None, &memory, 0, &pattern(0, 4096))?;
    probe.upload(None, &memory, end.start, &pattern(1, 4096))?;
    let found = probe.download(None, &memory, end)?;
    probe.expect("its start", &memory, &pattern(0, 4096))?;
    same("its end", &found.read(), &pattern(1, 4096))
}

fn dropping_a_handle_frees_its_memory(probe: &Probe) -> Checked {
    let Some(total) = probe.info.memory_bytes else {
        return skip("the device does not report its memory");
    };
    let bytes = probe.size(256 << 20);
    if total / bytes > 2048 {
        return skip("its buffers are too small to go through its memory");
    }
    for round in 0..total / bytes + 2 {
        match probe.device.allocate(bytes) {
            Ok(memory) => drop(memory),
            Err(error) if round == 0 && error.kind == OutOfMemory => {
                return skip(format!("{bytes} bytes are not free"));
            }
            Err(error) => ensure!(false, "{round} allocations were dropped, and then: {error}"),
        }
        probe.finish(None)?;
    }
    Ok(())
}

fn an_impossible_allocation_is_out_of_memory(probe: &Probe) -> Checked {
    // No machine has this much, and the core never asks for more than the reported limit.
    let bytes = usize::try_from(1u64 << 60).unwrap_or(usize::MAX);
    if bytes > probe.info.limits.max_buffer_bytes {
        return skip("every size up to the device's largest buffer might succeed");
    }
    let kind = probe.device.allocate(bytes).err().map(|error| error.kind);
    ensure!(kind == Some(OutOfMemory), "allocating {bytes} bytes gave the error {kind:?}");
    let data = pattern(0, 4096);
    probe.expect("a round trip afterwards", &*probe.holding(&data)?, &data)
}

fn trimming_keeps_live_data(probe: &Probe) -> Checked {
    let data = pattern(0, 4096);
    let memory = probe.holding(&data)?;
    probe.device.trim();
    if let (Some(free), Some(total)) = (probe.device.free_bytes(), probe.info.memory_bytes) {
        ensure!(free <= total, "{free} of its {total} bytes are free");
    }
    probe.expect("after a trim", &memory, &data)
}

fn exported_memory_can_be_imported(probe: &Probe) -> Checked {
    let memory = probe.holding(&pattern(0, 4096))?;
    let native = optional("export_memory", probe.device.export_memory(&memory))?;
    // SAFETY: the probe keeps the allocation, which is this device's and this long.
    let alias = optional("import_memory", unsafe { probe.device.import_memory(&native, 4096) })?;
    let alias = std::mem::ManuallyDrop::new(alias);
    probe.expect("the imported memory", &alias, &pattern(0, 4096))?;
    probe.upload(None, &alias, 0, &pattern(1, 4096))?;
    probe.finish(None)?;
    drop(std::mem::ManuallyDrop::into_inner(alias));
    probe.expect("the original, once the import is dropped", &memory, &pattern(1, 4096))
}
