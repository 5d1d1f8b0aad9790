//! Static memory plans.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use polydev::planner::{Buffer, Options, Problem};
use polydev::{DevicePlan, PlannedArena};

use crate::context::Context;
use crate::devices::item;
use crate::ffi::{array, write_sized};
use crate::memory;
use crate::registry::{Object, create, get, remove};
use crate::status::{Failure, Result, Status, call, required};
use crate::storage::Memory;

/// Offsets for buffers whose lifetimes are known, so that they share a few blocks of device memory.
pub struct Plan {
    plan: DevicePlan,
    context_handle: usize,
    arena: Mutex<Option<Arc<PlannedArena>>>,
}

impl Object for Plan {
    const NAME: &str = "polydev_plan";
}

impl Plan {
    fn arena(&self) -> Result<Arc<PlannedArena>> {
        let mut arena = self.arena.lock().unwrap_or_else(PoisonError::into_inner);
        match &*arena {
            Some(arena) => Ok(arena.clone()),
            None => Ok(arena.insert(Arc::new(self.plan.clone().allocate()?)).clone()),
        }
    }
}

/// One buffer to place.
#[repr(C)]
pub struct PlanBuffer {
    /// The first moment at which it is live, in any unit.
    pub start: i64,
    /// The first moment at which it no longer is.
    pub end: i64,
    /// Its size.
    pub bytes: usize,
}

/// A plan's size.
#[repr(C)]
pub struct PlanInfo {
    /// `sizeof(polydev_plan_info)`.
    pub struct_size: usize,
    /// The device memory that it takes.
    pub bytes: usize,
    /// How many blocks that is. There are several if one would be too large for the device.
    pub arenas: usize,
}

/// Plans `count` buffers for a context, searching for at most `seconds`. It allocates nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_plan_new(
    context: *const Context,
    buffers: *const PlanBuffer,
    count: usize,
    seconds: f64,
    out: Option<&mut *mut Plan>,
) -> Status {
    create(out, || {
        let limit = Duration::try_from_secs_f64(seconds)
            .map_err(|_| Failure::invalid(format!("{seconds} seconds is not a time limit")))?;
        // SAFETY: the caller gives that many.
        let buffers = unsafe { array(buffers, count, "buffers")?.as_ref() }.iter().enumerate();
        let buffers =
            buffers.map(|(at, it)| Buffer::new(at.to_string(), it.start..it.end, it.bytes as u64));
        let problem =
            Problem::new(buffers.collect()).map_err(|it| Failure::invalid(it.to_string()))?;
        let plan = DevicePlan::new(&get(context)?.0, problem, &Options::new().time_limit(limit))?;
        Ok(Plan { plan, context_handle: context.addr(), arena: Mutex::default() })
    })
}

/// Gives up the handle. Its device memory lasts until its last lease is released too.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_plan_release(plan: *mut Plan) -> Status {
    call(|| remove(plan))
}

/// Describes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_plan_get_info(plan: *const Plan, out: *mut PlanInfo) -> Status {
    call(|| {
        let plan = &get(plan)?.plan;
        let (bytes, arenas) = (plan.bytes(), plan.plan().arena_sizes().len());
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(out, &PlanInfo { struct_size: 0, bytes, arenas }) }
    })
}

/// Gives the block of the buffer at `index`, and its offset there.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_plan_get_placement(
    plan: *const Plan,
    index: usize,
    arena: Option<&mut usize>,
    offset: Option<&mut usize>,
) -> Status {
    call(|| {
        let placement = *item(get(plan)?.plan.plan().placements(), index, "buffer")?;
        *required(arena, "arena")? = placement.arena;
        *required(offset, "offset")? = placement.offset as usize;
        Ok(())
    })
}

/// Allocates its device memory now. Otherwise the first lease does.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_plan_allocate(plan: *mut Plan) -> Status {
    call(|| get(plan)?.arena().map(drop))
}

/// Leases the buffer at `index` as memory of `bytes` zeros, which may be fewer than were planned.
/// Release it when its lifetime ends: a lease fails while one that shares its bytes lives.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_plan_lease(
    plan: *mut Plan,
    index: usize,
    bytes: usize,
    out: Option<&mut *mut Memory>,
) -> Status {
    memory::create(out, || {
        let plan = get(plan)?;
        let context = std::ptr::without_provenance(plan.context_handle);
        Ok(Memory::new(context, plan.arena()?.lease(index, bytes)?))
    })
}
