//! `Device::fence` and `Device::wait`, and the capability `async-copy`.

use std::ptr::NonNull;
use std::thread;
use std::time::{Duration, Instant};

use polydev_core::Capability;
use polydev_core::vendor::Direction;

use super::Probe;
use super::probe::{Host, region};
use crate::Verdict;
use crate::check::{Check, Checked, checks, ensure, pattern, require, same};

pub(super) const CHECKS: &[Check<Probe>] = checks![
    a_fence_with_no_work_passes,
    each_fence_covers_the_work_before_it,
    a_fence_stays_passed,
    polling_alone_sees_work_finish,
    a_fence_may_be_dropped_before_it_passes,
    copies_run_while_the_host_goes_on,
];

fn a_fence_with_no_work_passes(probe: &Probe) -> Checked {
    probe.finish(None)
}

fn each_fence_covers_the_work_before_it(probe: &Probe) -> Checked {
    let data = pattern(0, probe.size(1 << 20));
    let (memory, mut fenced) = (probe.holding(&data)?, Vec::new());
    for _ in 0..4 {
        let found = probe.download(None, &memory, 0..data.len())?;
        fenced.push((found, probe.keep(probe.device.fence(None)?)));
    }
    fenced.into_iter().try_for_each(|(found, fence)| {
        probe.wait(None, &fence)?;
        same("a download whose fence has passed", &found.read(), &data)
    })
}

fn a_fence_stays_passed(probe: &Probe) -> Checked {
    probe.upload(None, &*probe.allocate(4096)?, 0, &pattern(0, 4096))?;
    let (earlier, later) = (probe.device.fence(None)?, probe.device.fence(None)?);
    probe.wait(None, &later)?;
    ensure!(probe.device.wait(None, &later, Duration::ZERO)?, "a poll after a wait said no");
    probe.wait(None, &earlier)
}

fn polling_alone_sees_work_finish(probe: &Probe) -> Checked {
    let data = pattern(0, probe.size(1 << 20));
    let found = probe.download(None, &*probe.holding(&data)?, 0..data.len())?;
    let (fence, began) = (probe.device.fence(None)?, Instant::now());
    while !probe.device.wait(None, &fence, Duration::ZERO)? {
        ensure!(began.elapsed() < probe.timeout, "no poll in {:?} said yes", probe.timeout);
        thread::sleep(Duration::from_micros(200));
    }
    same("a download that a poll called finished", &found.read(), &data)
}

fn a_fence_may_be_dropped_before_it_passes(probe: &Probe) -> Checked {
    let memory = probe.allocate(4096)?;
    for seed in 0..=100 {
        probe.upload(None, &memory, 0, &pattern(seed, 4096))?;
        drop(probe.device.fence(None)?);
    }
    probe.expect("the last upload", &memory, &pattern(100, 4096))
}

/// Speed cannot be relied on, so one poll in many that finds copies unfinished is enough.
///
/// A driver that shares the host's core can finish a few copies before the host runs again. So each
/// round queues more fills before its last copy, until they outlast the driver's turn.
fn copies_run_while_the_host_goes_on(probe: &Probe) -> Checked {
    require(&probe.info, Capability::AsyncCopy)?;
    let bytes = probe.size(4 << 20);
    let (memory, mut host) = (probe.allocate(bytes)?, probe.host(bytes)?);
    if probe.info.capabilities.has(Capability::PinnedMemory) {
        let pinned = probe.device.allocate_pinned(bytes)?.holding(bytes)?;
        host = Host(NonNull::slice_from_raw_parts(pinned.address(), bytes)).write(&host.read());
        probe.keep(pinned.into_handle());
    }
    let upload = || probe.transfer(None, Direction::Upload, (&memory, 0), host);
    for round in 0..50 {
        (0..3).try_for_each(|_| upload())?;
        if probe.info.capabilities.has(Capability::DeviceFill) {
            let words = region(&memory, 0..bytes / 4 * 4);
            // SAFETY: the probe keeps the allocation.
            let fill = || unsafe { probe.device.fill(None, words, [0; 4]) };
            (0..2 * round).try_for_each(|_| fill())?;
        }
        upload()?;
        let fence = probe.device.fence(None)?;
        if !probe.device.wait(None, &fence, Duration::ZERO)? {
            return probe.wait(None, &fence);
        }
    }
    Err(Verdict::Failed("it reports `async-copy`, but each copy had finished at once".into()))
}
