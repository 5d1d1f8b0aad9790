//! The portable operators at full load: beside the vendor's library, and as a share of the memory's bandwidth.

use anyhow::Result;
use polydev::ops::{Operand, Operators, Runner, Tuning};
use polydev::{Arena, Context, SyncedMemory};

use super::race::{self, Effort};
use super::rows::Row;
use crate::workloads::Case;

/// A copy of this size is beyond any device's cache.
const LARGE_BYTES: usize = 256 << 20;

/// The bytes a second that a large copy on the device reads and writes.
pub(super) fn bandwidth(context: &Context, effort: Effort) -> Result<f64> {
    let room = context.memory_limit().or(context.info().memory_bytes).unwrap_or(usize::MAX) / 4;
    let len = LARGE_BYTES.min(room).min(Arena::largest(context)) / size_of::<f32>();
    let [mut from, mut to] =
        [SyncedMemory::<f32>::new(context, len)?, SyncedMemory::new(context, len)?];
    for memory in [&mut from, &mut to] {
        memory.device_overwrite()?;
        memory.fill(1.0)?;
    }
    let copy = queued(context, move || Ok(to.copy_from(&from)?));
    let seconds = effort.race(vec![copy])?[0];
    context.trim()?;
    Ok((2 * len * size_of::<f32>()) as f64 / seconds)
}

/// `portable` and `vendor` are contexts on one device, with those values of `operators`.
pub(super) fn row(
    case: &Case,
    [portable, vendor]: &[Context; 2],
    bandwidth: f64,
    effort: Effort,
) -> Result<Row> {
    let ours = Operators::new(portable);
    let theirs = Operators::new(vendor).tuned(Tuning::default());
    let (mut our_memory, mut their_memory) = (case.memory(portable)?, Vec::new());
    let bytes = our_memory.iter().map(|it| it.len() * size_of::<f32>()).sum();
    let mut sides = vec![(&ours, case.operands(&mut our_memory)?)];
    let library = match case.runner(&theirs, &sides[0].1)? {
        Runner::Vendor(name) => Some(name),
        _ => None,
    };
    if library.is_some() {
        their_memory.extend(case.memory(vendor)?);
        sides.push((&theirs, case.operands(&mut their_memory)?));
    }
    let runners = sides.iter().map(|(ops, operands): &(_, Vec<Operand<'_>>)| {
        queued(ops.context(), || case.queue(ops, operands))
    });
    let effort = Effort { rounds: effort.rounds.min(5), total: effort.total / 4, ..effort };
    let (seconds, least) = (effort.race(runners.collect())?, bytes as f64 / bandwidth);
    let against = library.as_deref().map_or(("the bandwidth", least), |name| (name, seconds[1]));
    let mut row = Row::new(case.name, bytes, seconds[0], against);
    row.bandwidth_share = Some(least / seconds[0]);
    Ok(row)
}

/// Waits only after the last of a turn's calls, since on a GPU a wait takes longer than most of them.
fn queued<'a>(context: &'a Context, mut work: impl FnMut() -> Result<()> + 'a) -> race::Runner<'a> {
    Box::new(move |times| {
        (0..times).try_for_each(|_| work())?;
        Ok(context.synchronize()?)
    })
}
