//! Compiling OpenCL C, and launching it.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use cl3::command_queue::enqueue_nd_range_kernel;
use cl3::error_codes::{
    CL_BUILD_PROGRAM_FAILURE, CL_INVALID_KERNEL_NAME, CL_INVALID_WORK_GROUP_SIZE,
};
use cl3::kernel::*;
use cl3::program::{
    CL_PROGRAM_BUILD_LOG, CL_PROGRAM_KERNEL_NAMES, build_program, create_program_with_source,
    get_program_build_info, get_program_info, release_program,
};
use polydev_core::Language;
use polydev_core::vendor::{Code, DeviceError, DeviceErrorKind, DeviceResult, Launch};

use crate::arguments::{Arguments, Bound};
use crate::context::Context;
use crate::error::{Call, invalid};
use crate::object::{Object, lock};
use crate::parameter::Parameter;
use crate::queue::CommandQueue;

/// Keeps the parameters' types, and silences warnings, which some drivers print to standard error.
const BUILD_OPTIONS: &CStr = c"-cl-kernel-arg-info -w";
/// Oclgrind's optimiser makes intrinsics that its interpreter lacks, and could hide a fault.
const OCLGRIND_OPTIONS: &CStr = c"-cl-kernel-arg-info -w -cl-opt-disable";

pub(crate) struct Kernel {
    /// Arguments are state on the object, so it is locked from the first until the launch is queued.
    arguments: Mutex<Arguments>,
    parameters: Vec<Parameter>,
    /// From the `reqd_work_group_size` attribute.
    required_workgroup: Option<[usize; 3]>,
    max_invocations: usize,
}

impl Kernel {
    pub(crate) fn compile(context: &Context, code: &Code<'_>) -> DeviceResult<Self> {
        if *code.language != Language::OPENCL_C {
            return Err(DeviceError::unsupported());
        }
        let program = build(context, code.text)?;
        let name = CString::new(code.entry_point).map_err(|_| CL_INVALID_KERNEL_NAME);
        let raw = match name.and_then(|name| create_kernel(program.raw(), &name)) {
            Err(CL_INVALID_KERNEL_NAME) => return Err(no_such_kernel(&program, code.entry_point)),
            result => result.call("clCreateKernel")?,
        };
        // SAFETY: the kernel is new. It keeps its program alive.
        let object = unsafe { Object::own(raw, release_kernel) };

        let count = get_kernel_info(raw, CL_KERNEL_NUM_ARGS).call("clGetKernelInfo")?.to_uint();
        let ask = |name| {
            get_kernel_work_group_info(raw, context.device.id(), name)
                .call("clGetKernelWorkGroupInfo")
        };
        // At the launch, a driver would say only that it is out of resources.
        let shared = ask(CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong();
        let limit = context.device.info.limits.max_workgroup_bytes;
        if shared > limit as u64 {
            let message =
                format!("it needs {shared} bytes of local memory, and the device has {limit}");
            return Err(DeviceError::new(DeviceErrorKind::Compile, message));
        }
        let required = ask(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.to_vec_size();
        Ok(Self {
            arguments: Mutex::new(Arguments::new(object, count as usize)),
            parameters: (0..count).map(|index| Parameter::of(raw, index)).collect(),
            required_workgroup: required.try_into().ok().filter(|size| *size != [0; 3]),
            max_invocations: ask(CL_KERNEL_WORK_GROUP_SIZE)?.to_size(),
        })
    }

    /// # Safety
    /// As for `Device::launch`.
    pub(crate) unsafe fn launch(
        &self,
        context: &Context,
        queue: &CommandQueue,
        launch: &Launch<'_>,
    ) -> DeviceResult<()> {
        if launch.args.len() != self.parameters.len() {
            let (wanted, given) = (self.parameters.len(), launch.args.len());
            return Err(invalid(format!(
                "the kernel takes {wanted} arguments, and was given {given}"
            )));
        }
        let grid = launch.grid;
        let workgroup = launch.workgroup.map(|size| size.map(|side| side as usize));
        let workgroup = workgroup.or(self.required_workgroup);
        let axes = grid.iter().rposition(|&side| side > 1).map_or(1, |last| last as u32 + 1);

        let mut bound = Bound::new();
        let mut arguments = lock(&self.arguments);
        for (index, (parameter, arg)) in self.parameters.iter().zip(launch.args).enumerate() {
            let named = |fault| format!("argument {index} (`{}`) {fault}", parameter.declaration);
            parameter.check(arg).map_err(|fault| invalid(named(fault)))?;
            // SAFETY: the argument is of the kind that it takes.
            unsafe { arguments.set(index, arg, &mut bound) }.map_err(|mut error| {
                error.message = named(format!("was refused: {}", error.message));
                error
            })?;
        }
        let local = workgroup.as_ref().map_or(null(), |size| size.as_ptr());
        // SAFETY: every argument is set, and the caller keeps their memory alive.
        let queued = queue.submit(context, |queue| unsafe {
            enqueue_nd_range_kernel(
                queue,
                arguments.kernel(),
                axes,
                null(),
                grid.as_ptr(),
                local,
                0,
                null(),
            )
        });
        match (queued, workgroup) {
            (Err(code @ CL_INVALID_WORK_GROUP_SIZE), Some(size)) => {
                Err(self.bad_workgroup(size, grid).with_code(code))
            }
            _ => queued.call("clEnqueueNDRangeKernel"),
        }
    }

    fn bad_workgroup(&self, size: [usize; 3], grid: [usize; 3]) -> DeviceError {
        let rule = match self.required_workgroup {
            Some(required) => format!("be {required:?}"),
            None => format!("have at most {} invocations", self.max_invocations),
        };
        invalid(format!(
            "the workgroup is {size:?}; for this kernel it must {rule} and divide the grid {grid:?}"
        ))
    }
}

fn build(context: &Context, text: &str) -> DeviceResult<Object> {
    if text.contains('\0') {
        return Err(DeviceError::new(DeviceErrorKind::Compile, "the source holds a NUL byte"));
    }
    // A length of zero would tell the driver to look for a terminator.
    let text = if text.is_empty() { "\n" } else { text };
    let raw =
        create_program_with_source(context.raw(), &[text]).call("clCreateProgramWithSource")?;
    // SAFETY: the program is new.
    let program = unsafe { Object::own(raw, release_program) };
    let device = context.device.id();
    let oclgrind = context.device.info.driver.contains("Oclgrind");
    let options = if oclgrind { OCLGRIND_OPTIONS } else { BUILD_OPTIONS };
    match build_program(raw, &[device], options, None, null_mut()) {
        Err(code @ CL_BUILD_PROGRAM_FAILURE) => {
            let log = get_program_build_info(raw, device, CL_PROGRAM_BUILD_LOG);
            let log = log.map_or_else(|_| "the driver gave no build log".into(), String::from);
            Err(DeviceError::new(DeviceErrorKind::Compile, log.trim()).with_code(code))
        }
        result => result.call("clBuildProgram").map(|()| program),
    }
}

fn no_such_kernel(program: &Object, name: &str) -> DeviceError {
    let names = get_program_info(program.raw(), CL_PROGRAM_KERNEL_NAMES).map(String::from);
    let names = names.ok().filter(|names| !names.is_empty());
    let names = names.map_or_else(|| "none".into(), |names| names.replace(';', ", "));
    let message = format!("the source has no kernel `{}`; it has {names}", name.escape_debug());
    DeviceError::new(DeviceErrorKind::Compile, message)
}
