//! Listing and opening the one host device.

use polydev_core::vendor::{self, Backend, Device, DeviceError, DeviceErrorKind, DeviceResult};
use polydev_core::{Addressing, Capability, DeviceInfo, DeviceKind, Language};
use sysinfo::{MemoryRefreshKind, System};

use crate::device::HostDevice;

/// The backend named `host`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Host;

impl Backend for Host {
    fn name(&self) -> &str {
        "host"
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        Ok(vec![probe()])
    }

    fn open(&self, index: usize) -> DeviceResult<Box<dyn Device>> {
        if index != 0 {
            return Err(DeviceError::new(DeviceErrorKind::InvalidArgument, "there is only host:0"));
        }
        Ok(Box::new(HostDevice))
    }
}

pub(crate) fn probe() -> DeviceInfo {
    use Capability::*;

    let name = format!("Host CPU ({})", std::env::consts::ARCH);
    let mut info = DeviceInfo::new("host", name, DeviceKind::Host);
    info.addressing = Addressing::Host;
    info.driver = "built in".into();
    info.memory_bytes = memory().map(|system| system.total_memory() as usize);
    info.capabilities = [
        UnifiedMemory,
        Streams,
        PeerCopy,
        DeviceCopy,
        DeviceFill,
        Timestamps,
        Kernels,
        F16,
        F64,
        Int64,
    ]
    .into();
    info.languages = vec![Language::HOST];
    if let Some(size) = vendor::HOST_SUBGROUP_SIZE {
        info.set_subgroup_sizes(size, size);
    }
    info
}

/// The host's memory, where the system reports it.
pub(crate) fn memory() -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    (system.total_memory() > 0).then_some(system)
}
