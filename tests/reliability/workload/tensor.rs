//! Memory beside the model of what it should hold.

use std::ops::Range;

use fastrand::Rng;
use polydev::{Context, Error, Result, Slice, SliceMut, SyncedMemory};

pub(crate) enum Storage<'a> {
    Owned(SyncedMemory<u8>),
    /// A part of memory whose other parts are other threads'.
    Part(SliceMut<'a, u8>),
    /// Memory that other threads read too.
    Shared(Slice<'a, u8>),
}

pub(crate) struct Tensor<'a> {
    pub(super) storage: Storage<'a>,
    pub(super) context: Context,
    pub(super) model: Vec<u8>,
    /// What a failed write may have left in place of the model's bytes.
    alternative: Vec<u8>,
    /// The bytes that the host has read or written since anything else could have changed them.
    on_host: Vec<bool>,
}

pub(crate) fn random_bytes(random: &mut Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    random.fill(&mut bytes);
    bytes
}

impl<'a> Tensor<'a> {
    pub(crate) fn new(context: &Context, storage: Storage<'a>, model: Vec<u8>) -> Self {
        let (alternative, on_host) = (model.clone(), vec![true; model.len()]);
        Self { storage, context: context.clone(), model, alternative, on_host }
    }

    pub(super) fn zeros(context: &Context, len: usize) -> Self {
        Self::new(context, Storage::Owned(SyncedMemory::new(context, len).unwrap()), vec![0; len])
    }

    pub(super) fn len(&self) -> usize {
        self.model.len()
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Result<Slice<'_, u8>> {
        match &self.storage {
            Storage::Owned(memory) => memory.slice(range),
            Storage::Part(part) => part.slice(range),
            Storage::Shared(shared) => shared.slice(range),
        }
    }

    /// Runs `write`, which should leave `new` at `start`. Shared memory is left alone.
    pub(super) fn write(
        &mut self,
        start: usize,
        new: &[u8],
        write: impl FnOnce(SliceMut<'_, u8>) -> Result<()>,
    ) -> Result<()> {
        let range = start..start + new.len();
        let view = match &mut self.storage {
            Storage::Owned(memory) => memory.slice_mut(range.clone())?,
            Storage::Part(part) => part.reborrow().slice_mut(range.clone())?,
            Storage::Shared(_) => return Ok(()),
        };
        self.on_host[range.clone()].fill(false);
        self.alternative[range.clone()].copy_from_slice(new);
        write(view).map(|()| self.model[range].copy_from_slice(new))
    }

    /// All of the contents have been replaced with `new`.
    pub(super) fn expect(&mut self, new: Vec<u8>) {
        self.on_host.fill(false);
        (self.alternative, self.model) = (new.clone(), new);
    }

    pub(super) fn resize(&mut self, random: &mut Rng) -> Result<()> {
        let Storage::Owned(memory) = &mut self.storage else { return Ok(()) };
        let len = random.usize(1..=memory.capacity());
        memory.resize(len)?;
        self.model.resize(len, 0);
        self.alternative.resize(len, 0);
        self.on_host.resize(len, false);
        Ok(())
    }

    pub(super) fn verify(&mut self, range: Range<usize>) -> Result<()> {
        self.compare(range.start, &self.slice(range.clone())?.host()?);
        self.on_host[range].fill(true);
        Ok(())
    }

    pub(super) fn compare(&self, start: usize, found: &[u8]) {
        if *found == self.model[start..][..found.len()] {
            return;
        }
        for (at, &found) in (start..).zip(found) {
            let allowed = [self.model[at], self.alternative[at]];
            assert!(allowed.contains(&found), "byte {at} is {found}, and not one of {allowed:?}");
        }
    }

    /// What was current on the host can be read and copied away. The rest is right or an error.
    pub(crate) fn verify_after_loss(&mut self, rescuer: &Context) {
        let mut start = 0;
        for run in self.on_host.clone().chunk_by(|a, b| a == b) {
            let range = start..start + run.len();
            let mut rescued = SyncedMemory::new(rescuer, run.len()).unwrap();
            let copied = rescued.copy_from(self.slice(range.clone()).unwrap());
            let copied = copied.map(|()| self.compare(start, &rescued.host().unwrap()));
            for outcome in [copied, self.verify(range.clone())] {
                match outcome {
                    Err(Error::DeviceLost { .. }) if !run[0] => {}
                    outcome => outcome.unwrap_or_else(|error| panic!("bytes {range:?}: {error}")),
                }
            }
            start = range.end;
        }
    }
}
