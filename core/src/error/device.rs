//! A failure as a backend reports it. The core adds the device, the operation and the figures.

use std::fmt;

/// The result of a call into a backend.
pub type DeviceResult<T> = Result<T, DeviceError>;

/// What the core should make of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceErrorKind {
    /// An allocation failed. The core frees what it can and tries again.
    OutOfMemory,
    /// The device cannot do this. The core uses its fallback.
    Unsupported,
    /// The device will do no more work. The core stops calling it.
    Lost,
    /// The user's arguments do not suit the kernel or the driver.
    InvalidArgument,
    /// A kernel did not compile.
    Compile,
    /// Anything else. The device stays usable.
    Other,
}

/// A failure as a backend reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceError {
    /// What the core should make of it.
    pub kind: DeviceErrorKind,
    /// What went wrong, in the driver's terms.
    pub message: String,
    /// The driver's own error code.
    pub code: Option<i64>,
}

impl DeviceError {
    /// A failure with no driver code.
    pub fn new(kind: DeviceErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), code: None }
    }

    /// The answer of every optional method that a device does not have.
    pub fn unsupported() -> Self {
        Self::new(DeviceErrorKind::Unsupported, "the backend does not offer it")
    }

    /// Adds the driver's own error code.
    #[must_use]
    pub fn with_code(self, code: impl Into<i64>) -> Self {
        Self { code: Some(code.into()), ..self }
    }
}

impl fmt::Display for DeviceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.code.map_or(Ok(()), |code| write!(f, " (code {code})"))
    }
}

impl std::error::Error for DeviceError {}
