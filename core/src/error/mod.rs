//! The error that users see.

pub(crate) mod device;
mod shortage;

use bytesize::ByteSize;
use device::DeviceError;

/// A result with polydev's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. `device` is always the id of a device, such as `cuda:0`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Device memory ran out, even after the cache was given back. Nothing was lost: free
    /// something and try again.
    #[error(
        "{device} is out of memory: requested {}, live {}, cached {}, limit {}{}; {}",
        size(*requested), size(*live), size(*cached), limit.map_or("none".into(), size),
        cause.as_ref().map_or(String::new(), |cause| format!(" (the driver says: {cause})")),
        shortage::advice(self)
    )]
    #[non_exhaustive]
    OutOfMemory {
        /// The device.
        device: Box<str>,
        /// The bytes that were asked for.
        requested: usize,
        /// The bytes in use.
        live: usize,
        /// The bytes that the pool holds beyond those.
        cached: usize,
        /// The memory limit, if there is one.
        limit: Option<usize>,
        /// Whether that limit comes from `memory_limit`, and the device has more.
        #[doc(hidden)]
        limit_can_be_raised: bool,
        /// The bytes that `spill`, which is off, could have moved to the host.
        spillable: usize,
        /// The driver's refusal, unless the limit came first.
        cause: Option<Box<DeviceError>>,
    },
    /// Ordinary host memory ran out.
    #[error("the host is out of memory: requested {}", size(*requested))]
    #[non_exhaustive]
    OutOfHostMemory {
        /// The bytes that were asked for.
        requested: usize,
    },
    /// One buffer is larger than the device can make, however much memory is free.
    #[error(
        "a buffer of {} is too large for {device}, whose largest is {}; split it",
        size(*requested), size(*largest)
    )]
    #[non_exhaustive]
    TooLarge {
        /// The device.
        device: Box<str>,
        /// The bytes that were asked for.
        requested: usize,
        /// The device's largest buffer.
        largest: usize,
    },
    /// The device cannot do this, and there is no fallback or config denies it.
    #[error("{what} is unsupported on {device}: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// The device.
        device: Box<str>,
        /// What was asked for.
        what: String,
        /// Why it cannot be had.
        reason: String,
    },
    /// The device will do no more work. Data that is current on the host can still be read.
    #[error("{device} is lost: {cause}; data that is current on the host can still be read")]
    #[non_exhaustive]
    DeviceLost {
        /// The device.
        device: Box<str>,
        /// The first failure, with its operation.
        cause: DeviceError,
    },
    /// A range, length or argument is wrong. Nothing was changed.
    #[error("{0}")]
    InvalidArgument(String),
    /// A kernel did not compile.
    #[error("kernel `{kernel}` does not compile: {message}")]
    #[non_exhaustive]
    Compile {
        /// The kernel's name.
        kernel: String,
        /// The compiler's message.
        message: String,
    },
    /// A driver call failed in some other way. The device can still be used.
    #[error("{operation} failed on {device}: {cause}")]
    #[non_exhaustive]
    Driver {
        /// The device.
        device: Box<str>,
        /// What was being done.
        operation: &'static str,
        /// The driver's answer.
        cause: DeviceError,
    },
    /// The context belongs to the parent of this process.
    #[error(
        "{device} was opened before fork, and cannot be used in the child; fork before opening it"
    )]
    #[non_exhaustive]
    Forked {
        /// The device.
        device: Box<str>,
    },
    /// A setting is wrong. The message names the file and line, or the variable.
    #[error("{0}")]
    Config(String),
    /// No device that was asked for could be opened. The message gives each reason.
    #[error("{0}")]
    Unavailable(String),
}

impl From<polydev_opset::Invalid> for Error {
    fn from(invalid: polydev_opset::Invalid) -> Self {
        Self::invalid(invalid.to_string())
    }
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::InvalidArgument(message.into())
    }
}

/// Why an attempt did not work, where its caller may know another way.
pub(crate) enum Setback<Why> {
    /// This way is closed, and the caller decides what that means.
    Refused(Why),
    /// No other way would help.
    Failed(Error),
}

impl<Why> From<Error> for Setback<Why> {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl<Why> Setback<Why> {
    /// The error, for a caller who knows no other way.
    pub(crate) fn into_error(self, explain: impl FnOnce(Why) -> Error) -> Error {
        match self {
            Self::Refused(why) => explain(why),
            Self::Failed(error) => error,
        }
    }

    /// Puts a refusal in the caller's own terms, in which it may be final.
    pub(crate) fn refine<New>(self, judge: impl FnOnce(Why) -> Setback<New>) -> Setback<New> {
        match self {
            Self::Refused(why) => judge(why),
            Self::Failed(error) => Setback::Failed(error),
        }
    }
}

/// A size with its exact figure, as in `1.5 MiB (1572864 bytes)`.
pub(crate) fn size(bytes: usize) -> String {
    match bytes {
        0..1024 => format!("{bytes} bytes"),
        _ => format!("{} ({bytes} bytes)", ByteSize(bytes as u64).display().iec()),
    }
}
