//! A program's kernel, and launching it.

use std::ffi::CString;
use std::ptr::null;
use std::sync::Mutex;

use cl3::command_queue::enqueue_nd_range_kernel;
use cl3::error_codes::{CL_INVALID_KERNEL_NAME, CL_INVALID_WORK_GROUP_SIZE};
use cl3::kernel::*;
use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult, Launch};

use crate::arguments::{Arguments, Bound};
use crate::context::Context;
use crate::error::{Call, invalid};
use crate::object::{Object, lock};
use crate::parameter::Parameter;
use crate::program::Program;
use crate::queue::CommandQueue;

pub(crate) struct Kernel {
    /// Arguments are state on the object, so it is locked from the first until the launch is queued.
    arguments: Mutex<Arguments>,
    parameters: Vec<Parameter>,
    /// From the `reqd_work_group_size` attribute.
    required_workgroup: Option<[usize; 3]>,
    max_invocations: usize,
    /// The local memory that is left beside its own.
    spare_shared_bytes: usize,
    pub(crate) program: Program,
}

impl Kernel {
    pub(crate) fn new(
        context: &Context,
        program: Program,
        entry_point: &str,
    ) -> DeviceResult<Self> {
        let name = CString::new(entry_point).map_err(|_| CL_INVALID_KERNEL_NAME);
        let raw = match name.and_then(|name| create_kernel(program.0.raw(), &name)) {
            Err(CL_INVALID_KERNEL_NAME) => return Err(program.no_such_kernel(entry_point)),
            result => result.call("clCreateKernel")?,
        };
        // SAFETY: the kernel is new.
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
            spare_shared_bytes: limit - shared as usize,
            program,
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
        let takes_shared =
            launch.shared_bytes > 0 && self.parameters.last().is_some_and(Parameter::is_local);
        let (wanted, given) =
            (self.parameters.len() - usize::from(takes_shared), launch.args.len());
        if takes_shared && launch.shared_bytes > self.spare_shared_bytes {
            let (bytes, most) = (launch.shared_bytes, self.spare_shared_bytes);
            return Err(invalid(format!(
                "the device has room for {most} bytes of dynamic shared memory, and not {bytes}"
            )));
        } else if given != wanted {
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
        if takes_shared {
            // SAFETY: the kernel is locked, and that parameter is a `local` pointer.
            unsafe {
                set_kernel_arg(arguments.kernel(), wanted as u32, launch.shared_bytes, null())
            }
            .call("clSetKernelArg")?;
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
