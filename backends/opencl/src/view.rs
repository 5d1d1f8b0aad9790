//! Sub-buffers, through which commands reach a part of an allocation.
//!
//! A kernel's argument has no offset. And one allocation holds many of the user's buffers, which
//! different queues use at once: that is defined for disjoint sub-buffers, but not for their parent.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use cl3::memory::{CL_BUFFER_CREATE_TYPE_REGION, create_sub_buffer, release_mem_object};
use cl3::types::{cl_buffer_region, cl_mem};
use polydev_core::vendor::DeviceResult;

use crate::error::Call;
use crate::object::{Object, lock};

/// The sub-buffers of one allocation that are kept for reuse. A power of two.
const SLOTS: usize = 64;

type Slot = Option<(Range<usize>, Arc<Object>)>;

/// Recently used sub-buffers. Each range has one slot, and takes it from whichever had it.
pub(crate) struct Views(Mutex<[Slot; SLOTS]>);

impl Views {
    pub(crate) fn new() -> Self {
        Self(Mutex::new([const { None }; SLOTS]))
    }

    /// # Safety
    /// `parent` is a live buffer, and the same in every call.
    pub(crate) unsafe fn get(
        &self,
        parent: cl_mem,
        range: Range<usize>,
    ) -> DeviceResult<Arc<Object>> {
        let slot = &mut lock(&self.0)[slot(&range)];
        if let Some((cached, view)) = slot
            && *cached == range
        {
            return Ok(view.clone());
        }
        let region = cl_buffer_region { origin: range.start, size: range.len() };
        // SAFETY: the caller vouches for the parent, the driver checks the region, and the
        // sub-buffer is new. With no flags it inherits the parent's.
        let view = Arc::new(unsafe {
            let region = (&raw const region).cast();
            let raw = create_sub_buffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, region);
            Object::own(raw.call("clCreateSubBuffer")?, release_mem_object)
        });
        *slot = Some((range, view.clone()));
        Ok(view)
    }
}

/// Fibonacci hashing, whose top bits spread offsets that are multiples of a power of two.
fn slot(range: &Range<usize>) -> usize {
    let key = range.start as u64 ^ (range.len() as u64).rotate_left(32);
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOTS.ilog2())) as usize
}
