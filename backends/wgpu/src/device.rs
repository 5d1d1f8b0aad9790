//! The `Device` of wgpu.

use std::sync::Arc;
use std::time::Duration;

use polydev_core::DeviceInfo;
use polydev_core::vendor::{
    Code, Device, DeviceResult, Handle, Launch, Native, Queue, Region, Transfer,
};

use crate::bind_groups::BindGroups;
use crate::driver::{Driver, Submission};
use crate::memory::Memory;
use crate::program::Program;
use crate::queue::BatchedQueue;
use crate::{copy, kernel, probe, timestamp, transfer};

pub(crate) struct WgpuDevice {
    bind_groups: Arc<BindGroups>,
    pub(crate) queue: BatchedQueue,
}

struct Fence(Submission);

impl WgpuDevice {
    pub(crate) fn new(driver: Driver) -> Self {
        Self { bind_groups: Arc::default(), queue: BatchedQueue::new(driver) }
    }
}

impl Device for WgpuDevice {
    fn describe(&self) -> DeviceInfo {
        probe::device(&self.queue.driver.device)
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        Memory::allocate(&self.queue.driver, &self.bind_groups, bytes).map(Handle::new)
    }

    unsafe fn transfer(&self, _: Queue<'_>, transfer: Transfer<'_>) -> DeviceResult<()> {
        // SAFETY: the contracts are the same.
        unsafe { transfer::enqueue(&self.queue, transfer) }
    }

    fn wait(&self, _: Queue<'_>, fence: &Handle, timeout: Duration) -> DeviceResult<bool> {
        self.queue.wait(fence.get::<Fence>()?.0, timeout)
    }

    fn fence(&self, _: Queue<'_>) -> DeviceResult<Handle> {
        Ok(Handle::new(Fence(self.queue.fence()?)))
    }

    unsafe fn copy(&self, _: Queue<'_>, to: Region<'_>, from: Region<'_>) -> DeviceResult<()> {
        copy::copy(&self.queue, to, from)
    }

    unsafe fn fill(&self, _: Queue<'_>, to: Region<'_>, pattern: [u8; 4]) -> DeviceResult<()> {
        copy::fill(&self.queue, to, pattern)
    }

    fn timestamp(&self, _: Queue<'_>) -> DeviceResult<Handle> {
        timestamp::enqueue(&self.queue).map(Handle::new)
    }

    fn elapsed(&self, start: &Handle, end: &Handle) -> DeviceResult<Duration> {
        timestamp::elapsed(&self.queue.driver, start.get()?, end.get()?)
    }

    fn compile(&self, code: &Code<'_>) -> DeviceResult<Handle> {
        Program::compile(&self.queue.driver, code).map(Handle::new)
    }

    unsafe fn launch(&self, _: Queue<'_>, launch: &Launch<'_>) -> DeviceResult<()> {
        kernel::launch(&self.queue, &self.bind_groups, launch)
    }

    /// The owner of an adopted queue need not ask for it, so this shares the queue too.
    fn export_memory(&self, memory: &Handle) -> DeviceResult<Native> {
        self.queue.share()?;
        Ok(Native::Object(Arc::new(memory.get::<Memory>()?.buffer.clone())))
    }

    fn export_queue(&self, _: Queue<'_>) -> DeviceResult<Native> {
        self.queue.share()?;
        Ok(Native::Object(Arc::new(self.queue.driver.queue.clone())))
    }

    fn queue_is_idle(&self, _: Queue<'_>) -> DeviceResult<bool> {
        self.queue.is_idle()
    }

    unsafe fn import_memory(&self, memory: &Native, bytes: usize) -> DeviceResult<Handle> {
        Memory::import(&self.queue.driver, &self.bind_groups, memory, bytes).map(Handle::new)
    }

    fn staging_bytes(&self) -> usize {
        self.queue.staging_bytes()
    }

    fn trim(&self) {
        self.queue.trim(&self.bind_groups);
    }
}
