//! OpenCL's error codes as the core's errors.

use cl3::error_codes::*;
use cl3::types::cl_int;
use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult};

/// Names the call that a `cl3` result came from.
pub(crate) trait Call<T> {
    fn call(self, name: &str) -> DeviceResult<T>;

    /// For a call that allocates, where `CL_OUT_OF_RESOURCES` means memory. Elsewhere drivers use
    /// that code for anything from too many registers to an earlier kernel's crash.
    fn allocation(self, name: &str) -> DeviceResult<T>;
}

impl<T> Call<T> for Result<T, cl_int> {
    fn call(self, name: &str) -> DeviceResult<T> {
        self.map_err(|code| failed(kind(code), name, code))
    }

    fn allocation(self, name: &str) -> DeviceResult<T> {
        self.map_err(|code| match code {
            CL_OUT_OF_RESOURCES => failed(DeviceErrorKind::OutOfMemory, name, code),
            _ => failed(kind(code), name, code),
        })
    }
}

#[cold]
pub(crate) fn failed(kind: DeviceErrorKind, what: &str, code: cl_int) -> DeviceError {
    DeviceError::new(kind, format!("{what} failed with {}", error_text(code))).with_code(code)
}

#[cold]
pub(crate) fn invalid(message: impl Into<String>) -> DeviceError {
    DeviceError::new(DeviceErrorKind::InvalidArgument, message)
}

fn kind(code: cl_int) -> DeviceErrorKind {
    match code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => DeviceErrorKind::OutOfMemory,
        // Our queues are valid until the driver gives up on them.
        CL_INVALID_COMMAND_QUEUE
        | CL_DEVICE_NOT_AVAILABLE
        | CL_CONTEXT_TERMINATED_KHR
        | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => DeviceErrorKind::Lost,
        CL_COMPILER_NOT_AVAILABLE | DLOPEN_FUNCTION_NOT_AVAILABLE => DeviceErrorKind::Unsupported,
        CL_INVALID_ARG_INDEX
        | CL_INVALID_ARG_SIZE
        | CL_INVALID_ARG_VALUE
        | CL_INVALID_KERNEL_ARGS
        | CL_INVALID_GLOBAL_WORK_SIZE
        | CL_INVALID_WORK_GROUP_SIZE
        | CL_INVALID_WORK_ITEM_SIZE => DeviceErrorKind::InvalidArgument,
        _ => DeviceErrorKind::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn out_of_resources_means_memory_only_when_allocating() {
        let result = Err::<(), _>(CL_OUT_OF_RESOURCES);
        assert_eq!(result.allocation("f").unwrap_err().kind, DeviceErrorKind::OutOfMemory);
        let error = result.call("clFlush").unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::Other);
        assert_eq!(error.to_string(), "clFlush failed with CL_OUT_OF_RESOURCES (code -5)");
    }
}
