//! A `cl_kernel` and the arguments that are set on it.
//!
//! Arguments last from one launch to the next, so only those that changed reach the driver.

use std::ptr::from_ref;
use std::sync::{Arc, Weak};

use cl3::kernel::{set_kernel_arg, set_kernel_arg_svm_pointer};
use cl3::types::{cl_kernel, cl_mem};
use polydev_core::vendor::{Arg, DeviceResult, Region};
use smallvec::SmallVec;

use crate::error::Call;
use crate::memory::Memory;
use crate::object::Object;

/// The buffers of one launch, each with its region. Setting an argument does not retain it.
pub(crate) type Bound<'a> = SmallVec<[(Region<'a>, Arc<Object>); 8]>;

pub(crate) struct Arguments {
    kernel: Object,
    held: Vec<Held>,
}

#[derive(Clone)]
enum Held {
    Unknown,
    Value(SmallVec<[u8; 32]>),
    /// A buffer, with the offset into it if it was passed as an address. The driver may give a new
    /// buffer a freed one's handle, but no new `Arc` has the address of a live `Weak`.
    Memory(Weak<Object>, Option<usize>),
}

impl Arguments {
    pub(crate) fn new(kernel: Object, count: usize) -> Self {
        Self { kernel, held: vec![Held::Unknown; count] }
    }

    pub(crate) fn kernel(&self) -> cl_kernel {
        self.kernel.raw()
    }

    /// # Safety
    /// The parameter at `index` exists, and is not a pointer if `arg` is a value.
    pub(crate) unsafe fn set<'a>(
        &mut self,
        index: usize,
        arg: &Arg<'a>,
        bound: &mut Bound<'a>,
    ) -> DeviceResult<()> {
        let (kernel, held, index) = (self.kernel.raw(), &mut self.held[index], index as u32);
        // SAFETY: the kernel is borrowed exclusively, and the buffer is null or kept in `bound`.
        let set_buffer = |buffer: cl_mem| unsafe {
            set_kernel_arg(kernel, index, size_of::<cl_mem>(), from_ref(&buffer).cast())
        };
        let (result, new) = match *arg {
            Arg::Empty => (set_buffer(std::ptr::null_mut()), Held::Unknown),
            Arg::Value(bytes) if matches!(held, Held::Value(old) if **old == *bytes) => {
                return Ok(());
            }
            Arg::Value(bytes) => {
                // SAFETY: the parameter takes a value, which the driver copies.
                let result =
                    unsafe { set_kernel_arg(kernel, index, bytes.len(), bytes.as_ptr().cast()) };
                (result, Held::Value(SmallVec::from_slice(bytes)))
            }
            Arg::Read(region) | Arg::Write(region) => {
                let memory = region.memory.get::<Memory>()?;
                let address = memory.address(region)?;
                let (buffer, offset) = match address {
                    Some(_) => (memory.buffer(), Some(region.offset)),
                    None => (bind(memory, region, bound)?, None),
                };
                if let Held::Memory(old, at) = held
                    && (old.as_ptr(), *at) == (Arc::as_ptr(buffer), offset)
                {
                    return Ok(());
                }
                let result = match address {
                    // SAFETY: the address is within an allocation from `clSVMAlloc`.
                    Some(address) => unsafe { set_kernel_arg_svm_pointer(kernel, index, address) },
                    None => set_buffer(buffer.raw()),
                };
                (result, Held::Memory(Arc::downgrade(buffer), offset))
            }
        };
        *held = if result.is_ok() { new } else { Held::Unknown };
        result.call("clSetKernelArg")
    }
}

/// One object may be passed twice, but two sub-buffers of the same bytes may not.
fn bind<'a, 'b>(
    memory: &Memory,
    region: Region<'a>,
    bound: &'b mut Bound<'a>,
) -> DeviceResult<&'b Arc<Object>> {
    let key = |region: &Region<'_>| (from_ref(region.memory), region.offset, region.bytes);
    let index =
        bound.iter().position(|(earlier, _)| key(earlier) == key(&region)).unwrap_or(bound.len());
    if index == bound.len() {
        bound.push((region, memory.view(region.offset..region.offset + region.bytes)?));
    }
    Ok(&bound[index].1)
}
