//! The `polydev` command. Each subcommand is one module with `Args` and `run`.
//!
//! Results go to standard output, and logs and progress to standard error. The exit status is 0 on
//! success, 1 on failure and 2 on bad usage.

mod bench;
mod check;
mod demo;
mod devices;
mod output;
mod plan;
mod replay;
mod report;
mod tune;
mod workloads;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use polydev::Config;

/// One interface to CUDA, OpenCL and wgpu devices.
#[derive(Parser)]
#[command(name = "polydev", version)]
struct Cli {
    /// The device: auto, auto:kernels, a backend (cuda), a device (opencl:1), a part of a name, a stable id, or a
    /// list of these to try in order [default: from POLYDEV_DEVICE or polydev.toml, else auto; for
    /// the demo, auto:kernels]
    #[arg(long, global = true, value_name = "SPEC")]
    device: Option<String>,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List devices and their capabilities, and why each missing backend is missing
    Devices,
    /// Pick a device, check a kernel on some tensors or a model's, and time a few operators
    Demo(demo::Args),
    /// Check that the device keeps the backend contract and has the capabilities that it reports,
    /// and that each operator gives the reference's results
    Check(check::Args),
    /// Time copies, launches and allocations beside hand-written driver code, and check their data
    Bench(bench::Args),
    /// Find the fastest kernels for the operators on the device, and store that for later processes
    Tune(tune::Args),
    /// Check and time every kind of device on this machine, and write one file to send us
    Report(report::Args),
    /// Run a workload's allocations through the pool, and check that no two buffers overlap
    Replay(replay::Args),
    /// Pack buffers with known lifetimes into one arena
    Plan(plan::Args),
}

impl Cli {
    fn config(&self) -> polydev::Result<Config> {
        Ok(Config::load()?.with_device(self.device.as_deref().unwrap_or_default()))
    }

    fn run(&self) -> anyhow::Result<()> {
        match &self.command {
            Command::Devices => devices::run(&self.config()?, self.device.is_some(), self.json),
            Command::Demo(args) => demo::run(args, &self.config()?, self.json),
            Command::Check(args) => check::run(args, &self.config()?, self.json),
            Command::Bench(args) => bench::run(args, &self.config()?, self.json),
            Command::Tune(args) => tune::run(args, &self.config()?, self.json),
            Command::Report(args) => report::run(args, self.device.as_deref(), self.json),
            Command::Replay(args) => replay::run(args, &self.config()?, self.json),
            Command::Plan(args) => plan::run(args, self.json),
        }
    }
}

/// On a machine with no desktop, Mesa's layer for picking a display's GPU has nothing to do, and
/// prints a false `error:` line. Users who configure that layer keep it.
fn quieten_mesa() {
    let names = ["XDG_RUNTIME_DIR", "NODEVICE_SELECT", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"];
    if cfg!(target_os = "linux") && names.iter().all(|name| std::env::var_os(name).is_none()) {
        // SAFETY: no other thread exists yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

fn main() -> ExitCode {
    quieten_mesa();
    let cli = Cli::parse();
    env_logger::Builder::from_env(env_logger::Env::default().default_filter_or("polydev=warn"))
        .format(|out, record| {
            let is_progress = record.target() == report::PROGRESS;
            let label = if is_progress { report::PROGRESS } else { record.level().as_str() };
            writeln!(out, "{}: {}", label.to_lowercase(), record.args())
        })
        .init();
    let is_closed_pipe = |error: &anyhow::Error| {
        error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    match cli.run() {
        Err(error) if !is_closed_pipe(&error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
