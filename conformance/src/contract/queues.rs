//! The capabilities `streams` and `timestamps`.

use std::thread;
use std::time::{Duration, Instant};

use polydev_core::Capability;

use super::Probe;
use super::probe::optional;
use crate::check::{Check, Checked, checks, ensure, pattern, require, same};

pub(super) const CHECKS: &[Check<Probe>] = checks![
    each_queue_has_its_own_order_and_fences,
    a_queue_waits_for_another_queues_fence,
    timestamps_measure_real_time,
];

fn each_queue_has_its_own_order_and_fences(probe: &Probe) -> Checked {
    require(&probe.info, Capability::Streams)?;
    let (bytes, mut lanes) = (128 << 10, Vec::new());
    for seed in 0..4 {
        let (queue, memory) = (probe.keep(probe.device.create_queue()?), probe.allocate(bytes)?);
        probe.upload(Some(&queue), &memory, 0, &pattern(9, bytes))?;
        probe.upload(Some(&queue), &memory, 0, &pattern(seed, bytes))?;
        lanes.push((seed, probe.download(Some(&queue), &memory, 0..bytes)?, queue, memory));
    }
    lanes.into_iter().rev().try_for_each(|(seed, found, queue, memory)| {
        probe.finish(Some(&queue))?;
        same("a round trip on a queue", &found.read(), &pattern(seed, bytes))?;
        probe.expect("another queue's view of finished work", &memory, &pattern(seed, bytes))
    })
}

fn a_queue_waits_for_another_queues_fence(probe: &Probe) -> Checked {
    require(&probe.info, Capability::Streams)?;
    let bytes = probe.size(2 << 20);
    let (made, memory) = (probe.keep(probe.device.create_queue()?), probe.allocate(bytes)?);
    for (seed, (writer, reader)) in
        [(Some(&*made), None), (None, Some(&*made))].into_iter().enumerate()
    {
        // The earlier uploads keep the writer busy, so that a reader which does not wait overtakes.
        for seed in [7, 8, 9, seed] {
            probe.upload(writer, &memory, 0, &pattern(seed, bytes))?;
        }
        let ordered = probe.device.queue_wait(reader, &probe.device.fence(writer)?);
        if ordered.is_err() {
            probe.finish(writer)?;
        }
        optional("queue_wait", ordered)?;
        let found = probe.download(reader, &memory, 0..bytes)?;
        probe.finish(reader)?;
        same("a download behind another queue's upload", &found.read(), &pattern(seed, bytes))?;
        probe.finish(writer)?;
    }
    Ok(())
}

fn timestamps_measure_real_time(probe: &Probe) -> Checked {
    const GAP: Duration = Duration::from_millis(20);

    require(&probe.info, Capability::Timestamps)?;
    let stamp = || {
        let stamp = probe.keep(probe.device.timestamp(None)?);
        probe.finish(None).map(|()| stamp)
    };
    let (began, start) = (Instant::now(), stamp()?);
    thread::sleep(GAP);
    let (end, at_most) = (stamp()?, began.elapsed());
    let elapsed = probe.device.elapsed(&start, &end)?;
    let is_real = GAP.mul_f32(0.9) <= elapsed && elapsed <= at_most.mul_f32(1.1);
    ensure!(is_real, "it measured {elapsed:?}, and the host between {GAP:?} and {at_most:?}");
    let backwards = probe.device.elapsed(&end, &start)?;
    ensure!(backwards.is_zero(), "from a later reading to an earlier, it measured {backwards:?}");
    Ok(())
}
