//! The core of polydev.
#![allow(dead_code)]

mod error;
mod kernel;
mod pageable;
mod process;
pub mod vendor;

pub use error::{Error, Result};
pub use kernel::host::HostCall;
pub use polydev_capabilities::{
    Capabilities, Capability, Degradation, DeviceInfo, DeviceKind, Language, Limits, OnUnsupported,
    UnknownName,
};
