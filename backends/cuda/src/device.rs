//! The `Device` of a CUDA context.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use polydev_core::DeviceInfo;
use polydev_core::vendor::opset::Operator;
use polydev_core::vendor::{
    Call, Code, Device, DeviceError, DeviceErrorKind, DeviceResult, Handle, HostAllocation, Launch,
    Native, Operation, Program, Queue, Region, Support, Transfer,
};

use crate::context::{Context, call_in};
use crate::cublas::Cublas;
use crate::kernel::{self, Kernel};
use crate::memory::{self, Memory};
use crate::nvrtc::Compiler;
use crate::probe::Probed;
use crate::queue::{Fence, Stream, Timestamp};
use crate::transfer;

pub(crate) struct CudaDevice {
    info: DeviceInfo,
    compiler: Result<Compiler, String>,
    /// It is started by the first matmul. `None` if it is not there, or cannot serve this device.
    cublas: OnceLock<Option<Cublas>>,
    /// The default queue.
    stream: Stream,
    context: Arc<Context>,
}

impl CudaDevice {
    pub(crate) fn new(Probed { info, compiler }: Probed, stream: Stream) -> Self {
        Self { info, compiler, cublas: OnceLock::new(), context: stream.context.clone(), stream }
    }

    fn cublas(&self) -> DeviceResult<&Cublas> {
        let tell = |why: &String| {
            log::info!("{}: matmul does without cuBLAS: {why}", self.info.id());
        };
        let cublas =
            self.cublas.get_or_init(|| Cublas::start(&self.context).inspect_err(tell).ok());
        cublas.as_ref().ok_or_else(DeviceError::unsupported)
    }

    fn stream<'a>(&'a self, queue: Queue<'a>) -> DeviceResult<&'a Stream> {
        queue.map_or(Ok(&self.stream), Handle::get)
    }
}

impl Device for CudaDevice {
    fn describe(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn allocate(&self, bytes: usize) -> DeviceResult<Handle> {
        Memory::allocate(&self.context, bytes).map(Handle::new)
    }

    unsafe fn transfer(&self, queue: Queue<'_>, transfer: Transfer<'_>) -> DeviceResult<()> {
        // SAFETY: the contracts are the same.
        unsafe { transfer::host(self.stream(queue)?, transfer) }
    }

    fn wait(&self, _: Queue<'_>, fence: &Handle, timeout: Duration) -> DeviceResult<bool> {
        fence.get::<Fence>()?.wait(timeout)
    }

    fn fence(&self, queue: Queue<'_>) -> DeviceResult<Handle> {
        Fence::record(self.stream(queue)?).map(Handle::new)
    }

    fn allocate_pinned(&self, bytes: usize) -> DeviceResult<HostAllocation> {
        memory::allocate_pinned(&self.context, bytes)
    }

    unsafe fn register(&self, host: NonNull<u8>, bytes: usize) -> DeviceResult<Handle> {
        // SAFETY: the contracts are the same.
        unsafe { memory::register(&self.context, host, bytes) }
    }

    fn create_queue(&self) -> DeviceResult<Handle> {
        Stream::create(&self.context).map(Handle::new)
    }

    fn queue_wait(&self, queue: Queue<'_>, fence: &Handle) -> DeviceResult<()> {
        self.stream(queue)?.wait_for(fence.get()?)
    }

    unsafe fn copy(&self, queue: Queue<'_>, to: Region<'_>, from: Region<'_>) -> DeviceResult<()> {
        // SAFETY: the contracts are the same.
        unsafe { transfer::copy(self.stream(queue)?, to, &self.context, from) }
    }

    unsafe fn copy_from_peer(
        &self,
        queue: Queue<'_>,
        to: Region<'_>,
        peer: &dyn Device,
        from: Region<'_>,
    ) -> DeviceResult<()> {
        let peer = (peer as &dyn Any).downcast_ref::<Self>().ok_or_else(|| {
            DeviceError::new(DeviceErrorKind::Unsupported, "the source is not a CUDA device")
        })?;
        // SAFETY: the contracts are the same.
        unsafe { transfer::copy(self.stream(queue)?, to, &peer.context, from) }
    }

    unsafe fn fill(&self, queue: Queue<'_>, to: Region<'_>, pattern: [u8; 4]) -> DeviceResult<()> {
        // SAFETY: the contracts are the same.
        unsafe { transfer::fill(self.stream(queue)?, to, pattern) }
    }

    fn timestamp(&self, queue: Queue<'_>) -> DeviceResult<Handle> {
        Timestamp::record(self.stream(queue)?).map(Handle::new)
    }

    fn elapsed(&self, start: &Handle, end: &Handle) -> DeviceResult<Duration> {
        end.get::<Timestamp>()?.since(start.get()?)
    }

    fn compile(&self, code: &Code<'_>) -> DeviceResult<Handle> {
        Kernel::compile(&self.context, &self.compiler, code).map(Handle::new)
    }

    unsafe fn load_binary(&self, code: &Code<'_>, binary: &[u8]) -> DeviceResult<Handle> {
        // SAFETY: the contracts are the same.
        unsafe { Kernel::load_binary(&self.context, code, binary) }.map(Handle::new)
    }

    fn describe_compiler(&self, code: &Code<'_>) -> Option<String> {
        self.compiler.as_ref().ok().filter(|_| kernel::is_cacheable(code)).map(Compiler::to_string)
    }

    fn save_binary(&self, program: &Handle) -> DeviceResult<Vec<u8>> {
        Ok(program.get::<Kernel>()?.image.clone())
    }

    unsafe fn launch(&self, queue: Queue<'_>, launch: &Launch<'_>) -> DeviceResult<()> {
        let Program::Compiled(kernel) = launch.program else {
            return Err(DeviceError::unsupported());
        };
        // SAFETY: the contracts are the same.
        unsafe { kernel.get::<Kernel>()?.launch(self.stream(queue)?, launch, &self.info.limits) }
    }

    fn supports(&self, call: &Call<'_>) -> DeviceResult<Support> {
        let Operator::Matmul(_) = call.operator else { return Err(DeviceError::unsupported()) };
        self.cublas()?.supports(call).ok_or_else(DeviceError::unsupported)
    }

    unsafe fn run_operator(&self, queue: Queue<'_>, operation: &Operation<'_>) -> DeviceResult<()> {
        // SAFETY: the contracts are the same.
        unsafe { self.cublas()?.run(self.stream(queue)?, operation) }
    }

    fn export_memory(&self, memory: &Handle) -> DeviceResult<Native> {
        Ok(Native::Address(memory.get::<Memory>()?.address))
    }

    fn export_queue(&self, queue: Queue<'_>) -> DeviceResult<Native> {
        Ok(Native::Pointer(self.stream(queue)?.raw.0.cast()))
    }

    fn queue_is_idle(&self, queue: Queue<'_>) -> DeviceResult<bool> {
        let stream = self.stream(queue)?;
        let _current = stream.context.enter()?;
        stream.is_idle()
    }

    /// To the memory's owner, "the default stream" may well be the legacy one.
    unsafe fn import_memory(&self, memory: &Native, bytes: usize) -> DeviceResult<Handle> {
        let memory = Memory::import(&self.context, memory, bytes)?;
        self.stream.follow(&Stream::legacy(&self.context))?;
        Ok(Handle::new(memory))
    }

    fn free_bytes(&self) -> Option<usize> {
        let mut free = 0;
        // SAFETY: the results have room.
        unsafe { call_in!(self.context, cuMemGetInfo_v2(&mut free, &mut 0)) }.ok().map(|()| free)
    }

    fn trim(&self) {
        self.context.destroy_spare_events();
    }
}
