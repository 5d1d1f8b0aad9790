//! Holding data once: on the device, with no host copy beside it.

use std::ffi::{c_char, c_void};
use std::fs::File;

use polydev::SyncedMemory;

use crate::context::Context;
use crate::ffi::{array, text};
use crate::memory::create;
use crate::registry::{get, optional};
use crate::status::{Failure, Status, call};
use crate::storage::Memory;
use crate::stream::Stream;

/// Makes memory of the `bytes` at `offset` in the file at `path`, on the device and with no host
/// copy. A device that can do so maps them in place, and others get them through bounded staging.
///
/// Nothing may change those bytes of the file until the memory is freed. polydev never does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_from_file(
    context: *const Context,
    path: *const c_char,
    offset: u64,
    bytes: usize,
    out: Option<&mut *mut Memory>,
) -> Status {
    create(out, || {
        // SAFETY: the caller gives a C string.
        let (device, path) = (get(context)?, unsafe { text(path, "path") }?);
        let file = File::open(path)
            .map_err(|error| Failure::invalid(format!("cannot open `{path}`: {error}")))?;
        // SAFETY: the header asks the caller for the same promise.
        Ok(Memory::new(context, unsafe {
            SyncedMemory::from_file(&device.0, &file, offset, bytes)
        }?))
    })
}

/// Copies `from` into some bytes of the device copy, and makes no host copy. When it returns, it
/// has finished with `from`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_memory_upload(
    memory: *mut Memory,
    offset: usize,
    bytes: usize,
    from: *const c_void,
    stream: *const Stream,
) -> Status {
    call(|| {
        let (memory, stream) = (get(memory)?, optional(stream)?);
        // SAFETY: the caller gives that many bytes.
        let from = unsafe { array(from.cast::<u8>(), bytes, "from")?.as_ref() };
        Ok(memory.in_use().write(offset, bytes, stream.as_deref())?.upload(from)?)
    })
}

/// Brings all of it to the device, waits for that, and frees the host copy, whose addresses must
/// not be used again. A later access on the host downloads. With one copy for both sides, this does
/// nothing. It is `POLYDEV_ERROR_BUSY` while the memory is exported or in another call.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_memory_drop_host_copy(memory: *mut Memory) -> Status {
    call(|| {
        let memory = get(memory)?;
        if memory.bare {
            return Err(Failure::invalid("memory that is freed by its address keeps its copies"));
        }
        memory.drop_host_copy()
    })
}
