//! A wgpu device whose failures are values.
//!
//! wgpu panics on an error outside a scope and on a poll of a lost device, and announces loss only
//! to one callback, which is its owner's. So calls run inside scopes, and waiting and the test for
//! loss go to the layer beneath, `wgpu-core`, which returns what happened.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult};
use wgpu::wgc::device::{Device as CoreDevice, WaitIdleError, queue::Queue as CoreQueue};
use wgpu::wgc::resource::ParentDevice;
use wgpu::wgt::PollType;
use wgpu::{BufferUsages, ErrorFilter};

/// How long dropping a device waits for its work.
const DROP_PATIENCE: Duration = Duration::from_secs(1);

/// The number of a submission. They rise, and finish in order.
pub(crate) type Submission = u64;

pub(crate) struct Driver {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    pub(crate) limits: wgpu::Limits,
    core_device: Arc<CoreDevice>,
    core_queue: Arc<CoreQueue>,
    latest: AtomicU64,
    /// Why work that was accepted will never finish.
    failure: OnceLock<String>,
}

impl Driver {
    pub(crate) fn new(device: wgpu::Device, queue: wgpu::Queue) -> DeviceResult<Self> {
        let (core_device, core_queue) = (device.as_core().zip(queue.as_core()))
            .ok_or_else(|| unsupported("the device is not one of wgpu's native backends"))?;
        if core_queue.same_device(&core_device).is_err() {
            return Err(invalid("the queue belongs to another wgpu device"));
        }
        Ok(Self {
            limits: device.limits(),
            device,
            queue,
            core_device,
            core_queue,
            latest: AtomicU64::new(0),
            failure: OnceLock::new(),
        })
    }

    /// Fails if the device is lost.
    pub(crate) fn alive(&self) -> DeviceResult<()> {
        match self.failure.get() {
            None if self.core_device.is_valid() => Ok(()),
            None => Err(self.lose("wgpu has lost the device, or it was destroyed")),
            Some(reason) => Err(self.lose(reason)),
        }
    }

    /// Makes every later call fail, with the first reason that was given.
    pub(crate) fn lose(&self, reason: impl ToString) -> DeviceError {
        DeviceError::new(DeviceErrorKind::Lost, self.failure.get_or_init(|| reason.to_string()))
    }

    /// Runs calls into wgpu, and returns their first error.
    pub(crate) fn checked<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> DeviceResult<T> {
        // These are the device's own scopes, less the future that `wgpu` would allocate for each.
        let [validation, internal, memory] =
            [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
                .map(|filter| self.core_device.push_error_scope_with_index(filter));
        let value = calls(&self.device);
        // An object that failed to be made is invalid wherever it is used, so validation is last.
        let errors = [memory, internal, validation]
            .map(|scope| self.core_device.pop_error_scope_checked(scope));
        self.alive()?;
        errors.into_iter().flatten().next().map_or(Ok(value), |error| Err(convert(&error)))
    }

    /// Makes a buffer. One that the host writes starts out mapped.
    pub(crate) fn buffer(&self, bytes: usize, usage: BufferUsages) -> DeviceResult<wgpu::Buffer> {
        let mapped_at_creation = usage.contains(BufferUsages::MAP_WRITE);
        let descriptor =
            wgpu::BufferDescriptor { label: None, size: bytes as u64, usage, mapped_at_creation };
        if usage.intersects(BufferUsages::MAP_READ | BufferUsages::MAP_WRITE) {
            return self.checked(|device| device.create_buffer(&descriptor));
        }
        // Each `Device` lists its buffers in order to unmap them, and scans that list at every drop.
        self.checked(|_| {
            wgpu::Device::from_core(self.core_device.clone()).create_buffer(&descriptor)
        })
    }

    /// The room that a value of `bytes` takes if the next one is to be bound as a uniform.
    pub(crate) fn value_stride(&self, bytes: usize) -> usize {
        bytes.next_multiple_of(self.limits.min_uniform_buffer_offset_alignment as usize)
    }

    /// Call it inside [`checked`](Self::checked), which has the reason for `None`.
    pub(crate) fn submit(&self, commands: Option<wgpu::CommandBuffer>) -> Option<Submission> {
        let commands = commands.and_then(|commands| commands.as_core());
        let submission = self.core_queue.submit(commands.as_slice())?;
        self.latest.store(submission, Relaxed);
        Some(submission)
    }

    pub(crate) fn latest(&self) -> Submission {
        self.latest.load(Relaxed)
    }

    /// Returns whether `submission` finished in time. This also moves mappings along.
    pub(crate) fn wait(&self, submission: Submission, timeout: Duration) -> DeviceResult<bool> {
        self.alive()?;
        let finished = self.poll(submission, timeout).map_err(|error| self.lose(error))?;
        self.alive().map(|()| finished)
    }

    /// Whether every submission has finished, whoever made it.
    pub(crate) fn is_idle(&self) -> DeviceResult<bool> {
        self.alive()?;
        let status = self.core_device.poll(PollType::Poll).map_err(|error| self.lose(error))?;
        self.alive().map(|()| status.is_queue_empty())
    }

    fn poll(&self, submission: Submission, timeout: Duration) -> Result<bool, WaitIdleError> {
        let wait = PollType::Wait { submission_index: Some(submission), timeout: Some(timeout) };
        match self.core_device.poll(wait) {
            Err(WaitIdleError::Timeout) => Ok(false),
            other => other.map(|_| true),
        }
    }
}

impl Drop for Driver {
    /// Dropping a queue waits for its work with no time limit, so a stuck one is leaked.
    fn drop(&mut self) {
        if matches!(self.poll(self.latest(), DROP_PATIENCE), Ok(false)) {
            std::mem::forget(self.queue.clone());
        }
    }
}

fn convert(error: &wgpu::Error) -> DeviceError {
    let (kind, source) = match error {
        wgpu::Error::OutOfMemory { source } => (DeviceErrorKind::OutOfMemory, source),
        wgpu::Error::Validation { source, .. } => (DeviceErrorKind::InvalidArgument, source),
        wgpu::Error::Internal { source, .. } => (DeviceErrorKind::Other, source),
    };
    let causes = std::iter::successors(source.source(), |cause| cause.source());
    let message = causes.fold(source.to_string(), |text, cause| format!("{text}: {cause}"));
    DeviceError::new(kind, message.trim())
}

pub(crate) fn invalid(message: impl Into<String>) -> DeviceError {
    DeviceError::new(DeviceErrorKind::InvalidArgument, message)
}

pub(crate) fn unsupported(message: impl Into<String>) -> DeviceError {
    DeviceError::new(DeviceErrorKind::Unsupported, message)
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
