//! A process that forks before, and after, it starts OpenCL.

use std::panic::{AssertUnwindSafe, catch_unwind};

use polydev::{Config, Context, Error, SyncedMemory};
use polydev_test_support::{Child, open};

use crate::framework::increment;

/// Asserts that `body` passes in a forked child, which is killed if it hangs.
fn forked(body: impl FnOnce()) {
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        unsafe { libc::alarm(60) };
        // Exit handlers run too, since they must not call the parent's driver either.
        std::process::exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
    }
    let mut status = -1;
    assert_eq!(unsafe { libc::waitpid(pid, &mut status, 0) }, pid);
    assert_eq!(status, 0);
}

fn computed(ctx: &Context) -> SyncedMemory<u8> {
    let mut x = SyncedMemory::from_slice(ctx, &[1u8; 100]).unwrap();
    ctx.launch(&increment()).read_write(&mut x).run(100).unwrap();
    x
}

#[test]
fn reading_config_leaves_the_driver_to_a_child() {
    Child::new().env("POLYDEV_DEVICE", "opencl").run(|| {
        Config::load().unwrap();
        forked(|| {
            let Some(ctx) = open("opencl", &[]) else { return };
            assert_eq!(computed(&ctx).to_vec().unwrap(), [2; 100]);
        });
    });
}

#[test]
fn a_child_gets_errors_and_the_parent_keeps_its_data() {
    Child::new().run(|| {
        for settings in [&[][..], &[("disable", "unified-memory")]] {
            let Some(ctx) = open("opencl", settings) else { return };
            let mut state = Some((computed(&ctx), ctx));
            forked(|| {
                let (mut x, ctx) = state.take().unwrap();
                assert!(matches!(x.host(), Err(Error::Forked { .. })));
                assert!(matches!(x.device_mut(), Err(Error::Forked { .. })));
                assert!(matches!(ctx.synchronize(), Err(Error::Forked { .. })));
                let error = Config::default().with_device("opencl").open().unwrap_err();
                assert!(error.to_string().contains("before this process forked"), "{error}");
            });
            assert_eq!(state.unwrap().0.to_vec().unwrap(), [2; 100]);
        }
    });
}
