//! Compiling OpenCL C, and launching it.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use cl3::command_queue::enqueue_nd_range_kernel;
use cl3::error_codes::{
    CL_BUILD_PROGRAM_FAILURE, CL_INVALID_KERNEL_NAME, CL_INVALID_WORK_GROUP_SIZE,
};
use cl3::kernel::*;
use cl3::program::{
    CL_PROGRAM_BUILD_LOG, CL_PROGRAM_KERNEL_NAMES, build_program, create_program_with_source,
    get_program_build_info, get_program_info, release_program,
};
use cl3::types::{cl_kernel, cl_mem};
use polydev_core::Language;
use polydev_core::vendor::{Arg, Code, DeviceError, DeviceErrorKind, DeviceResult, Launch, Region};
use smallvec::SmallVec;

use crate::context::Context;
use crate::error::{Call, invalid};
use crate::memory::Memory;
use crate::object::{Object, lock};
use crate::parameter::Parameter;
use crate::queue::CommandQueue;

/// Keeps the parameters' types, and silences warnings, which some drivers print to standard error.
const BUILD_OPTIONS: &CStr = c"-cl-kernel-arg-info -w";

pub(crate) struct Kernel {
    /// Arguments are state on the object, so it is locked from the first until the launch is queued.
    object: Mutex<Object>,
    parameters: Vec<Parameter>,
    /// From the `reqd_work_group_size` attribute.
    required_workgroup: Option<[usize; 3]>,
    max_invocations: usize,
}

/// The sub-buffers of one launch, each with its region. Setting an argument does not retain it.
type Bound<'a> = SmallVec<[(Region<'a>, Arc<Object>); 8]>;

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
        let required = ask(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.to_vec_size();
        Ok(Self {
            object: Mutex::new(object),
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
        let kernel = lock(&self.object);
        for (index, (parameter, arg)) in (0..).zip(self.parameters.iter().zip(launch.args)) {
            let named = |fault| format!("argument {index} (`{}`) {fault}", parameter.declaration);
            parameter.check(arg).map_err(|fault| invalid(named(fault)))?;
            // SAFETY: the kernel is locked, and the argument is of the kind that it takes.
            unsafe { set_argument(kernel.raw(), index, arg, &mut bound) }.map_err(
                |mut error| {
                    error.message = named(format!("was refused: {}", error.message));
                    error
                },
            )?;
        }
        let local = workgroup.as_ref().map_or(null(), |size| size.as_ptr());
        // SAFETY: every argument is set, and the caller keeps their memory alive.
        let queued = queue.submit(context, |queue| unsafe {
            enqueue_nd_range_kernel(
                queue,
                kernel.raw(),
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

/// # Safety
/// No other thread uses `kernel`, and a value is not passed to a pointer.
unsafe fn set_argument<'a>(
    kernel: cl_kernel,
    index: u32,
    arg: &Arg<'a>,
    bound: &mut Bound<'a>,
) -> DeviceResult<()> {
    let buffer: cl_mem = match *arg {
        Arg::Value(bytes) => {
            // SAFETY: the driver copies the bytes.
            return unsafe { set_kernel_arg(kernel, index, bytes.len(), bytes.as_ptr().cast()) }
                .call("clSetKernelArg");
        }
        Arg::Empty => null_mut(),
        Arg::Read(region) | Arg::Write(region) => {
            let memory = region.memory.get::<Memory>()?;
            if let Some(address) = memory.address(region.offset) {
                // SAFETY: the address is within an allocation from `clSVMAlloc`.
                return unsafe { set_kernel_arg_svm_pointer(kernel, index, address) }
                    .call("clSetKernelArgSVMPointer");
            }
            bind(memory, region, bound)?
        }
    };
    // SAFETY: the buffer is null, or `bound` keeps it alive.
    unsafe { set_kernel_arg(kernel, index, size_of::<cl_mem>(), (&raw const buffer).cast()) }
        .call("clSetKernelArg")
}

/// One object may be passed twice, but two sub-buffers of the same bytes may not.
fn bind<'a>(memory: &Memory, region: Region<'a>, bound: &mut Bound<'a>) -> DeviceResult<cl_mem> {
    let key = |region: &Region<'_>| (&raw const *region.memory, region.offset, region.bytes);
    if let Some((_, view)) = bound.iter().find(|(earlier, _)| key(earlier) == key(&region)) {
        return Ok(view.raw());
    }
    let view = memory.view(region.offset..region.offset + region.bytes)?;
    let raw = view.raw();
    bound.push((region, view));
    Ok(raw)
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
    match build_program(raw, &[device], BUILD_OPTIONS, None, null_mut()) {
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
