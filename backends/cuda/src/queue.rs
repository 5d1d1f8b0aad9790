//! Streams, and the events that serve as fences and timestamps.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUresult::CUDA_ERROR_NOT_READY;
use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};
use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult};

use crate::context::{Context, call_in};
use crate::driver::{Driver, Raw, call};
use crate::error::invalid;

const CU_STREAM_LEGACY: usize = 1;
const CU_STREAM_PER_THREAD: usize = 2;

pub(crate) struct Stream {
    pub(crate) context: Arc<Context>,
    pub(crate) raw: Raw<CUstream>,
    adopted: bool,
}

impl Stream {
    /// Non-blocking, so that other libraries' work on the legacy default stream cannot stall it.
    pub(crate) fn create(context: &Arc<Context>) -> DeviceResult<Self> {
        let (mut raw, flags) = (null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING);
        // SAFETY: the result has room.
        unsafe { call_in!(context, cuStreamCreate(&mut raw, flags as u32)) }?;
        Ok(Self { context: context.clone(), raw: Raw(raw), adopted: false })
    }

    /// # Safety
    /// `raw` is a stream that outlives the result.
    pub(crate) unsafe fn adopt(context: &Arc<Context>, raw: CUstream) -> DeviceResult<Self> {
        if raw.addr() == CU_STREAM_PER_THREAD {
            return Err(invalid(
                "CU_STREAM_PER_THREAD names a different stream on each thread; \
                 adopt a created stream or the legacy one",
            ));
        }
        let mut owner = null_mut();
        // SAFETY: the caller vouches for the stream, and the result has room.
        unsafe { call_in!(context, cuStreamGetCtx(raw, &mut owner)) }?;
        if owner != context.raw.0 {
            return Err(invalid("the CUstream to adopt belongs to another CUcontext"));
        }
        Ok(Self { context: context.clone(), raw: Raw(raw), adopted: true })
    }

    /// The context's legacy default stream, on which the driver puts work that names none.
    pub(crate) fn legacy(context: &Arc<Context>) -> Self {
        Self { context: context.clone(), raw: Raw(null_mut()), adopted: true }
    }

    /// Holds later work until the work so far on `other` has finished.
    pub(crate) fn follow(&self, other: &Self) -> DeviceResult<()> {
        if is_legacy(self.raw.0) && is_legacy(other.raw.0) {
            return Ok(());
        }
        self.wait_for(&Fence::record(other)?)
    }

    pub(crate) fn wait_for(&self, fence: &Fence) -> DeviceResult<()> {
        // SAFETY: both are alive. Recording the event again later does not change this wait.
        unsafe { call_in!(self.context, cuStreamWaitEvent(self.raw.0, fence.event.0, 0)) }
    }

    /// The context must be current.
    pub(crate) fn is_idle(&self) -> DeviceResult<bool> {
        let driver = self.context.driver;
        // SAFETY: the stream is alive.
        is_ready(driver, "cuStreamQuery", unsafe { (driver.functions.cuStreamQuery)(self.raw.0) })
    }

    /// Waits for the work queued so far. The context must be current.
    pub(crate) fn drain(&self, timeout: Duration) -> DeviceResult<()> {
        if self.is_idle()? || Fence::record(self)?.wait(timeout)? {
            return Ok(());
        }
        let message = format!("work before a pageable copy did not finish in {timeout:?}");
        Err(DeviceError::new(DeviceErrorKind::Lost, message))
    }
}

pub(crate) fn is_legacy(stream: CUstream) -> bool {
    stream.addr() <= CU_STREAM_LEGACY
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.adopted {
            // SAFETY: the stream is ours. The driver lets its queued work finish.
            self.context.release(|driver| unsafe { call!(driver, cuStreamDestroy_v2(self.raw.0)) });
        }
    }
}

pub(crate) struct Fence {
    context: Arc<Context>,
    event: Raw<CUevent>,
    /// Whether it counts among its context's `overdue_fences`.
    overdue: AtomicBool,
}

impl Fence {
    pub(crate) fn record(stream: &Stream) -> DeviceResult<Self> {
        let context = &stream.context;
        let _current = context.enter()?;
        let spare = context.spare_events().pop();
        let create = || create_event(context.driver, CUevent_flags::CU_EVENT_DISABLE_TIMING);
        let event = spare.map_or_else(create, Ok)?;
        let fence = Self { context: context.clone(), event, overdue: AtomicBool::new(false) };
        // SAFETY: both are alive, and of the current context.
        unsafe { call!(context.driver, cuEventRecord(event.0, stream.raw.0)) }?;
        Ok(fence)
    }

    /// Polls, because none of the driver's waits takes a timeout.
    pub(crate) fn wait(&self, timeout: Duration) -> DeviceResult<bool> {
        let _current = self.context.enter()?;
        let mut start = None;
        while !self.has_passed()? {
            if timeout.is_zero() {
                return Ok(false);
            }
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            // The thread may have been off the CPU since the last look.
            if waited >= timeout && !self.has_passed()? {
                self.set_overdue(true);
                return Ok(false);
            }
            pause(waited);
        }
        self.set_overdue(false);
        Ok(true)
    }

    fn has_passed(&self) -> DeviceResult<bool> {
        let driver = self.context.driver;
        // SAFETY: the event is alive.
        is_ready(driver, "cuEventQuery", unsafe { (driver.functions.cuEventQuery)(self.event.0) })
    }

    fn set_overdue(&self, overdue: bool) {
        let count = &self.context.overdue_fences;
        match (self.overdue.swap(overdue, Ordering::Relaxed), overdue) {
            (false, true) => _ = count.fetch_add(1, Ordering::Relaxed),
            (true, false) => _ = count.fetch_sub(1, Ordering::Relaxed),
            _ => {}
        }
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        if *self.overdue.get_mut() {
            // The last chance to learn that the device moves again.
            let _ = self.wait(Duration::ZERO);
        }
        self.context.spare_events().push(self.event);
    }
}

/// Spins at first, as the driver's own waits do, then sleeps for a small share of the wait so far.
fn pause(waited: Duration) {
    const SPIN: Duration = Duration::from_micros(50);
    const YIELD: Duration = Duration::from_millis(10);
    const LONGEST_SLEEP: Duration = Duration::from_millis(1);
    if waited < SPIN {
        std::hint::spin_loop();
    } else if waited < YIELD {
        std::thread::yield_now();
    } else {
        std::thread::sleep((waited / 256).min(LONGEST_SLEEP));
    }
}

fn is_ready(driver: &Driver, function: &str, code: u32) -> DeviceResult<bool> {
    if code == CUDA_ERROR_NOT_READY as u32 {
        return Ok(false);
    }
    driver.check(function, code).map(|()| true)
}

/// Makes an event in the current context.
fn create_event(driver: &Driver, flags: CUevent_flags) -> DeviceResult<Raw<CUevent>> {
    let mut event = null_mut();
    // SAFETY: the result has room.
    unsafe { call!(driver, cuEventCreate(&mut event, flags as u32)) }.map(|()| Raw(event))
}

pub(crate) struct Timestamp {
    context: Arc<Context>,
    event: Raw<CUevent>,
}

impl Timestamp {
    pub(crate) fn record(stream: &Stream) -> DeviceResult<Self> {
        let context = &stream.context;
        let _current = context.enter()?;
        let event = create_event(context.driver, CUevent_flags::CU_EVENT_DEFAULT)?;
        let timestamp = Self { context: context.clone(), event };
        // SAFETY: both are alive, and of the current context.
        unsafe { call!(context.driver, cuEventRecord(event.0, stream.raw.0)) }?;
        Ok(timestamp)
    }

    pub(crate) fn since(&self, start: &Self) -> DeviceResult<Duration> {
        if start.context.raw != self.context.raw {
            return Err(invalid("the two timestamps are of different CUDA contexts"));
        }
        let (mut milliseconds, start, end) = (0.0, start.event.0, self.event.0);
        // SAFETY: both events are alive, and the result has room.
        unsafe { call_in!(self.context, cuEventElapsedTime(&mut milliseconds, start, end)) }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Timestamp {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and may be destroyed before it has passed.
        self.context.release(|driver| unsafe { call!(driver, cuEventDestroy_v2(self.event.0)) });
    }
}
