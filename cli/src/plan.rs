//! `polydev plan`: packs the buffers of a CSV file into an arena.

mod output;

use std::fmt;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use polydev::planner::csv::Table;
use polydev::planner::{Options, Plan, svg};
use serde::Serialize;

use self::output::{Output, is_dash, is_same_file};
use crate::output::{print, size};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The buffers, with the columns id,lower,upper,size (up to 256 MiB; - for standard input)
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,
    /// Write the buffers with their offsets (- for standard output)
    #[arg(short, long, value_name = "OUT.csv")]
    output: Option<PathBuf>,
    /// Draw the plan, time against offset (- for standard output)
    #[arg(long, value_name = "OUT.svg")]
    svg: Option<PathBuf>,
    /// Stop at the first plan that fits, and fail if none is found (1048576, 1MiB, 2GB)
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    capacity: Option<u64>,
    /// Split the plan into arenas of at most this size
    #[arg(long, value_name = "BYTES", value_parser = positive_bytes)]
    largest_arena: Option<u64>,
    /// Make every offset a multiple of this
    #[arg(long, value_name = "BYTES", value_parser = positive_bytes, default_value = "1")]
    alignment: u64,
    /// Stop improving the plan after this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "1")]
    time_limit: Duration,
    /// Stop after this much work instead, for the same plan on every run (1000000 is about 1 s)
    #[arg(long, value_name = "UNITS", conflicts_with = "time_limit")]
    work_budget: Option<u64>,
    /// Search on this many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub(crate) fn run(args: &Args, json: bool) -> anyhow::Result<()> {
    let started = Instant::now();
    args.check_paths(json)?;
    let csv_output = args.output.as_deref().map(Output::new).transpose()?;
    let svg_output = args.svg.as_deref().map(Output::new).transpose()?;

    let table =
        if is_dash(&args.file) { Table::read(io::stdin().lock()) } else { Table::open(&args.file) };
    let table = table.with_context(|| format!("cannot read {}", args.file.display()))?;
    for warning in table.warnings() {
        log::warn!("{}: {warning}", args.file.display());
    }

    // Reading counts towards the limit, unless it was waiting for another program.
    let spent = if args.file.is_file() { started.elapsed() } else { Duration::ZERO };
    let planning = Instant::now();
    let plan = table.problem().plan(&args.options(spent))?;
    let seconds = planning.elapsed().as_secs_f64();

    // Both files are complete before either replaces anything.
    let drafts = [
        csv_output.map(|output| output.draft(|out| table.write(&plan, out))).transpose()?,
        svg_output
            .map(|output| output.draft(|out| svg::write(table.problem(), &plan, out)))
            .transpose()?,
    ];
    for draft in drafts.into_iter().flatten() {
        draft.publish()?;
    }

    let report = Report::new(&plan, seconds);
    if args.outputs().any(is_dash) {
        return Ok(write!(io::stderr(), "{report}")?);
    }
    print(&report, json)
}

impl Args {
    fn outputs(&self) -> impl Iterator<Item = &Path> {
        self.output.iter().chain(&self.svg).map(PathBuf::as_path)
    }

    fn check_paths(&self, json: bool) -> anyhow::Result<()> {
        ensure!(
            self.outputs().filter(|path| is_dash(path)).count() + usize::from(json) <= 1,
            "only one of --json, --output and --svg can use standard output"
        );
        let Some(svg) = self.svg.as_deref().filter(|svg| !is_dash(svg)) else { return Ok(()) };
        ensure!(!is_same_file(svg, &self.file), "--svg would overwrite the input");
        ensure!(
            !self.output.as_deref().is_some_and(|csv| is_same_file(svg, csv)),
            "--output and --svg name the same file"
        );
        Ok(())
    }

    fn options(&self, spent: Duration) -> Options {
        let mut options = Options::new()
            .alignment(self.alignment)
            .threads(self.threads.map_or(0, usize::from))
            .time_limit(self.time_limit.saturating_sub(spent));
        if let Some(units) = self.work_budget {
            options = options.work_budget(units);
        }
        if let Some(bytes) = self.capacity {
            options = options.capacity(bytes);
        }
        if let Some(bytes) = self.largest_arena {
            options = options.largest_arena(bytes);
        }
        options
    }
}

#[derive(Serialize)]
struct Report<'a> {
    height: u64,
    lower_bound: u64,
    optimal: bool,
    buffers: usize,
    arenas: &'a [u64],
    /// The time spent planning, without reading and writing.
    seconds: f64,
}

impl<'a> Report<'a> {
    fn new(plan: &'a Plan, seconds: f64) -> Self {
        Self {
            height: plan.height(),
            lower_bound: plan.lower_bound(),
            optimal: plan.is_optimal(),
            buffers: plan.placements().len(),
            arenas: plan.arena_sizes(),
            seconds,
        }
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { height, lower_bound, .. } = *self;
        writeln!(f, "buffers      {}", self.buffers)?;
        writeln!(f, "arenas       {}", self.arenas.len())?;
        writeln!(f, "height       {height} bytes ({})", size(height))?;
        writeln!(f, "lower bound  {lower_bound} bytes ({})", size(lower_bound))?;
        if self.optimal {
            return writeln!(f, "optimal      yes, proved");
        }
        let excess = 100.0 * (height - lower_bound) as f64 / lower_bound as f64;
        writeln!(f, "optimal      not proved; {excess:.3}% above the lower bound")
    }
}

fn bytes(text: &str) -> Result<u64, &'static str> {
    // `ByteSize` saturates at the largest value, where it should refuse.
    let with_unit = || text.parse::<ByteSize>().ok().map(|size| size.0).filter(|&b| b < u64::MAX);
    text.parse().ok().or_else(with_unit).ok_or("expected a size such as 1048576, 1MiB or 2GB")
}

fn positive_bytes(text: &str) -> Result<u64, &'static str> {
    Some(bytes(text)?).filter(|&bytes| bytes > 0).ok_or("expected at least 1 byte")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    (seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
        .ok_or("expected a number of seconds such as 3 or 0.5")
}
