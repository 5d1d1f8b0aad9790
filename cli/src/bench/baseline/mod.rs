//! What polydev is timed against: each driver used directly, with buffers of its own.
//!
//! Where the best way depends on the driver or the size, a baseline offers several, and a row takes
//! the fastest. Everything that can be made ahead is: buffers, staging, pipelines and arguments.

mod cuda;
pub(super) mod kernel;
mod opencl;
mod raw;
mod wgpu;

use anyhow::{Context as _, Result};
use polydev::Selection;

/// The context of an error of the hand-written code, which says nothing about polydev.
#[derive(Debug)]
pub(super) struct Failed;

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the baseline failed")
    }
}

/// One way to do something, and its name in the results.
pub(super) type Named<T> = (String, Box<T>);

pub(super) trait Baseline {
    /// At least one way to copy `bytes`.
    fn copiers(&self, bytes: usize) -> Result<Vec<Named<dyn Copier + '_>>>;

    /// The ways to launch [`kernel`]: none if the device cannot compile it.
    fn launchers(&self) -> Result<Vec<Named<dyn Launcher + '_>>>;
}

/// Host and device memory of one size. A copy has finished when its method returns.
pub(super) trait Copier {
    fn with_host(&mut self, visit: &mut dyn FnMut(&mut [u8])) -> Result<()>;
    fn upload(&mut self) -> Result<()>;
    fn download(&mut self) -> Result<()>;
}

/// [`kernel`] and its buffer, which starts as zeros.
pub(super) trait Launcher {
    /// Queues `count` launches, and waits for the last.
    fn launch(&mut self, count: usize) -> Result<()>;
    fn read(&mut self) -> Result<Vec<u32>>;
}

pub(super) fn open(selection: &Selection) -> Result<Box<dyn Baseline>> {
    let info = selection.context.info();
    let raw = || raw::Raw::open(selection);
    Ok(match info.backend.as_str() {
        "cuda" => Box::new(cuda::Cuda::open(info.index, raw()?)?),
        "opencl" => Box::new(opencl::OpenCl::open(&*selection.open_raw()?)?),
        "wgpu" => Box::new(wgpu::Wgpu::open(&selection.context)?),
        _ => Box::new(raw()?),
    })
}

/// The ways that work at their first use. It is an error if there were some, and none does.
pub(super) fn working<T: ?Sized>(
    ways: Result<Vec<Named<T>>>,
    mut first_use: impl FnMut(&mut T) -> Result<()>,
) -> Result<Vec<Named<T>>> {
    let (mut ways, mut failure) = (ways.context(Failed)?, Ok(()));
    ways.retain_mut(|(name, way)| {
        let tried = first_use(way).with_context(|| name.clone());
        tried
            .inspect_err(|it| log::warn!("{Failed}: {it:#}"))
            .map_err(|it| failure = Err(it))
            .is_ok()
    });
    if ways.is_empty() { failure.context(Failed).and(Ok(ways)) } else { Ok(ways) }
}

/// The name and the seconds of the fastest of `ways`.
pub(super) fn fastest<'a, T: ?Sized>(ways: &'a [Named<T>], seconds: &[f64]) -> (&'a str, f64) {
    let timed = ways.iter().map(|(name, _)| name.as_str()).zip(seconds.iter().copied());
    timed.min_by(|a, b| a.1.total_cmp(&b.1)).expect("every row has a baseline")
}
