//! The capabilities `device-copy`, `device-fill` and `peer-copy`, and the compiler's refusals.

use std::time::Duration;

use polydev_core::vendor::{
    Code, Device, DeviceError, DeviceErrorKind, DeviceResult, Handle, Queue, Transfer,
};
use polydev_core::{Capability, DeviceInfo, DeviceKind, Language};

use super::Probe;
use super::probe::{optional, region};
use crate::check::{Check, Checked, checks, ensure, pattern, require, same, skip};

pub(super) const CHECKS: &[Check<Probe>] = checks![
    a_copy_changes_only_its_range,
    a_copy_may_stay_within_one_allocation,
    a_copy_keeps_its_place_among_uploads,
    a_fill_changes_only_its_range,
    a_peers_memory_can_be_copied,
    a_peer_of_another_backend_is_unsupported,
    bad_source_is_a_compile_error,
];

/// The destination's offset, the source's offset and the length, in units.
const COPIES: [[usize; 3]; 6] =
    [[0, 0, 1], [0, 5, 3], [7, 0, 2], [3, 9, 33], [1, 1, 64], [63, 2, 1]];

fn copy(probe: &Probe, to: (&Handle, usize), from: (&Handle, usize), bytes: usize) -> Checked {
    let [to, from] = [to, from].map(|(memory, offset)| region(memory, offset..offset + bytes));
    // SAFETY: the probe keeps both allocations.
    Ok(unsafe { probe.device.copy(None, to, from) }?)
}

fn a_copy_changes_only_its_range(probe: &Probe) -> Checked {
    require(&probe.info, Capability::DeviceCopy)?;
    let (mut expected, data) = (pattern(0, 128 * probe.unit()), pattern(1, 128 * probe.unit()));
    let (memory, source) = (probe.holding(&expected)?, probe.holding(&data)?);
    for [to, from, bytes] in COPIES.map(|units| units.map(|count| count * probe.unit())) {
        copy(probe, (&memory, to), (&source, from), bytes)?;
        expected[to..][..bytes].copy_from_slice(&data[from..][..bytes]);
        probe.expect(
            &format!("after {bytes} bytes went from {from} to {to}"),
            &memory,
            &expected,
        )?;
    }
    probe.expect("the source", &source, &data)
}

fn a_copy_may_stay_within_one_allocation(probe: &Probe) -> Checked {
    require(&probe.info, Capability::DeviceCopy)?;
    let mut expected = pattern(0, 128 * probe.unit());
    let memory = probe.holding(&expected)?;
    for units in [[1, 0, 1], [0, 3, 3], [64, 1, 63], [2, 70, 41]] {
        let [to, from, bytes] = units.map(|count| count * probe.unit());
        copy(probe, (&memory, to), (&memory, from), bytes)?;
        expected.copy_within(from..from + bytes, to);
        probe.expect(
            &format!("after {bytes} bytes went from {from} to {to}"),
            &memory,
            &expected,
        )?;
    }
    Ok(())
}

fn a_copy_keeps_its_place_among_uploads(probe: &Probe) -> Checked {
    require(&probe.info, Capability::DeviceCopy)?;
    let (source, copies) = (probe.allocate(4096)?, probe.allocate(8 * 4096)?);
    for seed in 0..8 {
        probe.upload(None, &source, 0, &pattern(seed, 4096))?;
        copy(probe, (&copies, seed * 4096), (&source, 0), 4096)?;
    }
    let expected: Vec<_> = (0..8).flat_map(|seed| pattern(seed, 4096)).collect();
    probe.expect("a copy after each of eight uploads", &copies, &expected)
}

fn a_fill_changes_only_its_range(probe: &Probe) -> Checked {
    require(&probe.info, Capability::DeviceFill)?;
    let mut expected = pattern(0, 512 << 10);
    let memory = probe.holding(&expected)?;
    let ranges = [0..4, 4..16, 260..1288, 12..(300 << 10) + 4, 8..12];
    let words = [[1, 2, 3, 4], [0; 4], [7; 4], [9, 8, 9, 8], [0, 0, 0, 255]];
    for (range, word) in ranges.into_iter().zip(words) {
        // SAFETY: the probe keeps the allocation.
        unsafe { probe.device.fill(None, region(&memory, range.clone()), word) }?;
        expected[range.clone()].copy_from_slice(&word.repeat(range.len() / 4));
        probe.expect(&format!("after filling {range:?} with {word:?}"), &memory, &expected)?;
    }
    Ok(())
}

fn a_peers_memory_can_be_copied(probe: &Probe) -> Checked {
    require(&probe.info, Capability::PeerCopy)?;
    Probe::run(probe.open.clone(), probe.info.clone(), probe.timeout, |peer| {
        let (mut expected, data) = (pattern(0, 16_384), pattern(1, 16_384));
        let (memory, source) = (probe.holding(&expected)?, peer.holding(&data)?);
        let (to, from) = (region(&memory, 4096..8192), region(&source, 8192..12_288));
        // SAFETY: the probes keep both allocations.
        let queued = unsafe { probe.device.copy_from_peer(None, to, &*peer.device, from) };
        optional("copy_from_peer", queued)?;
        expected[4096..8192].copy_from_slice(&data[8192..12_288]);
        probe.expect("after a copy from a peer", &memory, &expected)
    })
}

/// A device of a backend that no other knows.
struct Stranger;

impl Device for Stranger {
    fn describe(&self) -> DeviceInfo {
        DeviceInfo::new("stranger", "Stranger", DeviceKind::Software)
    }

    fn allocate(&self, _: usize) -> DeviceResult<Handle> {
        Ok(Handle::new(Self))
    }

    unsafe fn transfer(&self, _: Queue<'_>, _: Transfer<'_>) -> DeviceResult<()> {
        Err(DeviceError::unsupported())
    }

    fn wait(&self, _: Queue<'_>, _: &Handle, _: Duration) -> DeviceResult<bool> {
        Ok(true)
    }
}

fn a_peer_of_another_backend_is_unsupported(probe: &Probe) -> Checked {
    require(&probe.info, Capability::PeerCopy)?;
    let data = pattern(0, 4096);
    let (memory, foreign) = (probe.holding(&data)?, Stranger.allocate(4096)?);
    let (to, from) = (region(&memory, 0..4096), region(&foreign, 0..4096));
    // SAFETY: no device can reach the stranger's memory, and the probe keeps its own.
    let queued = unsafe { probe.device.copy_from_peer(None, to, &Stranger, from) };
    let kind = queued.err().map(|error| error.kind);
    same("the kind of error", &[kind], &[Some(DeviceErrorKind::Unsupported)])?;
    probe.expect("after a refused copy", &memory, &data)
}

fn bad_source_is_a_compile_error(probe: &Probe) -> Checked {
    require(&probe.info, Capability::Kernels)?;
    let languages: Vec<_> =
        probe.info.languages.iter().filter(|it| **it != Language::HOST).collect();
    if languages.is_empty() {
        return skip("the device compiles no source");
    }
    for language in languages {
        let error = probe.device.compile(&Code::new(language, "}{ no kernel", "main")).err();
        let is_clear =
            |it: &DeviceError| it.kind == DeviceErrorKind::Compile && !it.message.is_empty();
        ensure!(error.as_ref().is_some_and(is_clear), "bad {language} gave the error {error:?}");
    }
    let data = pattern(0, 4096);
    probe.expect("a round trip afterwards", &*probe.holding(&data)?, &data)
}
