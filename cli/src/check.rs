//! `polydev check`

use std::fmt;

use indicatif::ProgressBar;
use polydev::Config;
use polydev_conformance::Kit;
use serde::Serialize;

use crate::output::{self, printable};
use crate::report::PROGRESS;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Check only the operators whose names match one of these patterns, or `none`
    #[arg(long, value_name = "PATTERNS", value_delimiter = ',', default_value = "*")]
    operators: Vec<String>,
    /// Leave out the checks of memory, queues and kernels
    #[arg(long)]
    only_operators: bool,
}

#[derive(Serialize)]
struct Report {
    device: String,
    name: String,
    #[serde(flatten)]
    results: polydev_conformance::Report,
}

/// Runs the conformance kit on the selected device, with config's `disable`, `timeout`,
/// `operators` and `cache_dir`.
pub(crate) fn run(args: &Args, config: &Config, json: bool) -> anyhow::Result<()> {
    let selection = config.select()?;
    let (device, name) = (selection.context.info().id(), selection.context.info().name.clone());
    let kit = Kit::new(move || selection.open_raw())
        .disable(config.options.disable)
        .timeout(config.options.timeout)
        .cache_dir(config.options.cache_dir.clone())
        .operator_choice(config.options.operators)
        .operators(&args.operators)
        .only_operators(args.only_operators);
    let progress = ProgressBar::new_spinner();
    let results = kit.run_with(|outcome| {
        log::info!(target: PROGRESS, "{outcome}");
        progress.set_message(outcome.group.clone());
    });
    progress.finish_and_clear();
    let (failed, report) = (results.failed, Report { device, name, results });
    let printed = output::print(&report, json);
    anyhow::ensure!(failed == 0, "{} failed {failed} of its checks", report.device);
    printed
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} ({})", self.device, printable(&self.name))?;
        self.results.to_string().lines().try_for_each(|line| writeln!(f, "{}", printable(line)))
    }
}
