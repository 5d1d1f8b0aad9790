//! Host memory in the role of device memory.

use std::ptr::NonNull;

use polydev_core::vendor::{
    DeviceError, DeviceErrorKind, DeviceResult, Handle, HostAllocation, Native, Pageable, Region,
};

const ALIGNMENT: usize = 256;

pub(crate) struct Memory {
    pub(crate) address: NonNull<u8>,
    bytes: usize,
    /// `None` for a caller's memory.
    _storage: Option<Pageable>,
}

// SAFETY: the core orders all accesses to the memory behind the address.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

pub(crate) fn allocate(bytes: usize) -> DeviceResult<HostAllocation> {
    let storage = Pageable::zeroed(bytes, ALIGNMENT)
        .ok_or_else(|| DeviceError::new(DeviceErrorKind::OutOfMemory, "the allocator refused"))?;
    let address = storage.address();
    // SAFETY: the handle owns the storage.
    Ok(unsafe {
        let memory = Memory { address, bytes, _storage: Some(storage) };
        HostAllocation::sized(Handle::new(memory), address, bytes)
    })
}

pub(crate) fn import(memory: &Native, bytes: usize) -> DeviceResult<Handle> {
    let address = match *memory {
        Native::Address(address) => std::ptr::with_exposed_provenance_mut(address as usize),
        _ => std::ptr::null_mut(),
    };
    let address = NonNull::new(address).ok_or_else(|| {
        DeviceError::new(DeviceErrorKind::InvalidArgument, "host memory is an address other than 0")
    })?;
    Ok(foreign(address, bytes))
}

pub(crate) fn foreign(address: NonNull<u8>, bytes: usize) -> Handle {
    Handle::new(Memory { address, bytes, _storage: None })
}

/// Where `region` starts.
pub(crate) fn start(region: Region<'_>) -> DeviceResult<NonNull<u8>> {
    let memory = region.memory.get::<Memory>()?;
    region.check_within(memory.bytes)?;
    // SAFETY: the region is within its allocation.
    Ok(unsafe { memory.address.add(region.offset) })
}
