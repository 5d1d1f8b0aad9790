//! Outputs that are written whole, and so are not zeroed first.

use polydev::{Context, DeviceBuffer, Error, Kernel, Options, SyncedMemory};
use polydev_mock::Mock;
use polydev_test_support::for_each_backend;

use crate::kernels::triple;

const LEN: usize = 1000;

/// New memory whose device copy will be a block that another's bytes are still in.
fn recycled(ctx: &Context) -> SyncedMemory<u32> {
    drop(SyncedMemory::on_device(ctx, &[0xBAD; LEN]).unwrap());
    ctx.synchronize().unwrap();
    SyncedMemory::new(ctx, LEN).unwrap()
}

#[test]
fn a_whole_write_queues_nothing_but_its_kernel() {
    let mock = Mock::discrete();
    let (ctx, kernel) = (mock.open(&Options::default()), Kernel::new("none").host(|_| Ok(())));
    let [mut safe, mut whole] = [(); 2].map(|()| {
        SyncedMemory::<u32>::from_buffer(DeviceBuffer::new(&ctx, 4 * LEN).unwrap()).unwrap()
    });
    ctx.launch(&kernel).write(&mut safe).run(1).unwrap();
    assert_eq!(mock.pending(), 2);
    // SAFETY: nothing reads the result.
    unsafe { ctx.launch(&kernel).write_whole(&mut whole) }.run(1).unwrap();
    assert_eq!(mock.pending(), 3);
}

#[test]
fn the_rest_of_the_memory_is_still_zeros() {
    for settings in [&[][..], &[("force_fallback", "*")], &[("autocompare", "*")]] {
        for_each_backend(settings, |ctx| {
            let x = SyncedMemory::on_device(ctx, &[2u32; LEN]).unwrap();
            for range in [0..LEN, 0..512, 512..LEN, 3..10] {
                let (mut y, kernel) = (recycled(ctx), triple());
                let part = y.slice_mut(range.clone()).unwrap();
                // SAFETY: the kernel writes each element of it.
                unsafe { ctx.launch(&kernel).read(&x).write_whole(part) }.run(range.len()).unwrap();
                let expected = (0..LEN).map(|at| if range.contains(&at) { 6 } else { 0 });
                assert!(y.host().unwrap().iter().copied().eq(expected), "{range:?}");
            }
        });
    }
}

#[test]
fn a_write_that_never_happens_reveals_nothing() {
    let failing = Kernel::new("failing").host(|_| Err(Error::InvalidArgument("no".into())));
    for_each_backend(&[], |ctx| {
        let attempts: [&dyn Fn(&mut _); 3] = [
            &|y: &mut SyncedMemory<u32>| {
                // SAFETY: the guard is cancelled.
                unsafe { y.slice_mut(..).unwrap().device_write_whole() }.unwrap().cancel()
            },
            // SAFETY: the launch fails.
            &|y| drop(unsafe { ctx.launch(&failing).write_whole(y) }.run(LEN).unwrap_err()),
            // SAFETY: an empty grid runs nothing.
            &|y| unsafe { ctx.launch(&failing).write_whole(y) }.run(0).unwrap(),
        ];
        for (attempt, on_device) in attempts.iter().flat_map(|it| [(it, false), (it, true)]) {
            let mut y = recycled(ctx);
            attempt(&mut y);
            if on_device {
                y.device_mut().unwrap();
            }
            assert_eq!(y.host().unwrap()[..], [0; LEN]);
        }
    });
}
