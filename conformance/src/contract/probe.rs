//! A safe way to call a device that may not keep its word.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use polydev_core::DeviceInfo;
use polydev_core::vendor::{
    Device, DeviceErrorKind, DeviceResult, Direction, Handle, Pageable, Queue, Region, Transfer,
};

use crate::Verdict;
use crate::check::{Checked, ensure, same, skip};
use crate::kit::Opener;

/// Host memory has this many marked bytes on each side, which take an overrun.
const MARGIN: usize = 4096;
const MARK: u8 = 0xEE;

/// An open device, with everything that a check has made on it.
///
/// Nothing is freed before the check has passed, and nothing at all if it fails: a faulty device
/// may still be using it.
pub(crate) struct Probe {
    /// Handles, which are dropped latest first, and then host memory.
    kept: Mutex<(Vec<Arc<Handle>>, Vec<Pageable>)>,
    pub(super) device: Box<dyn Device>,
    pub(super) info: DeviceInfo,
    pub(super) timeout: Duration,
    pub(super) open: Opener,
}

/// Host memory that lives as long as its probe.
#[derive(Clone, Copy)]
pub(super) struct Host(pub(super) NonNull<[u8]>);

impl Host {
    pub(super) fn part(self, range: Range<usize>) -> Self {
        assert!(range.end <= self.0.len());
        // SAFETY: the part is within the whole.
        let start = unsafe { self.0.cast::<u8>().add(range.start) };
        Self(NonNull::slice_from_raw_parts(start, range.len()))
    }

    /// Only once the work on it has been waited for.
    pub(super) fn read(self) -> Vec<u8> {
        // SAFETY: the probe keeps the memory.
        unsafe { self.0.as_ref() }.to_vec()
    }

    /// Only once the work on it has been waited for.
    pub(super) fn write(mut self, bytes: &[u8]) -> Self {
        // SAFETY: the probe keeps the memory.
        unsafe { self.0.as_mut() }.copy_from_slice(bytes);
        self
    }
}

pub(super) fn region(memory: &Handle, range: Range<usize>) -> Region<'_> {
    Region { memory, offset: range.start, bytes: range.len() }
}

/// Skips the check if the device lacks a method that no capability promises.
pub(super) fn optional<T>(method: &str, answer: DeviceResult<T>) -> Checked<T> {
    match answer {
        Err(error) if error.kind == DeviceErrorKind::Unsupported => {
            skip(format!("`{method}` is optional, and {error}"))
        }
        answer => Ok(answer?),
    }
}

impl Probe {
    pub(crate) fn run(
        open: Opener,
        info: DeviceInfo,
        timeout: Duration,
        check: impl FnOnce(&Self) -> Checked,
    ) -> Checked {
        let device = open()?;
        let probe = ManuallyDrop::new(Self { kept: Mutex::default(), device, info, timeout, open });
        let checked = check(&probe);
        if !matches!(checked, Err(Verdict::Failed(_))) {
            probe.finish(None)?;
            let Self { kept, device, .. } = ManuallyDrop::into_inner(probe);
            let (handles, host) = kept.into_inner().unwrap_or_else(PoisonError::into_inner);
            handles.into_iter().rev().for_each(drop);
            drop((device, host));
        }
        checked
    }

    /// The smallest copy.
    pub(super) fn unit(&self) -> usize {
        self.info.limits.copy_alignment
    }

    /// `wanted`, or less if the device cannot hold a few such buffers, in whole units.
    pub(super) fn size(&self, wanted: usize) -> usize {
        let share = self.info.memory_bytes.map_or(usize::MAX, |bytes| bytes / 4);
        wanted.min(self.info.limits.max_buffer_bytes).min(share) / self.unit() * self.unit()
    }

    pub(super) fn keep(&self, handle: Handle) -> Arc<Handle> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        kept.0.push_mut(Arc::new(handle)).clone()
    }

    pub(super) fn allocate(&self, bytes: usize) -> Checked<Arc<Handle>> {
        Ok(self.keep(self.device.allocate(bytes)?))
    }

    /// New device memory that holds `bytes` by the time this returns.
    pub(super) fn holding(&self, bytes: &[u8]) -> Checked<Arc<Handle>> {
        let memory = self.allocate(bytes.len())?;
        self.upload(None, &memory, 0, bytes)?;
        self.finish(None).map(|()| memory)
    }

    /// Pageable memory full of marks, at a multiple of the page size.
    pub(super) fn host(&self, bytes: usize) -> Checked<Host> {
        let whole = bytes + 2 * MARGIN;
        let Some(storage) = Pageable::zeroed(whole, MARGIN) else {
            return skip("the host is out of memory");
        };
        let host = Host(NonNull::slice_from_raw_parts(storage.address(), whole));
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).1.push(storage);
        Ok(host.write(&vec![MARK; whole]).part(MARGIN..MARGIN + bytes))
    }

    /// Queues a copy of all of `host`.
    pub(super) fn transfer(
        &self,
        queue: Queue<'_>,
        direction: Direction,
        (memory, offset): (&Handle, usize),
        host: Host,
    ) -> Checked {
        let device = region(memory, offset..offset + host.0.len());
        let transfer = Transfer::new(direction, device, host.0.cast(), self.timeout);
        // SAFETY: the probe keeps both ends.
        Ok(unsafe { self.device.transfer(queue, transfer) }?)
    }

    /// Queues an upload.
    pub(super) fn upload(&self, queue: Queue<'_>, to: &Handle, at: usize, bytes: &[u8]) -> Checked {
        self.transfer(queue, Direction::Upload, (to, at), self.host(bytes.len())?.write(bytes))
    }

    /// Queues a download.
    pub(super) fn download(
        &self,
        queue: Queue<'_>,
        from: &Handle,
        range: Range<usize>,
    ) -> Checked<Host> {
        let host = self.host(range.len())?;
        self.transfer(queue, Direction::Download, (from, range.start), host).map(|()| host)
    }

    pub(super) fn wait(&self, queue: Queue<'_>, fence: &Handle) -> Checked {
        let passed = self.device.wait(queue, fence, self.timeout)?;
        ensure!(passed, "a fence had not passed after a wait of {:?}", self.timeout);
        Ok(())
    }

    /// Waits for all the work on `queue`.
    pub(super) fn finish(&self, queue: Queue<'_>) -> Checked {
        self.wait(queue, &self.device.fence(queue)?)
    }

    /// Checks how `memory` starts, after the work so far on the default queue.
    pub(super) fn expect(&self, what: &str, memory: &Handle, expected: &[u8]) -> Checked {
        let found = self.download(None, memory, 0..expected.len())?;
        self.finish(None)?;
        same(what, &found.read(), expected)
    }
}
