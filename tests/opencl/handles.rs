//! A program's own driver calls on polydev's memory.

use cl3::command_queue::{
    CL_QUEUE_CONTEXT, enqueue_barrier_with_wait_list, get_command_queue_info,
};
use cl3::event::{create_user_event, set_user_event_status};
use cl3::memory::{CL_MEM_READ_ONLY, CL_MEM_READ_WRITE, release_mem_object};
use polydev::{Arena, Context, Error, NativeMemory, SyncedMemory};
use polydev_test_support::open;

use crate::framework::{double, fill, increment, pocl, read, sub_buffer};

fn with_and_without_unified_memory(test: impl Fn(&Context)) {
    for settings in [&[][..], &[("disable", "unified-memory")]] {
        open("opencl", settings).iter().for_each(&test);
    }
}

fn raw(native: &NativeMemory) -> [*mut std::ffi::c_void; 2] {
    [native.queue.as_ref().unwrap(), &native.allocation].map(|handle| handle.pointer().unwrap())
}

#[test]
fn a_handle_and_its_offset_name_exactly_the_slice() {
    with_and_without_unified_memory(|ctx| {
        let values: Vec<u8> = (0..200).collect();
        let mut x = SyncedMemory::from_slice(ctx, &values).unwrap();
        {
            let guard = x.slice_mut(131..140).unwrap().device_mut().unwrap();
            let native = unsafe { guard.native() }.unwrap();
            let [queue, buffer] = raw(&native);
            assert_eq!(native.address(), None);
            assert_eq!(read(queue, buffer, native.offset, native.bytes), values[131..140]);
            fill(queue, buffer, native.offset, native.bytes, 0);
        }
        let mut expected = values;
        expected[131..140].fill(0);
        assert_eq!(x.host().unwrap()[..], expected);
    });
}

#[test]
fn a_programs_work_on_a_stream_is_ordered_with_polydevs() {
    with_and_without_unified_memory(|ctx| {
        let (stream, kernel, len) = (ctx.stream().unwrap(), increment(), 1 << 12);
        let mut x = SyncedMemory::<u8>::new(ctx, len).unwrap();
        for round in 0..20 {
            {
                let guard = x.slice_mut(..).unwrap().on(&stream).device_overwrite().unwrap();
                let native = unsafe { guard.native() }.unwrap();
                let [queue, buffer] = raw(&native);
                fill(queue, buffer, native.offset, native.bytes, 2 * round);
            }
            ctx.launch(&kernel).read_write(&mut x).run(len).unwrap();
            assert!(x.host().unwrap().iter().all(|&byte| byte == 2 * round + 1));
        }
    });
}

/// Runs the program's kernel from a read-only piece to a writable one.
fn assert_bindable(ctx: &Context, mut from: SyncedMemory<u8>, mut to: SyncedMemory<u8>) {
    let len = from.len();
    from.host_overwrite().unwrap().fill(21);
    {
        let guards = [from.device().unwrap(), to.device_overwrite().unwrap()];
        let [input, output] = guards.each_ref().map(|guard| unsafe { guard.native() }.unwrap());
        let pieces =
            [(&input, CL_MEM_READ_ONLY), (&output, CL_MEM_READ_WRITE)].map(|(native, flags)| {
                assert!(native.offset.is_multiple_of(ctx.info().limits.binding_alignment));
                sub_buffer(raw(native)[1], flags, native.offset, native.bytes)
            });
        double(raw(&output)[0], pieces[0], pieces[1], len);
        pieces.into_iter().for_each(|piece| unsafe { release_mem_object(piece) }.unwrap());
    }
    assert_eq!(to.to_vec().unwrap(), vec![42; len]);
}

#[test]
fn pooled_and_planned_pieces_of_odd_sizes_can_be_bound() {
    with_and_without_unified_memory(|ctx| {
        for len in [1, 131] {
            let pooled = || SyncedMemory::new(ctx, len).unwrap();
            assert_bindable(ctx, pooled(), pooled());

            let step = len.next_multiple_of(Arena::alignment(ctx));
            let arena = Arena::new(ctx, 3 * step).unwrap();
            let lease = |offset| arena.lease(offset, len).unwrap();
            assert_bindable(ctx, lease(step), lease(2 * step));
        }
    });
}

#[test]
fn a_failed_command_gives_an_error_and_never_old_bytes() {
    let Some(ctx) = pocl(&[("disable", "unified-memory")]) else { return };
    let safe = SyncedMemory::from_slice(&ctx, &[1u8; 4]).unwrap();
    let mut x = SyncedMemory::from_slice(&ctx, &[1u8; 4]).unwrap();
    let kernel = increment();
    ctx.launch(&kernel).read_write(&mut x).run(4).unwrap();
    assert_eq!(x.host().unwrap()[..], [2; 4]);

    let queue = unsafe { ctx.default_stream().native() }.unwrap().pointer().unwrap();
    let context = get_command_queue_info(queue, CL_QUEUE_CONTEXT).unwrap().to_ptr();
    let gate = create_user_event(context as _).unwrap();
    unsafe { enqueue_barrier_with_wait_list(queue, 1, &gate) }.unwrap();
    ctx.launch(&kernel).read_write(&mut x).run(4).unwrap();
    set_user_event_status(gate, -1).unwrap();
    assert!(matches!(x.host(), Err(Error::DeviceLost { .. })));
    assert_eq!(safe.host().unwrap()[..], [1; 4]);
}
