//! Times translated WGSL against the same algorithm written by hand in OpenCL C.
//!
//! `cargo bench --bench translated [-- DEVICE]`. Both versions take the same buffers and the same
//! launch path, their runs alternate, and their results must agree.

use std::error::Error;
use std::time::{Duration, Instant};

use polydev::{Context, Kernel, SyncedMemory};

const RUNS: usize = 31;

struct Workload {
    name: &'static str,
    wgsl: &'static str,
    opencl: &'static str,
    workgroup: [u32; 3],
    grid: [usize; 3],
    /// The lengths of the buffers that it reads.
    inputs: &'static [usize],
    /// The length of the buffer that it writes.
    output: usize,
    factor: Option<f32>,
    n: u32,
}

const VECTOR: usize = 1 << 22;
const SIDE: usize = 384;
const WORKLOADS: [Workload; 3] = [
    Workload {
        name: "saxpy",
        wgsl: include_str!("saxpy.wgsl"),
        opencl: include_str!("saxpy.cl"),
        workgroup: [256, 1, 1],
        grid: [VECTOR, 1, 1],
        inputs: &[VECTOR],
        output: VECTOR,
        factor: Some(2.0),
        n: VECTOR as u32,
    },
    Workload {
        name: "reduction",
        wgsl: include_str!("reduction.wgsl"),
        opencl: include_str!("reduction.cl"),
        workgroup: [256, 1, 1],
        grid: [VECTOR, 1, 1],
        inputs: &[VECTOR],
        output: VECTOR / 256,
        factor: None,
        n: VECTOR as u32,
    },
    Workload {
        name: "matmul",
        wgsl: include_str!("matmul.wgsl"),
        opencl: include_str!("matmul.cl"),
        workgroup: [16, 16, 1],
        grid: [SIDE, SIDE, 1],
        inputs: &[SIDE * SIDE; 2],
        output: SIDE * SIDE,
        factor: None,
        n: SIDE as u32,
    },
];

fn main() -> Result<(), Box<dyn Error>> {
    let device = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let context = polydev::open(device.as_deref().unwrap_or("opencl"))?;
    println!("{}, medians of {RUNS} runs", context.info().name);
    println!("{:<10} {:>13} {:>13} {:>6}", "kernel", "translated", "by hand", "ratio");
    for workload in &WORKLOADS {
        let [translated, by_hand] = workload.measure(&context)?;
        let ratio = translated.div_duration_f64(by_hand);
        println!("{:<10} {translated:>13.2?} {by_hand:>13.2?} {ratio:>6.2}", workload.name);
    }
    Ok(())
}

impl Workload {
    fn measure(&self, context: &Context) -> Result<[Duration; 2], Box<dyn Error>> {
        // SAFETY: each kernel takes the arguments that `run` gives, and `n` keeps it within them.
        let by_hand = unsafe { Kernel::new(self.name).opencl_c(self.opencl) };
        let kernels =
            [Kernel::new(self.name).wgsl(self.wgsl), by_hand.workgroup_size(self.workgroup)];

        // Small integers keep every sum exact, so the results can be compared for equality.
        let filled = |&len: &usize| {
            let values: Vec<_> = (0..len).map(|i| (i % 7) as f32).collect();
            SyncedMemory::from_slice(context, &values)
        };
        let inputs = self.inputs.iter().map(filled).collect::<Result<Vec<_>, _>>()?;
        let mut results = Vec::new();
        for kernel in &kernels {
            let mut output = filled(&self.output)?;
            self.run(context, kernel, &inputs, &mut output)?;
            results.push(output.to_vec()?);
        }
        if results[0] != results[1] {
            return Err(format!("the two versions of {} disagree", self.name).into());
        }

        let (mut output, mut times) = (filled(&self.output)?, [Vec::new(), Vec::new()]);
        for _ in 0..RUNS {
            for (kernel, times) in kernels.iter().zip(&mut times) {
                times.push(self.run(context, kernel, &inputs, &mut output)?);
            }
        }
        Ok(times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1))
    }

    fn run(
        &self,
        context: &Context,
        kernel: &Kernel,
        inputs: &[SyncedMemory<f32>],
        output: &mut SyncedMemory<f32>,
    ) -> polydev::Result<Duration> {
        let start = Instant::now();
        let launch = inputs.iter().fold(context.launch(kernel), |launch, input| launch.read(input));
        let launch =
            self.factor.iter().fold(launch.read_write(output), |launch, &a| launch.scalar(a));
        launch.scalar(self.n).run(self.grid)?;
        context.synchronize()?;
        Ok(start.elapsed())
    }
}
