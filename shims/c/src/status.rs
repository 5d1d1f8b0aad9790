//! Status codes, the last error, and the barrier that stops panics.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use polydev::Error;

/// The version of the ABI that this header describes. It changes only when old programs would break.
pub const POLYDEV_ABI_VERSION: u32 = 1;

/// What a call returns. Later versions may add errors.
pub type Status = i32;

/// Success.
pub const POLYDEV_OK: Status = 0;
/// A range, length or argument is wrong. Nothing was changed.
pub const POLYDEV_ERROR_INVALID_ARGUMENT: Status = 1;
/// A handle is null, released or of another type, or an address was already freed.
pub const POLYDEV_ERROR_INVALID_HANDLE: Status = 2;
/// Device memory ran out. Nothing was lost: free something and try again.
pub const POLYDEV_ERROR_OUT_OF_MEMORY: Status = 3;
/// Host memory ran out.
pub const POLYDEV_ERROR_OUT_OF_HOST_MEMORY: Status = 4;
/// One buffer is larger than the device can make, however much memory is free.
pub const POLYDEV_ERROR_TOO_LARGE: Status = 5;
/// The device cannot do this, and there is no fallback or config denies it.
pub const POLYDEV_ERROR_UNSUPPORTED: Status = 6;
/// The device will do no more work. Data that is current on the host can still be read.
pub const POLYDEV_ERROR_DEVICE_LOST: Status = 7;
/// A kernel did not compile.
pub const POLYDEV_ERROR_COMPILE: Status = 8;
/// A driver call failed in some other way. The device can still be used.
pub const POLYDEV_ERROR_DRIVER: Status = 9;
/// The context belongs to the parent of this process.
pub const POLYDEV_ERROR_FORKED: Status = 10;
/// A setting is wrong, or a plugin cannot be loaded.
pub const POLYDEV_ERROR_CONFIG: Status = 11;
/// No device that was asked for could be opened.
pub const POLYDEV_ERROR_UNAVAILABLE: Status = 12;
/// The memory is exported, or another thread is using it.
pub const POLYDEV_ERROR_BUSY: Status = 13;
/// A fault in polydev itself.
pub const POLYDEV_ERROR_INTERNAL: Status = 14;

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

pub(crate) struct Failure {
    pub(crate) status: Status,
    message: String,
}

impl Failure {
    #[cold]
    pub(crate) fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(POLYDEV_ERROR_INVALID_ARGUMENT, message)
    }

    /// The same failure, said to be about `subject`.
    pub(crate) fn within(self, subject: &str) -> Self {
        Self::new(self.status, format!("{subject}: {}", self.message))
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(POLYDEV_ERROR_UNSUPPORTED, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::InvalidArgument(_) => POLYDEV_ERROR_INVALID_ARGUMENT,
            Error::OutOfMemory { .. } => POLYDEV_ERROR_OUT_OF_MEMORY,
            Error::OutOfHostMemory { .. } => POLYDEV_ERROR_OUT_OF_HOST_MEMORY,
            Error::TooLarge { .. } => POLYDEV_ERROR_TOO_LARGE,
            Error::Unsupported { .. } => POLYDEV_ERROR_UNSUPPORTED,
            Error::DeviceLost { .. } => POLYDEV_ERROR_DEVICE_LOST,
            Error::Compile { .. } => POLYDEV_ERROR_COMPILE,
            Error::Driver { .. } => POLYDEV_ERROR_DRIVER,
            Error::Forked { .. } => POLYDEV_ERROR_FORKED,
            Error::Config(_) => POLYDEV_ERROR_CONFIG,
            Error::Unavailable(_) => POLYDEV_ERROR_UNAVAILABLE,
            _ => POLYDEV_ERROR_INTERNAL,
        };
        Self::new(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of an exported function.
#[inline]
pub(crate) fn call(body: impl FnOnce() -> Result) -> Status {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => POLYDEV_OK,
        Ok(Err(failure)) => report(failure),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            report(Failure::new(POLYDEV_ERROR_INTERNAL, format!("polydev panicked: {text}")))
        }
    }
}

#[cold]
fn report(failure: Failure) -> Status {
    // A thread that is ending has nowhere to keep the message.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&failure.message)));
    failure.status
}

/// The message of this thread's last failed call. It is valid until its next one, and never null.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_last_error() -> *const c_char {
    let ending = c"the message was dropped, since the thread is ending";
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(ending.as_ptr())
}

/// The `POLYDEV_ABI_VERSION` of the library that is loaded.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_abi_version() -> u32 {
    POLYDEV_ABI_VERSION
}

/// The library's release, such as `0.1.0`.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Failure::invalid(format!("`{name}` is null")))
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}
