//! Queued launches of a kernel that does almost nothing, timed until the last has finished.

use std::hint::black_box;

use anyhow::{Result, ensure};
use polydev::{Context, Kernel, Language, SyncedMemory};

use super::baseline::kernel::{self, AMOUNT, BYTES, LEN};
use super::baseline::{Baseline, Launcher, Named, fastest, working};
use super::race::{Effort, runner};
use super::rows::Row;

struct Polydev(Kernel, SyncedMemory<u32>, Context);

impl Launcher for Polydev {
    fn launch(&mut self, count: usize) -> Result<()> {
        let Self(kernel, x, context) = self;
        for _ in 0..count {
            context.launch(kernel).read_write(&mut *x).scalar(AMOUNT).run(LEN)?;
        }
        Ok(context.synchronize()?)
    }

    fn read(&mut self) -> Result<Vec<u32>> {
        Ok(self.1.to_vec()?)
    }
}

/// The baseline where there is no driver to launch anything.
struct Call(Vec<u32>);

impl Launcher for Call {
    fn launch(&mut self, count: usize) -> Result<()> {
        (0..count).for_each(|_| kernel::on_host(black_box(&mut self.0), AMOUNT));
        Ok(())
    }

    fn read(&mut self) -> Result<Vec<u32>> {
        Ok(self.0.clone())
    }
}

/// Each launcher queues `batch` launches before it waits.
pub(super) fn rows(
    context: &Context,
    baseline: &dyn Baseline,
    batch: usize,
    effort: Effort,
) -> Result<Vec<Row>> {
    let portable = Kernel::new(kernel::NAME).wgsl(kernel::WGSL).host(|call| {
        kernel::on_host(call.write(0)?, call.scalar(1)?);
        Ok(())
    });
    // SAFETY: both versions are launched over exactly the length of their one buffer.
    let native = unsafe { portable.clone().opencl_c(kernel::OPENCL_C).cuda_c(kernel::CUDA_C) };
    let mut kernels = vec![("launch", native.workgroup_size([LEN as u32, 1, 1]))];
    let translated = [Language::OPENCL_C, Language::CUDA_C];
    if context.info().languages.iter().any(|language| translated.contains(language)) {
        kernels.push(("launch-translated", portable));
    }

    let mut launchers: Vec<Named<dyn Launcher>> = Vec::new();
    for (name, kernel) in &kernels {
        let mut ours = Polydev(kernel.clone(), SyncedMemory::new(context, LEN)?, context.clone());
        // A baseline uses the same compiler, so a broken one must show here first, as polydev's failure.
        ours.launch(1)?;
        launchers.push((format!("polydev's {name}"), Box::new(ours)));
    }
    launchers.extend(working(baseline.launchers(), |it| it.launch(1))?);
    if launchers.len() == kernels.len() {
        launchers.push(("a function call".into(), Box::new(Call(vec![0; LEN]))));
    }

    // A round is long, and a driver's threads make it noisy.
    let effort = Effort { total: 4 * effort.total, ..effort };
    let sums = launchers.iter_mut().map(|(_, launcher)| Ok(launcher.read()?[0]));
    let mut sums = sums.collect::<Result<Vec<_>>>()?;
    let runners = launchers.iter_mut().zip(&mut sums).map(|((_, launcher), sum)| {
        runner(move || {
            *sum = sum.wrapping_add(AMOUNT * batch as u32);
            launcher.launch(batch)
        })
    });
    let seconds: Vec<_> =
        effort.race(runners.collect())?.iter().map(|all| all / batch as f64).collect();
    for ((name, launcher), sum) in launchers.iter_mut().zip(sums) {
        ensure!(launcher.read()? == [sum; LEN], "{name} gave a wrong result");
    }
    let best = fastest(&launchers[kernels.len()..], &seconds[kernels.len()..]);
    Ok(kernels
        .iter()
        .zip(seconds)
        .map(|((name, _), ours)| Row::new(name, BYTES, ours, best))
        .collect())
}
