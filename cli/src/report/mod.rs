//! `polydev report`: checks and times every kind of device on this machine, for a bug report.
//!
//! Each part is another command of this program, in a process of its own. `schedule` runs those, and
//! `document` writes what they printed.

mod document;
mod schedule;

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use polydev::ops::OperatorKind;
use serde::Deserialize;

use self::document::Document;
use self::schedule::Part;

/// The log target under which a command says how far it has come. A report keeps those lines only
/// of a part that did not finish.
pub(crate) const PROGRESS: &str = "progress";

/// The checks of this many operators make one part.
const OPERATORS_IN_A_PART: usize = 3;
/// Checks spend their time compiling, so several run at once. Each takes some of a card's memory.
const MOST_CHECKS_AT_ONCE: usize = 6;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write it, as Markdown
    #[arg(value_name = "FILE", default_value = "polydev-report.md")]
    file: PathBuf,
    /// A safetensors model for the demo
    model: Option<PathBuf>,
    /// The time that all the parts share. One that outlasts its share is stopped
    #[arg(long, value_name = "TIME", default_value = "7min 45s", value_parser = humantime::parse_duration)]
    time: Duration,
}

pub(crate) fn run(args: &Args, spec: Option<&str>, json: bool) -> Result<()> {
    let deadline = Instant::now().checked_add(args.time).context("`--time` is too long")?;
    let file = File::create(&args.file)
        .with_context(|| format!("cannot write {}", args.file.display()))?;
    let mut document = Document::begin(file)?;
    // Nothing is compiled or tuned beforehand, and the user's own tuning stays as it is.
    let cache = tempfile::tempdir()?;
    let commands = Commands { program: std::env::current_exe()?, cache: cache.path() };

    let (mut devices, listing) = (Vec::new(), deadline - args.time.mul_f64(0.8));
    let mut listings =
        vec![commands.part(1, ["devices"]).with(spec.into_iter().flat_map(|it| ["--device", it]))];
    // One driver that crashes or hangs as it starts must not hide the others.
    for spec in spec.map_or(vec!["cuda", "wgpu", "opencl", "host", "auto"], |spec| vec![spec]) {
        listings.push(commands.part(1, ["devices", "--json", "--device", spec]));
    }
    schedule::run(listings, 1, listing, |ended| {
        let survey = serde_json::from_str::<Survey>(&ended.output);
        devices.extend(survey.into_iter().flat_map(|survey| survey.devices));
        // A backend with no device exits with 1, and the first listing has said why.
        let is_routine = matches!(ended.status.and_then(|it| it.code()), Some(0 | 1));
        if is_routine && ended.title.contains("--json") { Ok(()) } else { document.add(&ended) }
    })?;
    let devices = one_of_each_kind(devices);
    let ids: Vec<_> = devices.iter().map(|it| it.id.as_str()).collect();
    document.note(&format!("The rest is about {}.", ids.join(", ")))?;

    let at_once =
        std::thread::available_parallelism().map_or(1, usize::from).min(MOST_CHECKS_AT_ONCE);
    let half_way = deadline - deadline.saturating_duration_since(Instant::now()) / 2;
    schedule::run(commands.checks(&devices, args.model.as_deref()), at_once, half_way, |it| {
        document.add(&it)
    })?;
    schedule::run(commands.timings(&devices), 1, deadline, |it| document.add(&it))?;

    let summary = document.end(&args.file)?;
    let printed = crate::output::print(&summary, json);
    ensure!(summary.is_complete(), "some parts failed or ran out of time; the report has the rest");
    printed
}

/// The part of `polydev devices --json` that is needed here.
#[derive(Deserialize)]
struct Survey {
    devices: Vec<Device>,
}

#[derive(Deserialize)]
struct Device {
    id: String,
    backend: String,
    name: String,
    kind: String,
    missing_compiler: Option<String>,
}

/// Each model of card, through each backend. Devices that are the CPU count only if there is no card.
fn one_of_each_kind(devices: Vec<Device>) -> Vec<Device> {
    let is_card = |it: &Device| matches!(&*it.kind, "discrete" | "integrated");
    let (has_card, mut seen) = (devices.iter().any(is_card), std::collections::HashSet::new());
    let wanted = devices.into_iter().filter(|it| is_card(it) == has_card);
    wanted.filter(|it| seen.insert((it.backend.clone(), it.name.clone()))).collect()
}

struct Commands<'a> {
    program: PathBuf,
    cache: &'a Path,
}

impl Commands<'_> {
    fn part(&self, weight: u32, args: impl IntoIterator<Item: Into<OsString>>) -> Part {
        let mut command = Command::new(&self.program);
        command.env("POLYDEV_CACHE_DIR", self.cache);
        command.env("RUST_LOG", format!("polydev=warn,polydev_cuda=debug,{PROGRESS}=info"));
        Part { command, weight }.with(args)
    }

    /// One part for each device. With no compiler, a device's operators would only test the host.
    fn on(&self, devices: &[Device], weight: u32, args: &[&str]) -> Vec<Part> {
        let runs_operators =
            args.iter().any(|it| ["--only-operators", "throughput", "tune"].contains(it));
        let able = devices.iter().filter(|it| !runs_operators || it.missing_compiler.is_none());
        able.map(|it| self.part(weight, args).with(["--device", &it.id])).collect()
    }

    fn checks(&self, devices: &[Device], model: Option<&Path>) -> Vec<Part> {
        let mut parts = self.on(devices, 3, &["check", "--operators", "none"]);
        parts.extend(self.on(devices, 3, &["demo"]).into_iter().map(|it| it.with(model)));
        for kinds in OperatorKind::ALL.chunks(OPERATORS_IN_A_PART) {
            let names: Vec<_> = kinds.iter().map(|kind| kind.name()).collect();
            parts.extend(self.on(
                devices,
                4,
                &["check", "--only-operators", "--operators", &names.join(",")],
            ));
        }
        parts
    }

    /// Tuning comes last, since it changes what the others would time.
    fn timings(&self, devices: &[Device]) -> Vec<Part> {
        let groups = [("transfers", 4), ("launches", 3), ("overheads", 3), ("throughput", 6)];
        let benches =
            groups.map(|(group, weight)| self.on(devices, weight, &["bench", "--only", group]));
        benches.into_iter().flatten().chain(self.on(devices, 6, &["tune"])).collect()
    }
}

#[test]
fn like_cards_are_reported_once_for_each_backend_and_the_cpu_only_if_there_is_no_card() {
    let ids = |devices: &[(&str, &str, &str)]| {
        let device = |&(id, name, kind): &(&str, &str, &str)| {
            let backend = id.split(':').next().unwrap().into();
            Device {
                id: id.into(),
                backend,
                name: name.into(),
                kind: kind.into(),
                missing_compiler: None,
            }
        };
        Vec::from_iter(
            one_of_each_kind(devices.iter().map(device).collect()).into_iter().map(|it| it.id),
        )
    };
    let cpu = [("wgpu:1", "llvmpipe", "software"), ("host:0", "CPU", "host")];
    let cards = [
        ("cuda:0", "A", "discrete"),
        ("cuda:1", "A", "discrete"),
        ("cuda:2", "B", "discrete"),
        ("wgpu:0", "A", "discrete"),
    ];
    assert_eq!(ids(&[&cards[..], &cpu].concat()), ["cuda:0", "cuda:2", "wgpu:0"]);
    assert_eq!(ids(&cpu), ["wgpu:1", "host:0"]);
}
