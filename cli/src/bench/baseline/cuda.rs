//! Hand-written CUDA: pinned host memory, one non-blocking stream, and no events.

use std::ffi::{CString, c_void};
use std::ptr::from_ref;
use std::sync::Arc;

use anyhow::Result;
use cudarc::driver::result::{self, module};
use cudarc::driver::sys::{CUdeviceptr, CUfunction, CUmodule};
use cudarc::driver::{CudaContext, CudaStream};

use super::kernel::{self, AMOUNT, BYTES, LEN};
use super::raw::Raw;
use super::{Baseline, Copier, Launcher, Named};

pub(super) struct Cuda {
    /// Its context stays current on this thread.
    stream: Arc<CudaStream>,
    raw: Raw,
}

impl Cuda {
    pub(super) fn open(index: usize, raw: Raw) -> Result<Self> {
        let context = CudaContext::new(index)?;
        // SAFETY: there is one stream, so nothing needs ordering.
        unsafe { context.disable_event_tracking() };
        Ok(Self { stream: context.new_stream()?, raw })
    }
}

impl Baseline for Cuda {
    fn copiers(&self, bytes: usize) -> Result<Vec<Named<dyn Copier + '_>>> {
        Ok(vec![("cudarc, pinned".into(), Box::new(Pair::new(&self.stream, bytes)?))])
    }

    fn launchers(&self) -> Result<Vec<Named<dyn Launcher + '_>>> {
        // A driver that is older than NVRTC loads its cubins, and not its PTX.
        let Some(image) = self.raw.binary()? else { return Ok(Vec::new()) };
        let mut pair = Pair::new(&self.stream, BYTES)?;
        pair.upload()?;
        // SAFETY: the image is NVRTC's.
        let module = Module(unsafe { module::load_data(image.as_ptr().cast()) }?);
        // SAFETY: the module is loaded.
        let function = unsafe { module::get_function(module.0, CString::new(kernel::NAME)?) }?;
        Ok(vec![("cudarc".into(), Box::new(Launches { pair, function, _module: module }))])
    }
}

struct Pair<'a> {
    stream: &'a CudaStream,
    host: *mut c_void,
    device: CUdeviceptr,
    bytes: usize,
}

impl<'a> Pair<'a> {
    fn new(stream: &'a CudaStream, bytes: usize) -> Result<Self> {
        // SAFETY: the context is current, and the host memory is zeroed before it is read. With no
        // flags it is not write-combined.
        unsafe {
            let mut pair = Self { stream, host: result::malloc_host(bytes, 0)?, device: 0, bytes };
            pair.host.cast::<u8>().write_bytes(0, bytes);
            pair.device = result::malloc_sync(bytes)?;
            Ok(pair)
        }
    }

    fn host(&mut self) -> &mut [u8] {
        // SAFETY: the memory is ours, initialised and this long, and every copy is waited for.
        unsafe { std::slice::from_raw_parts_mut(self.host.cast(), self.bytes) }
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        Ok(unsafe { result::stream::synchronize(self.stream.cu_stream()) }?)
    }
}

impl Copier for Pair<'_> {
    fn with_host(&mut self, visit: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        visit(self.host());
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        let (device, stream) = (self.device, self.stream.cu_stream());
        // SAFETY: both ends are of one length, and the copy is waited for.
        unsafe { result::memcpy_htod_async(device, self.host(), stream) }?;
        self.finish()
    }

    fn download(&mut self) -> Result<()> {
        let (device, stream) = (self.device, self.stream.cu_stream());
        // SAFETY: as for `upload`.
        unsafe { result::memcpy_dtoh_async(self.host(), device, stream) }?;
        self.finish()
    }
}

impl Drop for Pair<'_> {
    fn drop(&mut self) {
        if self.finish().is_ok() {
            // SAFETY: both are ours, and no work uses them.
            unsafe {
                let _ = result::free_host(self.host);
                let _ = (self.device != 0).then(|| result::free_sync(self.device));
            }
        }
    }
}

struct Module(CUmodule);

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and its launches have been waited for.
        let _ = unsafe { module::unload(self.0) };
    }
}

struct Launches<'a> {
    pair: Pair<'a>,
    function: CUfunction,
    _module: Module,
}

impl Launcher for Launches<'_> {
    fn launch(&mut self, count: usize) -> Result<()> {
        let (stream, block) = (self.pair.stream.cu_stream(), (LEN as u32, 1, 1));
        let mut args: [*mut c_void; 2] =
            [from_ref(&self.pair.device).cast_mut().cast(), from_ref(&AMOUNT).cast_mut().cast()];
        for _ in 0..count {
            // SAFETY: these are the kernel's arguments, and the block is the buffer's length.
            unsafe {
                result::launch_kernel(self.function, (1, 1, 1), block, 0, stream, &mut args)
            }?;
        }
        self.pair.finish()
    }

    fn read(&mut self) -> Result<Vec<u32>> {
        self.pair.download()?;
        Ok(bytemuck::cast_slice(self.pair.host()).to_vec())
    }
}
