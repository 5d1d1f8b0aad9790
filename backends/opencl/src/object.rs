//! Ownership of the driver's reference-counted objects.
//!
//! The wrappers of `opencl3` panic when a release fails, so these stand in for them.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cl3::types::cl_int;

/// `clRetain*` or `clRelease*` for one type of object.
type Count = unsafe fn(*mut c_void) -> Result<(), cl_int>;

/// One reference to an object of the driver.
pub(crate) struct Object {
    raw: *mut c_void,
    release: Count,
}

// SAFETY: every OpenCL call is thread-safe except setting a kernel's arguments, which is locked.
unsafe impl Send for Object {}
// SAFETY: as for `Send`.
unsafe impl Sync for Object {}

impl Object {
    /// Takes over the reference that creating `raw` gave.
    ///
    /// # Safety
    /// The caller owns that reference, and `release` is for the type of `raw`.
    pub(crate) unsafe fn own(raw: *mut c_void, release: Count) -> Self {
        Self { raw, release }
    }

    /// Adds a reference to somebody else's object.
    ///
    /// # Safety
    /// `raw` is alive, and both functions are for its type.
    pub(crate) unsafe fn share(
        raw: *mut c_void,
        retain: Count,
        release: Count,
    ) -> Result<Self, cl_int> {
        // SAFETY: the caller vouches for the object.
        unsafe { retain(raw) }.map(|()| Self { raw, release })
    }

    pub(crate) fn raw(&self) -> *mut c_void {
        self.raw
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the reference is ours. If the driver refuses, leaking it is all that is left.
        let _ = unsafe { (self.release)(self.raw) };
    }
}

/// Locks `mutex`. Nothing in this crate can be left half changed, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
