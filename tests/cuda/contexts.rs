//! Threads, several devices, fork and exit.

use std::any::Any;
use std::thread;

use polydev::{Error, SyncedMemory};
use polydev_cuda_sim::{Simulator, count, shut_down};

use crate::raw::{self, OwnContext};
use crate::rig::{self, bytes_moved, calls_to, live_objects, logged, on_device, open, ramp};

#[test]
fn fresh_threads_never_touch_another_device() {
    Simulator::new().run(|| {
        let log = logged(|| {
            let context = polydev::open("cuda:1").unwrap();
            let pin = move || SyncedMemory::<u8>::pinned(&context, 4096).unwrap();
            let mut memory = thread::spawn(pin).join().unwrap();
            assert!(memory.is_pinned());
            thread::scope(|scope| _ = scope.spawn(|| rig::assert_round_trip(&mut memory)));
            thread::spawn(|| drop(memory)).join().unwrap();
        });
        let retains = calls_to(&log, "cuDevicePrimaryCtxRetain");
        assert_eq!(retains, ["cuDevicePrimaryCtxRetain(device=1) = 0"]);
        assert_eq!(count("contexts"), 0);
    });
}

#[test]
fn the_programs_own_context_stays_current_in_every_drop_order() {
    Simulator::new().run(|| {
        let own = OwnContext::new(0);
        let _primaries = [0, 1].map(raw::retain_primary);
        let check = || assert_eq!(raw::current(), own.0);
        for order in rig::orders::<4>() {
            let mut objects = Vec::<Option<Box<dyn Any>>>::new();
            for index in [0, 1] {
                let context = open(index);
                check();
                let memory = on_device(&context, &[1, 2]);
                check();
                assert_eq!(memory.to_vec().unwrap(), [1, 2]);
                check();
                objects.extend([Some(Box::new(context) as _), Some(Box::new(memory) as _)]);
            }
            for index in order {
                objects[index] = None;
                check();
            }
            assert_eq!(live_objects(), 0);
        }
    });
}

#[test]
fn a_thread_with_no_context_is_left_with_none() {
    Simulator::new().run(|| {
        let memory = on_device(&open(0), &[1]);
        assert_eq!(memory.to_vec().unwrap(), [1]);
        assert!(raw::current().is_null());
    });
}

/// Copies from the middle of memory on `cuda:0` that queued work is still to write.
fn copy_to_device(index: usize) -> (Vec<String>, Vec<polydev::Degradation>) {
    let (source, target) = (open(0), open(index));
    let (x, mut sum) = (on_device(&source, &ramp(64, 0)), on_device(&source, &[0; 64]));
    source.launch(&rig::add()).read(&x).write(&mut sum).scalar(100u32).run(64).unwrap();
    let mut copy = SyncedMemory::new(&target, 10).unwrap();
    let log = logged(|| copy.copy_from(sum.slice(3..13).unwrap()).unwrap());
    sum.fill(0).unwrap();
    source.synchronize().unwrap();
    assert_eq!(copy.to_vec().unwrap(), ramp(10, 103));
    (log, target.degradations())
}

#[test]
fn peers_copy_directly() {
    for (index, function) in [(1, "cuMemcpyPeerAsync"), (0, "cuMemcpyDtoDAsync")] {
        Simulator::new().run(|| {
            let (log, degradations) = copy_to_device(index);
            assert_eq!(bytes_moved(&log, function), 40);
            assert_eq!(bytes_moved(&log, "cuMemcpyDtoHAsync"), 0);
            assert_eq!(calls_to(&log, "cuCtxEnablePeerAccess").len(), index);
            assert_eq!(degradations, []);
        });
    }
}

#[test]
fn devices_without_peer_access_copy_through_the_host_and_say_so() {
    Simulator::new().set("PEER_ACCESS", 0).run(|| {
        let (log, degradations) = copy_to_device(1);
        assert_eq!(bytes_moved(&log, "cuMemcpyDtoHAsync"), 40);
        assert_eq!(degradations.iter().map(|d| d.capability).collect::<Vec<_>>(), ["peer-copy"]);
    });
}

/// Runs `work` in a forked child, which must succeed.
fn in_fork(work: impl FnOnce()) {
    let mut status = -1;
    // SAFETY: the only other thread is the test harness's, which is waiting and holds no lock.
    unsafe {
        match libc::fork() {
            0 => {
                let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
                libc::exit(outcome.is_err().into())
            }
            child => libc::waitpid(child, &mut status, 0),
        }
    };
    assert_eq!(status, 0);
}

#[test]
fn reading_config_and_opening_the_host_leave_cuda_usable_after_fork() {
    Simulator::new().run(|| {
        polydev::Config::load().unwrap();
        let _host = polydev::open("host").unwrap();
        in_fork(|| {
            let context = polydev::open("cuda").unwrap();
            assert_eq!(on_device(&context, &[1, 2]).to_vec().unwrap(), [1, 2]);
        });
    });
}

#[test]
fn a_forked_child_gets_an_error_and_never_calls_its_parents_driver() {
    Simulator::new().run(|| {
        let mut memory = Some(on_device(&open(0), &[1, 2]));
        in_fork(|| {
            let error = memory.take().unwrap().to_vec().unwrap_err();
            assert!(matches!(error, Error::Forked { .. }), "{error}");
            let error = polydev::open("cuda").unwrap_err().to_string();
            assert!(error.contains("before fork"), "{error}");
        });
        assert_eq!(memory.unwrap().to_vec().unwrap(), [1, 2]);
    });
}

#[test]
fn drops_and_exit_are_quiet_after_the_driver_has_shut_down() {
    Simulator::new().run(|| {
        let (dropped, kept) = (on_device(&open(0), &[1]), on_device(&open(1), &[2]));
        shut_down();
        assert!(matches!(dropped.to_vec(), Err(Error::DeviceLost { .. })));
        drop(dropped);
        std::mem::forget(kept);
    });
}
