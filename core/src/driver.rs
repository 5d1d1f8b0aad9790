//! The one gate that every call into a backend passes.

use std::sync::OnceLock;
use std::time::Duration;

use crate::error::Setback;
use crate::process::{DriverCall, Owned, Process};
use crate::stats::Counter;
use crate::vendor::{Device, DeviceError, DeviceErrorKind, DeviceResult};
use crate::{Error, Result};

/// A device, and whether it may still be called.
pub(crate) struct Driver {
    device: Owned<Box<dyn Device>>,
    pub(crate) id: Box<str>,
    pub(crate) timeout: Duration,
    pub(crate) calls: Counter,
    process: Process,
    lost: OnceLock<DeviceError>,
}

impl Driver {
    pub(crate) fn new(device: Box<dyn Device>, id: String, timeout: Duration) -> Self {
        Self {
            device: Owned::new(device),
            id: id.into(),
            // Backends add the timeout to the current time, which must not overflow.
            timeout: timeout.min(Duration::from_secs(u32::MAX.into())),
            calls: Counter::default(),
            process: Process::current(),
            lost: OnceLock::new(),
        }
    }

    /// Whether this is a forked child. Its locks may be held by threads that it does not have.
    #[inline]
    pub(crate) fn is_forked(&self) -> bool {
        !self.process.is_current()
    }

    #[inline]
    pub(crate) fn check_process(&self) -> Result<()> {
        if self.is_forked() { Err(Error::Forked { device: self.id.clone() }) } else { Ok(()) }
    }

    /// Fails if the device cannot take work.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.check_process()?;
        self.lost.get().map_or(Ok(()), |cause| Err(self.lost_error(cause)))
    }

    /// Calls the device. Any error of its own but a loss is the caller's to handle.
    #[inline]
    pub(crate) fn attempt<T>(
        &self,
        operation: &'static str,
        call: impl FnOnce(&dyn Device) -> DeviceResult<T>,
    ) -> Result<T, Setback<DeviceError>> {
        self.check()?;
        let Some(_call) = DriverCall::begin() else {
            let cause = DeviceError::new(DeviceErrorKind::Lost, "the process is exiting");
            return Err(self.lose(operation, cause).into());
        };
        self.calls.add(1);
        call(&**self.device).map_err(|cause| match cause.kind {
            DeviceErrorKind::Lost => self.lose(operation, cause).into(),
            _ => Setback::Refused(cause),
        })
    }

    /// Calls a method that must work.
    #[inline]
    pub(crate) fn call<T>(
        &self,
        operation: &'static str,
        call: impl FnOnce(&dyn Device) -> DeviceResult<T>,
    ) -> Result<T> {
        self.attempt(operation, call)
            .map_err(|it| it.into_error(|cause| self.error(operation, cause)))
    }

    /// Calls a method that has a fallback. `None` means that it is unsupported.
    pub(crate) fn optional<T>(
        &self,
        operation: &'static str,
        call: impl FnOnce(&dyn Device) -> DeviceResult<T>,
    ) -> Result<Option<T>> {
        match self.attempt(operation, call) {
            Ok(answer) => Ok(Some(answer)),
            Err(Setback::Refused(cause)) if cause.kind == DeviceErrorKind::Unsupported => Ok(None),
            Err(setback) => Err(setback.into_error(|cause| self.error(operation, cause))),
        }
    }

    /// Asks the device a question that cannot fail. `None` if it may not be called.
    pub(crate) fn query<T>(&self, question: impl FnOnce(&dyn Device) -> T) -> Option<T> {
        self.check().ok()?;
        DriverCall::begin().map(|_call| question(&**self.device))
    }

    /// The device, only to be named as the peer in a call to another.
    pub(crate) fn as_peer(&self) -> Result<&dyn Device> {
        self.check().map(|()| &**self.device)
    }

    /// Marks the device lost. The first cause is the one that every later error gives.
    #[cold]
    pub(crate) fn lose(&self, operation: &str, mut cause: DeviceError) -> Error {
        cause.message = format!("{operation} failed: {}", cause.message);
        self.lost_error(self.lost.get_or_init(|| cause))
    }

    #[cold]
    fn lost_error(&self, cause: &DeviceError) -> Error {
        Error::DeviceLost { device: self.id.clone(), cause: cause.clone() }
    }

    #[cold]
    pub(crate) fn error(&self, operation: &'static str, cause: DeviceError) -> Error {
        match cause.kind {
            DeviceErrorKind::Unsupported => self.unsupported(operation, cause.to_string()),
            DeviceErrorKind::InvalidArgument => {
                Error::invalid(format!("{operation} failed on {}: {cause}", self.id))
            }
            _ => Error::Driver { device: self.id.clone(), operation, cause },
        }
    }

    #[cold]
    pub(crate) fn unsupported(&self, what: impl Into<String>, reason: String) -> Error {
        Error::Unsupported { device: self.id.clone(), what: what.into(), reason }
    }
}
