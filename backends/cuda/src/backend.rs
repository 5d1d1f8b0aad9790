//! Listing, opening and adopting devices.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::sys::CUdevice;
use polydev_core::DeviceInfo;
use polydev_core::vendor::{Backend, Device, DeviceResult};

use crate::context::Context;
use crate::device::CudaDevice;
use crate::driver::{Driver, call};
use crate::error::invalid;
use crate::probe::{Probed, probe};
use crate::queue::{Stream, is_legacy};

/// The backend named `cuda`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cuda;

impl Backend for Cuda {
    fn name(&self) -> &str {
        "cuda"
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        let driver = Driver::start()?;
        let describe = |(index, device)| Ok(probe(driver, index, device)?.info);
        list(driver)?.into_iter().enumerate().map(describe).collect()
    }

    fn open(&self, index: usize) -> DeviceResult<Box<dyn Device>> {
        let (probed, context) = primary(index)?;
        Ok(Box::new(CudaDevice::new(probed, Stream::create(&context)?)))
    }
}

fn primary(index: usize) -> DeviceResult<(Probed, Arc<Context>)> {
    let driver = Driver::start()?;
    let devices = list(driver)?;
    let &device = devices.get(index).ok_or_else(|| {
        invalid(format!("there is no cuda:{index}: the driver has {} devices", devices.len()))
    })?;
    let probed = probe(driver, index, device)?;
    let context = Arc::new(Context::primary(driver, device)?);
    Ok((probed, context))
}

/// The device at `index`, with CUDA's legacy default stream as its default queue. Its work is then
/// ordered with kernels that name no stream.
pub fn open_on_legacy_stream(index: usize) -> DeviceResult<Box<dyn Device>> {
    let (probed, context) = primary(index)?;
    Ok(Box::new(CudaDevice::new(probed, Stream::legacy(&context))))
}

/// Orders a `CUstream` and its context's legacy default stream, each after the other's work so far.
/// Call it when memory passes to or from a library that names no stream. It does not wait.
///
/// # Safety
/// `stream` is valid.
pub unsafe fn join_legacy_stream(stream: *mut c_void) -> DeviceResult<()> {
    if is_legacy(stream.cast()) {
        return Ok(());
    }
    let (driver, mut owner) = (Driver::start()?, std::ptr::null_mut());
    // SAFETY: the caller vouches for the stream, whose context lives as long. The result has room.
    let stream = unsafe {
        call!(driver, cuStreamGetCtx(stream.cast(), &mut owner))?;
        Stream::adopt(&Arc::new(Context::adopt(driver, owner)?), stream.cast())?
    };
    let legacy = Stream::legacy(&stream.context);
    stream.follow(&legacy)?;
    legacy.follow(&stream)
}

/// A device that works inside a framework's `CUcontext`, with its `CUstream` as the default queue.
///
/// Neither is ever destroyed or reconfigured, and every call leaves the calling thread's current
/// context as it was. A null `stream` is the context's legacy default stream.
///
/// # Safety
/// `context` and `stream` are valid, and outlive the device and everything made from it.
pub unsafe fn adopt(context: *mut c_void, stream: *mut c_void) -> DeviceResult<Box<dyn Device>> {
    if context.is_null() {
        return Err(invalid("the CUcontext to adopt is null"));
    }
    let driver = Driver::start()?;
    // SAFETY: the caller vouches for the context.
    let context = Arc::new(unsafe { Context::adopt(driver, context.cast()) }?);
    // SAFETY: the caller vouches for the stream.
    let stream = unsafe { Stream::adopt(&context, stream.cast()) }?;
    let index = list(driver)?.iter().position(|&device| device == context.device).unwrap_or(0);
    Ok(Box::new(CudaDevice::new(probe(driver, index, context.device)?, stream)))
}

fn list(driver: &Driver) -> DeviceResult<Vec<CUdevice>> {
    let mut count = 0;
    // SAFETY: the result has room.
    unsafe { call!(driver, cuDeviceGetCount(&mut count)) }?;
    let get = |ordinal| {
        let mut device = 0;
        // SAFETY: the result has room.
        unsafe { call!(driver, cuDeviceGet(&mut device, ordinal)) }.map(|()| device)
    };
    (0..count).map(get).collect()
}
