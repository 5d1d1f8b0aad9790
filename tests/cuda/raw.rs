//! The driver calls of a program that uses CUDA itself, beside polydev.

// The simulator checks every argument of these calls.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::ptr::null_mut;

use cudarc::driver::sys::*;
use polydev::vendor::DeviceResult;
use polydev::{Context, NativeMemory, Options};

/// A context of the program's own. It is current once made.
pub(crate) struct OwnContext(pub(crate) CUcontext);

impl OwnContext {
    pub(crate) fn new(device: i32) -> Self {
        let mut context = null_mut();
        unsafe { cuInit(0) }.result().unwrap();
        unsafe { cuCtxCreate_v2(&mut context, 0, device) }.result().unwrap();
        Self(context)
    }

    pub(crate) fn adopt(&self, stream: CUstream) -> DeviceResult<Context> {
        let device = unsafe { polydev::cuda::adopt(self.0.cast(), stream.cast()) }?;
        Ok(Context::new(device, &Options::default()).unwrap())
    }
}

impl Drop for OwnContext {
    fn drop(&mut self) {
        unsafe { cuCtxDestroy_v2(self.0) }.result().unwrap();
    }
}

/// Keeps a primary context alive for good, so that closing it cannot hide a leak.
pub(crate) fn retain_primary(device: i32) -> CUcontext {
    let mut context = null_mut();
    unsafe { cuInit(0) }.result().unwrap();
    unsafe { cuDevicePrimaryCtxRetain(&mut context, device) }.result().unwrap();
    context
}

pub(crate) fn current() -> CUcontext {
    let mut context = null_mut();
    unsafe { cuCtxGetCurrent(&mut context) }.result().unwrap();
    context
}

pub(crate) fn set_current(context: CUcontext) {
    unsafe { cuCtxSetCurrent(context) }.result().unwrap();
}

pub(crate) fn stream() -> CUstream {
    let mut stream = null_mut();
    let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
    unsafe { cuStreamCreate(&mut stream, flags) }.result().unwrap();
    stream
}

pub(crate) fn allocate(bytes: usize) -> CUdeviceptr {
    let mut address = 0;
    unsafe { cuMemAlloc_v2(&mut address, bytes) }.result().unwrap();
    address
}

pub(crate) fn fill(address: CUdeviceptr, value: u32, len: usize, stream: CUstream) {
    unsafe { cuMemsetD32Async(address, value, len, stream) }.result().unwrap();
}

pub(crate) fn fill_exported(memory: &NativeMemory, value: u32) {
    let stream = memory.queue.as_ref().unwrap().pointer().unwrap();
    fill(memory.address().unwrap(), value, memory.bytes / 4, stream.cast());
}

pub(crate) fn read(address: CUdeviceptr, len: usize, stream: CUstream) -> Vec<u32> {
    let mut words = vec![0; len];
    let host = words.as_mut_ptr().cast();
    unsafe { cuMemcpyDtoHAsync_v2(host, address, len * 4, stream) }.result().unwrap();
    unsafe { cuStreamSynchronize(stream) }.result().unwrap();
    words
}
