//! Loading and launching kernels.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::CUjit_option::*;
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUdeviceptr, CUfunction, CUfunction_attribute, CUmodule};
use polydev_core::vendor::{Arg, Code, DeviceError, DeviceErrorKind, DeviceResult, Launch};
use polydev_core::{Language, Limits};
use smallvec::SmallVec;

use crate::context::{Context, call_in};
use crate::driver::{Driver, Raw, call};
use crate::error::{self, invalid};
use crate::grid::Shape;
use crate::memory::start;
use crate::nvrtc::Compiler;
use crate::queue::Stream;

type Arguments<T> = SmallVec<[T; 16]>;

pub(crate) struct Kernel {
    function: Raw<CUfunction>,
    /// The size of each parameter, if the driver can tell.
    parameters: Option<Vec<usize>>,
    /// Less than the device's limit if the kernel needs many registers.
    max_threads: u32,
    /// The most dynamic shared memory that the driver has been told to allow.
    shared_bytes: Mutex<usize>,
    /// What the driver was given.
    pub(crate) image: Vec<u8>,
    module: Module,
}

impl Kernel {
    pub(crate) fn compile(
        context: &Arc<Context>,
        compiler: &Result<Compiler, String>,
        code: &Code<'_>,
    ) -> DeviceResult<Self> {
        let name = c_string(code.entry_point, "entry point")?;
        Self::load(context, &name, image(compiler, code, &name)?)
    }

    /// # Safety
    /// As for `Device::load_binary`.
    pub(crate) unsafe fn load_binary(
        context: &Arc<Context>,
        code: &Code<'_>,
        binary: &[u8],
    ) -> DeviceResult<Self> {
        if ![Language::CUBIN, Language::CUDA_C].contains(code.language) {
            return Err(DeviceError::unsupported());
        }
        // The driver reads what it does not know as text.
        let image = [binary, b"\0"].concat();
        Self::load(context, &c_string(code.entry_point, "entry point")?, image).map_err(
            |mut error| {
                if error::is(&error, CUDA_ERROR_NO_BINARY_FOR_GPU) {
                    error.kind = DeviceErrorKind::Unsupported;
                }
                error
            },
        )
    }

    fn load(context: &Arc<Context>, name: &CStr, image: Vec<u8>) -> DeviceResult<Self> {
        let (driver, _current) = (context.driver, context.enter()?);
        let module = Module::load(context, &image)?;
        let function = module.function(name)?;
        let mut max_threads = 0;
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        // SAFETY: the function is alive, and the result has room.
        unsafe { call!(driver, cuFuncGetAttribute(&mut max_threads, attribute, function.0)) }?;
        let parameters = parameter_sizes(driver, function)?;
        let (max_threads, shared_bytes) = (max_threads as u32, Mutex::new(0));
        Ok(Self { function, parameters, max_threads, shared_bytes, image, module })
    }

    /// A kernel must ask for more than 48 KiB in all, and may have some of its own already.
    #[cold]
    fn allow_shared(&self, bytes: usize) -> DeviceResult<()> {
        let mut allowed = self.shared_bytes.lock().unwrap_or_else(PoisonError::into_inner);
        if bytes <= *allowed {
            return Ok(());
        }
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let (context, value) = (&self.module.context, bytes.try_into().unwrap_or(i32::MAX));
        // SAFETY: the function is alive.
        match unsafe { call_in!(context, cuFuncSetAttribute(self.function.0, attribute, value)) } {
            Err(error) if error::is(&error, CUDA_ERROR_INVALID_VALUE) => Err(invalid(format!(
                "the device has no room for {bytes} bytes of dynamic shared memory"
            ))),
            outcome => outcome.map(|()| *allowed = bytes),
        }
    }

    /// # Safety
    /// As for `Device::launch`.
    pub(crate) unsafe fn launch(
        &self,
        stream: &Stream,
        launch: &Launch<'_>,
        limits: &Limits,
    ) -> DeviceResult<()> {
        self.check_arguments(launch.args)?;
        let Shape { blocks: [x, y, z], threads: [tx, ty, tz] } =
            Shape::new(launch.grid, launch.workgroup, self.max_threads, limits)?;
        if launch.shared_bytes > 0 {
            self.allow_shared(launch.shared_bytes)?;
        }

        let mut addresses = Arguments::<CUdeviceptr>::new();
        for arg in launch.args {
            addresses.push(match *arg {
                Arg::Read(region) | Arg::Write(region) => start(region)?,
                Arg::Empty | Arg::Value(_) => 0,
            });
        }
        let pointers = launch.args.iter().zip(&addresses).map(|(arg, address)| match arg {
            Arg::Value(bytes) => bytes.as_ptr().cast(),
            _ => std::ptr::from_ref(address).cast(),
        });
        let mut pointers: Arguments<*const c_void> = pointers.collect();
        let (function, values, raw) = (self.function.0, pointers.as_mut_ptr().cast(), stream.raw.0);
        // SAFETY: the driver only reads the values, and before it returns. They match the
        // parameters: by the check above, or else by the promise of whoever made the kernel.
        unsafe {
            call_in!(
                stream.context,
                cuLaunchKernel(
                    function,
                    x,
                    y,
                    z,
                    tx,
                    ty,
                    tz,
                    launch.shared_bytes as u32,
                    raw,
                    values,
                    null_mut()
                )
            )
        }
    }

    fn check_arguments(&self, args: &[Arg<'_>]) -> DeviceResult<()> {
        let Some(parameters) = &self.parameters else { return Ok(()) };
        if args.len() != parameters.len() {
            let (takes, given) = (parameters.len(), args.len());
            return Err(invalid(format!("the kernel takes {takes} arguments, but got {given}")));
        }
        for (index, (arg, &takes)) in args.iter().zip(parameters).enumerate() {
            let (what, given) = match arg {
                Arg::Value(bytes) => ("a value", bytes.len()),
                _ => ("a pointer", size_of::<CUdeviceptr>()),
            };
            if given != takes {
                return Err(invalid(format!(
                    "argument {index} is {what} of {given} bytes, but the kernel takes {takes}"
                )));
            }
        }
        Ok(())
    }
}

fn image(
    compiler: &Result<Compiler, String>,
    code: &Code<'_>,
    name: &CStr,
) -> DeviceResult<Vec<u8>> {
    let text = c_string(code.text.trim_start_matches('\u{feff}'), "source")?;
    if *code.language == Language::PTX {
        // The driver would take it for a cubin, and follow its offsets past the end of the text.
        if text.as_bytes().starts_with(b"\x7fELF") {
            return Err(compile_error("the source is a binary, and not PTX".into()));
        }
        return Ok(text.into_bytes_with_nul());
    }
    if *code.language != Language::CUDA_C {
        return Err(DeviceError::unsupported());
    }
    let missing = |why: &String| DeviceError::new(DeviceErrorKind::Unsupported, why);
    compiler.as_ref().map_err(missing)?.compile(name, &text)
}

/// Not PTX, which the driver caches itself, nor source that may include a user's files.
pub(crate) fn is_cacheable(code: &Code<'_>) -> bool {
    let is_of_toolkit = |rest: &str| {
        rest.trim_start().strip_prefix('<').is_some_and(|it| !it.starts_with(['/', '.']))
    };
    let directives = code.text.lines().filter_map(|line| line.split_once('#'));
    let mut includes = directives.filter_map(|(_, rest)| rest.trim_start().strip_prefix("include"));
    *code.language == Language::CUDA_C && includes.all(is_of_toolkit)
}

fn c_string(text: &str, what: &str) -> DeviceResult<CString> {
    CString::new(text).map_err(|error| {
        compile_error(format!("the {what} has a NUL at byte {}", error.nul_position()))
    })
}

fn compile_error(message: String) -> DeviceError {
    DeviceError::new(DeviceErrorKind::Compile, message)
}

fn parameter_sizes(driver: &Driver, function: Raw<CUfunction>) -> DeviceResult<Option<Vec<usize>>> {
    let Some(get) = driver.get_param_info else { return Ok(None) };
    let mut sizes = Vec::new();
    loop {
        let mut size = 0;
        // SAFETY: the function is alive, and the results have room.
        let code = unsafe { get(function.0, sizes.len(), &mut 0, &mut size) };
        match driver.check("cuFuncGetParamInfo", code) {
            Ok(()) => sizes.push(size),
            // The index is past the last parameter.
            Err(error) if error::is(&error, CUDA_ERROR_INVALID_VALUE) => return Ok(Some(sizes)),
            Err(error) if error.kind == DeviceErrorKind::Unsupported => return Ok(None),
            Err(error) => return Err(error),
        }
    }
}

struct Module {
    context: Arc<Context>,
    raw: Raw<CUmodule>,
}

impl Module {
    /// The context must be current.
    fn load(context: &Arc<Context>, image: &[u8]) -> DeviceResult<Self> {
        let (mut raw, mut log) = (null_mut(), vec![0u8; 16 << 10]);
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len() - 1)];
        let (image, options, values) =
            (image.as_ptr().cast(), options.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the image is NVRTC's or ends in NUL, and each option has its value.
        match unsafe {
            call!(context.driver, cuModuleLoadDataEx(&mut raw, image, 2, options, values))
        } {
            Ok(()) => Ok(Self { context: context.clone(), raw: Raw(raw) }),
            Err(mut error) if is_bad_image(&error) => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                error.message = format!("{}\n{log}", error.message).trim_end().into();
                error.kind = DeviceErrorKind::Compile;
                Err(error)
            }
            Err(error) => Err(error),
        }
    }

    fn function(&self, name: &CStr) -> DeviceResult<Raw<CUfunction>> {
        let (mut function, driver) = (null_mut(), self.context.driver);
        // SAFETY: the module is alive, and the result has room.
        match unsafe {
            call!(driver, cuModuleGetFunction(&mut function, self.raw.0, name.as_ptr()))
        } {
            Err(error) if error::is(&error, CUDA_ERROR_NOT_FOUND) => Err(compile_error(format!(
                "the source has no kernel named {name:?}; in CUDA C, declare it \
                 `extern \"C\" __global__`"
            ))),
            result => result.map(|()| Raw(function)),
        }
    }
}

fn is_bad_image(error: &DeviceError) -> bool {
    let codes = [
        CUDA_ERROR_INVALID_IMAGE,
        CUDA_ERROR_INVALID_PTX,
        CUDA_ERROR_INVALID_SOURCE,
        CUDA_ERROR_NO_BINARY_FOR_GPU,
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    ];
    codes.into_iter().any(|code| error::is(error, code))
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the core drops a kernel only after its last launch has finished.
        self.context.release(|driver| unsafe { call!(driver, cuModuleUnload(self.raw.0)) });
    }
}
