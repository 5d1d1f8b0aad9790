//! `polydev demo`: sends a model's tensors through synced memory and a kernel, and checks the result.
//! With no model, it makes up tensors, and times some operators too.

mod operators;
mod outcome;
mod shards;
mod summary;
mod tensors;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context as _, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use polydev::{Arena, Config, Context, Kernel, OnUnsupported, SyncedMemory};

use self::outcome::{Outcome, Row};
use self::summary::Totals;
use self::tensors::{Model, Tensor};
use crate::output::{self, printable};

const LARGEST_PIECE: usize = 256 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A model whose F32, F16 and BF16 tensors to use: a .safetensors file, or a sharded model's
    /// folder or index [default: generated tensors]
    #[arg(value_name = "MODEL")]
    file: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, config: &Config, json: bool) -> anyhow::Result<()> {
    let model = match &args.file {
        Some(path) => {
            Model::open(path).with_context(|| format!("cannot read {}", path.display()))?
        }
        None => Model::generated(),
    };
    let mut config = config.clone().with_default_device("auto:kernels");
    // A first look should not open with a warning. The outcome lists each slower way that was taken.
    if args.file.is_none() && config.options.on_unsupported == OnUnsupported::Warn {
        config.options.on_unsupported = OnUnsupported::Allow;
    }
    let selection = config.select()?;
    let bytes = model.tensors.iter().map(|tensor| tensor.bytes as u64).sum();
    // It draws only on a terminal.
    let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes} {wide_msg}")?;
    let progress = ProgressBar::new(bytes).with_style(style);

    let (kernel, began) = (summary::kernel(), Instant::now());
    let job = Job { context: &selection.context, kernel: &kernel, progress: &progress };
    let rows = model.tensors.iter().map(|tensor| {
        job.summarise(tensor).with_context(|| format!("tensor `{}`", printable(&tensor.name)))
    });
    let rows = rows.collect::<anyhow::Result<_>>();
    progress.finish_and_clear();
    let mut outcome = Outcome::new(&selection, rows?, model.skipped, bytes, began.elapsed())?;
    let mut timed = Ok(());
    if args.file.is_none() {
        let progress = ProgressBar::new_spinner();
        timed = operators::time(&selection.context, &mut outcome.operators, |title| {
            progress.set_message(title)
        });
        progress.finish_and_clear();
        outcome.degradations = selection.context.degradations();
    }
    let printed = output::print(&outcome, json);
    timed.and(printed)
}

struct Job<'a> {
    context: &'a Context,
    kernel: &'a Kernel,
    progress: &'a ProgressBar,
}

impl Job<'_> {
    /// A tensor that the device cannot bind or hold at once goes in pieces of this size.
    fn piece_bytes(&self) -> usize {
        let bindable =
            self.context.info().limits.max_binding_bytes.min(Arena::largest(self.context));
        let holdable = self.context.memory_limit().map_or(usize::MAX, |limit| limit / 2);
        (LARGEST_PIECE.min(bindable).min(holdable) / 4 * 4).max(4)
    }

    fn summarise(&self, tensor: &Tensor) -> anyhow::Result<Row> {
        self.progress.set_message(printable(&tensor.name));
        let (mut by_kernel, mut by_host) = (Totals::EMPTY, Totals::EMPTY);
        let step = self.piece_bytes();
        for offset in (0..tensor.bytes).step_by(step) {
            let bytes = step.min(tensor.bytes - offset);
            // A degradation is logged here, and must not tear the bar.
            let mut data =
                self.progress.suspend(|| SyncedMemory::<u8>::pinned(self.context, bytes))?;
            data.set_name(&tensor.name);
            tensor.read(offset, &mut data.host_overwrite()?)?;
            self.progress.suspend(|| data.prefetch(&self.context.default_stream()))?;
            let partials = summary::launch(self.kernel, &data, tensor.format)?;
            partials.prefetch_host(&self.context.default_stream())?;
            // The host works out its own answer while the device is busy.
            by_host.add_values(tensor.format, &data.host()?);
            by_kernel.add_partials(&partials.host()?);
            self.progress.inc(bytes as u64);
        }
        let elements = tensor.bytes / tensor.format.bytes();
        let [min, max, mean] = by_kernel.figures(elements);
        ensure!(
            by_host.confirms(&by_kernel, elements),
            "the device's minimum, maximum and mean are {:?}, but the host's are {:?}",
            [min, max, mean],
            by_host.figures(elements)
        );
        Ok(Row { name: tensor.name.clone(), dtype: tensor.format, elements, min, max, mean })
    }
}
