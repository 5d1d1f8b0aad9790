//! What the demo prints.

use std::fmt;
use std::time::Duration;

use polydev::{Capability, Comparison, Degradation, KernelTotals, Selection, Stats};
use serde::Serialize;

use super::operators::Timing;
use super::tensors::{Format, Skipped};
use crate::output::{printable, size, table};

/// JSON has no NaN or infinity, so such a figure is `null` there.
#[derive(Serialize)]
pub(super) struct Row {
    pub(super) name: String,
    pub(super) dtype: Format,
    pub(super) elements: usize,
    pub(super) min: f64,
    pub(super) max: f64,
    pub(super) mean: f64,
}

#[derive(Serialize)]
pub(super) struct Outcome {
    device: String,
    device_name: String,
    reason: String,
    passed_over: Vec<String>,
    tensors: Vec<Row>,
    skipped: Vec<Skipped>,
    bytes: u64,
    seconds: f64,
    stats: Stats,
    pub(super) degradations: Vec<Degradation>,
    comparisons: Vec<Comparison>,
    kernels: Vec<KernelTotals>,
    lacks: Vec<Capability>,
    missing_compiler: Option<String>,
    pub(super) operators: Vec<Timing>,
}

impl Outcome {
    pub(super) fn new(
        selection: &Selection,
        tensors: Vec<Row>,
        skipped: Vec<Skipped>,
        bytes: u64,
        took: Duration,
    ) -> polydev::Result<Self> {
        let context = &selection.context;
        Ok(Self {
            device: context.info().id(),
            device_name: context.info().name.clone(),
            reason: selection.reason.clone(),
            passed_over: selection.passed_over.clone(),
            tensors,
            skipped,
            bytes,
            seconds: took.as_secs_f64(),
            stats: context.stats(),
            degradations: context.degradations(),
            comparisons: context.comparisons(),
            kernels: context.kernel_totals()?,
            lacks: Capability::ALL
                .iter()
                .copied()
                .filter(|&it| !context.capabilities().has(it))
                .collect(),
            missing_compiler: context.info().missing_compiler.clone(),
            operators: Vec::new(),
        })
    }
}

fn figure(value: f64) -> String {
    let plain = value == 0.0 || (1e-4..1e7).contains(&value.abs());
    if plain { format!("{value:.6}") } else { format!("{value:.4e}") }
}

impl Outcome {
    fn write_device(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device, device_name, reason, passed_over, missing_compiler, .. } = self;
        writeln!(f, "Device:   {device} ({}), since {reason}", printable(device_name))?;
        passed_over
            .iter()
            .try_for_each(|why| writeln!(f, "          passed over {}", printable(why)))?;
        missing_compiler.iter().try_for_each(|why| writeln!(f, "Missing:  {}", printable(why)))?;
        let lacks = self.lacks.iter().map(|it| match it {
            Capability::F16 => format!("{it}; operators still take it, and compute in f32"),
            _ => format!("{it}; in its place, {}", it.fallback()),
        });
        let label = |index| if index == 0 { "Lacks:" } else { "" };
        lacks.enumerate().try_for_each(|(index, line)| writeln!(f, "{:10}{line}", label(index)))
    }

    fn write_tensors(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows =
            vec![["TENSOR", "TYPE", "ELEMENTS", "MIN", "MAX", "MEAN"].map(String::from).to_vec()];
        for row in &self.tensors {
            let head = [
                printable(&row.name),
                format!("{:?}", row.dtype).to_uppercase(),
                row.elements.to_string(),
            ];
            rows.push(head.into_iter().chain([row.min, row.max, row.mean].map(figure)).collect());
        }
        writeln!(f, "{}", table(&rows, 2))?;
        for Skipped { name, reason } in &self.skipped {
            writeln!(f, "Skipped:  {}: {reason}", printable(name))?;
        }
        let (count, bytes, rate) =
            (self.tensors.len(), size(self.bytes), size((self.bytes as f64 / self.seconds) as u64));
        writeln!(
            f,
            "Checked:  {count} tensors match the host: {bytes} in {:.2} s, or {rate}/s",
            self.seconds
        )?;
        match [self.stats.bytes_uploaded, self.stats.bytes_downloaded] {
            [0, 0] => {
                writeln!(f, "Copies:   none were needed, since the kernel used the host's memory")?
            }
            [up, down] => writeln!(f, "Moved:    {} up, {} down", size(up), size(down))?,
        }
        self.comparisons.iter().try_for_each(|comparison| writeln!(f, "Compared: {comparison}"))?;
        self.kernels.iter().try_for_each(|totals| writeln!(f, "Profiled: {totals}"))?;
        self.degradations
            .iter()
            .try_for_each(|each| writeln!(f, "Degraded: {each} ({} times)", each.count))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_device(f)?;
        writeln!(f)?;
        if !self.operators.is_empty() {
            writeln!(
                f,
                "A kernel sums up some made-up tensors. Give a safetensors model to use its own.\n"
            )?;
        }
        self.write_tensors(f)?;
        if !self.operators.is_empty() {
            let mut rows = vec![Timing::TITLES.map(String::from).to_vec()];
            rows.extend(self.operators.iter().map(Timing::cells));
            write!(f, "\n{}", table(&rows, 2))?;
        }
        Ok(())
    }
}
