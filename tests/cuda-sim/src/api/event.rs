//! Events. Polling one is the only way to wait with a timeout, so persistent polling runs its work.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::driver::{Driver, Handle, blocking_call, call};
use crate::ffi::Out;
use crate::queue::{Point, Work};
use crate::status::*;

const CU_EVENT_DISABLE_TIMING: u32 = 2;
/// How many queries of one event or stream count as waiting for it.
const QUERIES_THAT_WAIT: u32 = 4;

pub(crate) struct Event {
    pub(crate) context: Handle,
    timed: bool,
    record: Option<(Point, Arc<OnceLock<Instant>>)>,
    queries: u32,
}

impl Event {
    pub(super) fn point(&self) -> Option<Point> {
        self.record.as_ref().map(|(point, _)| *point)
    }
}

impl Driver {
    pub(super) fn event(&self, handle: Handle) -> Outcome<&Event> {
        self.events.get(&handle).ok_or_else(|| misuse(INVALID_HANDLE, "no such event"))
    }

    /// An event of the current context.
    fn own_event(&mut self, handle: Handle) -> Outcome<&mut Event> {
        self.require_current(self.event(handle)?.context)?;
        Ok(self.events.get_mut(&handle).ok_or(INVALID_HANDLE)?)
    }

    /// Answers a query, the latest of `queries`, on whether `point` has passed.
    pub(super) fn poll(&mut self, point: Option<Point>, queries: u32) -> Outcome {
        let Some(point) = point else { return Ok(()) };
        let passed = self.has_passed(point) || queries >= QUERIES_THAT_WAIT && self.run_to(point);
        self.current()?;
        if passed { Ok(()) } else { Err(NOT_READY.into()) }
    }

    fn time(&mut self, event: Handle) -> Outcome<Instant> {
        let event = self.own_event(event)?;
        let record = event.record.as_ref().filter(|_| event.timed);
        let (_, time) = record.ok_or_else(|| misuse(INVALID_HANDLE, "the event has no time"))?;
        Ok(*time.get().ok_or(NOT_READY)?)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Code {
    call("cuEventCreate", format_args!("flags={flags}"), |driver| {
        require(flags < 8, INVALID_VALUE, "unknown flags")?;
        let (context, handle) = (driver.current()?, driver.new_handle());
        let timed = flags & CU_EVENT_DISABLE_TIMING == 0;
        driver.events.insert(handle, Event { context, timed, record: None, queries: 0 });
        event.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Code {
    call("cuEventDestroy", format_args!("event={event}"), |driver| {
        driver.own_event(event)?;
        driver.events.remove(&event);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Code {
    call("cuEventRecord", format_args!("event={event}, stream={stream}"), |driver| {
        driver.own_event(event)?;
        let time = Arc::new(OnceLock::new());
        let point = driver.enqueue(stream, Work::Stamp(time.clone()))?;
        let event = driver.own_event(event)?;
        (event.record, event.queries) = (Some((point, time)), 0);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Code {
    call("cuEventQuery", format_args!("event={event}"), |driver| {
        let event = driver.own_event(event)?;
        event.queries = event.queries.saturating_add(1);
        let (point, queries) = (event.point(), event.queries);
        driver.poll(point, queries)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Code {
    blocking_call("cuEventSynchronize", format_args!("event={event}"), |driver| {
        Ok(driver.own_event(event)?.point().into_iter().collect())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Code {
    call("cuEventElapsedTime", format_args!("start={start}, end={end}"), |driver| {
        let (start, end) = (driver.time(start)?, driver.time(end)?);
        // One of the two differences is zero. Events out of order give a negative time.
        milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    })
}
