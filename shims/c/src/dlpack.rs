//! Exchanging tensors by DLPack 1.x, and by the unversioned struct that came before it.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use polydev::SyncedMemory;

use crate::context::Context;
use crate::export::Export;
use crate::ffi::array;
use crate::legacy;
use crate::memory::{copy, create};
use crate::native::{borrow_device, borrow_host};
use crate::registry::get;
use crate::status::{Failure, POLYDEV_ERROR_DRIVER, Result, Status, call, required};
use crate::storage::{
    Access, Memory, POLYDEV_OVERWRITE, POLYDEV_READ, POLYDEV_READ_WRITE, checked,
};

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const READ_ONLY: u64 = 1;
const SUB_BYTE_PADDED: u64 = 1 << 2;
const MOST_AXES: i32 = 64;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DLTensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
pub struct DLManagedTensor {
    tensor: DLTensor,
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut DLManagedTensor)>,
}

#[repr(C)]
pub struct DLManagedTensorVersioned {
    version: [u32; 2],
    manager: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut DLManagedTensorVersioned)>,
    flags: u64,
    tensor: DLTensor,
}

/// A tensor's axes, and the bytes that they reach.
struct Layout {
    shape: Vec<i64>,
    strides: Vec<i64>,
    /// How far the lowest byte is before the first element, which negative strides make it.
    before: usize,
    bytes: usize,
    /// Whether the elements are all of those bytes, in C's order.
    compact: bool,
}

impl Layout {
    /// # Safety
    /// The shape, and the strides unless they are null, have `ndim` items.
    unsafe fn of(tensor: &DLTensor, flags: u64) -> Result<Self> {
        if !(0..=MOST_AXES).contains(&tensor.ndim) {
            return Err(Failure::invalid(format!("a tensor cannot have {} axes", tensor.ndim)));
        }
        // SAFETY: the caller vouches for both arrays.
        let read = |axes, name| Ok(unsafe { array(axes, tensor.ndim as usize, name)?.as_ref() });
        let shape: Vec<i64> = read(tensor.shape, "shape").map(<[_]>::to_vec)?;
        let wrong = |why| Failure::invalid(format!("a tensor of the shape {shape:?} {why}"));
        let bits = if flags & SUB_BYTE_PADDED == 0 { tensor.bits } else { tensor.bits.max(8) };
        let bits = i128::from(bits) * i128::from(tensor.lanes);
        if bits == 0 || shape.iter().any(|&length| length < 0) {
            return Err(wrong("has a negative length, or elements of no bits"));
        }
        let mut packed = vec![1i64; shape.len()];
        for axis in (1..shape.len()).rev() {
            packed[axis - 1] = packed[axis].saturating_mul(shape[axis].max(1));
        }
        let given: Result<&[i64]> =
            if tensor.strides.is_null() { Ok(&packed) } else { read(tensor.strides, "strides") };
        let strides = given?.to_vec();
        if shape.contains(&0) {
            return Ok(Self { shape, strides, before: 0, bytes: 0, compact: true });
        }
        let (mut before, mut after) = (0i128, 1i128);
        for (&length, &stride) in shape.iter().zip(&strides) {
            let side = if stride < 0 { &mut before } else { &mut after };
            *side = side.saturating_add(i128::from(length - 1) * i128::from(stride).abs());
        }
        let to_bytes = |elements: i128| (elements.saturating_mul(bits) as u128).div_ceil(8);
        let (before, after) = (to_bytes(before), to_bytes(after));
        if before + after > isize::MAX as u128 {
            return Err(wrong("overflows the address space"));
        }
        let compact = (0..shape.len()).all(|at| shape[at] == 1 || strides[at] == packed[at]);
        let (before, bytes) = (before as usize, (before + after) as usize);
        Ok(Self { shape, strides, before, bytes, compact })
    }
}

/// An exported struct, with all that it points to.
#[repr(C)]
struct Lent<T> {
    managed: T,
    /// The context of a tensor that is on a CUDA device.
    on_cuda: Option<polydev::Context>,
    _holds: (Layout, Export),
}

unsafe extern "C" fn delete<T>(managed: *mut T) {
    if managed.is_null() {
        return;
    }
    call(|| {
        // SAFETY: `lend` boxed it with this struct first, and DLPack deletes a tensor once.
        let lent = unsafe { Box::from_raw(managed.cast::<Lent<T>>()) };
        let join = || lent.on_cuda.as_ref().map_or(Ok(()), legacy::join);
        match join().or_else(|_| join()) {
            // The consumer's work may still be running, so the export stays open for good.
            Err(failure) if failure.status == POLYDEV_ERROR_DRIVER => {
                std::mem::forget(lent);
                Err(failure)
            }
            _ => Ok(()),
        }
    });
}

/// # Safety
/// As for [`Layout::of`].
unsafe fn lend<T>(
    memory: *mut Memory,
    wanted: Option<&DLTensor>,
    access: Access,
    out: Option<&mut *mut T>,
    wrap: impl FnOnce(DLTensor) -> T,
) -> Result {
    let out = required(out, "out")?;
    *out = null_mut();
    let (memory, mut tensor) = (get(memory)?, *required(wanted, "layout")?);
    // SAFETY: the contracts are the same.
    let layout = unsafe { Layout::of(&tensor, 0) }?;
    let start = (tensor.byte_offset as usize).checked_sub(layout.before);
    let start = start.ok_or_else(|| Failure::invalid("the strides reach before the memory"))?;
    // The bytes between the elements of a strided tensor keep their contents.
    let keeps = checked(access)? == POLYDEV_OVERWRITE && !layout.compact;
    let access = if keeps { POLYDEV_READ_WRITE } else { access };
    let context = memory.in_use().synced.context().clone();
    let (export, lowest) = match tensor.device_type {
        CPU => {
            tensor.device_id = 0;
            Export::on_host(memory, start, layout.bytes, access)?
        }
        CUDA if memory.has_addresses => {
            tensor.device_id = context.info().index as i32;
            let (export, native) = Export::on_device(memory, start, layout.bytes, access, None)?;
            // The consumer's stream is unknown.
            if let Err(error) = context.default_stream().synchronize() {
                export.cancel();
                return Err(error.into());
            }
            (export, native.address().unwrap_or(0) as *mut u8)
        }
        _ => return Err(wrong_device(&tensor, &context)),
    };
    (tensor.data, tensor.byte_offset) = (lowest.wrapping_add(layout.before).cast(), 0);
    (tensor.shape, tensor.strides) = (layout.shape.as_ptr(), layout.strides.as_ptr());
    let on_cuda = (tensor.device_type == CUDA).then_some(context);
    let lent = Lent { managed: wrap(tensor), on_cuda, _holds: (layout, export) };
    *out = Box::into_raw(Box::new(lent)).cast();
    Ok(())
}

fn wrong_device(tensor: &DLTensor, context: &polydev::Context) -> Failure {
    Failure::unsupported(format!(
        "DLPack's device ({}, {}) is unsupported on {}: use kDLCPU, or kDLCUDA on that CUDA device",
        tensor.device_type,
        tensor.device_id,
        context.info().id()
    ))
}

/// Lends part of a memory as a tensor, which keeps that memory alive until its deleter is called.
///
/// `layout` gives the type, shape and strides. Its `byte_offset` is of the first element in the
/// memory, and its device type is `kDLCPU`, or `kDLCUDA` on CUDA. A `kDLCUDA` tensor is ready for
/// any stream. When it is deleted, work on it must have finished, or be on CUDA's legacy default
/// stream or the context's.
///
/// Until then, a use that could leave either side stale fails with `POLYDEV_ERROR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_dlpack_export(
    memory: *mut Memory,
    layout: Option<&DLTensor>,
    access: Access,
    out: Option<&mut *mut DLManagedTensorVersioned>,
) -> Status {
    let wrap = |tensor| DLManagedTensorVersioned {
        version: [1, 0],
        manager: null_mut(),
        deleter: Some(delete),
        flags: if access == POLYDEV_READ { READ_ONLY } else { 0 },
        tensor,
    };
    // SAFETY: the caller gives a sound tensor.
    call(|| unsafe { lend(memory, layout, access, out, wrap) })
}

/// The same for a consumer from before DLPack 1.0. Such a tensor is always writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_dlpack_export_unversioned(
    memory: *mut Memory,
    layout: Option<&DLTensor>,
    out: Option<&mut *mut DLManagedTensor>,
) -> Status {
    let wrap = |tensor| DLManagedTensor { tensor, manager: null_mut(), deleter: Some(delete) };
    // SAFETY: the caller gives a sound tensor.
    call(|| unsafe { lend(memory, layout, POLYDEV_READ_WRITE, out, wrap) })
}

/// A producer's struct, which is deleted with this once the import has succeeded.
struct Taken<T> {
    managed: usize,
    deleter: Option<unsafe extern "C" fn(*mut T)>,
    ours: AtomicBool,
}

impl<T> Drop for Taken<T> {
    fn drop(&mut self) {
        if let Some(deleter) = self.deleter.filter(|_| *self.ours.get_mut()) {
            // SAFETY: the tensor was given to us, and this is the one deletion.
            unsafe { deleter(self.managed as *mut T) };
        }
    }
}

/// # Safety
/// `tensor` is sound, and stays so until `deleter` gets `managed`.
unsafe fn take<T: 'static>(
    handle: *const Context,
    (managed, deleter): (NonNull<T>, Option<unsafe extern "C" fn(*mut T)>),
    (tensor, flags): (DLTensor, u64),
    first_element: Option<&mut usize>,
) -> Result<Memory> {
    let context = &get(handle)?.0;
    // SAFETY: the contracts are the same.
    let layout = unsafe { Layout::of(&tensor, flags) }?;
    let new = || SyncedMemory::new(context, layout.bytes).map(|it| Memory::new(handle, it));
    let mut memory = new()?;
    let on_host = match tensor.device_type {
        CPU | CUDA_HOST => true,
        CUDA if memory.has_addresses && tensor.device_id as usize == context.info().index => false,
        _ => return Err(wrong_device(&tensor, context)),
    };
    memory.has_producer = !on_host;
    if tensor.device_type == CUDA_HOST && memory.has_addresses {
        legacy::join(context)?;
    }
    let taken = Arc::new(Taken { managed: managed.as_ptr() as usize, deleter, ours: false.into() });
    if layout.bytes > 0 {
        let first = required(NonNull::new(tensor.data.cast::<u8>()), "data")?.as_ptr();
        let lowest = first.wrapping_add(tensor.byte_offset as usize).wrapping_sub(layout.before);
        // SAFETY: the caller vouches for the bytes until `taken` is dropped.
        unsafe {
            if on_host {
                borrow_host(&memory, array(lowest, layout.bytes, "data")?.cast(), taken.clone())
            } else {
                borrow_device(&memory, lowest.cast(), 0, taken.clone())
            }
        }?;
        if flags & READ_ONLY != 0 {
            let borrowed = std::mem::replace(&mut memory, new()?);
            copy((&memory, 0), (&borrowed, 0), layout.bytes, None)?;
        }
    }
    *first_element.unwrap_or(&mut 0) = layout.before;
    taken.ours.store(true, SeqCst);
    Ok(memory)
}

/// Makes memory over a tensor's own bytes, from the lowest to the highest. `first_element`, unless
/// null, gets the offset of the first element, which is 0 unless a stride is negative.
///
/// On success polydev calls the deleter, perhaps at once, so read the shape first. On any failure,
/// another major version included, the tensor is still the caller's, who must call its deleter.
///
/// A read-only tensor is copied. The producer sees a write once it is readied on the producer's
/// side, by `polydev_memory_host` or `polydev_memory_device`. Work on a `kDLCUDA` or `kDLCUDAHost`
/// tensor must have finished, or be on CUDA's legacy default stream or the context's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_dlpack_import(
    context: *const Context,
    tensor: *mut DLManagedTensorVersioned,
    first_element: Option<&mut usize>,
    out: Option<&mut *mut Memory>,
) -> Status {
    // SAFETY: the caller gives a sound tensor, which starts with its version whatever that is.
    create(out, || unsafe {
        let managed = required(NonNull::new(tensor), "tensor")?;
        let [major, minor] = managed.cast::<[u32; 2]>().read();
        if major != 1 {
            return Err(Failure::unsupported(format!(
                "DLPack {major}.{minor} is not 1.x; the tensor was not taken, so call its deleter"
            )));
        }
        let DLManagedTensorVersioned { deleter, flags, tensor, .. } = managed.read();
        take(context, (managed, deleter), (tensor, flags), first_element)
    })
}

/// The same for a producer from before DLPack 1.0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_dlpack_import_unversioned(
    context: *const Context,
    tensor: *mut DLManagedTensor,
    first_element: Option<&mut usize>,
    out: Option<&mut *mut Memory>,
) -> Status {
    // SAFETY: the caller gives a sound tensor.
    create(out, || unsafe {
        let managed = required(NonNull::new(tensor), "tensor")?;
        let DLManagedTensor { deleter, tensor, .. } = managed.read();
        take(context, (managed, deleter), (tensor, 0), first_element)
    })
}
