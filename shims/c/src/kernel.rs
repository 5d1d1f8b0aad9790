//! Defining kernels.

use std::ffi::{c_char, c_void};
use std::sync::{Arc, PoisonError, RwLock};

use polydev::{Error, HostCall, Language};
use smallvec::SmallVec;

use crate::context::capability;
use crate::ffi::{Release, UserData, array, text};
use crate::registry::{Object, create, get, remove};
use crate::status::{Result, Status, call, required};

/// One name, and a version for each language that its author wrote. It serves every context.
///
/// A device runs the version in its own language if there is one, else the WGSL. Where it can run
/// neither, the host runs the host version, or else the WGSL. A version is compiled at its first
/// launch, or by `polydev_prepare`.
pub struct Kernel(RwLock<Arc<polydev::Kernel>>);

impl Object for Kernel {
    const NAME: &str = "polydev_kernel";
}

impl Kernel {
    pub(crate) fn current(&self) -> Arc<polydev::Kernel> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Launches that have begun keep the kernel as it was.
fn change(kernel: *mut Kernel, edit: impl FnOnce(polydev::Kernel) -> polydev::Kernel) -> Result {
    let kernel = get(kernel)?;
    let mut current = kernel.0.write().unwrap_or_else(PoisonError::into_inner);
    let edited = Arc::new(edit((**current).clone()));
    let old = std::mem::replace(&mut *current, edited);
    // The old one may run a caller's release callback, which must not find the lock held.
    drop((current, old));
    Ok(())
}

/// Makes a kernel with no version yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_kernel_new(
    name: *const c_char,
    out: Option<&mut *mut Kernel>,
) -> Status {
    create(out, || {
        // SAFETY: the caller gives a C string.
        let name = unsafe { text(name, "name") }?;
        Ok(Kernel(Arc::new(polydev::Kernel::new(name)).into()))
    })
}

/// Frees it. Its queued launches go on.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_kernel_release(kernel: *mut Kernel) -> Status {
    call(|| remove(kernel))
}

/// Sets the version in `language`: `wgsl`, `cuda-c`, `ptx`, `opencl-c` or a plugin's own.
///
/// In WGSL, the arguments go to the bindings in the order of group and number, scalars to uniforms,
/// and the grid is rounded up to whole workgroups. The other languages take a pointer for each
/// memory argument and a value for each scalar, and nothing checks that they stay within them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_kernel_set_source(
    kernel: *mut Kernel,
    language: *const c_char,
    source: *const c_char,
) -> Status {
    // SAFETY: the caller gives C strings, and vouches for the source.
    call(|| unsafe {
        let (language, source) = (text(language, "language")?, text(source, "source")?);
        change(kernel, |kernel| kernel.source(Language::named(language), source))
    })
}

/// Sets WGSL that is compiled with no checks on indices, and with workgroup memory left as it is
/// found. The caller promises that every index is in range, that every loop ends, and that
/// workgroup memory is written before it is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_kernel_set_wgsl_unchecked(
    kernel: *mut Kernel,
    source: *const c_char,
) -> Status {
    // SAFETY: the caller gives a C string, and vouches for the source.
    call(|| unsafe {
        let source = text(source, "source")?;
        change(kernel, |kernel| kernel.wgsl_unchecked(source))
    })
}

/// Sets a version that is compiled already, in `language`: `cubin`, `opencl-binary` or a plugin's
/// own. It is tried before any source, and passed over by a device that it was not made for. The
/// bytes are copied, and must be well-formed, since drivers do not check them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_kernel_set_binary(
    kernel: *mut Kernel,
    language: *const c_char,
    binary: *const c_void,
    bytes: usize,
) -> Status {
    // SAFETY: the caller gives a C string and that many bytes, and vouches for them.
    call(|| unsafe {
        let (language, binary) =
            (text(language, "language")?, array(binary.cast::<u8>(), bytes, "binary")?);
        change(kernel, |kernel| kernel.binary(Language::named(language), binary.as_ref()))
    })
}

/// Keeps its WGSL from running on the host. A launch that the device cannot take is then
/// `POLYDEV_ERROR_UNSUPPORTED`, for a framework that has better CPU code of its own.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_kernel_set_device_only(kernel: *mut Kernel) -> Status {
    call(|| change(kernel, polydev::Kernel::device_only))
}

/// Names the function to launch, where that is not the kernel's name or a shader's only one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_kernel_set_entry_point(
    kernel: *mut Kernel,
    name: *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        let name = unsafe { text(name, "name") }?;
        change(kernel, |kernel| kernel.entry_point(name))
    })
}

/// Sets one of the shader's `override` constants, by its name or id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_kernel_set_constant(
    kernel: *mut Kernel,
    name: *const c_char,
    value: f64,
) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        let name = unsafe { text(name, "name") }?;
        change(kernel, |kernel| kernel.constant(name, value))
    })
}

/// Sets the workgroup size of the versions in a driver's own language. A shader states its own.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_kernel_set_workgroup_size(
    kernel: *mut Kernel,
    x: u32,
    y: u32,
    z: u32,
) -> Status {
    call(|| change(kernel, |kernel| kernel.workgroup_size([x, y, z])))
}

/// Says that a device needs the capability of that name, such as `f64`, to run it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_kernel_require(
    kernel: *mut Kernel,
    name: *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        let capability = unsafe { capability(name) }?;
        change(kernel, |kernel| kernel.requires(capability))
    })
}

/// One argument of a host kernel. None overlaps one that is written.
#[repr(C)]
pub struct HostArg {
    /// The memory or the scalar's bytes, or null if there are none.
    pub data: *mut c_void,
    /// How many bytes there are.
    pub bytes: usize,
    /// Whether the kernel may write them.
    pub writable: bool,
}

/// Does the work of the whole grid, whose three axes are in `grid`, and returns 0. Any other result
/// fails the launch. It must not throw, nor use its arguments' memories through polydev.
pub type HostKernel = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        args: *const HostArg,
        count: usize,
        grid: *const usize,
    ) -> i32,
>;

/// Sets the host version. `release`, unless null, gets `user` when that is no longer needed, even
/// if this call fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_kernel_set_host(
    kernel: *mut Kernel,
    function: HostKernel,
    user: *mut c_void,
    release: Release,
) -> Status {
    call(|| {
        let data = UserData { user, release };
        let function = required(function, "function")?;
        let run = move |call: &HostCall<'_>| {
            let (data, grid) = (&data, call.grid());
            let args = (0..call.arg_count()).map(|index| host_arg(call, index));
            let args = args.collect::<polydev::Result<SmallVec<[_; 8]>>>()?;
            // SAFETY: the caller gave the function and its pointer together.
            match unsafe { function(data.user, args.as_ptr(), args.len(), grid.as_ptr()) } {
                0 => Ok(()),
                code => Err(Error::InvalidArgument(format!("the host kernel returned {code}"))),
            }
        };
        change(kernel, |kernel| kernel.host(run))
    })
}

fn host_arg(call: &HostCall<'_>, index: usize) -> polydev::Result<HostArg> {
    let writable = call.is_writable(index);
    let memory = if writable {
        std::ptr::from_mut(call.write::<u8>(index)?)
    } else {
        std::ptr::from_ref(call.read::<u8>(index)?).cast_mut()
    };
    let data = if memory.is_empty() { std::ptr::null_mut() } else { memory.cast() };
    Ok(HostArg { data, bytes: memory.len(), writable })
}
