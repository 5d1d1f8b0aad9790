//! Programs as users write them. Each must give the same result whatever is turned off.

use std::sync::{Mutex, PoisonError};

use polydev_core::{Capability, Context, DeviceBuffer, Options, SyncedMemory};

use crate::check::{Check, Checked, checks, ensure, pattern, same};
use crate::kernels;
use crate::kit::Opener;

pub(crate) const CHECKS: &[Check<Setup>] = checks![
    reused_memory_reads_as_zeros,
    writes_of_any_length_spare_their_neighbours,
    each_side_sees_the_others_writes,
    pinned_and_adopted_memory_make_the_round_trip,
    streams_are_ordered_by_the_memory_that_they_share,
    memory_can_be_copied_between_contexts,
    events_tell_the_time,
];

/// One way of opening the device, and the context that its checks share.
pub(crate) struct Setup {
    open: Opener,
    options: Options,
    shared: Mutex<Option<Context>>,
}

impl Setup {
    pub(crate) fn new(open: Opener, options: Options) -> Self {
        Self { open, options, shared: Mutex::default() }
    }

    fn open(&self) -> Checked<Context> {
        Ok(Context::new((self.open)()?, &self.options)?)
    }

    pub(crate) fn context(&self) -> Checked<Context> {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let context = shared.take().map_or_else(|| self.open(), Ok)?;
        Ok(shared.insert(context).clone())
    }

    pub(crate) fn close(&self) -> Checked {
        let context = self.context()?;
        self.shared.lock().unwrap_or_else(PoisonError::into_inner).take();
        context.trim()?;
        let stats = context.stats();
        let held = [stats.live_bytes, stats.reserved_bytes, stats.pinned_bytes];
        same("live, reserved and pinned bytes after a trim", &held, &[0; 3])
    }
}

/// Memory whose bytes are current only on the device.
fn on_device(context: &Context, bytes: &[u8]) -> Checked<SyncedMemory<u8>> {
    let mut memory = SyncedMemory::from_slice(context, bytes)?;
    memory.device_mut()?;
    Ok(memory)
}

fn reused_memory_reads_as_zeros(setup: &Setup) -> Checked {
    let context = setup.context()?;
    DeviceBuffer::new(&context, 10_001)?.fill([0xFF; 4])?;
    let mut found = vec![1; 10_001];
    DeviceBuffer::new(&context, 10_001)?.read(0, &mut found)?;
    same("a new buffer", &found, &[0; 10_001])
}

fn writes_of_any_length_spare_their_neighbours(setup: &Setup) -> Checked {
    let (mut expected, mut found) = (pattern(0, 64), vec![0; 64]);
    let mut buffer = DeviceBuffer::new(&setup.context()?, 64)?;
    buffer.write(0, &expected)?;
    for (offset, bytes) in [(0, 1), (1, 2), (3, 2), (2, 9), (7, 33), (4, 7), (61, 3)] {
        let data = pattern(offset + bytes, bytes);
        buffer.write(offset, &data)?;
        expected[offset..][..bytes].copy_from_slice(&data);
        buffer.read(0, &mut found)?;
        same(&format!("after {bytes} bytes went to {offset}"), &found, &expected)?;
    }
    Ok(())
}

fn each_side_sees_the_others_writes(setup: &Setup) -> Checked {
    let context = setup.context()?;
    let (mut expected, data) = (pattern(0, 300_001), pattern(1, 70_003));
    let (mut memory, source) = (on_device(&context, &expected)?, on_device(&context, &data)?);
    memory.slice_mut(1000..9000)?.fill(7)?;
    expected[1000..9000].fill(7);
    memory.slice_mut(8999..9006)?.host_mut()?.reverse();
    expected[8999..9006].reverse();
    for at in [9003, 200_000] {
        memory.slice_mut(at..at + data.len())?.copy_from(&source)?;
        expected[at..][..data.len()].copy_from_slice(&data);
    }
    memory.device_mut()?;
    same("after a fill, a host write and two copies", &memory.host()?, &expected)
}

fn pinned_and_adopted_memory_make_the_round_trip(setup: &Setup) -> Checked {
    let (context, data) = (setup.context()?, pattern(0, 100_000));
    let mut pinned = SyncedMemory::pinned(&context, data.len())?;
    let can_pin = context.capabilities().has(Capability::PinnedMemory);
    ensure!(pinned.is_pinned() == can_pin, "pinned: {}, with `pinned-memory`: {can_pin}", !can_pin);
    pinned.copy_from_slice(&data)?;
    let mut adopted = SyncedMemory::from_vec(&context, data.clone())?;
    adopted.pin()?;
    for mut memory in [pinned, adopted] {
        let stream = context.stream()?;
        memory.prefetch(&stream)?;
        memory.device_mut()?;
        memory.prefetch_host(&stream)?;
        same("a round trip", &memory.host()?, &data)?;
    }
    Ok(())
}

fn streams_are_ordered_by_the_memory_that_they_share(setup: &Setup) -> Checked {
    const LEN: usize = 10_000;

    let (context, kernel) = (setup.context()?, kernels::multiply_add());
    let streams = [context.stream()?, context.stream()?, context.default_stream()];
    let mut x = SyncedMemory::<u32>::new(&context, LEN)?;
    let mut y = SyncedMemory::<u32>::new(&context, LEN)?;
    let mut expected = 0;
    for (round, stream) in (1..8).zip(streams.iter().cycle()) {
        x.slice_mut(..)?.on(&streams[0]).fill(round)?;
        context.launch(&kernel).on(stream).read(&x).read_write(&mut y).scalar(3u32).run(LEN)?;
        expected = expected * 3 + round;
    }
    same("after seven launches on three streams", &y.host()?, &vec![expected; LEN])
}

fn memory_can_be_copied_between_contexts(setup: &Setup) -> Checked {
    let (here, there, data) = (setup.context()?, setup.open()?, pattern(0, 65_536));
    let mut copy = SyncedMemory::new(&there, data.len())?;
    copy.copy_from(&on_device(&here, &data)?)?;
    same("the copy", &copy.host()?, &data)
}

fn events_tell_the_time(setup: &Setup) -> Checked {
    let context = setup.context()?;
    let (stream, began) = (context.stream()?, std::time::Instant::now());
    let start = stream.record_timed()?;
    SyncedMemory::from_slice(&context, &pattern(0, 65_536))?.prefetch(&stream)?;
    let end = stream.record_timed()?;
    let (elapsed, at_most) = (end.elapsed_since(&start)?, began.elapsed());
    ensure!(elapsed <= at_most * 2, "it measured {elapsed:?} within the host's {at_most:?}");
    ensure!(end.is_done()?, "an event that was waited for is not done");
    Ok(())
}
