//! Plain data about devices: what they can do, their limits, their vendors' quirks, and what
//! happens when something is missing. Nothing here talks to a driver.
//!
//! Start at [`DeviceInfo`].

mod capability;
mod degradation;
mod info;
mod language;
mod limits;
mod name;
mod quirks;

pub use capability::{Capabilities, Capability};
pub use degradation::{Degradation, OnUnsupported};
pub use info::{Addressing, DeviceInfo, DeviceKind};
pub use language::Language;
pub use limits::Limits;
pub use name::UnknownName;
