//! `polydev tune`: times each variant of the operators on the device, and stores the fastest.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use indicatif::{ProgressBar, ProgressStyle};
use polydev::ops::{Operators, Runner, Style, Tuning, Variant};
use polydev::{Config, Context, DeviceKind, Language, OperatorChoice};
use serde::Serialize;

use crate::bench::race::{Effort, runner};
use crate::output::{self, printable, table};
use crate::report::PROGRESS;
use crate::workloads::{self, Case};

/// A variant replaces the default only if it is this many times as fast, so that noise decides nothing.
const LEAST_GAIN: f64 = 1.1;

const EFFORT: Effort =
    Effort { turn: Duration::from_millis(2), rounds: 3, total: Duration::from_millis(200) };

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Tune only the kinds of call that have this text in their names, and keep the other results
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
}

#[derive(Serialize)]
struct Report {
    device: String,
    name: String,
    file: PathBuf,
    kinds: Vec<Outcome>,
}

#[derive(Serialize)]
struct Outcome {
    kind: &'static str,
    /// `None` if the default stays.
    winner: Option<Variant>,
    /// The default's time over the winner's.
    gain: f64,
}

pub(crate) fn run(args: &Args, config: &Config, json: bool) -> Result<()> {
    let mut config = config.clone();
    config.options.operators = OperatorChoice::Auto;
    let context = config.open()?;
    let file = Tuning::path(&context)
        .context("`cache_dir` is off, so there is nowhere to store results")?;
    let cases = workloads::cases();
    let mut kinds: Vec<(&str, Vec<&Case>)> = Vec::new();
    for case in &cases {
        let kind = case.kind()?;
        match kinds.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, cases)) => cases.push(case),
            None => kinds.push((kind, vec![case])),
        }
    }
    let names: Vec<_> = kinds.iter().map(|(kind, _)| *kind).collect();
    kinds.retain(|(kind, _)| kind.contains(&args.only));
    anyhow::ensure!(
        !kinds.is_empty(),
        "no kind of call has `{}` in its name; they are {}",
        args.only,
        names.join(", ")
    );

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?;
    let progress = ProgressBar::new(kinds.len() as u64).with_style(style);
    let (mut tuning, mut outcomes) = (Tuning::load(&context), Vec::new());
    for (kind, cases) in kinds {
        progress.set_message(kind);
        let outcome = race(&context, kind, &cases).context(kind)?;
        match outcome.winner {
            Some(winner) => tuning.0.insert(kind.into(), winner),
            None => tuning.0.remove(kind),
        };
        // An interrupted run keeps what it has found.
        tuning.save(&context, &file).with_context(|| format!("cannot write {}", file.display()))?;
        log::info!(target: PROGRESS, "{}", outcome.cells().join("  "));
        outcomes.push(outcome);
        progress.inc(1);
    }
    progress.finish_and_clear();
    let (device, name) = (context.info().id(), context.info().name.clone());
    output::print(&Report { device, name, file, kinds: outcomes }, json)
}

/// The variant that is fastest over all of `cases`, by the geometric mean.
fn race(context: &Context, kind: &'static str, cases: &[&Case]) -> Result<Outcome> {
    // Anywhere else, a CPU's style would leave all but a few invocations idle, for minutes.
    let info = context.info();
    let suits_cpu = info.kind >= DeviceKind::Host && info.languages.contains(&Language::OPENCL_C);
    let styles =
        [Style::Gpu, Style::Lanes, Style::Cpu].into_iter().take(if suits_cpu { 3 } else { 2 });
    let variants = [None, Some(Variant::Vendor)]
        .into_iter()
        .chain(styles.map(|it| Some(Variant::Portable(it))));
    let with = |variant: Option<Variant>| {
        Tuning(variant.map(|it| (kind.into(), it)).into_iter().collect())
    };
    let mut candidates: Vec<_> =
        variants.map(|it| (it, Operators::new(context).tuned(with(it)), 0.0)).collect();

    for case in cases {
        let mut memory = case.memory(context)?;
        let operands = case.operands(&mut memory)?;
        candidates.retain(|(variant, ops, _)| {
            matches!(
                (variant, case.runner(ops, &operands)),
                (None, _)
                    | (Some(Variant::Vendor), Ok(Runner::Vendor(_)))
                    | (Some(Variant::Portable(_)), Ok(Runner::Portable))
            )
        });
        let runners = candidates.iter().map(|(_, ops, _)| runner(|| case.run(ops, &operands)));
        let seconds = EFFORT.race(runners.collect())?;
        for ((.., log_gain), own) in candidates.iter_mut().zip(&seconds) {
            *log_gain += (seconds[0] / own).ln() / cases.len() as f64;
        }
    }
    let best =
        candidates.iter().max_by(|a, b| a.2.total_cmp(&b.2)).filter(|it| it.2.exp() >= LEAST_GAIN);
    Ok(Outcome { kind, winner: best.and_then(|it| it.0), gain: best.map_or(1.0, |it| it.2.exp()) })
}

impl Outcome {
    fn cells(&self) -> Vec<String> {
        let winner = self.winner.map_or("the default".into(), |it| it.to_string());
        vec![self.kind.into(), winner, format!("{:.2}", self.gain)]
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![["CALLS", "FASTEST", "GAIN"].map(String::from).to_vec()];
        rows.extend(self.kinds.iter().map(Outcome::cells));
        writeln!(f, "{} ({})\n\n{}", self.device, printable(&self.name), table(&rows, 2))?;
        writeln!(
            f,
            "The results are in {}. Delete that file to go back to the defaults.",
            self.file.display()
        )
    }
}
