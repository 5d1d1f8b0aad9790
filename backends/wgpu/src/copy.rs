//! Copies and fills on the device.

use polydev_core::vendor::{DeviceResult, Region};
use wgpu::BufferUsages;

use crate::batch::{Batch, Command, Position};
use crate::driver::Driver;
use crate::memory;
use crate::queue::BatchedQueue;

const MOST_SCRATCH_BYTES: usize = 4 << 20;
/// How much of a fill's pattern the host writes out. The device repeats that.
const SEED_BYTES: usize = 64 << 10;

/// A buffer whose contents last for one copy or fill.
#[derive(Default)]
pub(crate) struct Scratch(Option<wgpu::Buffer>);

impl Scratch {
    /// Returns room for as many of `bytes` as it may hold, and how many that is.
    fn reserve(&mut self, driver: &Driver, bytes: usize) -> DeviceResult<(Position, usize)> {
        let bytes = bytes.min(MOST_SCRATCH_BYTES);
        let usage = BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = match self.0.take().filter(|buffer| buffer.size() >= bytes as u64) {
            Some(buffer) => buffer,
            None => driver.buffer(bytes.next_power_of_two(), usage)?,
        };
        Ok((Position::new(self.0.insert(buffer), 0), bytes))
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.0.as_ref().map_or(0, |buffer| buffer.size() as usize)
    }
}

pub(crate) fn copy(queue: &BatchedQueue, to: Region<'_>, from: Region<'_>) -> DeviceResult<()> {
    let (bytes, to, from) = (to.bytes, memory::start(to)?, memory::start(from)?);
    queue.record(|state, driver| {
        if to.buffer != from.buffer {
            state.batch.commands.push(Command::Copy { to, from, bytes });
            return Ok(());
        }
        // wgpu refuses a copy within one buffer, even between disjoint ranges.
        let (scratch, step) = state.scratch.reserve(driver, bytes)?;
        for (at, bytes) in pieces(bytes, step) {
            state.batch.commands.extend([
                Command::Copy { to: scratch.plus(0), from: from.plus(at), bytes },
                Command::Copy { to: to.plus(at), from: scratch.plus(0), bytes },
            ]);
        }
        Ok(())
    })
}

/// wgpu fills only with zeros. Another pattern is spread by copies, which unlike a kernel need no
/// compiling and have no binding limits.
pub(crate) fn fill(queue: &BatchedQueue, to: Region<'_>, pattern: [u8; 4]) -> DeviceResult<()> {
    let (bytes, to) = (to.bytes, memory::start(to)?);
    queue.record(|state, driver| {
        if pattern == [0; 4] {
            state.batch.commands.push(Command::Clear { to, bytes });
            return Ok(());
        }
        let large = bytes > MOST_SCRATCH_BYTES;
        let scratch = large.then(|| state.scratch.reserve(driver, bytes)).transpose()?;
        let seed = pattern.repeat(bytes.min(SEED_BYTES) / 4);
        let padded = driver.value_stride(seed.len());
        let values = Position::new(state.reserve_values(driver, padded)?, 0);
        let mut tile = (values.plus(state.batch.push_value(&seed, padded)), seed.len());
        if let Some(scratch) = scratch {
            repeat(&mut state.batch, &tile, &scratch);
            tile = scratch;
        }
        repeat(&mut state.batch, &tile, &(to, bytes));
        Ok(())
    })
}

/// Covers one range with copies of another.
fn repeat(batch: &mut Batch, (tile, step): &(Position, usize), (to, bytes): &(Position, usize)) {
    let copy = |(at, bytes)| Command::Copy { to: to.plus(at), from: tile.plus(0), bytes };
    batch.commands.extend(pieces(*bytes, *step).map(copy));
}

/// Cuts `total` into steps, and gives the start and length of each.
pub(crate) fn pieces(total: usize, step: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..total).step_by(step).map(move |at| (at, step.min(total - at)))
}
