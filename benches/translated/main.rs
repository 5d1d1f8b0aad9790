//! Times WGSL, translated and on the host, against the same algorithm written by hand in OpenCL C.
//!
//! `cargo bench --bench translated [-- DEVICE]`. All versions take the same data and the same launch
//! path, their runs alternate, and their results must agree.

mod workloads;

use std::error::Error;
use std::time::{Duration, Instant};

use polydev::{Context, Kernel, SyncedMemory};

use crate::workloads::{WORKLOADS, Workload};

const RUNS: usize = 61;

/// One version of a kernel, with its own data.
struct Side<'a> {
    workload: &'a Workload,
    kernel: Kernel,
    inputs: Vec<SyncedMemory<f32>>,
    output: SyncedMemory<f32>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let (device, host) =
        (polydev::open(device.as_deref().unwrap_or("opencl"))?, polydev::open("host")?);
    println!("{}, medians of {RUNS} runs, and ratios to the time by hand", device.info().name);
    println!(
        "{:<10} {:>10} {:>10} {:>10} {:>10} {:>15}",
        "kernel", "by hand", "unchecked", "checked", "host", "host / checked"
    );
    let mut logarithms = 0.0;
    for workload in WORKLOADS {
        let [by_hand, others @ ..] = measure(workload, &device, &host)?;
        let [unchecked, checked, host] = others.map(|time| time.div_duration_f64(by_hand));
        let (name, over_checked) = (workload.name, host / checked);
        println!(
            "{name:<10} {by_hand:>10.2?} {unchecked:>10.2} {checked:>10.2} {host:>10.2} {over_checked:>15.2}"
        );
        logarithms += over_checked.ln();
    }
    println!("{:<54} {:>15.2}", "geometric mean", (logarithms / WORKLOADS.len() as f64).exp());
    Ok(())
}

fn measure(
    workload: &Workload,
    device: &Context,
    host: &Context,
) -> Result<[Duration; 4], Box<dyn Error>> {
    let new = || Kernel::new(workload.name);
    // SAFETY: each kernel takes the arguments that `run` gives, and the grid keeps it within them.
    let (by_hand, unchecked) =
        unsafe { (new().opencl_c(workload.opencl), new().wgsl_unchecked(workload.wgsl)) };
    let mut sides = [
        Side::new(workload, device, by_hand.workgroup_size(workload.workgroup))?,
        Side::new(workload, device, unchecked.device_only())?,
        Side::new(workload, device, new().wgsl(workload.wgsl).device_only())?,
        Side::new(workload, host, new().wgsl(workload.wgsl))?,
    ];
    let mut results = Vec::new();
    for side in &mut sides {
        side.run()?;
        results.push(side.output.to_vec()?);
    }
    if let Some(wrong) = results.iter().position(|result| *result != results[0]) {
        return Err(format!("version {wrong} of {} disagrees", workload.name).into());
    }

    let (mut times, mut order) = ([const { Vec::new() }; 4], [0, 1, 2, 3]);
    for _ in 0..RUNS {
        fastrand::shuffle(&mut order);
        for side in order {
            // The first run brings its data into the cache.
            sides[side].run()?;
            times[side].push(sides[side].run()?);
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1))
}

impl<'a> Side<'a> {
    fn new(workload: &'a Workload, context: &Context, kernel: Kernel) -> polydev::Result<Self> {
        // Small integers keep every sum exact, so the results can be compared for equality.
        let filled = |&len: &usize| {
            SyncedMemory::on_device(context, &Vec::from_iter((0..len).map(|i| (i % 7) as f32)))
        };
        let inputs = workload.inputs.iter().map(filled).collect::<Result<_, _>>()?;
        Ok(Self { workload, kernel, inputs, output: filled(&workload.output)? })
    }

    fn run(&mut self) -> polydev::Result<Duration> {
        let (context, start) = (self.output.context().clone(), Instant::now());
        let launch = self
            .inputs
            .iter()
            .fold(context.launch(&self.kernel), |launch, input| launch.read(input));
        let launch = self
            .workload
            .factor
            .iter()
            .fold(launch.read_write(&mut self.output), |launch, &a| launch.scalar(a));
        launch.scalar(self.workload.n).run(self.workload.grid)?;
        context.synchronize()?;
        Ok(start.elapsed())
    }
}
