//! What each kernel has cost.

use std::time::Instant;

use polydev::{Capability, SyncedMemory};
use polydev_test_support::for_each_backend;

use crate::kernels::{add, triple};

#[test]
fn each_kernel_has_its_calls_its_time_and_the_bytes_that_it_moved() {
    for disable in ["unified-memory", "unified-memory, timestamps"] {
        let settings = [("profile", "true"), ("force_fallback", "triple"), ("disable", disable)];
        for_each_backend(&settings, |ctx| {
            assert!(ctx.capabilities().has(Capability::Kernels));
            let (add, began) = (add(), Instant::now());
            let mut x = SyncedMemory::from_slice(ctx, &[1u32; 1000]).unwrap();
            let mut y = SyncedMemory::<u32>::new(ctx, 10).unwrap();
            for _ in 0..3 {
                ctx.launch(&add).read_write(&mut x).scalar(1u32).run(1000).unwrap();
            }
            ctx.launch(&triple()).read(x.slice(..10).unwrap()).write(&mut y).run(10).unwrap();
            x.host().unwrap();

            let totals = ctx.kernel_totals().unwrap();
            let counts = totals.iter().map(|it| {
                (&*it.kernel, it.calls, it.fallback_calls, it.bytes_uploaded, it.bytes_downloaded)
            });
            assert_eq!(Vec::from_iter(counts), [("add", 3, 0, 4000, 0), ("triple", 1, 1, 0, 40)]);
            let wall = began.elapsed().as_secs_f64();
            assert!(totals.iter().all(|it| 0.0 < it.seconds && it.seconds < wall), "{totals:?}");
        });
    }
}

#[test]
fn nothing_is_kept_unless_it_is_asked_for() {
    for_each_backend(&[], |ctx| {
        let mut x = SyncedMemory::<u32>::new(ctx, 4).unwrap();
        ctx.launch(&add()).read_write(&mut x).scalar(1u32).run(4).unwrap();
        assert_eq!(ctx.kernel_totals().unwrap(), []);
    });
}
