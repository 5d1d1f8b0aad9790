//! A program's own wgpu calls on polydev's memory.

use polydev::{Arena, Context, SyncedMemory};
use polydev_test_support::open;

use crate::framework::{Framework, buffer_of, increment};

const LENGTHS: [usize; 4] = [1, 7, 65, 1001];

fn assert_doubles(ctx: &Context, access: &str, mut x: SyncedMemory<u32>, mut y: SyncedMemory<u32>) {
    let len = x.len() as u32;
    x.copy_from_slice(&(1..=len).collect::<Vec<_>>()).unwrap();
    let guards = [x.device().unwrap(), y.device_overwrite().unwrap()];
    // SAFETY: the kernel reads the first, writes the second, and is queued under the guards.
    let [from, to] = guards.each_ref().map(|guard| unsafe { guard.native() }.unwrap());
    Framework::behind(ctx).double(access, &from, &to);
    drop(guards);
    assert_eq!(y.to_vec().unwrap(), (1..=len).map(|n| 2 * n).collect::<Vec<_>>());
}

#[test]
fn with_the_pool_off_a_read_only_input_binds_beside_an_output() {
    let Some(ctx) = open("wgpu", &[("pool", "off")]) else { return };
    for len in LENGTHS {
        let new = || SyncedMemory::new(&ctx, len).unwrap();
        assert_doubles(&ctx, "read", new(), new());
    }
}

#[test]
fn pooled_and_leased_memory_of_odd_sizes_binds_as_read_write() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    for len in LENGTHS {
        let new = || SyncedMemory::new(&ctx, len).unwrap();
        assert_doubles(&ctx, "read_write", new(), new());

        let step = (4 * len).next_multiple_of(Arena::alignment(&ctx));
        let arena = Arena::new(&ctx, 3 * step).unwrap();
        let lease = |offset| arena.lease(offset, len).unwrap();
        assert_doubles(&ctx, "read_write", lease(step), lease(2 * step));
    }
}

#[test]
fn native_work_runs_after_earlier_launches_and_before_later_ones() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    let (own, kernel) = (Framework::behind(&ctx), increment());
    let mut x = SyncedMemory::from_slice(&ctx, &[10_u32, 20, 30, 40]).unwrap();
    ctx.launch(&kernel).read_write(&mut x).run(4).unwrap();
    {
        let guard = x.slice_mut(1..3).unwrap().device_mut().unwrap();
        // SAFETY: both calls stay within the slice, and are queued under the guard.
        let native = unsafe { guard.native() }.unwrap();
        assert_eq!(native.address(), None);
        assert_eq!(own.read(buffer_of(&native), native.offset, native.bytes), [21, 31]);
        own.write(buffer_of(&native), native.offset, &[7, 8]);
    }
    ctx.launch(&kernel).read_write(&mut x).run(4).unwrap();
    assert_eq!(x.to_vec().unwrap(), [12, 8, 9, 42]);
}

#[test]
fn synchronize_covers_work_that_polydev_did_not_queue() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    let own = Framework::behind(&ctx);
    own.write(&own.buffer(4, crate::framework::USAGE), 0, &[1]);
    let (done, is_done) = std::sync::mpsc::channel();
    own.queue.on_submitted_work_done(move || done.send(()).unwrap());
    ctx.synchronize().unwrap();
    is_done.try_recv().unwrap();
}
