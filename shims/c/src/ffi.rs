//! Reading C's arguments and writing its results.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use polydev::Native;

use crate::registry;
use crate::status::{Failure, Result, c_string, required};

/// # Safety
/// `text` is null, or ends with a NUL and lasts for `'a`.
pub(crate) unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    let text = required(NonNull::new(text.cast_mut()), name)?;
    // SAFETY: the caller vouches for it.
    let text = unsafe { CStr::from_ptr(text.as_ptr()) };
    text.to_str().map_err(|error| Failure::invalid(format!("`{name}` is not UTF-8: {error}")))
}

/// `count` items of the caller's. With none, the address may be null.
pub(crate) fn array<T>(first: *const T, count: usize, name: &str) -> Result<NonNull<[T]>> {
    if count == 0 {
        return Ok(NonNull::slice_from_raw_parts(NonNull::dangling(), 0));
    }
    let first = required(NonNull::new(first.cast_mut()), name)?;
    if registry::is_token(first.addr().get()) {
        return Err(Failure::invalid(format!("`{name}` is a device token, not a host address")));
    } else if count > isize::MAX as usize / size_of::<T>() || !first.is_aligned() {
        return Err(Failure::invalid(format!("`{name}` cannot hold {count} items at {first:p}")));
    }
    Ok(NonNull::slice_from_raw_parts(first, count))
}

/// Fills as much of the caller's struct as it and this library both know, except `struct_size`.
///
/// # Safety
/// `T` starts with that field, and `out` is null or has as many bytes as its field says.
pub(crate) unsafe fn write_sized<T>(out: *mut T, value: &T) -> Result {
    const FIELD: usize = size_of::<usize>();
    let out = required(NonNull::new(out), "out")?;
    // SAFETY: the caller vouches for the field.
    let size = unsafe { out.cast::<usize>().read() };
    if size <= FIELD || !size.is_multiple_of(FIELD) || size > 1 << 16 {
        return Err(Failure::invalid(format!(
            "`struct_size` is {size}; set it to the struct's `sizeof`"
        )));
    }
    let (from, to) = (NonNull::from(value).cast::<u8>(), out.cast::<u8>());
    // SAFETY: the bytes are within both structs.
    unsafe { to.add(FIELD).copy_from(from.add(FIELD), size.min(size_of::<T>()) - FIELD) };
    Ok(())
}

pub(crate) fn to_c(native: &Native) -> Result<*mut c_void> {
    match *native {
        Native::Address(address) => Ok(address as *mut c_void),
        Native::Pointer(pointer) => Ok(pointer),
        _ => Err(Failure::unsupported(
            "a native handle is unsupported on this backend, whose objects are not C's; \
             use polydev_launch and polydev_copy",
        )),
    }
}

/// A copy of `text` that lasts as long as the process. Each text is kept once.
pub(crate) fn lasting(text: &str) -> *const c_char {
    registry::write().strings.entry(text.into()).or_insert_with(|| c_string(text)).as_ptr()
}

/// Called once, on any thread, when polydev has finished with something of the caller's.
pub type Release = Option<unsafe extern "C" fn(user: *mut c_void)>;

/// A caller's pointer, which is released when this is dropped.
pub(crate) struct UserData {
    pub(crate) user: *mut c_void,
    pub(crate) release: Release,
}

// SAFETY: the header says that callbacks may run on any thread.
unsafe impl Send for UserData {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserData {}

impl Drop for UserData {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the caller gave the two together.
            unsafe { release(self.user) };
        }
    }
}
