//! Loading and starting `libcuda`.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use cudarc::driver::sys::{self, *};
use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult, signals};

use crate::library::function_table;
use crate::target::Version;

function_table! {
    Functions from sys -> CUresult {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGet(*mut CUdevice, c_int);
        cuDeviceGetName(*mut c_char, c_int, CUdevice);
        cuDeviceGetUuid_v2(*mut CUuuid, CUdevice);
        cuDeviceTotalMem_v2(*mut usize, CUdevice);
        cuDeviceGetAttribute(*mut c_int, CUdevice_attribute, CUdevice);
        cuDeviceCanAccessPeer(*mut c_int, CUdevice, CUdevice);
        cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
        cuDevicePrimaryCtxRelease_v2(CUdevice);
        cuCtxPushCurrent_v2(CUcontext);
        cuCtxPopCurrent_v2(*mut CUcontext);
        cuCtxGetDevice(*mut CUdevice);
        cuCtxEnablePeerAccess(CUcontext, c_uint);
        cuMemGetInfo_v2(*mut usize, *mut usize);
        cuMemAlloc_v2(*mut CUdeviceptr, usize);
        cuMemFree_v2(CUdeviceptr);
        cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
        cuMemFreeHost(*mut c_void);
        cuMemHostRegister_v2(*mut c_void, usize, c_uint);
        cuMemHostUnregister(*mut c_void);
        cuPointerGetAttribute(*mut c_void, CUpointer_attribute, CUdeviceptr);
        cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
        cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
        cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
        cuMemcpyPeerAsync(CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, usize, CUstream);
        cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
        cuMemsetD32Async(CUdeviceptr, c_uint, usize, CUstream);
        cuStreamCreate(*mut CUstream, c_uint);
        cuStreamDestroy_v2(CUstream);
        cuStreamGetCtx(CUstream, *mut CUcontext);
        cuStreamQuery(CUstream);
        cuStreamWaitEvent(CUstream, CUevent, c_uint);
        cuEventCreate(*mut CUevent, c_uint);
        cuEventDestroy_v2(CUevent);
        cuEventRecord(CUevent, CUstream);
        cuEventQuery(CUevent);
        cuEventElapsedTime(*mut f32, CUevent, CUevent);
        cuModuleLoadDataEx(*mut CUmodule, *const c_void, c_uint, *mut CUjit_option, *mut *mut c_void);
        cuModuleUnload(CUmodule);
        cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
        cuFuncSetAttribute(CUfunction, CUfunction_attribute, c_int);
        cuFuncGetAttribute(*mut c_int, CUfunction_attribute, CUfunction);
        cuLaunchKernel(
            CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream,
            *mut *mut c_void, *mut *mut c_void
        );
    }
}

type GetErrorName = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
type GetParamInfo = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> u32;

pub(crate) struct Driver {
    pub(crate) functions: Functions,
    pub(crate) get_error_name: Option<GetErrorName>,
    /// From CUDA 12.4.
    pub(crate) get_param_info: Option<GetParamInfo>,
}

/// Calls a function of the driver, and turns its code into a `DeviceResult<()>`.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $driver.check(stringify!($name), ($driver.functions.$name)($($argument),*))
    };
}

pub(crate) use call;

impl Driver {
    /// Loads the driver and initialises it. A failure to initialise is tried again next time.
    pub(crate) fn start() -> DeviceResult<&'static Self> {
        static DRIVER: OnceLock<Result<Driver, String>> = OnceLock::new();
        static STARTED_BY: OnceLock<u32> = OnceLock::new();

        let unavailable = |reason: &str| DeviceError::new(DeviceErrorKind::Unsupported, reason);
        let driver = DRIVER.get_or_init(|| signals::contain("cuda", Self::load));
        let driver = driver.as_ref().map_err(|why| unavailable(why))?;
        match STARTED_BY.get() {
            Some(&process) if process == std::process::id() => {}
            Some(_) => {
                return Err(unavailable(
                    "CUDA was opened before fork, and cannot be used in the child; \
                     fork before opening a device, or spawn a new program",
                ));
            }
            None => {
                // SAFETY: the flags must be 0, and they are.
                signals::contain("cuda", || unsafe { call!(driver, cuInit(0)) })?;
                let _ = STARTED_BY.set(std::process::id());
            }
        }
        Ok(driver)
    }

    fn load() -> Result<Self, String> {
        // SAFETY: a library of this name is NVIDIA's driver, whose functions have these signatures.
        // cudarc never unloads it.
        unsafe {
            if !sys::is_culib_present() {
                return Err(
                    "the CUDA driver (libcuda) was not found; an NVIDIA card needs NVIDIA's driver"
                        .into(),
                );
            }
            let library = sys::culib();
            let functions = Functions::load(library).map_err(|name| {
                format!("the CUDA driver lacks {name}; install a driver for CUDA 12 or later")
            })?;
            Ok(Self {
                functions,
                get_error_name: library.get("cuGetErrorName").ok().map(|symbol| *symbol),
                get_param_info: library.get("cuFuncGetParamInfo").ok().map(|symbol| *symbol),
            })
        }
    }

    /// The newest CUDA that the driver supports: major and minor.
    pub(crate) fn version(&self) -> DeviceResult<Version> {
        let mut version = 0;
        // SAFETY: the result has room.
        unsafe { call!(self, cuDriverGetVersion(&mut version)) }?;
        Ok((version / 1000, version % 1000 / 10))
    }

    pub(crate) fn attribute(&self, of: CUdevice, which: CUdevice_attribute) -> DeviceResult<u32> {
        let mut value = 0;
        // SAFETY: the result has room.
        unsafe { call!(self, cuDeviceGetAttribute(&mut value, which, of)) }?;
        Ok(value as u32)
    }

    /// The compute capability as NVRTC numbers it: 86 for 8.6.
    pub(crate) fn architecture(&self, device: CUdevice) -> DeviceResult<u32> {
        use CUdevice_attribute::*;
        let major = self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok(major * 10 + self.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
    }
}

/// An opaque pointer of the driver, such as a `CUstream`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Raw<T>(pub(crate) T);

// SAFETY: only the driver follows the pointer, and it may be called from any thread.
unsafe impl<T> Send for Raw<*mut T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Raw<*mut T> {}
