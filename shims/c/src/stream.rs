//! Streams and events.

use crate::context::Context;
use crate::registry::{Object, create, get, remove};
use crate::status::{Status, call, required};

/// A queue of work. Work on different streams is ordered wherever it touches the same memory.
pub struct Stream(pub(crate) polydev::Stream);

impl Object for Stream {
    const NAME: &str = "polydev_stream";
}

/// A point in a stream's work.
pub struct Event(polydev::Event);

impl Object for Event {
    const NAME: &str = "polydev_event";
}

/// Makes a stream. Without the `streams` capability, it shares the default one's queue.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_stream_new(
    context: *const Context,
    out: Option<&mut *mut Stream>,
) -> Status {
    create(out, || Ok(Stream(get(context)?.0.stream()?)))
}

/// Makes a handle of the default stream, for the calls that take no other argument to tell the
/// context by. Release it like any other.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_stream_default(
    context: *const Context,
    out: Option<&mut *mut Stream>,
) -> Status {
    create(out, || Ok(Stream(get(context)?.0.default_stream())))
}

/// Frees it. Its work goes on.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_stream_release(stream: *mut Stream) -> Status {
    call(|| remove(stream))
}

/// Waits for its work.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_stream_synchronize(stream: *const Stream) -> Status {
    call(|| Ok(get(stream)?.0.synchronize()?))
}

/// Says whether its work has finished, the caller's own included. It does not wait for polydev's
/// work. On OpenCL and plugins, it gives the caller's up to 20 ms.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_stream_is_idle(stream: *const Stream, out: Option<&mut bool>) -> Status {
    call(|| {
        *required(out, "out")? = get(stream)?.0.is_idle()?;
        Ok(())
    })
}

/// Holds its later work until `event`. For another context's event, the host waits.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_stream_wait_for(stream: *const Stream, event: *const Event) -> Status {
    call(|| Ok(get(stream)?.0.wait_for(&get(event)?.0)?))
}

/// Makes an event at the end of the stream's work so far. A `timed` one also tells the time; without
/// the `timestamps` capability, making one waits for the stream.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_event_record(
    stream: *const Stream,
    timed: bool,
    out: Option<&mut *mut Event>,
) -> Status {
    create(out, || {
        let stream = get(stream)?;
        Ok(Event(if timed { stream.0.record_timed() } else { stream.0.record() }?))
    })
}

/// Frees it.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_event_release(event: *mut Event) -> Status {
    call(|| remove(event))
}

/// Waits for the work before it.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_event_wait(event: *const Event) -> Status {
    call(|| Ok(get(event)?.0.wait()?))
}

/// Says whether the work before it has finished, without waiting.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_event_is_done(event: *const Event, out: Option<&mut bool>) -> Status {
    call(|| {
        *required(out, "out")? = get(event)?.0.is_done()?;
        Ok(())
    })
}

/// Waits for two timed events of one context, and gives the seconds between them.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_event_elapsed(
    start: *const Event,
    end: *const Event,
    seconds: Option<&mut f64>,
) -> Status {
    call(|| {
        *required(seconds, "seconds")? = get(end)?.0.elapsed_since(&get(start)?.0)?.as_secs_f64();
        Ok(())
    })
}
