//! A plugin's objects, each of which knows how it is released.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use polydev_core::vendor::{self, DeviceResult, Handle, Queue};

use crate::library::Library;
use crate::table::Region;

/// An open device. It closes after its last object is released.
pub(crate) struct Opened {
    pub(crate) library: Arc<Library>,
    pub(crate) raw: *mut c_void,
}

pub(crate) type Release = Option<unsafe extern "C" fn(device: *mut c_void, object: *mut c_void)>;

/// Memory, a registration, a queue, a fence, a timestamp or a program.
struct Object {
    device: Arc<Opened>,
    raw: *mut c_void,
    release: Release,
}

// SAFETY: the header says that any thread may call any slot.
unsafe impl Send for Opened {}
// SAFETY: as above.
unsafe impl Sync for Opened {}
// SAFETY: as above.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

impl Opened {
    /// Owns the object that `make` writes to the address that it is given.
    pub(crate) fn own(
        self: &Arc<Self>,
        release: Release,
        make: impl FnOnce(&mut *mut c_void) -> DeviceResult<()>,
    ) -> DeviceResult<Handle> {
        let mut raw = null_mut();
        make(&mut raw)?;
        Ok(Handle::new(Object { device: self.clone(), raw, release }))
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        if let Some(close) = self.library.table.close {
            // SAFETY: the device is open, and has no objects left.
            unsafe { close(self.raw) };
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the slot is the partner of the one that made the object.
            unsafe { release(self.device.raw, self.raw) };
        }
    }
}

#[inline]
pub(crate) fn raw(handle: &Handle) -> DeviceResult<*mut c_void> {
    Ok(handle.get::<Object>()?.raw)
}

#[inline]
pub(crate) fn raw_queue(queue: Queue<'_>) -> DeviceResult<*mut c_void> {
    queue.map_or(Ok(null_mut()), raw)
}

#[inline]
pub(crate) fn region(region: vendor::Region<'_>) -> DeviceResult<Region> {
    Ok(Region { memory: raw(region.memory)?, offset: region.offset, bytes: region.bytes })
}
