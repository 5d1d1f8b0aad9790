//! The portable operators at full load: beside the vendor's library, and as a share of the memory's bandwidth.

use anyhow::{Result, bail};
use polydev::ops::{Operand, Operators, Runner, Tuning};
use polydev::{Arena, Config, Context, OperatorChoice, SyncedMemory};

use super::race::{self, Effort};
use super::rows::Row;
use crate::workloads::Case;

/// A copy of this size is beyond any device's cache.
const LARGE_BYTES: usize = 256 << 20;

/// One device, opened without its vendor's operators and with them.
pub(super) struct Rig {
    portable: Context,
    vendor: Context,
    pub(super) bandwidth: f64,
}

impl Rig {
    pub(super) fn new(config: &Config, effort: Effort) -> Result<Self> {
        let with = |operators| {
            let mut config = config.clone();
            config.options.operators = operators;
            config.open()
        };
        let (portable, vendor) = (with(OperatorChoice::Portable)?, with(OperatorChoice::Vendor)?);
        Ok(Self { bandwidth: bandwidth(&portable, effort)?, portable, vendor })
    }

    pub(super) fn row(&self, case: &Case, effort: Effort) -> Result<Row> {
        let Self { portable, vendor, bandwidth } = self;
        let ours = Operators::new(portable);
        let theirs = Operators::new(vendor).tuned(Tuning::default());
        let (mut our_memory, mut their_memory) = (case.memory(portable)?, Vec::new());
        let bytes = our_memory.iter().map(|it| it.len() * size_of::<f32>()).sum();
        let mut sides = vec![(&ours, case.operands(&mut our_memory)?)];
        if let Runner::Host(why) = case.runner(&ours, &sides[0].1)? {
            bail!("it would run on the host, since {why}");
        }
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
        let against =
            library.as_deref().map_or(("the bandwidth", least), |name| (name, seconds[1]));
        let mut row = Row::new(case.name, bytes, seconds[0], against);
        row.bandwidth_share = Some(least / seconds[0]);
        Ok(row)
    }
}

/// The bytes a second that a large copy on the device reads and writes.
fn bandwidth(context: &Context, effort: Effort) -> Result<f64> {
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

/// Waits only after the last of a turn's calls, since on a GPU a wait takes longer than most of them.
fn queued<'a>(context: &'a Context, mut work: impl FnMut() -> Result<()> + 'a) -> race::Runner<'a> {
    Box::new(move |times| {
        (0..times).try_for_each(|_| work())?;
        Ok(context.synchronize()?)
    })
}
