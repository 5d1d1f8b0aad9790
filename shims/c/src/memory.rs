//! Synced memory, by its handle.

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use polydev::{Head, SyncedMemory};

use crate::context::Context;
use crate::ffi::{array, text, write_sized};
use crate::registry::{Side, get, optional, remove};
use crate::status::{Result, Status, call, required};
use crate::storage::{Access, Memory};
use crate::stream::Stream;

/// Neither copy has been used.
pub const POLYDEV_HEAD_UNINITIALIZED: u32 = 0;
/// Some bytes are current only on the host, and none only on the device.
pub const POLYDEV_HEAD_HOST: u32 = 1;
/// Some bytes are current only on the device.
pub const POLYDEV_HEAD_DEVICE: u32 = 2;
/// Both copies are current.
pub const POLYDEV_HEAD_SYNCED: u32 = 3;

/// The state of a synced memory.
#[repr(C)]
pub struct MemoryInfo {
    /// `sizeof(polydev_memory_info)`.
    pub struct_size: usize,
    /// Its length.
    pub bytes: usize,
    /// The handle that it was made with, which may have been released since.
    pub context: *mut Context,
    /// A `POLYDEV_HEAD_` value.
    pub head: u32,
    /// Whether its host copy is pinned: what it got, and not what was asked for.
    pub is_pinned: bool,
}

/// The body of a function that makes memory. On an error the handle is null.
#[inline]
pub(crate) fn create(
    out: Option<&mut *mut Memory>,
    make: impl FnOnce() -> Result<Memory>,
) -> Status {
    call(|| {
        let out = required(out, "out")?;
        *out = std::ptr::null_mut();
        *out = Arc::new(make()?).publish();
        Ok(())
    })
}

/// Makes `bytes` zeros. Each copy is allocated at its first use.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_new(
    context: *const Context,
    bytes: usize,
    out: Option<&mut *mut Memory>,
) -> Status {
    create(out, || Ok(Memory::new(context, SyncedMemory::new(&get(context)?.0, bytes)?)))
}

/// Makes `bytes` zeros whose device copy is allocated now, so that a full device fails here and not
/// at a later use.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_new_reserved(
    context: *const Context,
    bytes: usize,
    out: Option<&mut *mut Memory>,
) -> Status {
    create(out, || {
        let buffer = polydev::DeviceBuffer::new(&get(context)?.0, bytes)?;
        Ok(Memory::new(context, SyncedMemory::from_buffer(buffer)?))
    })
}

/// Makes `bytes` zeros whose host copy is pinned. Where it cannot be, it is pageable, and a
/// degradation is recorded.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_new_pinned(
    context: *const Context,
    bytes: usize,
    out: Option<&mut *mut Memory>,
) -> Status {
    create(out, || Ok(Memory::new(context, SyncedMemory::pinned(&get(context)?.0, bytes)?)))
}

/// Frees it once its queued work has finished and its exports are released.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_release(memory: *mut Memory) -> Status {
    call(|| remove(memory))
}

/// Describes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_get_info(
    memory: *const Memory,
    out: *mut MemoryInfo,
) -> Status {
    call(|| {
        let memory = get(memory)?;
        let synced = memory.in_use().synced;
        let info = MemoryInfo {
            struct_size: 0,
            bytes: synced.len(),
            context: std::ptr::without_provenance_mut(memory.context_handle),
            head: match synced.head() {
                Head::Uninitialized => POLYDEV_HEAD_UNINITIALIZED,
                Head::Host => POLYDEV_HEAD_HOST,
                Head::Device => POLYDEV_HEAD_DEVICE,
                Head::Synced => POLYDEV_HEAD_SYNCED,
            },
            is_pinned: synced.is_pinned(),
        };
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(out, &info) }
    })
}

/// Names it in the timeline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_set_name(
    memory: *mut Memory,
    name: *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        let name = unsafe { text(name, "name") }?;
        get(memory)?.exclusively(|synced| {
            synced.set_name(name);
            Ok(())
        })
    })
}

/// Pins the host copy where it is. Where it cannot be, a degradation is recorded.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_pin(memory: *mut Memory) -> Status {
    call(|| get(memory)?.exclusively(SyncedMemory::pin).map(drop))
}

/// Readies some bytes on the host, waiting and downloading as needed, and gives their address, or
/// null for no bytes. The address is fixed until the memory or its host copy is freed. After any
/// other use of these bytes, call this again before touching them.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_host(
    memory: *mut Memory,
    offset: usize,
    bytes: usize,
    access: Access,
    out: Option<&mut *mut c_void>,
) -> Status {
    call(|| {
        let out = required(out, "out")?;
        *out = std::ptr::null_mut();
        *out = get(memory)?.host_address(offset, bytes, access)?.cast();
        Ok(())
    })
}

/// Readies some bytes on the device, and gives their device pointer, or null for no bytes. It is
/// fixed until the memory is freed, and `polydev_copy` and `polydev_launch` take it with any offset.
///
/// On CUDA it is a real address, for work on the context's default stream, and the memory never
/// spills. Elsewhere it is a token. After any other use of these bytes, call this again before
/// your own kernels touch them.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_device(
    memory: *mut Memory,
    offset: usize,
    bytes: usize,
    access: Access,
    out: Option<&mut *mut c_void>,
) -> Status {
    call(|| {
        let out = required(out, "out")?;
        *out = std::ptr::null_mut();
        *out = get(memory)?.device_address(offset, bytes, access)? as *mut c_void;
        Ok(())
    })
}

/// Gives a device pointer to its first byte that is a token on every backend, or null if it is
/// empty. This moves nothing, and the memory may still spill.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_token(
    memory: *const Memory,
    out: Option<&mut *mut c_void>,
) -> Status {
    call(|| {
        let out = required(out, "out")?;
        *out = std::ptr::null_mut();
        let memory = get(memory)?;
        let bytes = memory.in_use().synced.capacity();
        if bytes > 0 {
            *out = std::ptr::without_provenance_mut(memory.token(bytes)?);
        }
        Ok(())
    })
}

/// Copies some bytes out to `to`, and waits. Those that are current only on the device go straight
/// there, and stay stale in the host copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_read(
    memory: *const Memory,
    offset: usize,
    bytes: usize,
    to: *mut c_void,
    stream: *const Stream,
) -> Status {
    call(|| {
        let (memory, stream) = (get(memory)?, optional(stream)?);
        let in_use = memory.in_use_on(Side::Host);
        let from = in_use.read(offset, bytes, stream.as_deref())?;
        // SAFETY: the caller gives that many bytes.
        Ok(from.copy_to_slice(unsafe { array(to.cast::<u8>(), bytes, "to")?.as_mut() })?)
    })
}

/// Copies `from` into some bytes of the host copy. They are uploaded when the device needs them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_write(
    memory: *mut Memory,
    offset: usize,
    bytes: usize,
    from: *const c_void,
) -> Status {
    call(|| {
        let memory = get(memory)?;
        let in_use = memory.in_use_on(Side::Host);
        let mut to = in_use.write(offset, bytes, None)?;
        // SAFETY: the caller gives that many bytes.
        Ok(to.copy_from_slice(unsafe { array(from.cast::<u8>(), bytes, "from")?.as_ref() })?)
    })
}

/// Copies between memories of any contexts, on whichever side moves the fewest bytes. The ranges
/// may overlap. `stream` is of the context of `to`, or else of `from`.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_copy(
    to: *mut Memory,
    to_offset: usize,
    from: *const Memory,
    from_offset: usize,
    bytes: usize,
    stream: *const Stream,
) -> Status {
    call(|| {
        let (to, from, stream) = (get(to)?, get(from)?, optional(stream)?);
        copy((&to, to_offset), (&from, from_offset), bytes, stream.as_deref())
    })
}

pub(crate) fn copy(
    (to, to_offset): (&Memory, usize),
    (from, from_offset): (&Memory, usize),
    bytes: usize,
    stream: Option<&Stream>,
) -> Result {
    let overlap = std::ptr::eq(to, from) && to_offset.abs_diff(from_offset) < bytes;
    let (to, from) = (to.in_use(), from.in_use());
    let from_stream = stream.filter(|stream| stream.0.context() == from.synced.context());
    let to_stream =
        stream.filter(|it| from_stream.is_none() || it.0.context() == to.synced.context());
    let source = from.read(from_offset, bytes, from_stream)?;
    let mut destination = to.write(to_offset, bytes, to_stream)?;
    if !overlap {
        destination.copy_from(source)?;
    } else if to_offset != from_offset {
        let mut between = SyncedMemory::new(to.synced.context(), bytes)?;
        between.copy_from(source)?;
        destination.copy_from(&between)?;
    }
    Ok(())
}

/// Fills some bytes with copies of `pattern`, whose length divides theirs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_fill(
    memory: *mut Memory,
    offset: usize,
    bytes: usize,
    pattern: *const c_void,
    pattern_bytes: usize,
    stream: *const Stream,
) -> Status {
    call(|| {
        let (memory, stream) = (get(memory)?, optional(stream)?);
        // SAFETY: the caller gives that many bytes.
        let pattern = unsafe { array(pattern.cast::<u8>(), pattern_bytes, "pattern")?.as_ref() };
        Ok(memory.in_use().write(offset, bytes, stream.as_deref())?.fill_pattern(pattern)?)
    })
}

/// Starts uploading those of some bytes that are stale on the device. Later uses wait for it.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_prefetch(
    memory: *const Memory,
    offset: usize,
    bytes: usize,
    stream: *const Stream,
) -> Status {
    call(|| prefetch(memory, offset, bytes, stream, |slice, stream| slice.prefetch(stream)))
}

/// Starts downloading those of some bytes that are stale on the host. Later uses wait for it.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_prefetch_host(
    memory: *const Memory,
    offset: usize,
    bytes: usize,
    stream: *const Stream,
) -> Status {
    call(|| prefetch(memory, offset, bytes, stream, |slice, stream| slice.prefetch_host(stream)))
}

fn prefetch(
    memory: *const Memory,
    offset: usize,
    bytes: usize,
    stream: *const Stream,
    start: impl FnOnce(polydev::Slice<'_, u8>, &polydev::Stream) -> polydev::Result<()>,
) -> Result {
    let (memory, stream) = (get(memory)?, optional(stream)?);
    let in_use = memory.in_use();
    let stream = stream.map_or_else(|| in_use.synced.context().default_stream(), |it| it.0.clone());
    Ok(start(in_use.read(offset, bytes, None)?, &stream)?)
}
