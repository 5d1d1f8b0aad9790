//! `Device::transfer`.

use std::thread;

use polydev_core::vendor::Direction::{Download, Upload};

use super::Probe;
use crate::check::{Check, Checked, checks, pattern, same};

pub(super) const CHECKS: &[Check<Probe>] = checks![
    what_goes_up_comes_down,
    an_upload_changes_only_its_range,
    a_download_changes_only_its_range,
    host_memory_may_be_unaligned,
    a_large_transfer_arrives_whole,
    transfers_take_effect_in_order,
    threads_may_share_a_queue,
];

fn what_goes_up_comes_down(probe: &Probe) -> Checked {
    for bytes in [1, 3, 64, 1000, 4096, 65_537] {
        let data = pattern(bytes, bytes.next_multiple_of(probe.unit()));
        probe.expect("a round trip", &*probe.holding(&data)?, &data)?;
    }
    Ok(())
}

/// Offsets and lengths, in units, round the sizes that a driver might round to.
fn small_ranges(unit: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let lengths = move |at| [1, 2, 3, 5, 8, 17, 33].map(move |len| at * unit..(at + len) * unit);
    [0, 1, 2, 3, 7].into_iter().flat_map(lengths)
}

fn an_upload_changes_only_its_range(probe: &Probe) -> Checked {
    let mut expected = pattern(0, 128 * probe.unit());
    let memory = probe.holding(&expected)?;
    for (seed, range) in (1..).zip(small_ranges(probe.unit())) {
        let data = pattern(seed, range.len());
        probe.upload(None, &memory, range.start, &data)?;
        expected[range.clone()].copy_from_slice(&data);
        probe.expect(&format!("after an upload to {range:?}"), &memory, &expected)?;
    }
    Ok(())
}

fn a_download_changes_only_its_range(probe: &Probe) -> Checked {
    let data = pattern(0, 128 * probe.unit());
    let memory = probe.holding(&data)?;
    for range in small_ranges(probe.unit()) {
        let (host, inner) = (probe.host(range.len() + 128)?, 64..64 + range.len());
        let mut expected = host.read();
        probe.transfer(None, Download, (&memory, range.start), host.part(inner.clone()))?;
        probe.finish(None)?;
        expected[inner].copy_from_slice(&data[range.clone()]);
        same(&format!("a download of {range:?} to byte 64"), &host.read(), &expected)?;
    }
    Ok(())
}

fn host_memory_may_be_unaligned(probe: &Probe) -> Checked {
    let memory = probe.allocate(4096)?;
    for shift in [1, 2, 3, 5] {
        let data = pattern(shift, 4096);
        let from = probe.host(4200)?.part(shift..shift + 4096).write(&data);
        let to = probe.host(4200)?.part(8 - shift..8 - shift + 4096);
        probe.transfer(None, Upload, (&memory, 0), from)?;
        probe.transfer(None, Download, (&memory, 0), to)?;
        probe.finish(None)?;
        same(&format!("host memory {shift} bytes off alignment"), &to.read(), &data)?;
    }
    Ok(())
}

fn a_large_transfer_arrives_whole(probe: &Probe) -> Checked {
    let data = pattern(0, probe.size((17 << 20) + 4100));
    probe.expect("a round trip", &*probe.holding(&data)?, &data)
}

fn transfers_take_effect_in_order(probe: &Probe) -> Checked {
    // A driver may give small and large copies different routes.
    let sizes = [4096, 256 << 10, 4096, 4096, 128 << 10, 4096];
    let (memory, mut downloads) = (probe.allocate(256 << 10)?, Vec::new());
    for (seed, bytes) in sizes.into_iter().cycle().take(24).enumerate() {
        probe.upload(None, &memory, 0, &pattern(100 + seed, 8192))?;
        probe.upload(None, &memory, 0, &pattern(seed, bytes))?;
        downloads.push((seed, bytes, probe.download(None, &memory, 0..bytes)?));
    }
    probe.finish(None)?;
    downloads.into_iter().try_for_each(|(seed, bytes, found)| {
        same(&format!("download {seed} of a series"), &found.read(), &pattern(seed, bytes))
    })
}

fn threads_may_share_a_queue(probe: &Probe) -> Checked {
    let work = |thread: usize| {
        (0..16).try_for_each(|round| {
            let data = pattern(thread * 16 + round, 8192);
            probe.expect("one thread's round trip", &*probe.holding(&data)?, &data)
        })
    };
    thread::scope(|scope| {
        let workers = [0, 1, 2, 3].map(|thread| scope.spawn(move || work(thread)));
        let join = |worker: thread::ScopedJoinHandle<'_, _>| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        workers.into_iter().try_for_each(join)
    })
}
