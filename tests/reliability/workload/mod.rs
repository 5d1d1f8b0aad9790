//! Random work on synced memory, with a plain vector as the model of each tensor.
//!
//! A step depends only on its seed, and doing it twice is the same as doing it once. So a step that
//! fails is retried by taking it again.

mod native;
mod steps;
mod tensor;

use fastrand::Rng;
pub(crate) use native::Driver;
use polydev::{Context, Kernel, Result, Stream};
pub(crate) use tensor::{Storage, Tensor, random_bytes};

/// The longest tensor that a step makes.
pub(crate) const LONGEST: usize = 3000;

/// The name of a kernel that every rig runs on the host, where it fails half-way.
pub(crate) const FAILING: &str = "failing";

pub(crate) struct Workload<'a> {
    pub(crate) tensors: Vec<Tensor<'a>>,
    /// Whether steps may give the caches back, which would hide a cache that grows for ever.
    pub(crate) trims: bool,
    contexts: Vec<(Context, Driver, [Stream; 3])>,
    kernel: Kernel,
}

impl Workload<'_> {
    /// Makes no driver call: the streams are replaced, and the tensors allocated, by later steps.
    pub(crate) fn new(contexts: &[(Context, Driver)], tensors: usize) -> Self {
        let tensor =
            |index: usize| Tensor::zeros(&contexts[index % contexts.len()].0, LONGEST - 4 * index);
        let with_streams = |(it, driver): &(Context, Driver)| {
            (it.clone(), driver.clone(), [(); 3].map(|()| it.default_stream()))
        };
        Self {
            tensors: (0..tensors).map(tensor).collect(),
            trims: true,
            contexts: contexts.iter().map(with_streams).collect(),
            kernel: steps::mix_kernel(),
        }
    }

    /// Takes one step. Any wrong byte that it reads is a panic.
    pub(crate) fn step(&mut self, seed: u64) -> Result<()> {
        steps::take(self, &mut Rng::with_seed(seed))
    }

    /// Gives every stream but each context's first a queue of its own.
    pub(crate) fn open_streams(&mut self) -> Result<()> {
        for (context, _, streams) in &mut self.contexts {
            (streams[1], streams[2]) = (context.stream()?, context.stream()?);
        }
        Ok(())
    }

    /// Gives a device copy to every tensor that it owns.
    pub(crate) fn fill_the_device(&self) -> Result<()> {
        let mut owned = self.tensors.iter().filter(|it| matches!(it.storage, Storage::Owned(_)));
        owned.try_for_each(|tensor| tensor.slice(0..tensor.len())?.device().map(drop))
    }

    /// Replaces every tensor with unused zeros, so that the heap can be compared with an earlier one.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    pub(crate) fn renew(&mut self) {
        self.tensors.iter_mut().for_each(|it| *it = Tensor::zeros(&it.context, LONGEST));
    }

    /// Reads every tensor on the host, and compares it with its model.
    pub(crate) fn verify(&mut self) -> Result<()> {
        self.tensors.iter_mut().try_for_each(|tensor| tensor.verify(0..tensor.len()))
    }
}
