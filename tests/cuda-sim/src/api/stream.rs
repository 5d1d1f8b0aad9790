//! Making, waiting for and destroying streams.

use crate::driver::{Handle, blocking_call, call};
use crate::ffi::Out;
use crate::queue::{Stream, Work};
use crate::status::*;

const CU_STREAM_NON_BLOCKING: u32 = 1;

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Code {
    call("cuStreamCreate", format_args!("flags={flags}"), |driver| {
        require(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE, "unknown flags")?;
        let (context, handle) = (driver.current()?, driver.new_handle());
        driver.streams.insert(handle, Stream::new(context, flags != CU_STREAM_NON_BLOCKING));
        stream.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(handle: Handle) -> Code {
    call("cuStreamDestroy", format_args!("stream={handle}"), |driver| {
        require(driver.stream(handle)? == handle, INVALID_HANDLE, "this is the default stream")?;
        let stream = driver.streams.get_mut(&handle).ok_or(INVALID_HANDLE)?;
        stream.destroyed = true;
        if stream.pending.is_empty() {
            driver.streams.remove(&handle);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Code {
    call("cuStreamGetCtx", format_args!("stream={stream}"), |driver| {
        context.set(match driver.streams.get(&stream) {
            Some(stream) if !stream.destroyed => stream.context,
            _ => driver.streams[&driver.stream(stream)?].context,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Code {
    call("cuStreamWaitEvent", format_args!("stream={stream}, event={event}"), |driver| {
        require(flags == 0, INVALID_VALUE, "the flags are not 0")?;
        driver.stream(stream)?;
        match driver.event(event)?.point() {
            Some(point) => driver.enqueue(stream, Work::Wait(point)).map(drop),
            None => Ok(()),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(stream: Handle) -> Code {
    call("cuStreamQuery", format_args!("stream={stream}"), |driver| {
        let handle = driver.stream(stream)?;
        let stream = driver.streams.get_mut(&handle).ok_or(INVALID_HANDLE)?;
        stream.queries = stream.queries.saturating_add(1);
        let queries = stream.queries;
        let end = driver.ends(|other, _| other == handle).pop();
        driver.poll(end, queries)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Code {
    blocking_call("cuStreamSynchronize", format_args!("stream={stream}"), |driver| {
        // A marker gives the legacy stream its implied waits.
        Ok(vec![driver.enqueue(stream, Work::Stamp(Default::default()))?])
    })
}
