//! What a pool allocates from the driver.

use super::{Allocation, Full};
use crate::driver::Driver;
use crate::error::Setback;
use crate::vendor::{DeviceErrorKind, HostAllocation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Device,
    Unified,
    Pinned,
}

impl Source {
    pub(super) fn allocate(
        self,
        driver: &Driver,
        bytes: usize,
    ) -> Result<Allocation, Setback<Full>> {
        let addressable = |made: HostAllocation| made.holding(bytes).map(Allocation::Addressable);
        let made = driver.attempt("allocating", |device| match self {
            Self::Device => device.allocate(bytes).map(Allocation::Opaque),
            Self::Unified => device.allocate_unified(bytes).and_then(addressable),
            Self::Pinned => device.allocate_pinned(bytes).and_then(addressable),
        });
        made.map_err(|setback| {
            setback.refine(|cause| {
                // Drivers refuse to pin with all kinds of codes, and pinning always has a fallback.
                if cause.kind == DeviceErrorKind::OutOfMemory || self == Self::Pinned {
                    Setback::Refused(Full(Some(cause)))
                } else {
                    driver.error("allocating", cause).into()
                }
            })
        })
    }

    /// What the timeline calls it.
    pub(super) fn name(self) -> &'static str {
        if self == Self::Pinned { "pinned memory" } else { "device memory" }
    }
}
