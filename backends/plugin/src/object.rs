//! A plugin's objects. To the plugin all are `void *`, so each kind has a type of its own here, and
//! knows its device: a slot is given only what the plugin made for that purpose.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use polydev_core::vendor::{self, DeviceResult, Handle};

use crate::device::invalid;
use crate::library::Library;
use crate::progress::{Point, Progress};
use crate::table::Region;

/// An open device. It closes after its last object is released.
pub(crate) struct Opened {
    pub(crate) library: Arc<Library>,
    pub(crate) raw: *mut c_void,
    /// The plugin's signal handlers.
    pub(crate) _handlers: Handle,
}

pub(crate) type Release = Option<unsafe extern "C" fn(device: *mut c_void, object: *mut c_void)>;

/// One object of the plugin's, of the kind `K`.
pub(crate) struct Object<K> {
    pub(crate) raw: *mut c_void,
    pub(crate) kind: K,
    release: Release,
    device: Arc<Opened>,
}

/// Device memory of so many bytes.
pub(crate) struct Memory(pub(crate) usize);
/// Host memory that is pinned or registered.
pub(crate) struct Pinned;
pub(crate) struct Queue(pub(crate) Arc<Progress>);
pub(crate) struct Fence(pub(crate) Point);
pub(crate) struct Timestamp(pub(crate) Point);
pub(crate) struct Program;

// SAFETY: the header says that any thread may call any slot.
unsafe impl Send for Opened {}
// SAFETY: as above.
unsafe impl Sync for Opened {}
// SAFETY: as above.
unsafe impl<K: Send> Send for Object<K> {}
// SAFETY: as above.
unsafe impl<K: Sync> Sync for Object<K> {}

impl Opened {
    /// Owns the object that `make` writes to the address that it is given. `make` gives its kind.
    pub(crate) fn own<K: Any + Send + Sync>(
        self: &Arc<Self>,
        release: Release,
        make: impl FnOnce(&mut *mut c_void) -> DeviceResult<K>,
    ) -> DeviceResult<Handle> {
        let mut raw = null_mut();
        let kind = make(&mut raw)?;
        Ok(Handle::new(Object { raw, kind, release, device: self.clone() }))
    }

    /// The object in `handle`, if it is of the kind `K` and this device made it.
    #[inline]
    pub(crate) fn get<'a, K: Any>(&self, handle: &'a Handle) -> DeviceResult<&'a Object<K>> {
        let object = handle.get::<Object<K>>()?;
        let is_ours = std::ptr::eq(&*object.device, self);
        if is_ours { Ok(object) } else { Err(invalid("the handle belongs to another device")) }
    }

    #[inline]
    pub(crate) fn region(&self, region: vendor::Region<'_>) -> DeviceResult<Region> {
        let memory = self.get::<Memory>(region.memory)?;
        region.check_within(memory.kind.0)?;
        Ok(Region { memory: memory.raw, offset: region.offset, bytes: region.bytes })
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

impl<K> Drop for Object<K> {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the slot is the partner of the one that made the object.
            unsafe { release(self.device.raw, self.raw) };
        }
    }
}
