//! Device, pinned and registered memory.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::CUpointer_attribute::{self, *};
use cudarc::driver::sys::CUresult::CUDA_ERROR_INVALID_VALUE;
use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_PORTABLE, CU_MEMHOSTREGISTER_PORTABLE, CUdeviceptr, CUmemorytype,
};
use polydev_core::vendor::{
    DeviceError, DeviceErrorKind, DeviceResult, Handle, HostAllocation, Native, Region,
};

use crate::context::{Context, call_in};
use crate::driver::{Driver, Raw, call};
use crate::error::{self, invalid};

pub(crate) struct Memory {
    pub(crate) address: CUdeviceptr,
    bytes: usize,
    /// `None` for a caller's memory.
    owner: Option<Arc<Context>>,
}

impl Memory {
    /// The core pools memory itself, so the driver's own pools would only hold more of it back.
    pub(crate) fn allocate(context: &Arc<Context>, bytes: usize) -> DeviceResult<Self> {
        let mut address = 0;
        // SAFETY: the result has room.
        unsafe { call_in!(context, cuMemAlloc_v2(&mut address, bytes)) }?;
        Ok(Self { address, bytes, owner: Some(context.clone()) })
    }

    /// Checks both ends, and not the allocation's size: one range may span several mappings.
    pub(crate) fn import(context: &Context, memory: &Native, bytes: usize) -> DeviceResult<Self> {
        let &Native::Address(address) = memory else {
            return Err(invalid("CUDA memory is imported by its address"));
        };
        let _current = context.enter()?;
        for byte in [address, address.saturating_add(bytes.saturating_sub(1) as u64)] {
            let get = |attribute| pointer_attribute(context.driver, byte, attribute);
            let device_memory = CUmemorytype::CU_MEMORYTYPE_DEVICE as i32;
            if get(CU_POINTER_ATTRIBUTE_MEMORY_TYPE)? != Some(device_memory)
                || get(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)? != Some(context.device)
            {
                return Err(invalid(format!(
                    "the {bytes} bytes at {address:#x} are not all memory of this CUDA device"
                )));
            }
        }
        Ok(Self { address, bytes, owner: None })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(context) = &self.owner {
            // SAFETY: the core drops memory only after its last work.
            context.release(|driver| unsafe { call!(driver, cuMemFree_v2(self.address)) });
        }
    }
}

/// Where `region` starts.
pub(crate) fn start(region: Region<'_>) -> DeviceResult<CUdeviceptr> {
    let memory = region.memory.get::<Memory>()?;
    region.check_within(memory.bytes).map(|()| memory.address + region.offset as u64)
}

/// Whether the driver has locked the page at `host`, for polydev or for anyone else.
pub(crate) fn is_page_locked(driver: &Driver, host: NonNull<u8>) -> DeviceResult<bool> {
    let address = host.addr().get() as u64;
    Ok(pointer_attribute(driver, address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE)?.is_some())
}

/// An attribute of 32 bits, or `None` if the driver does not know the address.
fn pointer_attribute(
    driver: &Driver,
    address: CUdeviceptr,
    attribute: CUpointer_attribute,
) -> DeviceResult<Option<i32>> {
    let mut value = 0;
    // SAFETY: the result has room, and the driver only looks the address up.
    match unsafe {
        call!(driver, cuPointerGetAttribute((&raw mut value).cast(), attribute, address))
    } {
        Err(error) if error::is(&error, CUDA_ERROR_INVALID_VALUE) => Ok(None),
        result => result.map(|()| Some(value)),
    }
}

struct Pinned(Arc<Context>, Raw<*mut c_void>);

/// Never write-combined, which most CPUs read very slowly.
pub(crate) fn allocate_pinned(
    context: &Arc<Context>,
    bytes: usize,
) -> DeviceResult<HostAllocation> {
    let mut raw = null_mut();
    // SAFETY: the result has room.
    unsafe { call_in!(context, cuMemHostAlloc(&mut raw, bytes, CU_MEMHOSTALLOC_PORTABLE)) }?;
    let address = NonNull::new(raw.cast()).ok_or_else(|| {
        DeviceError::new(DeviceErrorKind::OutOfMemory, "cuMemHostAlloc gave null")
    })?;
    // SAFETY: the handle owns the memory, and keeps its context alive.
    Ok(unsafe {
        HostAllocation::sized(Handle::new(Pinned(context.clone(), Raw(raw))), address, bytes)
    })
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the core drops memory only after its last work.
        self.0.release(|driver| unsafe { call!(driver, cuMemFreeHost(self.1.0)) });
    }
}

struct Registration(Arc<Context>, Raw<*mut c_void>);

/// # Safety
/// As for `Device::register`.
pub(crate) unsafe fn register(
    context: &Arc<Context>,
    host: NonNull<u8>,
    bytes: usize,
) -> DeviceResult<Handle> {
    let raw = host.as_ptr().cast();
    // SAFETY: the caller keeps the memory allocated.
    unsafe { call_in!(context, cuMemHostRegister_v2(raw, bytes, CU_MEMHOSTREGISTER_PORTABLE)) }?;
    Ok(Handle::new(Registration(context.clone(), Raw(raw))))
}

impl Drop for Registration {
    /// Never leaked: the driver would take whatever is next at this address for the old pages.
    fn drop(&mut self) {
        // SAFETY: the memory is still allocated, and the core drops this only after its last work.
        let _ = unsafe { call_in!(self.0, cuMemHostUnregister(self.1.0)) };
    }
}
