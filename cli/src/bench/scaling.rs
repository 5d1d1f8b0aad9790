//! How the time for each buffer grows with their number, where the pool cannot simply recycle them.

use anyhow::{Result, ensure};
use polydev::{Config, Context, DeviceBuffer, MemoryLimit, OnUnsupported, PoolMode, SyncedMemory};

use super::race::{Effort, runner};
use super::rows::Row;

const BYTES: usize = 4096;

/// Each row has the time for one buffer among ten times `few`, against one among `few`.
pub(super) fn rows(config: &Config, few: usize, effort: Effort) -> Result<Vec<Row>> {
    let effort = Effort { rounds: effort.rounds.min(5), ..effort };
    let row = |name, work: fn(&Context, usize) -> Result<()>, set: &dyn Fn(&mut Config, usize)| {
        let among = |count| {
            let mut config = config.clone();
            set(&mut config, count);
            config.open().map(|context| runner(move || work(&context, count)))
        };
        let seconds = effort.race(vec![among(10 * few)?, among(few)?])?;
        let against = (&*format!("{few} buffers"), seconds[1] / few as f64);
        anyhow::Ok(Row::new(name, BYTES, seconds[0] / (10 * few) as f64, against))
    };
    Ok(vec![
        row("10x-buffers-pool-off", fill_then_free, &|config, _| {
            config.options.pool = PoolMode::Off;
        })?,
        row("10x-buffers-spilling", use_in_turn, &|config, count| {
            let options = &mut config.options;
            options.memory_limit = Some(MemoryLimit::Bytes(count * BYTES / 2));
            (options.spill, options.on_unsupported) = (true, OnUnsupported::Allow);
        })?,
    ])
}

/// All are live at once, and are freed before their work is known to have finished.
fn fill_then_free(context: &Context, count: usize) -> Result<()> {
    let filled = (0..count).map(|_| {
        let mut buffer = DeviceBuffer::new(context, BYTES)?;
        buffer.fill([1; 4]).map(|()| buffer)
    });
    drop(filled.collect::<polydev::Result<Vec<_>>>()?);
    Ok(context.synchronize()?)
}

/// Half of them fit, so that each later one spills another.
fn use_in_turn(context: &Context, count: usize) -> Result<()> {
    let spilled = context.stats().spilled_bytes;
    let used = (0..count).map(|_| {
        let memory = SyncedMemory::from_slice(context, &[1u8; BYTES])?;
        memory.device().map(drop).map(|()| memory)
    });
    drop(used.collect::<polydev::Result<Vec<_>>>()?);
    ensure!(context.stats().spilled_bytes > spilled, "nothing was spilled");
    Ok(context.synchronize()?)
}
