//! The part of a framework that calls OpenCL itself.

use std::io::{Write, stderr};
use std::ptr::{from_ref, null, null_mut};

use cl3::command_queue::*;
use cl3::context::{create_context, release_context};
use cl3::device::{CL_DEVICE_TYPE_ALL, get_device_ids};
use cl3::event::release_event;
use cl3::kernel::{create_kernel, release_kernel, set_kernel_arg};
use cl3::memory::{
    CL_BUFFER_CREATE_TYPE_REGION, CL_MEM_COPY_HOST_PTR, create_buffer, create_sub_buffer,
};
use cl3::platform::get_platform_ids;
use cl3::program::{build_program, create_program_with_source, release_program};
use cl3::types::{cl_buffer_region, cl_command_queue, cl_context, cl_device_id, cl_mem};
use polydev::{Context, Kernel, Options};
use polydev_test_support::{open, skip};

/// A context and a queue that polydev did not make.
pub(crate) struct Framework {
    pub(crate) context: cl_context,
    pub(crate) queue: cl_command_queue,
}

impl Framework {
    /// `None` if OpenCL is skipped.
    pub(crate) fn new(queue_properties: u64) -> Option<Self> {
        open("opencl", &[])?;
        let devices = |platform| get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap();
        let device = get_platform_ids().unwrap().into_iter().flat_map(devices).next().unwrap();
        let context = create_context(&[device], null(), None, null_mut()).unwrap();
        #[allow(deprecated)]
        let queue = unsafe { create_command_queue(context, device, queue_properties) }.unwrap();
        Some(Self { context, queue })
    }

    pub(crate) fn adopt(&self) -> Context {
        let device = unsafe { polydev::opencl::adopt(self.queue) }.unwrap();
        Context::new(device, &Options::default()).unwrap()
    }

    pub(crate) fn buffer(&self, flags: u64, bytes: &[u8]) -> cl_mem {
        let (flags, host) = (flags | CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut().cast());
        unsafe { create_buffer(self.context, flags, bytes.len(), host) }.unwrap()
    }
}

impl Drop for Framework {
    fn drop(&mut self) {
        unsafe { release_command_queue(self.queue).and(release_context(self.context)) }.unwrap();
    }
}

pub(crate) fn read(queue: cl_command_queue, buffer: cl_mem, offset: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0u8; len];
    let to = bytes.as_mut_ptr().cast();
    let done =
        unsafe { enqueue_read_buffer(queue, buffer, CL_BLOCKING, offset, len, to, 0, null()) };
    unsafe { release_event(done.unwrap()) }.unwrap();
    bytes
}

/// Queues a fill, and neither flushes nor waits.
pub(crate) fn fill(queue: cl_command_queue, buffer: cl_mem, offset: usize, len: usize, byte: u8) {
    let pattern = from_ref(&byte).cast();
    let done = unsafe { enqueue_fill_buffer(queue, buffer, pattern, 1, offset, len, 0, null()) };
    unsafe { release_event(done.unwrap()) }.unwrap();
}

pub(crate) fn sub_buffer(parent: cl_mem, flags: u64, origin: usize, size: usize) -> cl_mem {
    let region = cl_buffer_region { origin, size };
    let region = from_ref(&region).cast();
    unsafe { create_sub_buffer(parent, flags, CL_BUFFER_CREATE_TYPE_REGION, region) }.unwrap()
}

/// Queues `to[i] = 2 * from[i]` over `count` bytes, and neither flushes nor waits.
pub(crate) fn double(queue: cl_command_queue, from: cl_mem, to: cl_mem, count: usize) {
    const SOURCE: &str = "kernel void twice(global const uchar *from, global uchar *to) {
        to[get_global_id(0)] = 2 * from[get_global_id(0)];
    }";
    let ask = |name| get_command_queue_info(queue, name).unwrap().to_ptr();
    let program = create_program_with_source(ask(CL_QUEUE_CONTEXT) as _, &[SOURCE]).unwrap();
    build_program(program, &[ask(CL_QUEUE_DEVICE) as cl_device_id], c"", None, null_mut()).unwrap();
    let kernel = create_kernel(program, c"twice").unwrap();
    unsafe {
        for (index, buffer) in [(0, from), (1, to)] {
            set_kernel_arg(kernel, index, size_of::<cl_mem>(), from_ref(&buffer).cast()).unwrap();
        }
        let done = enqueue_nd_range_kernel(queue, kernel, 1, null(), &count, null(), 0, null());
        release_event(done.unwrap())
            .and(release_kernel(kernel))
            .and(release_program(program))
            .unwrap();
    }
}

/// A kernel of polydev's that adds one to each byte.
pub(crate) fn increment() -> Kernel {
    let source = "kernel void increment(global uchar *x) { x[get_global_id(0)] += 1; }";
    unsafe { Kernel::new("increment").opencl_c(source) }
}

/// Opens the first device if it is PoCL's. On another driver the test is skipped, which is no
/// failure only in the second run of these tests, under Oclgrind.
pub(crate) fn pocl(settings: &[(&str, &str)]) -> Option<Context> {
    let ctx = open("opencl", settings)?;
    if ctx.info().driver.starts_with("Portable Computing Language") {
        return Some(ctx);
    } else if std::env::var_os("POLYDEV_TEST_OCLGRIND").is_none() {
        skip("PoCL", "the first OpenCL device is another driver's");
    }
    // Straight to the stream: the harness hides what a passing test prints.
    let _ = writeln!(stderr(), "SKIPPED: {} needs PoCL", std::thread::current().name().unwrap());
    None
}
