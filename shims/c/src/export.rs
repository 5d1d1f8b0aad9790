//! Bytes that somebody else uses, unseen, until they say that they have finished.

use std::sync::Arc;

use polydev::{DeviceGuard, NativeMemory};

use crate::ffi::to_c;
use crate::registry::{Object, Side};
use crate::status::Result;
use crate::storage::{Access, Exported, Memory, POLYDEV_READ, range};
use crate::stream::Stream;

/// Some bytes of a memory whose native handle is out. It keeps that memory alive.
pub struct Export {
    /// It borrows from the two fields below.
    guard: Option<DeviceGuard<'static>>,
    memory: Arc<Memory>,
    _stream: Option<Arc<Stream>>,
    entry: Exported,
}

impl Object for Export {
    const NAME: &str = "polydev_export";
}

impl Export {
    pub(crate) fn on_host(
        memory: Arc<Memory>,
        offset: usize,
        bytes: usize,
        access: Access,
    ) -> Result<(Self, *mut u8)> {
        let address = memory.host_address(offset, bytes, access)?;
        let entry = entry(Side::Host, offset, bytes, access)?;
        memory.exports().push(entry.clone());
        Ok((Self { guard: None, memory, _stream: None, entry }, address))
    }

    pub(crate) fn on_device(
        memory: Arc<Memory>,
        offset: usize,
        bytes: usize,
        access: Access,
        stream: Option<Arc<Stream>>,
    ) -> Result<(Self, NativeMemory)> {
        let (entry, in_use) =
            (entry(Side::Device, offset, bytes, access)?, memory.in_use_on(Side::Device));
        let guard = in_use.device(offset, bytes, access, stream.as_deref())?;
        let native = match for_c(&guard) {
            Ok(native) => native,
            Err(failure) => {
                guard.cancel();
                return Err(failure);
            }
        };
        // SAFETY: the guard is dropped before the memory and the stream, and the entry keeps
        // `Memory::exclusively` away until then.
        let guard = unsafe { std::mem::transmute::<DeviceGuard<'_>, DeviceGuard<'static>>(guard) };
        if let Some(address) = native.address().filter(|_| memory.has_addresses && bytes > 0) {
            in_use.synced.keep_on_device();
            memory.claim(Side::Device, address as usize - offset, in_use.synced.capacity());
        }
        memory.exports().push(entry.clone());
        drop(in_use);
        Ok((Self { guard: Some(guard), memory, _stream: stream, entry }, native))
    }

    /// Ends an export that was never handed to the caller, and leaves the contents as they were.
    pub(crate) fn cancel(mut self) {
        if let Some(guard) = self.guard.take() {
            guard.cancel();
        }
    }
}

/// The guard's handles, if they are of a kind that C can use.
fn for_c(guard: &DeviceGuard<'_>) -> Result<NativeMemory> {
    // SAFETY: the header states the contract of the handles.
    let native = unsafe { guard.native() }?;
    to_c(&native.allocation).map(|_| native)
}

fn entry(side: Side, offset: usize, bytes: usize, access: Access) -> Result<Exported> {
    Ok(Exported { side, bytes: range(offset, bytes)?, writes: access != POLYDEV_READ })
}

impl Drop for Export {
    fn drop(&mut self) {
        self.guard = None;
        let mut exports = self.memory.exports();
        if let Some(at) = exports.iter().position(|entry| *entry == self.entry) {
            exports.swap_remove(at);
        }
    }
}
