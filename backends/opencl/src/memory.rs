//! Device, pinned, unified and imported memory.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use cl3::command_queue::{
    enqueue_map_buffer, enqueue_migrate_mem_object, enqueue_unmap_mem_object,
};
use cl3::memory::*;
use cl3::types::{CL_NON_BLOCKING, cl_mem, cl_mem_flags};
use polydev_core::vendor::{
    DeviceError, DeviceErrorKind, DeviceResult, Handle, HostAllocation, Native, Region,
};
use polydev_core::{Capability, DeviceKind};

use crate::context::Context;
use crate::error::{Call, invalid};
use crate::object::Object;
use crate::view::Views;

/// The longest wait for a command that makes new memory usable.
const ALLOCATION_PATIENCE: Duration = Duration::from_secs(30);
/// The longest wait for an unmap. Past it the driver frees the memory in its own time.
const FREE_PATIENCE: Duration = Duration::from_millis(100);

/// Memory that commands can use. The fields are in the order in which they must be dropped.
pub(crate) struct Memory {
    views: Views,
    buffer: Arc<Object>,
    bytes: usize,
    /// The buffer that `buffer` is part of, and where. A sub-buffer cannot have sub-buffers.
    parent: Option<(Object, usize)>,
    shared: Option<SharedVirtualMemory>,
}

impl Memory {
    fn new(buffer: Object, bytes: usize) -> Self {
        Self { views: Views::new(), buffer: Arc::new(buffer), bytes, parent: None, shared: None }
    }

    pub(crate) fn buffer(&self) -> &Arc<Object> {
        &self.buffer
    }

    /// Where `region` starts, if this is unified memory. The driver does not check an address.
    pub(crate) fn address(&self, region: Region<'_>) -> DeviceResult<Option<*mut c_void>> {
        region.check_within(self.bytes)?;
        let shared = self.shared.as_ref();
        Ok(shared.map(|shared| shared.address.as_ptr().wrapping_byte_add(region.offset)))
    }

    /// A buffer of exactly `range`, which starts at a multiple of the binding alignment.
    pub(crate) fn view(&self, range: Range<usize>) -> DeviceResult<Arc<Object>> {
        if range == (0..self.bytes) {
            return Ok(self.buffer.clone());
        }
        let (root, origin) =
            self.parent.as_ref().map_or((&*self.buffer, 0), |(root, at)| (root, *at));
        // SAFETY: `self` keeps that buffer alive.
        unsafe { self.views.get(root.raw(), origin + range.start..origin + range.end) }
    }
}

/// A region as a command takes it.
pub(crate) struct Operand {
    pub(crate) buffer: Arc<Object>,
    pub(crate) offset: usize,
}

impl Operand {
    pub(crate) fn of(context: &Context, region: Region<'_>) -> DeviceResult<Self> {
        Self::within(cover(context, region), region)
    }

    /// The two ends of a copy. A copy between overlapping sub-buffers is undefined even when the
    /// bytes are disjoint, so such ends share one.
    pub(crate) fn pair(context: &Context, a: Region<'_>, b: Region<'_>) -> DeviceResult<[Self; 2]> {
        let (first, second) = (cover(context, a), cover(context, b));
        if std::ptr::eq(a.memory, b.memory) && first.start < second.end && second.start < first.end
        {
            let both = first.start.min(second.start)..first.end.max(second.end);
            let offset = b.offset - both.start;
            let first = Self::within(both, a)?;
            let buffer = first.buffer.clone();
            return Ok([first, Self { buffer, offset }]);
        }
        Ok([Self::within(first, a)?, Self::within(second, b)?])
    }

    fn within(cover: Range<usize>, region: Region<'_>) -> DeviceResult<Self> {
        let offset = region.offset - cover.start;
        Ok(Self { buffer: region.memory.get::<Memory>()?.view(cover)?, offset })
    }
}

/// The smallest range that holds `region` and can be a sub-buffer.
fn cover(context: &Context, region: Region<'_>) -> Range<usize> {
    let alignment = context.device.info.limits.binding_alignment;
    region.offset & !(alignment - 1)..region.offset + region.bytes
}

/// Drivers allocate at first use, where a refusal comes too late, and PoCL aborts. So this makes
/// them commit now.
pub(crate) fn allocate(context: &Context, bytes: usize) -> DeviceResult<Memory> {
    if context.device.info.kind == DeviceKind::Software {
        return Ok(Memory::new(buffer(context, CL_MEM_ALLOC_HOST_PTR, bytes)?, bytes));
    }
    let buffer = buffer(context, 0, bytes)?;
    let flags = CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    // SAFETY: the buffer is alive, and the driver keeps it so for the command.
    context.chore("clEnqueueMigrateMemObjects", ALLOCATION_PATIENCE, |queue| unsafe {
        enqueue_migrate_mem_object(queue, 1, &buffer.raw(), flags, 0, null())
    })?;
    Ok(Memory::new(buffer, bytes))
}

pub(crate) fn buffer(context: &Context, flags: cl_mem_flags, bytes: usize) -> DeviceResult<Object> {
    // SAFETY: there is no host memory.
    unsafe { buffer_at(context, flags, bytes, null_mut()) }
}

/// # Safety
/// `host` is null, or the address of `bytes` that outlive the buffer.
unsafe fn buffer_at(
    context: &Context,
    flags: cl_mem_flags,
    bytes: usize,
    host: *mut c_void,
) -> DeviceResult<Object> {
    // SAFETY: the context is alive, the caller vouches for the memory, and the buffer is new.
    unsafe {
        let raw = create_buffer(context.raw(), CL_MEM_READ_WRITE | flags, bytes, host);
        Ok(Object::own(raw.allocation("clCreateBuffer")?, release_mem_object))
    }
}

/// A buffer in host memory that stays mapped, and that no command but the unmap ever names.
struct Pinned {
    buffer: Object,
    address: *mut c_void,
    context: Arc<Context>,
}

// SAFETY: the address is only passed back to the driver, which any thread may do.
unsafe impl Send for Pinned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pinned {}

pub(crate) fn allocate_pinned(
    context: &Arc<Context>,
    bytes: usize,
) -> DeviceResult<HostAllocation> {
    let buffer = buffer(context, CL_MEM_ALLOC_HOST_PTR, bytes)?;
    let mut pinned = Pinned { buffer, address: null_mut(), context: context.clone() };
    let (raw, access) = (pinned.buffer.raw(), CL_MAP_READ | CL_MAP_WRITE);
    // SAFETY: the buffer is alive and of that size.
    context.chore("clEnqueueMapBuffer", ALLOCATION_PATIENCE, |queue| unsafe {
        let address = &mut pinned.address;
        enqueue_map_buffer(queue, raw, CL_NON_BLOCKING, access, 0, bytes, address, 0, null())
    })?;
    let address =
        NonNull::new(pinned.address.cast()).ok_or_else(|| refused("clEnqueueMapBuffer"))?;
    // SAFETY: the map has finished, and lasts until the handle is dropped.
    Ok(unsafe { HostAllocation::sized(Handle::new(pinned), address, bytes) })
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if !self.address.is_null() {
            // SAFETY: the address is this buffer's mapping, which nobody uses any more.
            let _ = self.context.chore("clEnqueueUnmapMemObject", FREE_PATIENCE, |queue| unsafe {
                enqueue_unmap_mem_object(queue, self.buffer.raw(), self.address, 0, null())
            });
        }
    }
}

/// A fine-grained allocation from `clSVMAlloc`.
struct SharedVirtualMemory {
    address: NonNull<c_void>,
    context: Arc<Context>,
}

// SAFETY: the core orders all accesses to the memory behind the address.
unsafe impl Send for SharedVirtualMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for SharedVirtualMemory {}

pub(crate) fn allocate_unified(
    context: &Arc<Context>,
    bytes: usize,
) -> DeviceResult<HostAllocation> {
    if !context.device.info.capabilities.has(Capability::UnifiedMemory) {
        return Err(DeviceError::unsupported());
    }
    let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
    // SAFETY: the context is alive, and its device has fine-grained buffers.
    let address = unsafe { svm_alloc(context.raw(), flags, bytes, 0) };
    let address = address.ok().and_then(NonNull::new).ok_or_else(|| refused("clSVMAlloc"))?;
    let shared = SharedVirtualMemory { address, context: context.clone() };
    // SAFETY: `Memory` drops the buffer before the allocation.
    let buffer = unsafe { buffer_at(context, CL_MEM_USE_HOST_PTR, bytes, address.as_ptr()) }?;
    let memory = Memory { shared: Some(shared), ..Memory::new(buffer, bytes) };
    // SAFETY: the handle owns the allocation, which needs no mapping.
    Ok(unsafe { HostAllocation::sized(Handle::new(memory), address.cast(), bytes) })
}

/// A driver for the CPU works on the host's memory where it is. Others may keep a copy of it.
///
/// # Safety
/// As for [`polydev_core::vendor::Device::wrap_host`].
pub(crate) unsafe fn wrap_host(
    context: &Context,
    host: NonNull<u8>,
    bytes: usize,
) -> DeviceResult<HostAllocation> {
    if context.device.info.kind != DeviceKind::Software {
        return Err(DeviceError::unsupported());
    }
    // SAFETY: the caller vouches for the memory.
    unsafe {
        let buffer = buffer_at(context, CL_MEM_USE_HOST_PTR, bytes, host.as_ptr().cast())?;
        Ok(HostAllocation::sized(Handle::new(Memory::new(buffer, bytes)), host, bytes))
    }
}

impl Drop for SharedVirtualMemory {
    fn drop(&mut self) {
        // SAFETY: the address is from this context, and the core has waited for its last use.
        let _ = unsafe { svm_free(self.context.raw(), self.address.as_ptr()) };
    }
}

fn refused(call: &str) -> DeviceError {
    DeviceError::new(DeviceErrorKind::OutOfMemory, format!("{call} gave no memory"))
}

/// # Safety
/// A pointer in `native` is null or a live `cl_mem`.
pub(crate) unsafe fn import(
    context: &Context,
    native: &Native,
    bytes: usize,
) -> DeviceResult<Memory> {
    const RESTRICTIONS: cl_mem_flags = CL_MEM_READ_ONLY
        | CL_MEM_WRITE_ONLY
        | CL_MEM_HOST_READ_ONLY
        | CL_MEM_HOST_WRITE_ONLY
        | CL_MEM_HOST_NO_ACCESS;

    let Some(raw) = native.pointer().filter(|raw| !raw.is_null()) else {
        return Err(invalid("OpenCL memory is a cl_mem other than null"));
    };
    let ask = |name| get_mem_object_info(raw, name).call("clGetMemObjectInfo");
    if ask(CL_MEM_CONTEXT)?.to_ptr() != context.raw() as isize {
        return Err(invalid("the cl_mem is of another context; adopt a queue of that context"));
    }
    if ask(CL_MEM_TYPE)?.to_uint() != CL_MEM_OBJECT_BUFFER {
        return Err(invalid("the cl_mem is not a buffer"));
    }
    if ask(CL_MEM_FLAGS)?.to_ulong() & RESTRICTIONS != 0 {
        return Err(invalid("the cl_mem must let both kernels and the host read and write it"));
    }
    let size = ask(CL_MEM_SIZE)?.to_size();
    if size < bytes {
        return Err(invalid(format!("the cl_mem holds {size} bytes, and {bytes} are needed")));
    }

    // SAFETY: the caller vouches for the buffer, which keeps its parent alive.
    let share = |raw| unsafe {
        Object::share(raw, retain_mem_object, release_mem_object).call("clRetainMemObject")
    };
    let parent = match ask(CL_MEM_ASSOCIATED_MEMOBJECT)?.to_ptr() {
        0 => None,
        parent => Some((share(parent as cl_mem)?, ask(CL_MEM_OFFSET)?.to_size())),
    };
    Ok(Memory { parent, ..Memory::new(share(raw)?, size) })
}
