//! What the driver's error codes mean to the core.

use std::ffi::CStr;

use cudarc::driver::sys::CUresult::{self, *};
use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult};

use crate::driver::Driver;

/// After one of these the context does no more work. The last three are newer than the bindings.
const FATAL: [u32; 17] = [
    CUDA_ERROR_DEINITIALIZED as u32,
    CUDA_ERROR_ECC_UNCORRECTABLE as u32,
    CUDA_ERROR_NVLINK_UNCORRECTABLE as u32,
    CUDA_ERROR_ILLEGAL_ADDRESS as u32,
    CUDA_ERROR_LAUNCH_TIMEOUT as u32,
    CUDA_ERROR_CONTEXT_IS_DESTROYED as u32,
    CUDA_ERROR_ASSERT as u32,
    CUDA_ERROR_HARDWARE_STACK_ERROR as u32,
    CUDA_ERROR_ILLEGAL_INSTRUCTION as u32,
    CUDA_ERROR_MISALIGNED_ADDRESS as u32,
    CUDA_ERROR_INVALID_ADDRESS_SPACE as u32,
    CUDA_ERROR_INVALID_PC as u32,
    CUDA_ERROR_LAUNCH_FAILED as u32,
    CUDA_ERROR_EXTERNAL_DEVICE as u32,
    226, // CONTAINED
    721, // TENSOR_MEMORY_LEAK
    810, // MPS_CLIENT_TERMINATED
];

impl Driver {
    #[inline]
    pub(crate) fn check(&self, function: &str, code: u32) -> DeviceResult<()> {
        if code == CUDA_SUCCESS as u32 { Ok(()) } else { Err(self.error(function, code)) }
    }

    #[cold]
    fn error(&self, function: &str, code: u32) -> DeviceError {
        let function = function.trim_end_matches("_v2");
        let name = self.error_name(code).unwrap_or("an error");
        let message = format!("{function} returned {name}{}", advice(code));
        DeviceError::new(kind(code), message).with_code(code)
    }

    fn error_name(&self, code: u32) -> Option<&'static str> {
        let mut name = std::ptr::null();
        // SAFETY: the driver gives a static C string or null. A stub gives nothing.
        unsafe {
            self.get_error_name?(code, &mut name);
            name.as_ref().and_then(|_| CStr::from_ptr(name).to_str().ok())
        }
    }
}

fn kind(code: u32) -> DeviceErrorKind {
    let any_of = |codes: &[CUresult]| codes.iter().any(|&each| each as u32 == code);
    if FATAL.contains(&code) {
        DeviceErrorKind::Lost
    } else if any_of(&[CUDA_ERROR_OUT_OF_MEMORY]) {
        DeviceErrorKind::OutOfMemory
    } else if any_of(&[CUDA_ERROR_NOT_SUPPORTED]) {
        DeviceErrorKind::Unsupported
    } else if any_of(&[CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES]) {
        DeviceErrorKind::InvalidArgument
    } else {
        DeviceErrorKind::Other
    }
}

fn advice(code: u32) -> &'static str {
    const ADVICE: [(CUresult, &str); 5] = [
        (CUDA_ERROR_STUB_LIBRARY, ": libcuda is the toolkit's stub; take it off the library path"),
        (CUDA_ERROR_NO_DEVICE, ": no GPU is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES"),
        (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, ": libcuda and the kernel module differ; reboot"),
        (CUDA_ERROR_DEVICE_UNAVAILABLE, ": another process may hold the GPU exclusively"),
        (CUDA_ERROR_UNSUPPORTED_PTX_VERSION, ": the PTX is newer than the driver; update that"),
    ];
    ADVICE.iter().find(|(each, _)| *each as u32 == code).map_or("", |(_, advice)| advice)
}

/// Whether the driver answered with `code`.
pub(crate) fn is(error: &DeviceError, code: CUresult) -> bool {
    error.code == Some(code as i64)
}

pub(crate) fn invalid(message: impl Into<String>) -> DeviceError {
    DeviceError::new(DeviceErrorKind::InvalidArgument, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_codes_that_end_a_context_lose_the_device() {
        assert_eq!([700, 719, 4].map(kind), [DeviceErrorKind::Lost; 3]);
        assert_eq!(kind(2), DeviceErrorKind::OutOfMemory);
        assert_eq!(kind(701), DeviceErrorKind::InvalidArgument);
        assert_eq!([712, 54321].map(kind), [DeviceErrorKind::Other; 2]);
    }
}
