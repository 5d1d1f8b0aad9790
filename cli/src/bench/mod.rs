//! `polydev bench`: times polydev beside the best hand-written use of the same driver.
//!
//! `transfers`, `launches`, `operators`, `throughput`, `overheads` and `scaling` each make some rows.
//! `baseline` has the driver code, and `race` does the timing.

mod baseline;
mod launches;
mod operators;
mod overheads;
pub(crate) mod race;
mod rows;
mod scaling;
mod throughput;
mod transfers;

use std::time::Duration;

use anyhow::Context as _;
use indicatif::ProgressBar;
use polydev::{Capability, Config};

use self::race::Effort;
use self::rows::{Report, Row};
use crate::{output, workloads};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Leave out the largest sizes and time each row once: this checks the data, but not the speed
    #[arg(long)]
    quick: bool,
    /// Run only these groups of rows. The last two run only if they are named
    #[arg(long, value_name = "GROUP", value_delimiter = ',')]
    only: Vec<Group>,
    /// Run only the operators' rows that have this text in their names
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    rows: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Group {
    /// Uploads and downloads
    Transfers,
    /// Queued launches of a tiny kernel
    Launches,
    /// polydev's own bookkeeping
    Overheads,
    /// Each operator, waited for, beside a copy of as many bytes
    Operators,
    /// Each portable operator, queued, beside the vendor's library and the memory's bandwidth
    Throughput,
}

pub(crate) fn run(args: &Args, config: &Config, json: bool) -> anyhow::Result<()> {
    if cfg!(debug_assertions) && !args.quick {
        log::warn!("this is a debug build, so the times mean little; build with --release");
    }
    let once = Effort { turn: Duration::ZERO, rounds: 1, total: Duration::ZERO };
    let (effort, sizes, population) = match args.quick {
        true => (once, &transfers::SIZES[..2], 100),
        false => (Effort::FULL, &transfers::SIZES[..], 1000),
    };
    let wants = |group| args.only.is_empty() || args.only.contains(&group);

    let mut copying = config.clone();
    copying.options.disable.set(Capability::UnifiedMemory, true);
    let selection = copying.select()?;
    let (context, info) = (&selection.context, selection.context.info());
    let own = config.clone().with_device(&info.id());
    let mut cases = workloads::cases();
    cases.retain(|case| case.name.contains(&args.rows));
    let has_small = operators::SMALL.contains(&args.rows) && args.only.contains(&Group::Operators);
    anyhow::ensure!(has_small || !cases.is_empty(), "no row has `{}` in its name", args.rows);

    let (progress, mut report) = (ProgressBar::new_spinner(), Report::new(info));
    let mut part = |name: &str, rows: &dyn Fn() -> anyhow::Result<Vec<Row>>| {
        progress.set_message(name.to_owned());
        report.add(name, rows());
    };
    let baseline = || baseline::open(&selection).context(baseline::Failed);
    if wants(Group::Transfers) {
        let unified = own.open()?;
        let unified = Some(&unified).filter(|it| it.capabilities().has(Capability::UnifiedMemory));
        for &bytes in sizes.iter().filter(|&&bytes| bytes <= info.limits.max_buffer_bytes) {
            part(&format!("transfers of {}", output::size(bytes as u64)), &|| {
                let rows = transfers::rows(context, unified, &*baseline()?, bytes, effort)?;
                Ok(context.trim().map(|()| rows)?)
            });
        }
    }
    if wants(Group::Launches) {
        part("launches", &|| launches::rows(context, &*baseline()?, population, effort));
    }
    if wants(Group::Overheads) {
        let config = copying.with_device(&info.id());
        part("overheads", &|| overheads::rows(context, &config.open()?, population, effort));
        part("scaling", &|| scaling::rows(&config, population, effort));
    }
    if args.only.contains(&Group::Operators) {
        let context = own.open();
        let context = || context.as_ref().map_err(|error| anyhow::anyhow!("{error}"));
        for case in &cases {
            part(case.name, &|| Ok(vec![operators::row(case, context()?, effort)?]));
        }
        if has_small {
            part(operators::SMALL, &|| Ok(vec![operators::small(context()?, population, effort)?]));
        }
    }
    if args.only.contains(&Group::Throughput) {
        match throughput::Rig::new(&own, effort) {
            Ok(rig) => {
                cases.iter().for_each(|case| part(case.name, &|| Ok(vec![rig.row(case, effort)?])));
                report.bandwidth = Some(rig.bandwidth);
            }
            Err(error) => report.add("throughput", Err::<Vec<Row>, _>(error)),
        }
    }
    progress.finish_and_clear();
    let printed = output::print(&report, json);
    report.verdict().and(printed)
}
