//! Hand-written OpenCL: an in-order queue, pinned host memory, and arguments that are set once.

use std::ptr::{null, null_mut};

use anyhow::{Context as _, Result, anyhow, ensure};
use opencl3::command_queue::{CL_QUEUE_DEVICE, CommandQueue, get_command_queue_info};
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::event::{CL_COMPLETE, Event};
use opencl3::kernel::Kernel;
use opencl3::memory::{
    Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem,
};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_device_id, cl_mem};

use super::kernel::{self, AMOUNT, BYTES, LEN};
use super::{Baseline, Copier, Launcher, Named};

pub(super) struct OpenCl {
    queue: CommandQueue,
    context: Context,
}

impl OpenCl {
    /// Makes a context and a queue on the `cl_device_id` behind `device`.
    pub(super) fn open(device: &dyn polydev::vendor::Device) -> Result<Self> {
        let queue = device.export_queue(None)?.pointer().context("it has no OpenCL queue")?;
        let id = get_command_queue_info(queue, CL_QUEUE_DEVICE)
            .map_err(|code| anyhow!("clGetCommandQueueInfo failed with {code}"))?;
        let context = Context::from_device(&Device::new(id.to_ptr() as cl_device_id))?;
        #[allow(deprecated, reason = "OpenCL 1.2 has no other way to make a queue")]
        Ok(Self { queue: CommandQueue::create_default(&context, 0)?, context })
    }

    fn pair(&self, bytes: usize, polls: bool) -> Result<Pair<'_>> {
        // SAFETY: there is no host memory.
        let buffer = |flags| unsafe { Buffer::create(&self.context, flags, bytes, null_mut()) };
        let (device, pinned) = (buffer(CL_MEM_READ_WRITE)?, buffer(CL_MEM_ALLOC_HOST_PTR)?);
        let (mut host, access) = (null_mut(), CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the whole buffer is mapped, and then zeroed.
        unsafe {
            self.queue.enqueue_map_buffer(
                &pinned,
                CL_BLOCKING,
                access,
                0,
                bytes,
                &mut host,
                &[],
            )?;
            host.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Pair { queue: &self.queue, device, pinned, host, bytes, polls })
    }
}

impl Baseline for OpenCl {
    fn copiers(&self, bytes: usize) -> Result<Vec<Named<dyn Copier + '_>>> {
        Ok(vec![
            ("opencl3, blocking".into(), Box::new(self.pair(bytes, false)?)),
            ("opencl3, polling".into(), Box::new(self.pair(bytes, true)?)),
        ])
    }

    fn launchers(&self) -> Result<Vec<Named<dyn Launcher + '_>>> {
        let program = Program::create_and_build_from_source(&self.context, kernel::OPENCL_C, "");
        let kernel = Kernel::create(&program.map_err(anyhow::Error::msg)?, kernel::NAME)?;
        let mut pair = self.pair(BYTES, false)?;
        pair.upload()?;
        // SAFETY: these are the kernel's arguments, and the buffer lives as long as it does.
        unsafe { kernel.set_arg(0, &pair.device.get()).and(kernel.set_arg(1, &AMOUNT)) }?;
        Ok(vec![("opencl3".into(), Box::new(Launches { kernel, pair }))])
    }
}

struct Pair<'a> {
    queue: &'a CommandQueue,
    device: Buffer<u8>,
    pinned: Buffer<u8>,
    /// Where `pinned` is mapped.
    host: cl_mem,
    bytes: usize,
    /// Whether to poll for the end of a copy, which saves waking the thread.
    polls: bool,
}

impl Pair<'_> {
    /// # Safety
    /// No copy is under way, and no other borrow of it is used.
    unsafe fn host<'h>(&self) -> &'h mut [u8] {
        // SAFETY: the mapping is initialised and this long.
        unsafe { std::slice::from_raw_parts_mut(self.host.cast(), self.bytes) }
    }

    fn finish(&self, copy: &Event) -> Result<()> {
        if self.polls {
            self.queue.flush()?;
            while copy.command_execution_status()?.0 > CL_COMPLETE {
                std::thread::yield_now();
            }
            ensure!(copy.wait().is_ok(), "a copy failed");
        }
        Ok(())
    }
}

impl Copier for Pair<'_> {
    fn with_host(&mut self, visit: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        // SAFETY: every copy is waited for.
        visit(unsafe { self.host() });
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        // SAFETY: both ends are of one length, and the copy is waited for.
        let copy = unsafe {
            let (host, blocks) = (self.host(), (!self.polls).into());
            self.queue.enqueue_write_buffer(&mut self.device, blocks, 0, host, &[])
        };
        self.finish(&copy?)
    }

    fn download(&mut self) -> Result<()> {
        let blocks = (!self.polls).into();
        // SAFETY: as for `upload`.
        let copy =
            unsafe { self.queue.enqueue_read_buffer(&self.device, blocks, 0, self.host(), &[]) };
        self.finish(&copy?)
    }
}

impl Drop for Pair<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the buffer's mapping, which is not used again.
        let _ = unsafe { self.queue.enqueue_unmap_mem_object(self.pinned.get(), self.host, &[]) };
        let _ = self.queue.finish();
    }
}

struct Launches<'a> {
    kernel: Kernel,
    pair: Pair<'a>,
}

impl Launcher for Launches<'_> {
    fn launch(&mut self, count: usize) -> Result<()> {
        let (queue, kernel) = (self.pair.queue, self.kernel.get());
        for _ in 0..count {
            // SAFETY: the arguments are set, and the grid is the buffer's length.
            unsafe { queue.enqueue_nd_range_kernel(kernel, 1, null(), &LEN, &LEN, &[]) }?;
        }
        Ok(queue.finish()?)
    }

    fn read(&mut self) -> Result<Vec<u32>> {
        let mut words = vec![0; LEN];
        self.pair.download()?;
        self.pair
            .with_host(&mut |host| bytemuck::cast_slice_mut(&mut words).copy_from_slice(host))?;
        Ok(words)
    }
}
