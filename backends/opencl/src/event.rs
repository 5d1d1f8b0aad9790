//! Waiting for a `cl_event` with a timeout, which `clWaitForEvents` lacks.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use cl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END, get_event_info,
    get_event_profiling_info, release_event, set_event_callback, wait_for_events,
};
use cl3::types::{cl_event, cl_int};

use crate::object::{Object, lock};

/// The bounds of one sleep. A driver may call back late, or not at all for a failed command.
const SHORTEST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(20);

/// Counts callbacks. They share one static, so that a late one never touches freed memory.
static CALLBACKS: Mutex<u64> = Mutex::new(0);
static CALLED_BACK: Condvar = Condvar::new();

extern "C" fn wake_sleepers(_: cl_event, _: cl_int, _: *mut c_void) {
    *lock(&CALLBACKS) += 1;
    CALLED_BACK.notify_all();
}

pub(crate) struct Event(Object);

impl Event {
    /// # Safety
    /// `raw` is an event, of which the caller owns a reference.
    pub(crate) unsafe fn own(raw: cl_event) -> Self {
        // SAFETY: the contracts are the same.
        Self(unsafe { Object::own(raw, release_event) })
    }

    pub(crate) fn raw(&self) -> cl_event {
        self.0.raw()
    }

    /// Whether the command has finished. An error is the command's own, or the query's.
    pub(crate) fn is_complete(&self) -> Result<bool, cl_int> {
        match get_event_info(self.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS)?.to_int() {
            failure @ ..0 => Err(failure),
            status => Ok(status == CL_COMPLETE),
        }
    }

    /// Whether the command, which has been flushed, finished in time. This polls for `spin` and
    /// then sleeps.
    pub(crate) fn wait(&self, timeout: Duration, spin: Duration) -> Result<bool, cl_int> {
        let complete = self.is_complete()? || !timeout.is_zero() && self.watch(timeout, spin)?;
        if complete {
            // This returns at once. Unlike a query, it makes the command's writes visible.
            wait_for_events(&[self.raw()])?;
        }
        Ok(complete)
    }

    fn watch(&self, timeout: Duration, spin: Duration) -> Result<bool, cl_int> {
        let start = Instant::now();
        while start.elapsed() < spin.min(timeout) {
            // A driver that runs on the CPU may need this very core.
            thread::yield_now();
            if self.is_complete()? {
                return Ok(true);
            }
        }
        // If this fails, the end of each nap still polls.
        let _ = set_event_callback(self.raw(), CL_COMPLETE, wake_sleepers, null_mut());
        loop {
            let seen = *lock(&CALLBACKS);
            if self.is_complete()? {
                return Ok(true);
            }
            let waited = start.elapsed();
            if waited >= timeout {
                return Ok(false);
            }
            let nap = (waited / 4).clamp(SHORTEST_NAP, LONGEST_NAP).min(timeout - waited);
            drop(CALLED_BACK.wait_timeout_while(lock(&CALLBACKS), nap, |count| *count == seen));
        }
    }

    /// When the command ended by the device's clock. Its queue must have profiling on.
    pub(crate) fn end_time(&self) -> Result<Duration, cl_int> {
        let nanoseconds = get_event_profiling_info(self.raw(), CL_PROFILING_COMMAND_END)?;
        Ok(Duration::from_nanos(nanoseconds.to_ulong()))
    }
}
