//! Compiling kernels before their first launch.

use std::ffi::c_char;

use polydev::RunsOn;

use crate::context::Context;
use crate::ffi::{array, lasting, write_sized};
use crate::kernel::Kernel;
use crate::registry::get;
use crate::status::{Result, Status, call};

/// How a kernel will run. A launch that is too large for the device still goes to the host.
#[repr(C)]
pub struct Prepared {
    /// `sizeof(polydev_prepared)`.
    pub struct_size: usize,
    /// The language of the version that runs: `host` for the host version.
    pub version: *const c_char,
    /// Why it runs as it does.
    pub reason: *const c_char,
    /// False if the host runs it in the device's place.
    pub on_device: bool,
}

/// Compiles a kernel now, unless that has been done, and says how it will run. It fails where every
/// launch would. `out` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_prepare(
    context: *const Context,
    kernel: *const Kernel,
    out: *mut Prepared,
) -> Status {
    call(|| {
        let found = get(context)?.0.prepare(&get(kernel)?.current())?;
        if out.is_null() {
            return Ok(());
        }
        let prepared = Prepared {
            struct_size: 0,
            version: lasting(found.version.name()),
            reason: lasting(&found.reason),
            on_device: found.runs_on == RunsOn::Device,
        };
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(out, &prepared) }
    })
}

/// Compiles `count` kernels, on all cores. It tries them all, and reports the first that failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_prepare_all(
    context: *const Context,
    kernels: *const *mut Kernel,
    count: usize,
) -> Status {
    call(|| {
        // SAFETY: the caller gives that many.
        let handles = unsafe { array(kernels, count, "kernels")?.as_ref() };
        let kernels =
            handles.iter().map(|&it| Ok(get(it)?.current())).collect::<Result<Vec<_>>>()?;
        let outcomes = get(context)?.0.prepare_all(kernels.iter().map(|kernel| &**kernel));
        Ok(outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?)
    })
}
