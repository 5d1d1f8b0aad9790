//! polydev inside a framework's context, on its queue and its buffers.

use std::ptr::null_mut;
use std::time::{Duration, Instant};

use cl3::command_queue::*;
use cl3::context::{CL_CONTEXT_REFERENCE_COUNT, get_context_info};
use cl3::memory::*;
use polydev::{Error, Native, SyncedMemory};

use crate::framework::{Framework, fill, increment, read, sub_buffer};

/// A driver's threads may hold references for a moment after their command has finished.
fn assert_settles_at<const N: usize>(expected: [u32; N], counts: impl Fn() -> [u32; N]) {
    let start = Instant::now();
    while counts() != expected && start.elapsed() < Duration::from_secs(20) {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(counts(), expected);
}

#[test]
fn an_adopted_context_is_left_as_it_was_found() {
    let Some(framework) = Framework::new(0) else { return };
    let buffer = framework.buffer(0, &[1; 64]);
    let state = || {
        [
            get_context_info(framework.context, CL_CONTEXT_REFERENCE_COUNT).unwrap().to_uint(),
            get_command_queue_info(framework.queue, CL_QUEUE_REFERENCE_COUNT).unwrap().to_uint(),
            get_mem_object_info(buffer, CL_MEM_REFERENCE_COUNT).unwrap().to_uint(),
        ]
    };
    let before = state();
    {
        let ctx = framework.adopt();
        let own = unsafe { ctx.default_stream().native() }.unwrap();
        assert_eq!(own.pointer(), Some(framework.queue));
        let stream = ctx.stream().unwrap();
        let mut x = SyncedMemory::<u8>::pinned(&ctx, 1000).unwrap();
        x.host_mut().unwrap().fill(4);
        let start = stream.record_timed().unwrap();
        ctx.launch(&increment()).on(&stream).read_write(&mut x).run(1000).unwrap();
        stream.record_timed().unwrap().elapsed_since(&start).unwrap();
        assert_eq!(x.to_vec().unwrap(), [5; 1000]);
        assert_ne!(state(), before);
    }
    assert_settles_at(before, state);
    assert_eq!(read(framework.queue, buffer, 0, 64), [1; 64]);
    unsafe { release_mem_object(buffer) }.unwrap();
}

#[test]
fn an_adopted_queue_outlives_the_frameworks_reference() {
    let Some(framework) = Framework::new(CL_QUEUE_PROFILING_ENABLE) else { return };
    let ctx = framework.adopt();
    drop(framework);
    let mut x = SyncedMemory::from_slice(&ctx, &[1u8, 2]).unwrap();
    ctx.launch(&increment()).read_write(&mut x).run(2).unwrap();
    assert_eq!(x.to_vec().unwrap(), [2, 3]);
}

#[test]
fn a_null_or_out_of_order_queue_is_refused() {
    let refusal = |queue| unsafe { polydev::opencl::adopt(queue) }.err().unwrap().message;
    assert!(refusal(null_mut()).contains("null"));
    let Some(framework) = Framework::new(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) else { return };
    assert!(refusal(framework.queue).contains("out-of-order"));
    let references = get_command_queue_info(framework.queue, CL_QUEUE_REFERENCE_COUNT);
    assert_eq!(references.unwrap().to_uint(), 1);
}

#[test]
fn a_borrowed_buffer_or_sub_buffer_is_used_in_place_and_in_order() {
    let Some(framework) = Framework::new(0) else { return };
    let ctx = framework.adopt();
    let step = ctx.info().limits.binding_alignment;
    let parent = framework.buffer(0, &vec![0; 4 * step]);
    let part = sub_buffer(parent, 0, step, 3 * step);
    // The last offset is one at which no sub-buffer can start.
    for (buffer, origin, offset) in
        [(parent, 0, 0), (parent, 0, step), (part, step, step), (part, step, 3)]
    {
        fill(framework.queue, parent, 0, 4 * step, 7);
        let mut x = SyncedMemory::<u8>::new(&ctx, 10).unwrap();
        unsafe { x.borrow_device(&Native::Pointer(buffer), offset, ()) }.unwrap();
        ctx.launch(&increment()).read_write(&mut x).run(10).unwrap();
        assert_eq!(x.to_vec().unwrap(), [8; 10]);
        drop(x);
        let mut expected = vec![7; 4 * step];
        expected[origin + offset..][..10].fill(8);
        assert_eq!(read(framework.queue, parent, 0, 4 * step), expected);
    }
    ctx.trim().unwrap();
    unsafe { release_mem_object(part) }.unwrap();
    assert_settles_at([1], || {
        [get_mem_object_info(parent, CL_MEM_REFERENCE_COUNT).unwrap().to_uint()]
    });
    unsafe { release_mem_object(parent) }.unwrap();
}

#[test]
fn an_unsuitable_buffer_is_refused_and_the_contents_stay() {
    let (Some(framework), Some(stranger)) = (Framework::new(0), Framework::new(0)) else { return };
    let mut x = SyncedMemory::from_slice(&framework.adopt(), &[3u8; 16]).unwrap();
    for (buffer, expected) in [
        (stranger.buffer(0, &[0; 16]), "another context"),
        (framework.buffer(0, &[0; 15]), "holds 15 bytes"),
        (framework.buffer(CL_MEM_READ_ONLY, &[0; 16]), "read and write"),
        (null_mut(), "null"),
    ] {
        let error = unsafe { x.borrow_device(&Native::Pointer(buffer), 0, ()) }.unwrap_err();
        assert!(
            matches!(&error, Error::InvalidArgument(text) if text.contains(expected)),
            "{error}"
        );
        assert_eq!(x.to_vec().unwrap(), [3; 16]);
        if !buffer.is_null() {
            unsafe { release_mem_object(buffer) }.unwrap();
        }
    }
}

#[test]
fn a_stream_is_not_idle_while_the_frameworks_own_work_waits() {
    let (Some(_), Some(framework)) = (crate::framework::pocl(&[]), Framework::new(0)) else {
        return;
    };
    let stream = framework.adopt().default_stream();
    let gate = cl3::event::create_user_event(framework.context).unwrap();
    unsafe { cl3::command_queue::enqueue_barrier_with_wait_list(framework.queue, 1, &gate) }
        .unwrap();
    assert!((0..10).all(|_| !stream.is_idle().unwrap()));
    cl3::event::set_user_event_status(gate, cl3::event::CL_COMPLETE).unwrap();
    while !stream.is_idle().unwrap() {
        std::thread::yield_now();
    }
}
