//! Exchanging a driver's own objects with a framework.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};

use polydev::vendor::{Device, DeviceResult};
use polydev::{Addressing, Native};

use crate::config::{Config, settings};
use crate::context::Context;
use crate::export::Export;
use crate::ffi::{Release, UserData, array, to_c, write_sized};
use crate::registry::{Side, create, get, is_token, optional, remove};
use crate::status::{Failure, POLYDEV_ERROR_UNAVAILABLE, Result, Status, call, required};
use crate::storage::{Access, Memory};
use crate::stream::Stream;

/// Device memory as its driver knows it.
#[repr(C)]
pub struct NativeMemory {
    /// `sizeof(polydev_native_memory)`.
    pub struct_size: usize,
    /// The allocation that holds the bytes: an address, a `cl_mem`, or a plugin's own object.
    pub allocation: *mut c_void,
    /// Where the bytes start in it. The rest belongs to other memory.
    pub offset: usize,
    /// How many there are.
    pub bytes: usize,
    /// Their own address, or null where the allocation is not one.
    pub address: *mut c_void,
    /// Where work on them must be queued: a `CUstream` or a `cl_command_queue`.
    pub queue: *mut c_void,
}

/// Readies some bytes on the device and gives the driver's handles, for the caller's own driver
/// calls. Queue them on `native->queue`, then release the export.
///
/// Until then, whatever else would write these bytes, or read them if the export may write them,
/// fails with `POLYDEV_ERROR_BUSY`. On wgpu this is `POLYDEV_ERROR_UNSUPPORTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_export(
    memory: *mut Memory,
    offset: usize,
    bytes: usize,
    access: Access,
    stream: *const Stream,
    native: *mut NativeMemory,
    out: Option<&mut *mut Export>,
) -> Status {
    create(out, || {
        let (memory, stream) = (get(memory)?, optional(stream)?);
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(native, &std::mem::zeroed()) }?;
        let (export, found) = Export::on_device(memory, offset, bytes, access, stream)?;
        let found = NativeMemory {
            struct_size: 0,
            allocation: to_c(&found.allocation)?,
            offset: found.offset,
            bytes: found.bytes,
            address: found.address().unwrap_or(0) as *mut c_void,
            queue: found.queue.as_ref().map_or(Ok(null_mut()), to_c)?,
        };
        // SAFETY: as above.
        unsafe { write_sized(native, &found) }.map(|()| export)
    })
}

/// Ends it. Later uses of its bytes come after the work that is on its queue by now.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_export_release(export: *mut Export) -> Status {
    call(|| remove(export))
}

/// Gives the driver's own queue: a `CUstream` or a `cl_command_queue`. Do not destroy it.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_stream_get_native(
    stream: *const Stream,
    out: Option<&mut *mut c_void>,
) -> Status {
    call(|| {
        // SAFETY: the header states the contract.
        *required(out, "out")? = to_c(&unsafe { get(stream)?.0.native() }?)?;
        Ok(())
    })
}

/// Makes the caller's bytes at `host`, as many as the memory has, its host copy and its contents.
/// They must last until the memory is freed or given another host copy. `release`, unless null,
/// then gets `user`; it also does if this call fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_borrow_host(
    memory: *mut Memory,
    host: *mut c_void,
    user: *mut c_void,
    release: Release,
) -> Status {
    // SAFETY: the caller vouches for the bytes.
    call(|| unsafe {
        let owner = UserData { user, release };
        borrow_host(&*get(memory)?, array(host.cast::<u8>(), 1, "host")?.cast(), owner)
    })
}

/// # Safety
/// As for [`polydev::SyncedMemory::borrow_host`].
pub(crate) unsafe fn borrow_host(
    memory: &Memory,
    host: NonNull<u8>,
    owner: impl Send + 'static,
) -> Result {
    if let Some((other, side, _)) = crate::registry::locate::<Memory>(host.addr().get()) {
        if side == Side::Device {
            return Err(Failure::invalid(format!("{host:p} is a device pointer")));
        } else if std::ptr::eq(&*other, memory) && !memory.is_lent(Side::Host) {
            return Err(Failure::invalid(
                "memory cannot borrow the host copy that this would free",
            ));
        }
    }
    // SAFETY: the contracts are the same.
    memory.exclusively(|synced| unsafe { synced.borrow_host(host, owner) })?;
    memory.replaced(Side::Host);
    Ok(())
}

/// Makes the caller's device memory, at `offset` in `allocation`, its device copy and its contents.
/// `allocation` is an address on CUDA and the host, a `cl_mem`, or a plugin's own object. Work on it
/// must have finished, or be on a stream of the context or CUDA's legacy one. The rest
/// is as for `polydev_memory_borrow_host`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_borrow_device(
    memory: *mut Memory,
    allocation: *mut c_void,
    offset: usize,
    user: *mut c_void,
    release: Release,
) -> Status {
    // SAFETY: the caller vouches for the allocation.
    call(|| unsafe {
        let owner = UserData { user, release };
        required(NonNull::new(allocation), "allocation")?;
        borrow_device(&*get(memory)?, allocation, offset, owner)
    })
}

/// # Safety
/// As for [`polydev::SyncedMemory::borrow_device`].
pub(crate) unsafe fn borrow_device(
    memory: &Memory,
    allocation: *mut c_void,
    offset: usize,
    owner: impl Send + Sync + 'static,
) -> Result {
    let found = crate::registry::locate::<Memory>(allocation.addr());
    if is_token(allocation.addr()) {
        return Err(Failure::invalid("`allocation` is a device token, not a driver's object"));
    } else if found.is_some_and(|(it, _, _)| std::ptr::eq(&*it, memory))
        && !memory.is_lent(Side::Device)
    {
        return Err(Failure::invalid("memory cannot borrow the device copy that this would free"));
    }
    memory.exclusively(|synced| {
        let native = match synced.context().info().addressing {
            Addressing::Cuda | Addressing::Host => Native::Address(allocation as u64),
            _ => Native::Pointer(allocation),
        };
        // SAFETY: the contracts are the same.
        unsafe { synced.borrow_device(&native, offset, owner) }
    })?;
    memory.replaced(Side::Device);
    Ok(())
}

fn assemble(device: DeviceResult<Box<dyn Device>>, config: &polydev::Config) -> Result<Context> {
    let device = device.map_err(|it| Failure::new(POLYDEV_ERROR_UNAVAILABLE, it.to_string()))?;
    Ok(Context(polydev::Context::new(device, &config.options)?))
}

/// Makes a context inside a framework's `CUcontext`, with its `CUstream` as the default stream. A
/// null one is the legacy default stream. Both must outlive all that is made from the context, and
/// neither is changed. The config's `device` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_adopt_cuda(
    config: *const Config,
    cuda_context: *mut c_void,
    cuda_stream: *mut c_void,
    out: Option<&mut *mut Context>,
) -> Status {
    create(out, || {
        let config = settings(config)?;
        required(NonNull::new(cuda_context), "cuda_context")?;
        polydev::cuda::add_library_folders(&config.cuda_libraries);
        // SAFETY: the caller vouches for both.
        assemble(unsafe { polydev::cuda::adopt(cuda_context, cuda_stream) }, &config)
    })
}

/// Makes a context of a framework's in-order `cl_command_queue`, which becomes the default stream.
/// It is retained, and not changed. The config's `device` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_adopt_opencl(
    config: *const Config,
    queue: *mut c_void,
    out: Option<&mut *mut Context>,
) -> Status {
    create(out, || {
        let config = settings(config)?;
        required(NonNull::new(queue), "queue")?;
        // SAFETY: the caller vouches for the queue.
        assemble(unsafe { polydev::opencl::adopt(queue) }, &config)
    })
}

/// Opens a device as `polydev_open_config` does. If it is CUDA's, the default stream is CUDA's
/// legacy default stream, where kernels that name no stream run.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_open_on_legacy_stream(
    config: *const Config,
    out: Option<&mut *mut Context>,
) -> Status {
    create(out, || {
        let config = settings(config)?;
        let chosen = config.open()?;
        match chosen.info() {
            info if info.addressing == Addressing::Cuda => {
                assemble(polydev::cuda::open_on_legacy_stream(info.index), &config)
            }
            _ => Ok(Context(chosen)),
        }
    })
}
