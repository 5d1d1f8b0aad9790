//! Building programs from OpenCL C or from binaries.

use std::ffi::CString;
use std::ptr::null_mut;

use cl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BINARY, CL_INVALID_VALUE};
use cl3::program::*;
use polydev_core::Language;
use polydev_core::vendor::{Code, DeviceError, DeviceErrorKind, DeviceResult};

use crate::context::Context;
use crate::error::Call;
use crate::object::Object;

pub(crate) struct Program(pub(crate) Object);

/// The first two keep the parameters' types, and silence warnings, which some drivers print.
fn options(context: &Context, code: &Code<'_>) -> String {
    let mut options = String::from("-cl-kernel-arg-info -w");
    // Oclgrind's optimiser makes intrinsics that its interpreter lacks, and could hide a fault.
    if context.device.info.driver.contains("Oclgrind") {
        options += " -cl-opt-disable";
    }
    if code.uses_subgroups {
        options += context.device.subgroup_standard;
    }
    options
}

/// `None` for source that may include files, which could change.
pub(crate) fn describe_compiler(context: &Context, code: &Code<'_>) -> Option<String> {
    let mut directives = code.text.lines().filter_map(|line| line.split_once('#'));
    let includes = directives.any(|(_, rest)| rest.trim_start().starts_with("include"));
    (!includes).then(|| format!("{} {}", context.device.version, options(context, code)))
}

impl Program {
    pub(crate) fn compile(context: &Context, code: &Code<'_>) -> DeviceResult<Self> {
        if *code.language != Language::OPENCL_C {
            return Err(DeviceError::unsupported());
        } else if code.text.contains('\0') {
            return Err(DeviceError::new(DeviceErrorKind::Compile, "the source holds a NUL byte"));
        }
        // A length of zero would tell the driver to look for a terminator.
        let text = if code.text.is_empty() { "\n" } else { code.text };
        let raw =
            create_program_with_source(context.raw(), &[text]).call("clCreateProgramWithSource")?;
        // SAFETY: the program is new.
        Self(unsafe { Object::own(raw, release_program) }).build(context, code)
    }

    /// # Safety
    /// As for `Device::load_binary`.
    pub(crate) unsafe fn load(
        context: &Context,
        code: &Code<'_>,
        binary: &[u8],
    ) -> DeviceResult<Self> {
        if ![Language::OPENCL_BINARY, Language::OPENCL_C].contains(code.language) {
            return Err(DeviceError::unsupported());
        }
        // SAFETY: the caller vouches for the binary.
        let raw = match unsafe {
            create_program_with_binary(context.raw(), &[context.device.id()], &[binary])
        } {
            Err(code @ (CL_INVALID_BINARY | CL_INVALID_VALUE)) => {
                let message = "the binary is not for this driver and device";
                return Err(DeviceError::new(DeviceErrorKind::Unsupported, message).with_code(code));
            }
            made => made.call("clCreateProgramWithBinary")?,
        };
        // SAFETY: the program is new.
        Self(unsafe { Object::own(raw, release_program) }).build(context, code)
    }

    fn build(self, context: &Context, code: &Code<'_>) -> DeviceResult<Self> {
        let (raw, device) = (self.0.raw(), context.device.id());
        let options = CString::new(options(context, code)).unwrap_or_default();
        match build_program(raw, &[device], &options, None, null_mut()) {
            Err(code @ CL_BUILD_PROGRAM_FAILURE) => {
                let log = get_program_build_info(raw, device, CL_PROGRAM_BUILD_LOG);
                let log = log.map_or_else(|_| "the driver gave no build log".into(), String::from);
                Err(DeviceError::new(DeviceErrorKind::Compile, log.trim()).with_code(code))
            }
            result => result.call("clBuildProgram").map(|()| self),
        }
    }

    /// An adopted context may have other devices, for which it was not built.
    pub(crate) fn binary(&self) -> DeviceResult<Vec<u8>> {
        let binaries =
            get_program_info(self.0.raw(), CL_PROGRAM_BINARIES).call("clGetProgramInfo")?;
        binaries
            .to_vec_vec_uchar()
            .into_iter()
            .find(|it| !it.is_empty())
            .ok_or_else(DeviceError::unsupported)
    }

    pub(crate) fn no_such_kernel(&self, name: &str) -> DeviceError {
        let names = get_program_info(self.0.raw(), CL_PROGRAM_KERNEL_NAMES).map(String::from);
        let names = names.ok().filter(|names| !names.is_empty());
        let names = names.map_or_else(|| "none".into(), |names| names.replace(';', ", "));
        let message = format!("the source has no kernel `{}`; it has {names}", name.escape_debug());
        DeviceError::new(DeviceErrorKind::Compile, message)
    }
}
