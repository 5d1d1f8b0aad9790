//! Opening a device, and what can be asked of a whole context.

use std::ffi::c_char;

use polydev::Capability;

use crate::config::{Config, settings};
use crate::devices::DeviceInfo;
use crate::ffi::{text, write_sized};
use crate::registry::{Object, create, get, remove};
use crate::status::{Failure, Result, Status, call, required};

/// An open device.
pub struct Context(pub(crate) polydev::Context);

impl Object for Context {
    const NAME: &str = "polydev_context";
}

/// Opens the first device of `spec` that will open, such as `"cuda, opencl:1, host"`. Everything
/// else, and with a null `spec` the device too, is configured as by `polydev_config_load`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_open(
    spec: *const c_char,
    out: Option<&mut *mut Context>,
) -> Status {
    create(out, || {
        // SAFETY: the caller gives a C string.
        let spec = if spec.is_null() { "" } else { unsafe { text(spec, "spec") }? };
        Ok(Context(polydev::open(spec)?))
    })
}

/// Opens the device that `config` selects.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_open_config(
    config: *const Config,
    out: Option<&mut *mut Context>,
) -> Status {
    create(out, || Ok(Context(settings(config)?.open()?)))
}

/// Gives up the handle. The device closes when its last memory, stream and event are gone too.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_context_release(context: *mut Context) -> Status {
    call(|| remove(context))
}

/// Describes its device, with the capabilities that it uses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_context_get_info(
    context: *const Context,
    out: *mut DeviceInfo,
) -> Status {
    // SAFETY: the caller gives a sized struct.
    call(|| unsafe { write_sized(out, &DeviceInfo::of(get(context)?.0.info())) })
}

/// # Safety
/// `name` is null or a C string.
pub(crate) unsafe fn capability(name: *const c_char) -> Result<Capability> {
    // SAFETY: the contracts are the same.
    let name = unsafe { text(name, "capability") }?;
    name.parse().map_err(|error: polydev::UnknownName| Failure::invalid(error.to_string()))
}

/// Says whether it has the capability of that name, such as `pinned-memory`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_context_has(
    context: *const Context,
    name: *const c_char,
    out: Option<&mut bool>,
) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        *required(out, "out")? = get(context)?.0.capabilities().has(unsafe { capability(name) }?);
        Ok(())
    })
}

/// Waits for all work on all its streams.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_context_synchronize(context: *const Context) -> Status {
    call(|| Ok(get(context)?.0.synchronize()?))
}

/// Waits for all its work, then gives cached memory back to the driver.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_context_trim(context: *const Context) -> Status {
    call(|| Ok(get(context)?.0.trim()?))
}
