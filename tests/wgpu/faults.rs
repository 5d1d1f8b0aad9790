//! Loss, a driver that is out of memory, and the ends of threads and of the process.

use std::cell::RefCell;

use polydev::{Context, Error, SyncedMemory};
use polydev_test_support::{Child, open};

use crate::framework::{Framework, increment};

/// Memory whose only current copy is still being computed.
fn in_use(ctx: &Context) -> SyncedMemory<u32> {
    let mut x = SyncedMemory::from_slice(ctx, &[1; 64]).unwrap();
    ctx.launch(&increment()).read_write(&mut x).run(64).unwrap();
    x
}

#[test]
fn destroying_the_device_during_a_download_loses_only_what_the_host_lacks() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    let own = Framework::behind(&ctx);
    let safe = SyncedMemory::from_slice(&ctx, &[7_u32; 4]).unwrap();
    drop(safe.device().unwrap());
    let (pending, stale) = (in_use(&ctx), in_use(&ctx));
    pending.prefetch_host(&ctx.default_stream()).unwrap();
    own.device.destroy();

    for memory in [&pending, &stale, &pending] {
        assert!(matches!(memory.host(), Err(Error::DeviceLost { .. })));
    }
    assert!(matches!(ctx.synchronize(), Err(Error::DeviceLost { .. })));
    assert_eq!(safe.host().unwrap()[..], [7; 4]);

    let fresh = open("wgpu", &[]).unwrap();
    assert_eq!(in_use(&fresh).to_vec().unwrap(), [2; 64]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_drivers_refusal_to_allocate_is_an_error_that_passes() {
    Child::new().run(|| {
        let Some(ctx) = open("wgpu", &[]) else { return };
        if ctx.info().kind != polydev::DeviceKind::Software {
            return polydev_test_support::skip("lavapipe", "the first adapter is another");
        }
        let x = in_use(&ctx);
        // A software driver's memory is the process's, so leave that room for one buffer of two.
        let usage = std::fs::read_to_string("/proc/self/status").unwrap();
        let kib = usage.split_whitespace().skip_while(|&word| word != "VmSize:").nth(1).unwrap();
        let most = (kib.parse::<libc::rlim_t>().unwrap() << 10) + (1536 << 20);
        let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
        // SAFETY: the argument is valid, and this process runs no other test.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);

        let gibibyte = || polydev::DeviceBuffer::new(&ctx, 1 << 30);
        let first = gibibyte().unwrap();
        assert!(matches!(gibibyte(), Err(Error::OutOfMemory { cause: Some(_), .. })));
        assert_eq!(x.to_vec().unwrap(), [2; 64]);
        drop(first);
        ctx.trim().unwrap();
        drop(polydev::DeviceBuffer::new(&ctx, 1100 << 20).unwrap());
    });
}

#[test]
fn unfinished_work_can_be_left_to_a_thread_local_or_to_exit() {
    thread_local!(static KEPT: RefCell<Vec<SyncedMemory<u32>>> = RefCell::default());
    let output = Child::new().run(|| {
        let Some(ctx) = open("wgpu", &[]) else { return };
        // The destructor is registered first, so it runs after those of wgpu's own thread-locals.
        let keep = || KEPT.with_borrow_mut(|kept| kept.push(in_use(&open("wgpu", &[]).unwrap())));
        std::thread::spawn(keep).join().unwrap();
        let x = in_use(&ctx);
        x.prefetch_host(&ctx.default_stream()).unwrap();
        std::process::exit(0);
    });
    assert!(output.is_none_or(|output| !String::from_utf8_lossy(&output.stderr).contains("panic")));
}
