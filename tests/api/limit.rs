//! Living under a memory limit: what fits, what is said to fit, and what the error advises.

use polydev::{Context, DeviceBuffer, Kernel, Options, SyncedMemory};
use polydev_mock::Mock;
use polydev_test_support::for_each_backend;

const MIB: usize = 1 << 20;

fn small_device(bytes: usize) -> Context {
    let mut mock = Mock::discrete();
    mock.info.memory_bytes = Some(bytes);
    mock.open(&Options::default())
}

#[test]
fn a_small_block_does_not_strand_a_large_segment() {
    let test = |ctx: &Context| {
        drop(DeviceBuffer::new(ctx, 33 * MIB).unwrap());
        let _bias = DeviceBuffer::new(ctx, 128 << 10).unwrap();
        DeviceBuffer::new(ctx, 33 * MIB).unwrap();
        DeviceBuffer::new(ctx, 62 * MIB).unwrap();
    };
    for_each_backend(&[("memory_limit", "64MiB")], test);
    test(&small_device(64 * MIB));
}

#[test]
fn any_work_fits_in_105_percent_of_its_peak() {
    const PEAK: usize = 20 * MIB;

    for_each_backend(&[("memory_limit", &(PEAK * 105 / 100).to_string())], |ctx| {
        let (mut random, mut held) = (fastrand::Rng::with_seed(1), Vec::<DeviceBuffer>::new());
        for _ in 0..3000 {
            let magnitude = random.u32(10..=24);
            let bytes = random.usize(1..1 << magnitude);
            while ctx.stats().live_bytes as usize + bytes > PEAK {
                held.swap_remove(random.usize(..held.len()));
            }
            held.push(DeviceBuffer::new(ctx, bytes).unwrap());
        }
    });
}

#[test]
fn repeated_work_with_room_to_spare_needs_no_driver() {
    for_each_backend(&[("memory_limit", "64MiB")], |ctx| {
        let repeat = || {
            drop([MIB, 3 * MIB, MIB, 100].map(|bytes| DeviceBuffer::new(ctx, bytes).unwrap()));
            drop(DeviceBuffer::new(ctx, 20 * MIB).unwrap());
            ctx.stats().driver_allocations
        };
        assert_eq!(repeat(), repeat());
    });
}

#[test]
fn what_is_said_to_be_available_can_be_had_and_little_more() {
    let test = |ctx: &Context| {
        let (mut random, mut held) = (fastrand::Rng::with_seed(2), Vec::new());
        for _ in 0..100 {
            let magnitude = random.u32(8..=23);
            held.extend(DeviceBuffer::new(ctx, random.usize(1..1 << magnitude)));
            held.retain(|_| random.u8(..8) > 0);
            let available = ctx.available_bytes().unwrap();
            DeviceBuffer::new(ctx, available).unwrap();
            assert!(DeviceBuffer::new(ctx, available + available / 32 + 1).is_err());
        }
    };
    for pool in ["on", "off", "debug"] {
        for_each_backend(&[("memory_limit", "16MiB"), ("pool", pool)], test);
    }
    test(&small_device(16 * MIB));
}

fn advice<T: std::fmt::Debug>(outcome: polydev::Result<T>) -> String {
    outcome.unwrap_err().to_string().rsplit("; ").next().unwrap().into()
}

#[test]
fn the_error_advises_only_what_would_help() {
    const USUAL: &str = "free some memory, or raise `memory_limit`";

    for spill in ["false", "true"] {
        for_each_backend(&[("memory_limit", "4MiB"), ("spill", spill)], |ctx| {
            assert_eq!(advice(DeviceBuffer::new(ctx, 5 * MIB)), "raise `memory_limit`");
            let unspillable = DeviceBuffer::new(ctx, 3 * MIB).unwrap();
            assert_eq!(advice(DeviceBuffer::new(ctx, 3 * MIB)), USUAL);
            drop(unspillable);

            let x = SyncedMemory::<u8>::new(ctx, 3 * MIB).unwrap();
            x.device().unwrap();
            if spill == "false" {
                let said = advice(DeviceBuffer::new(ctx, 3 * MIB));
                assert_eq!(said, format!("{USUAL}, or turn `spill` on"));
            }
            x.keep_on_device();
            assert_eq!(advice(DeviceBuffer::new(ctx, 3 * MIB)), USUAL);
        });
    }

    let (ctx, kernel) = (small_device(4 * MIB), Kernel::new("both").host(|_| Ok(())));
    assert_eq!(advice(DeviceBuffer::new(&ctx, 5 * MIB)), "ask for less");
    let [x, y] = [(); 2].map(|()| SyncedMemory::<u8>::new(&ctx, 3 * MIB).unwrap());
    assert_eq!(advice(ctx.launch(&kernel).read(&x).read(&y).run(1)), "free some memory");
    drop(x);
    let [before, _splitter] = [5, 1].map(|it| DeviceBuffer::new(&ctx, it * MIB / 4).unwrap());
    drop(before);
    assert!(advice(DeviceBuffer::new(&ctx, 2 * MIB)).contains("set `memory_limit`"));
}
