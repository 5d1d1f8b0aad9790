//! The driver's LLVM sets signal handlers of its own, which the program must not be left with.

use std::ffi::c_int;
use std::ptr::null;

use polydev::{Config, Kernel, SyncedMemory};
use polydev_test_support::{Child, open};

use crate::framework::pocl;

extern "C" fn own_handler(_: c_int) {}

/// Every signal's handler, and then the address of the thread's signal stack.
fn handlers() -> Vec<usize> {
    let handler = |signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        action.sa_sigaction
    };
    let mut stack: libc::stack_t = unsafe { std::mem::zeroed() };
    unsafe { libc::sigaltstack(null(), &mut stack) };
    (0..65).map(handler).chain([stack.ss_sp.addr()]).collect()
}

fn changed_since(before: &[usize]) -> Vec<c_int> {
    (0..)
        .zip(handlers())
        .zip(before)
        .filter(|((_, now), then)| now != *then)
        .map(|it| it.0.0)
        .collect()
}

#[test]
fn probing_leaves_every_handler_as_it_was() {
    Child::new().run(|| {
        for signal in [libc::SIGUSR1, libc::SIGINT, libc::SIGFPE] {
            unsafe { libc::signal(signal, own_handler as *const () as usize) };
        }
        let before = handlers();
        Config::default().survey().unwrap();
        assert_eq!(changed_since(&before), [0; 0]);
        drop(open("opencl", &[]));
        assert_eq!(changed_since(&before), [0; 0]);
    });
}

#[test]
fn pocl_has_its_handler_for_division_only_while_it_is_open() {
    Child::new().run(|| {
        let before = handlers();
        let (Some(first), Some(ctx)) = (pocl(&[]), pocl(&[])) else { return };
        drop(first);
        let source = "kernel void divide(global int *x) { x[0] = 7 / x[1]; x[1] = 1; }";
        let kernel = unsafe { Kernel::new("divide").opencl_c(source) };
        let mut x = SyncedMemory::<i32>::new(&ctx, 2).unwrap();
        ctx.launch(&kernel).read_write(&mut x).run(1).unwrap();
        assert_eq!(x.to_vec().unwrap()[1], 1);
        assert!(changed_since(&before).iter().all(|&signal| signal == libc::SIGFPE));
        drop((x, ctx));
        assert_eq!(changed_since(&before), [0; 0]);
    });
}
