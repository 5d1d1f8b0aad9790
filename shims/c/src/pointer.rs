//! Memory by its address, as C programs are used to having it.

use std::ffi::{c_char, c_void};
use std::ptr::without_provenance_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use polydev::SyncedMemory;

use crate::context::Context;
use crate::ffi::{array, lasting, write_sized};
use crate::memory::copy;
use crate::registry::{Side, get, is_token, locate, optional, remove};
use crate::status::{Failure, POLYDEV_ERROR_INVALID_HANDLE, Result, Status, call, required};
use crate::storage::{Memory, POLYDEV_OVERWRITE, POLYDEV_READ_WRITE};
use crate::stream::Stream;

/// polydev did not give this address out, or it has been freed.
pub const POLYDEV_POINTER_UNKNOWN: u32 = 0;
/// Ordinary host memory.
pub const POLYDEV_POINTER_PAGEABLE: u32 = 1;
/// Pinned host memory.
pub const POLYDEV_POINTER_PINNED: u32 = 2;
/// Device memory, by its address or its token. The host must not dereference it.
pub const POLYDEV_POINTER_DEVICE: u32 = 3;

/// What an address is, and whose. For an unknown one, every other field is zero.
#[repr(C)]
pub struct PointerInfo {
    /// `sizeof(polydev_pointer_info)`.
    pub struct_size: usize,
    /// A `POLYDEV_POINTER_` value.
    pub kind: u32,
    /// The id of its device, such as `cuda:0`.
    pub device: *const c_char,
    /// The handle that its memory was made with, which may have been released since.
    pub context: *mut Context,
    /// The memory that it lies in. This is the owner's handle, so do not release it.
    pub memory: *mut Memory,
    /// How far into that memory it is.
    pub offset: usize,
    /// How many bytes of that memory start at it.
    pub bytes: usize,
}

/// Describes any address. One that polydev does not know is not an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_pointer_get_info(
    pointer: *const c_void,
    out: *mut PointerInfo,
) -> Status {
    call(|| {
        // SAFETY: every field is a number or a pointer.
        let mut info: PointerInfo = unsafe { std::mem::zeroed() };
        info.kind = POLYDEV_POINTER_UNKNOWN;
        if let Some((memory, side, offset)) = locate::<Memory>(pointer.addr()) {
            let synced = memory.in_use().synced;
            info.kind = match side {
                Side::Device => POLYDEV_POINTER_DEVICE,
                Side::Host if synced.is_pinned() => POLYDEV_POINTER_PINNED,
                Side::Host => POLYDEV_POINTER_PAGEABLE,
            };
            info.device = lasting(&synced.context().info().id());
            info.context = without_provenance_mut(memory.context_handle);
            info.memory = without_provenance_mut(memory.handle.load(Relaxed));
            (info.offset, info.bytes) = (offset, synced.len() - offset);
        }
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(out, &info) }
    })
}

fn allocate(
    context: *const Context,
    bytes: usize,
    side: Side,
    out: Option<&mut *mut c_void>,
) -> Result {
    let out = required(out, "out")?;
    *out = std::ptr::null_mut();
    // Even an empty allocation has an address of its own to be freed by.
    let bytes = bytes.max(1);
    let make = if side == Side::Host { SyncedMemory::pinned } else { SyncedMemory::new };
    let mut memory = Memory::new(context, make(&get(context)?.0, bytes)?);
    memory.bare = true;
    let memory = Arc::new(memory);
    *out = match side {
        Side::Host => memory.host_address(0, bytes, POLYDEV_READ_WRITE)?.cast(),
        Side::Device => memory.device_address(0, bytes, POLYDEV_OVERWRITE)? as *mut c_void,
    };
    memory.publish();
    Ok(())
}

/// Allocates zeros in pinned host memory. Where that cannot be had, they are pageable, and a
/// degradation is recorded.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_alloc_host(
    context: *const Context,
    bytes: usize,
    out: Option<&mut *mut c_void>,
) -> Status {
    call(|| allocate(context, bytes, Side::Host, out))
}

/// Allocates zeros on the device, and gives a pointer like that of `polydev_memory_device`.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_alloc_device(
    context: *const Context,
    bytes: usize,
    out: Option<&mut *mut c_void>,
) -> Status {
    call(|| allocate(context, bytes, Side::Device, out))
}

/// Frees what `polydev_alloc_host` or `polydev_alloc_device` gave, once its work has finished. That
/// includes the caller's own work on the context's streams.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_free(pointer: *mut c_void) -> Status {
    call(|| match locate::<Memory>(pointer.addr()) {
        Some((memory, _, 0)) if memory.bare => {
            remove(std::ptr::without_provenance::<Memory>(memory.handle.load(Relaxed)))
        }
        _ => Err(Failure::new(
            POLYDEV_ERROR_INVALID_HANDLE,
            format!("{pointer:p} is not a live result of polydev_alloc_host or _device"),
        )),
    })
}

/// The memory and offset of a device pointer, or `None` for a host address.
fn on_device(pointer: *const c_void) -> Result<Option<(Arc<Memory>, usize)>> {
    match locate::<Memory>(pointer.addr()) {
        Some((memory, Side::Device, offset)) => Ok(Some((memory, offset))),
        None if is_token(pointer.addr()) => Err(Failure::new(
            POLYDEV_ERROR_INVALID_HANDLE,
            format!("the device token {pointer:p} was freed, or is past the end of its memory"),
        )),
        _ => Ok(None),
    }
}

/// The memory and offset of what must be a device pointer.
pub(crate) fn device_pointer(pointer: *const c_void) -> Result<(Arc<Memory>, usize)> {
    on_device(pointer)?.ok_or_else(|| {
        Failure::invalid(format!("{pointer:p} is not a live device pointer from polydev"))
    })
}

/// The holder of a real address goes on using it, so what was written through it, perhaps by a
/// fallback on the host, must be on the device and ahead of the default stream's later work. A bare
/// allocation's holder never says when it writes, so its host copy must not stay current either.
///
/// Call it after every use of a device pointer, and after a failed one too.
pub(crate) fn settle(memory: &Memory, offset: usize, bytes: usize) -> Result {
    if !memory.has_given_address() {
        return Ok(());
    }
    let in_use = memory.in_use();
    let mut part = in_use.write(offset, bytes, None)?;
    let outcome = part.reborrow().device_mut().map(drop);
    if outcome.is_err() && memory.bare {
        // The call has failed, so the old bytes will do. Its work must not land after the holder's.
        let _ = in_use.synced.context().synchronize();
        part.assume_written_on_device();
    }
    Ok(outcome?)
}

/// Copies between any two of: host addresses, and device pointers from polydev. The ranges may
/// overlap. When it returns, it has finished with the host's bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_copy(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    stream: *const Stream,
) -> Status {
    call(|| {
        let stream = optional(stream)?;
        let stream = stream.as_deref();
        if bytes == 0 {
            return Ok(());
        }
        let host = |pointer: *const c_void, name| {
            if let Some((memory, _, offset)) = locate::<Memory>(pointer.addr()) {
                memory.in_use().synced.slice(offset..offset.saturating_add(bytes))?;
            }
            array(pointer.cast::<u8>(), bytes, name)
        };
        match (on_device(to)?, on_device(from)?) {
            (Some((to, to_offset)), Some((from, from_offset))) => {
                let copied = copy((&to, to_offset), (&from, from_offset), bytes, stream);
                copied.and(settle(&to, to_offset, bytes))
            }
            (Some((to, offset)), None) => {
                let in_use = to.in_use();
                let mut destination = in_use.write(offset, bytes, stream)?;
                // SAFETY: the caller gives that many bytes.
                let source = unsafe { host(from, "from")?.as_ref() };
                let uploaded = destination.upload(source).map_err(Failure::from);
                uploaded.and(settle(&to, offset, bytes))
            }
            (None, Some((from, offset))) => {
                let in_use = from.in_use();
                let source = in_use.read(offset, bytes, stream)?;
                // SAFETY: the caller gives that many bytes.
                Ok(source.copy_to_slice(unsafe { host(to, "to")?.as_mut() })?)
            }
            (None, None) => {
                let (to, from) = (host(to, "to")?, host(from, "from")?);
                // SAFETY: the caller gives that many bytes.
                unsafe { to.cast::<u8>().copy_from(from.cast(), bytes) };
                Ok(())
            }
        }
    })
}

/// Fills `bytes` at a device pointer from polydev with copies of `pattern`, whose length divides
/// theirs. It does not wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_fill(
    to: *mut c_void,
    bytes: usize,
    pattern: *const c_void,
    pattern_bytes: usize,
    stream: *const Stream,
) -> Status {
    call(|| {
        let stream = optional(stream)?;
        if bytes == 0 {
            return Ok(());
        }
        let (to, offset) = device_pointer(to)?;
        // SAFETY: the caller gives that many bytes.
        let pattern = unsafe { array(pattern.cast::<u8>(), pattern_bytes, "pattern")?.as_ref() };
        let filled = to.in_use().write(offset, bytes, stream.as_deref())?.fill_pattern(pattern);
        filled.map_err(Failure::from).and(settle(&to, offset, bytes))
    })
}

/// The memory and the offset of `bytes` that are given by a handle, or else by a device pointer.
#[inline]
pub(crate) fn place_of(
    (context, handle): (&polydev::Context, *const Context),
    memory: *const Memory,
    data: *const c_void,
    offset: usize,
    bytes: usize,
) -> Result<(Arc<Memory>, usize)> {
    if !memory.is_null() {
        Ok((get(memory)?, offset))
    } else if bytes == 0 {
        Ok((Arc::new(Memory::new(handle, polydev::SyncedMemory::new(context, 0)?)), 0))
    } else {
        device_pointer(data).map(|(memory, start)| (memory, start.saturating_add(offset)))
    }
}
