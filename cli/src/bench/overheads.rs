//! What the core costs where the driver has nothing to do, and how that cost grows.

use std::hint::black_box;
use std::sync::Mutex;

use anyhow::{Context as _, Result, ensure};
use offset_allocator::Allocator;
use polydev::{Context, DeviceBuffer, SyncedMemory};

use super::race::{Effort, Runner, runner};
use super::rows::Row;

const BYTES: usize = 4096;
/// The largest of the mixed sizes.
const LARGEST: usize = 128 << 10;

/// `population` is the number of live buffers, and of stale ranges, before it grows tenfold. The
/// larger number of buffers has a pool of its own, in `second`.
pub(super) fn rows(
    context: &Context,
    second: &Context,
    population: usize,
    effort: Effort,
) -> Result<Vec<Row>> {
    let mut rows = accesses(context, effort)?;
    rows.extend(allocations(context, effort)?);
    rows.extend(mixed_allocations(context, second, population, effort)?);
    rows.push(stale_ranges(context, population, effort)?);
    Ok(rows)
}

/// Accesses that have nothing to move.
fn accesses(context: &Context, effort: Effort) -> Result<Vec<Row>> {
    let data = [7u8; BYTES];
    let make = || SyncedMemory::from_slice(context, &data);
    let (shared, mut on_host, mut on_device, mutex) = (make()?, make()?, make()?, Mutex::new(0));
    shared.device()?;
    on_device.device_mut()?;
    let before = context.stats();
    let seconds = effort.race(vec![
        runner(|| Ok(_ = black_box(black_box(&shared).host()?))),
        runner(|| Ok(_ = black_box(black_box(&mut on_host).host_mut()?))),
        runner(|| Ok(_ = black_box(&black_box(&shared).device()?))),
        runner(|| Ok(_ = black_box(&black_box(&mut on_device).device_mut()?))),
        runner(|| {
            drop(black_box(&mutex).lock());
            Ok(())
        }),
    ])?;
    ensure!(context.stats().driver_calls == before.driver_calls, "an access called the driver");
    for memory in [shared, on_host, on_device] {
        ensure!(memory.to_vec()? == data, "an access changed the data");
    }
    let names = ["access-host", "access-host-mut", "access-device", "access-device-mut"];
    let row = |(name, &ours)| Row::new(name, BYTES, ours, ("a mutex", seconds[4]));
    Ok(names.into_iter().zip(&seconds).map(row).collect())
}

/// One buffer that is allocated and freed at once.
fn allocations(context: &Context, effort: Effort) -> Result<Vec<Row>> {
    let mut allocator = Allocator::<u32>::new(u32::MAX);
    let seconds = effort.race(vec![
        runner(|| Ok(_ = black_box(&DeviceBuffer::new(context, black_box(BYTES))?))),
        runner(|| {
            let allocation = allocator.allocate(black_box(BYTES as u32)).context("it is full")?;
            allocator.free(black_box(allocation));
            Ok(())
        }),
    ])?;
    let allocate = Row::new("allocate", BYTES, seconds[0], ("offset-allocator", seconds[1]));

    // The first use of new memory zeroes it, so the driver is most of both sides.
    let stream = context.default_stream();
    let batched = |work: fn(&Context) -> polydev::Result<()>| -> Runner<'_> {
        let stream = &stream;
        Box::new(move |times| {
            Ok((0..times).try_for_each(|_| work(context)).and(stream.synchronize())?)
        })
    };
    let seconds = effort.race(vec![
        batched(|context| SyncedMemory::<u8>::new(context, BYTES)?.device_mut().map(drop)),
        batched(|context| DeviceBuffer::new(context, BYTES)?.fill([0; 4])),
    ])?;
    let against = ("a device buffer, zeroed", seconds[1]);
    Ok(vec![allocate, Row::new("allocate-synced", BYTES, seconds[0], against)])
}

/// Among many live buffers of mixed sizes, a random one is freed and another allocated.
fn mixed_allocations(
    context: &Context,
    second: &Context,
    live: usize,
    effort: Effort,
) -> Result<Vec<Row>> {
    let mut allocator = Allocator::<u32>::new(u32::MAX);
    let theirs = churn(live, move |old, bytes| {
        old.into_iter().for_each(|old| allocator.free(old));
        allocator.allocate(bytes as u32).context("it is full")
    })?;
    let ours = |context, live| {
        churn(live, move |old, bytes| {
            drop(old);
            Ok(DeviceBuffer::new(context, bytes)?)
        })
    };
    // A turn must be long enough to visit every buffer many times, or it only times cold caches.
    let effort = Effort { turn: 16 * effort.turn, ..effort };
    let seconds = effort.race(vec![ours(context, live)?, ours(second, 10 * live)?, theirs])?;
    let (few, many) = (seconds[0], seconds[1]);
    Ok(vec![
        Row::new("allocate-mixed", LARGEST, few, ("offset-allocator", seconds[2])),
        Row::new("10x-live-buffers", LARGEST, many, (&format!("{live} live buffers"), few)),
    ])
}

/// Keeps `live` allocations, and runs `replace` on one at a time. Sizes are spread evenly over the
/// powers of two, and every allocator gets the same ones.
fn churn<'a, T: 'a>(
    live: usize,
    mut replace: impl FnMut(Option<T>, usize) -> Result<T> + 'a,
) -> Result<Runner<'a>> {
    let size = |random: &mut fastrand::Rng| random.usize(LARGEST / 2..=LARGEST) >> random.u32(..9);
    let mut random = fastrand::Rng::with_seed(0);
    let slots = (0..live).map(|_| replace(None, size(&mut random)).map(Some));
    let mut slots = slots.collect::<Result<Vec<_>>>()?;
    Ok(runner(move || {
        let slot = &mut slots[random.usize(..live)];
        *slot = Some(replace(slot.take(), size(&mut random))?);
        Ok(())
    }))
}

/// Among many ranges that are stale on the device, a random one stops being so and starts again.
/// No bytes move, so that the driver does not hide the bookkeeping.
fn stale_ranges(context: &Context, ranges: usize, effort: Effort) -> Result<Row> {
    const RANGE: usize = 64;

    let toggler = |ranges: usize| -> Result<Runner<'_>> {
        let mut memory = SyncedMemory::<u8>::new(context, 2 * RANGE * ranges)?;
        let range = |index: usize| 2 * RANGE * index..2 * RANGE * index + RANGE;
        for index in 0..ranges {
            memory.slice_mut(range(index))?.host_overwrite()?;
        }
        let mut random = fastrand::Rng::with_seed(0);
        Ok(runner(move || {
            let mut part = memory.slice_mut(range(random.usize(..ranges)))?;
            part.reborrow().device_overwrite()?;
            Ok(part.host_overwrite().map(drop)?)
        }))
    };
    let seconds = effort.race(vec![toggler(10 * ranges)?, toggler(ranges)?])?;
    Ok(Row::new(
        "10x-stale-ranges",
        RANGE,
        seconds[0],
        (&format!("{ranges} stale ranges"), seconds[1]),
    ))
}
