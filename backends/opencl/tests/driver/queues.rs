use std::thread;
use std::time::{Duration, Instant};

use cl3::command_queue::{
    CL_QUEUE_CONTEXT, enqueue_barrier_with_wait_list, get_command_queue_info,
};
use cl3::event::{CL_COMPLETE, create_user_event, set_user_event_status};
use polydev_core::vendor::{DeviceErrorKind, Queue};

use crate::rig::{PATIENCE, Rig, region, skip};

fn pocl() -> Option<Rig> {
    let rig = Rig::open()?;
    if !rig.is_pocl() {
        skip("needs PoCL; Oclgrind runs a queue inside clFlush, so it cannot be held");
        return None;
    }
    Some(rig)
}

/// Holds `queue` until the returned function ends the hold with an execution status.
fn hold(rig: &Rig, queue: Queue<'_>) -> impl FnOnce(i32) + Send + use<> {
    let queue = rig.export_queue(queue).unwrap().pointer().unwrap();
    let context = get_command_queue_info(queue, CL_QUEUE_CONTEXT).unwrap().to_ptr();
    let gate = create_user_event(context as _).unwrap();
    unsafe { enqueue_barrier_with_wait_list(queue, 1, &gate) }.unwrap();
    let gate = gate as usize;
    move |status| set_user_event_status(gate as _, status).unwrap()
}

#[test]
fn a_fence_on_an_unused_queue_has_passed() {
    let Some(rig) = Rig::open() else { return };
    assert!(rig.wait(None, &rig.fence(None).unwrap(), Duration::ZERO).unwrap());
}

#[test]
fn a_wait_ends_at_its_timeout_or_with_the_users_work() {
    let Some(rig) = pocl() else { return };
    let release = hold(&rig, None);
    let fence = rig.fence(None).unwrap();
    assert!(!rig.wait(None, &fence, Duration::ZERO).unwrap());
    assert!(!rig.wait(None, &fence, Duration::from_millis(10)).unwrap());
    thread::spawn(|| {
        thread::sleep(Duration::from_millis(10));
        release(CL_COMPLETE);
    });
    assert!(rig.wait(None, &fence, Duration::MAX).unwrap());
}

#[test]
fn a_queue_waits_for_a_fence_of_another() {
    let Some(rig) = pocl() else { return };
    let (memory, other) = (rig.holding(&[0; 4]), rig.create_queue().unwrap());
    let release = hold(&rig, Some(&other));
    unsafe { rig.fill(Some(&other), region(&memory, 0..4), [1; 4]) }.unwrap();
    rig.queue_wait(None, &rig.fence(Some(&other)).unwrap()).unwrap();
    assert!(!rig.wait(None, &rig.fence(None).unwrap(), Duration::from_millis(10)).unwrap());
    release(CL_COMPLETE);
    assert_eq!(rig.read(&memory, 0..4), [1; 4]);
}

#[test]
fn memory_comes_and_goes_while_the_queue_is_held() {
    let Some(rig) = pocl() else { return };
    let release = hold(&rig, None);
    drop((rig.allocate(64).unwrap(), rig.allocate_pinned(64).unwrap()));
    release(CL_COMPLETE);
    rig.finish(None);
}

#[test]
fn a_failed_command_is_a_loss_though_later_ones_complete() {
    let Some(rig) = pocl() else { return };
    let (memory, other) = (rig.holding(&[0; 4]), rig.create_queue().unwrap());
    let release = hold(&rig, Some(&other));
    unsafe { rig.fill(Some(&other), region(&memory, 0..4), [1; 4]) }.unwrap();
    release(-1);
    let sound = rig.allocate(4).unwrap();
    unsafe { rig.fill(None, region(&sound, 0..4), [2; 4]) }.unwrap();
    for _ in 0..2 {
        let error = rig.wait(None, &rig.fence(None).unwrap(), PATIENCE).unwrap_err();
        assert_eq!(error.kind, DeviceErrorKind::Lost, "{error}");
    }
}

#[test]
fn timestamps_enclose_the_work_between_them() {
    let Some(rig) = pocl() else { return };
    let (began, held) = (Instant::now(), Duration::from_millis(20));
    let start = rig.timestamp(None).unwrap();
    rig.finish(None);
    let release = hold(&rig, None);
    let end = rig.timestamp(None).unwrap();
    thread::sleep(held);
    release(CL_COMPLETE);
    rig.finish(None);
    let elapsed = rig.elapsed(&start, &end).unwrap();
    assert!((held..began.elapsed()).contains(&elapsed), "{elapsed:?}");
    assert_eq!(rig.elapsed(&end, &start).unwrap(), Duration::ZERO);
}

#[test]
fn timestamps_and_fences_pass_between_queues() {
    let Some(rig) = Rig::open() else { return };
    let (memory, other) = (rig.allocate(1 << 20).unwrap(), rig.create_queue().unwrap());
    let start = rig.timestamp(Some(&other)).unwrap();
    unsafe { rig.fill(Some(&other), region(&memory, 0..1 << 20), [3; 4]) }.unwrap();
    rig.queue_wait(None, &rig.fence(Some(&other)).unwrap()).unwrap();
    let end = rig.timestamp(None).unwrap();
    assert_eq!(rig.read(&memory, 1000..1004), [3; 4]);
    assert!(rig.elapsed(&start, &end).unwrap() > Duration::ZERO);
}
