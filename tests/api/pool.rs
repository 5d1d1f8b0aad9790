//! Pools, the memory limit, spilling and the debug mode.

use polydev::{Capability, Context, DeviceBuffer, Error, Head, SyncedMemory};
use polydev_test_support::{for_each_backend, open, warnings};

use crate::kernels::add;

const MIB: usize = 1 << 20;

fn dirty_the_pools(ctx: &Context, len: usize) {
    let mut x = SyncedMemory::<u8>::pinned(ctx, len).unwrap();
    x.host_mut().unwrap().fill(0xAB);
    x.device().unwrap();
    drop(x);
    ctx.synchronize().unwrap();
}

#[test]
fn recycled_memory_never_shows_another_buffers_bytes() {
    let first_uses: [fn(&mut SyncedMemory<u8>); 5] = [
        |x| assert!(x.host_overwrite().unwrap().iter().all(|&it| it == 0)),
        |x| drop(x.device_overwrite().unwrap()),
        |x| drop(x.device_mut().unwrap()),
        |x| x.slice_mut(4..8).unwrap().fill(0).and_then(|()| x.device_mut().map(drop)).unwrap(),
        |x| {
            x.slice_mut(..3)
                .unwrap()
                .copy_from_slice(&[0; 3])
                .and_then(|()| x.device_mut().map(drop))
                .unwrap()
        },
    ];
    for_each_backend(&[], |ctx| {
        for first_use in first_uses {
            for make in [SyncedMemory::new, SyncedMemory::pinned] {
                dirty_the_pools(ctx, 1004);
                let mut x = make(ctx, 1001).unwrap();
                first_use(&mut x);
                assert_eq!(x.to_vec().unwrap(), [0; 1001]);
            }
        }
        assert_eq!(ctx.stats().driver_allocations, 1);
    });
}

#[test]
fn trim_gives_everything_back() {
    for_each_backend(&[], |ctx| {
        dirty_the_pools(ctx, 3 * MIB);
        DeviceBuffer::new(ctx, 3 * MIB).unwrap().write(0, &vec![1; 3 * MIB]).unwrap();
        assert!(ctx.stats().reserved_bytes > 0 && ctx.stats().staging_bytes > 0);
        let held = ctx.stats().reserved_bytes;
        ctx.trim().unwrap();
        let stats = ctx.stats();
        assert_eq!(stats.returned_bytes, held);
        assert_eq!([stats.reserved_bytes, stats.pinned_bytes, stats.staging_bytes], [0; 3]);
        assert_eq!(stats.peak_live_bytes, 3 * MIB as u64);
    });
}

#[test]
fn without_the_pool_each_buffer_is_an_allocation() {
    for_each_backend(&[("pool", "off")], |ctx| {
        (0..5).for_each(|_| dirty_the_pools(ctx, 1000));
        assert_eq!((ctx.stats().driver_allocations, ctx.stats().reserved_bytes), (5, 0));
    });
}

#[test]
fn the_limit_can_be_filled_and_then_fails_with_its_figures() {
    for_each_backend(&[("memory_limit", "12MiB")], |ctx| {
        drop(DeviceBuffer::new(ctx, 2 * MIB).unwrap());
        let mut held: Vec<_> = (0..4).map(|_| DeviceBuffer::new(ctx, 3 * MIB).unwrap()).collect();
        let x = SyncedMemory::from_slice(ctx, &[7u8; 1000]).unwrap();
        let Err(Error::OutOfMemory { requested, live, cached, limit, .. }) = x.device() else {
            panic!()
        };
        assert_eq!((requested, live, cached, limit), (1000, 12 * MIB, 0, Some(12 * MIB)));
        held.pop();
        x.device().unwrap();
        assert_eq!(
            (x.to_vec().unwrap(), ctx.stats().peak_reserved_bytes),
            (vec![7; 1000], 12 * MIB as u64)
        );
    });
}

#[test]
fn a_working_set_of_four_times_the_limit_finishes_with_spill() {
    for_each_backend(&[("memory_limit", "1MiB"), ("spill", "true")], |ctx| {
        let (kernel, mut random) = (add(), fastrand::Rng::with_seed(3));
        let mut all = Vec::new();
        while all.iter().map(|x: &SyncedMemory<u32>| 4 * x.len()).sum::<usize>() < 4 * MIB {
            all.push(SyncedMemory::new(ctx, random.usize(1..80_000)).unwrap());
        }
        for _ in 0..3 {
            for (x, amount) in all.iter_mut().zip(1u32..) {
                let len = x.len();
                ctx.launch(&kernel).read_write(x).scalar(amount).run(len).unwrap();
            }
        }
        for (x, amount) in all.iter().zip(1..) {
            assert!(x.host().unwrap().iter().all(|&it| it == 3 * amount));
        }
        assert!(
            ctx.stats().peak_reserved_bytes <= MIB as u64
                && ctx.stats().spilled_bytes >= 3 * MIB as u64
        );
        assert_eq!(ctx.degradations()[0].capability, "device-memory");
    });
}

#[test]
fn the_least_recently_used_is_spilled_and_guarded_memory_never_is() {
    for_each_backend(&[("memory_limit", "3MiB"), ("spill", "true")], |ctx| {
        let [mut a, mut b, mut c, mut d] =
            [1u8, 2, 3, 4].map(|it| SyncedMemory::from_slice(ctx, &vec![it; MIB]).unwrap());
        [&mut a, &mut b, &mut c].into_iter().for_each(|x| drop(x.device_mut().unwrap()));
        a.device().unwrap();
        d.device_mut().unwrap();
        assert_eq!([a.head(), b.head(), c.head()], [Head::Device, Head::Host, Head::Device]);

        a.keep_on_device();
        let guards = (c.device().unwrap(), d.device().unwrap());
        assert!(matches!(b.device(), Err(Error::OutOfMemory { .. })));
        drop(guards);
        b.device_mut().unwrap();
        assert_eq!(
            (a.head(), b.to_vec().unwrap(), c.to_vec().unwrap()),
            (Head::Device, vec![2; MIB], vec![3; MIB])
        );
    });
}

#[test]
fn unified_memory_copies_nothing() {
    for ctx in ["host", "opencl"].into_iter().filter_map(|backend| open(backend, &[])) {
        if !ctx.capabilities().has(Capability::UnifiedMemory) {
            polydev_test_support::skip("unified memory", "this OpenCL device has none");
            continue;
        }
        let mut x = SyncedMemory::from_slice(&ctx, &[1u32; 1000]).unwrap();
        ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(1000).unwrap();
        assert_eq!(x.to_vec().unwrap(), [2; 1000]);
        assert_eq!([ctx.stats().uploads, ctx.stats().downloads, ctx.stats().device_copies], [0; 3]);
    }
}

#[test]
fn debug_mode_reports_what_is_still_live() {
    for_each_backend(&[("pool", "debug")], |ctx| {
        let (kept, line) = (DeviceBuffer::new(ctx, 100).unwrap(), line!());
        let report = ctx.leak_report().unwrap();
        assert!(
            report.contains(&format!("{}:{line}", file!())) && report.contains("100 bytes"),
            "{report}"
        );
        drop(kept);
        assert_eq!((ctx.leak_report(), ctx.stats().overruns), (None, 0));
    });
}

#[test]
fn debug_mode_finds_writes_on_either_side_and_poisons_freed_memory() {
    let Some(ctx) = open("host", &[("pool", "debug")]) else { return };
    for (stray, side) in [(100, "past its end"), (-1, "before its start")] {
        let mut x = SyncedMemory::<u8>::new(&ctx, 100).unwrap();
        // SAFETY: the host backend's device memory is host memory. The pool's segment covers the
        // guard bytes, and is kept after the buffer is freed.
        unsafe {
            let address = x.device_mut().unwrap().native().unwrap().address().unwrap() as *mut u8;
            address.offset(stray).write(0);
            let logged = warnings(|| drop(x));
            assert!(matches!(&logged[..], [line] if line.contains(side)), "{logged:?}");
            assert_eq!(address.cast::<[u8; 100]>().read(), [0xFF; 100]);
        }
    }
    assert_eq!(ctx.stats().overruns, 2);
}
