//! The program's own driver calls are work too: nothing is freed, swapped or called idle before them.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use polydev::vendor::{Device, Direction, Handle, Region, Transfer};
use polydev::{Context, Native, NativeMemory, Options, PoolMode, Stream, SyncedMemory};
use polydev_conformance::{Fault, Faults};
use polydev_mock::Mock;

const LEN: usize = 4096;

/// With the pool off, the mock panics if memory is freed under queued work.
fn on_each_mock(test: impl Fn(&Mock, &Context)) {
    for make in [Mock::discrete, Mock::unified] {
        for pool in [PoolMode::On, PoolMode::Off] {
            let (mock, mut options) = (make(), Options::default());
            options.pool = pool;
            test(&mock, &mock.open(&options));
        }
    }
}

fn native_queue(stream: &Stream) -> Option<Native> {
    // SAFETY: the mock's queues are only numbers.
    Some(unsafe { stream.native() }.unwrap())
}

/// The handles of `memory`, for good, as a C program has them.
fn kept_address(memory: &mut SyncedMemory<u8>) -> NativeMemory {
    let guard = memory.device_mut().unwrap();
    // SAFETY: the guard is never dropped.
    let native = unsafe { guard.native() }.unwrap();
    std::mem::forget(guard);
    native
}

/// Gives `memory` a device copy of the program's own, and returns its handles.
fn lend(mock: &Mock, memory: &mut SyncedMemory<u8>) -> polydev::Result<Native> {
    let own = mock.allocate(LEN).unwrap();
    let address = mock.export_memory(&own).unwrap();
    // SAFETY: the owner keeps the allocation, which has no work.
    unsafe { memory.borrow_device(&address, 0, own) }.map(|()| address)
}

/// New memory keeps what is written to it, whatever is still queued elsewhere.
fn assert_successors_are_safe(context: &Context) {
    let stream = context.stream().unwrap();
    let mut on_device = SyncedMemory::<u8>::new(context, LEN).unwrap();
    on_device.slice_mut(..).unwrap().on(&stream).fill(1).unwrap();
    stream.synchronize().unwrap();
    let mut on_host = SyncedMemory::<u8>::pinned(context, LEN).unwrap();
    on_host.host_mut().unwrap().fill(2);
    context.synchronize().unwrap();
    assert!(on_device.to_vec().unwrap() == [1; LEN] && on_host.to_vec().unwrap() == [2; LEN]);
}

/// Queues the program's own download of rubbish to `host`, on the default queue.
fn download_to(mock: &Mock, host: NonNull<u8>) -> Handle {
    let source = mock.allocate(LEN).unwrap();
    let from = Region { memory: &source, offset: 0, bytes: LEN };
    let download = Transfer::new(Direction::Download, from, host, Duration::MAX);
    // SAFETY: that the host memory lasts is what the tests check.
    unsafe { mock.transfer(None, download) }.unwrap();
    source
}

#[test]
fn a_device_copy_is_swapped_or_freed_after_work_on_any_stream_that_the_program_has() {
    for (swaps, on_default) in [(true, true), (true, false), (false, true), (false, false)] {
        on_each_mock(|mock, context| {
            let side = context.stream().unwrap();
            let mut memory = SyncedMemory::<u8>::new(context, LEN).unwrap();
            let mut native = kept_address(&mut memory);
            context.synchronize().unwrap();
            if !on_default {
                native.queue = native_queue(&side);
            }
            // SAFETY: the memory is still live.
            unsafe { mock.set_native(&native, 0x77) };
            let kept = swaps.then(|| lend(mock, &mut memory).map(|_| memory).unwrap());
            assert_successors_are_safe(context);
            drop(kept);
        });
    }
}

#[test]
fn borrowed_device_memory_goes_back_after_its_owners_work() {
    on_each_mock(|mock, context| {
        let mut memory = SyncedMemory::<u8>::new(context, LEN).unwrap();
        lend(mock, &mut memory).unwrap();
        // SAFETY: no work is queued under this guard.
        let native = unsafe { memory.device_mut().unwrap().native() }.unwrap();
        context.synchronize().unwrap();
        // SAFETY: the memory is the program's own.
        unsafe { mock.set_native(&native, 0x77) };
        drop(memory);
        assert_eq!(mock.pending(), 0);
    });
}

#[test]
fn a_guard_covers_work_through_a_handle_from_an_earlier_one() {
    on_each_mock(|mock, context| {
        let (side, mut memory) =
            (context.stream().unwrap(), SyncedMemory::<u8>::new(context, LEN).unwrap());
        // SAFETY: no work is queued under this guard.
        let mut native = unsafe { memory.device().unwrap().native() }.unwrap();
        native.queue = native_queue(&side);
        context.synchronize().unwrap();
        let guard = memory.slice_mut(..).unwrap().on(&side).device_mut().unwrap();
        // SAFETY: the work is on the guard's queue before the guard is dropped.
        unsafe { mock.set_native(&native, 7) };
        drop(guard);
        assert!(memory.to_vec().unwrap() == [7u8; LEN]);
    });
}

#[test]
fn a_host_copy_whose_address_is_kept_is_freed_after_the_programs_own_copy() {
    on_each_mock(|mock, context| {
        let mut memory = SyncedMemory::<u8>::pinned(context, LEN).unwrap();
        memory.keep_on_host();
        let _source = download_to(mock, NonNull::from(&mut *memory.host_mut().unwrap()).cast());
        drop(memory);
        assert_successors_are_safe(context);
    });
}

#[test]
fn borrowed_host_memory_is_read_after_the_programs_own_copy() {
    on_each_mock(|mock, context| {
        let (mut own, mut memory) = (vec![0; LEN], SyncedMemory::<u8>::new(context, LEN).unwrap());
        let address = NonNull::from(&mut own[..]).cast();
        let _source = download_to(mock, address);
        // SAFETY: the owner is the vector, whose elements do not move with it.
        unsafe { memory.borrow_host(address, own) }.unwrap();
        assert!(memory.to_vec().unwrap() == [0xA5; LEN]);
    });
}

#[test]
fn borrowed_host_memory_is_read_and_given_back_after_the_device_is_lost() {
    let faults = Faults::new();
    let device = faults.wrap(Box::new(Mock::discrete()) as Box<dyn Device>);
    let (context, owner) = (Context::new(device, &Options::default()).unwrap(), Arc::new(()));
    let borrow = |own: &mut [u8; 4]| {
        let mut memory = SyncedMemory::<u8>::new(&context, 4).unwrap();
        // SAFETY: the array outlives the memory.
        unsafe { memory.borrow_host(NonNull::from(own).cast(), owner.clone()) }.unwrap();
        memory
    };
    let (mut first, mut second) = ([7; 4], [7; 4]);
    let before = borrow(&mut first);
    faults.inject_at(0, Fault::Lost);
    context.synchronize().unwrap_err();
    for memory in [before, borrow(&mut second)] {
        assert_eq!(memory.to_vec().unwrap(), [7; 4]);
    }
    assert_eq!(Arc::strong_count(&owner), 1);
}

#[test]
fn accesses_that_queue_nothing_do_not_count_as_work() {
    let (mock, mut options) = (Mock::discrete(), Options::default());
    options.timeout = Duration::from_secs(1);
    let context = mock.open(&options);
    let [mut watched, mut other] = [(); 2].map(|()| SyncedMemory::new(&context, LEN).unwrap());
    kept_address(&mut watched);
    watched.host().unwrap();
    context.synchronize().unwrap();
    watched.host().unwrap();
    assert!(context.default_stream().is_idle().unwrap());

    mock.hold(true);
    (0..40_000).for_each(|_| assert_eq!(watched.host().unwrap()[0], 0));
    other.fill(1).unwrap();
    mock.hold(false);
}

#[test]
fn a_stream_is_not_idle_under_the_programs_own_work() {
    on_each_mock(|mock, context| {
        for stream in [context.default_stream(), context.stream().unwrap()] {
            let mut memory = SyncedMemory::<u8>::new(context, LEN).unwrap();
            let guard = memory.slice_mut(..).unwrap().on(&stream).device_mut().unwrap();
            // SAFETY: the work is on the guard's queue before the guard is dropped.
            let native = unsafe { guard.native() }.unwrap();
            stream.synchronize().unwrap();
            assert!(stream.is_idle().unwrap());
            mock.hold(true);
            // SAFETY: as above.
            unsafe { mock.set_native(&native, 7) };
            assert!((0..10).all(|_| !stream.is_idle().unwrap()));
            mock.hold(false);
            assert!((0..10).any(|_| stream.is_idle().unwrap()));
            assert_eq!(mock.pending(), 0);
        }
    });
}

#[test]
fn a_swap_that_fails_changes_nothing() {
    for (make, spared) in
        [Mock::discrete, Mock::unified].into_iter().flat_map(|it| (0..4).map(move |n| (it, n)))
    {
        let (mock, faults) = (make(), Faults::new());
        let device: Arc<dyn Device> = Arc::new(mock.clone());
        let context = Context::new(faults.wrap(device), &Options::default()).unwrap();
        let mut memory = SyncedMemory::<u8>::from_slice(&context, &[1; LEN]).unwrap();
        memory.device().unwrap();
        memory.fill(2).unwrap();
        memory.prefetch_host(&context.default_stream()).unwrap();
        faults.inject_at(spared, Fault::Passing);
        let expected = if lend(&mock, &mut memory).is_ok() { 0xA5 } else { 2 };
        faults.clear();
        memory.device_mut().unwrap();
        assert!(memory.to_vec().unwrap() == [expected; LEN], "after {spared} calls");
    }
}

#[test]
fn a_cancelled_overwrite_gives_the_old_contents_back() {
    on_each_mock(|_, context| {
        let mut memory = SyncedMemory::<u8>::new(context, LEN).unwrap();
        memory.fill(1).unwrap();
        memory.host_mut().unwrap().fill(2);
        memory.device_overwrite().unwrap().cancel();
        memory.device_mut().unwrap();
        assert!(memory.to_vec().unwrap() == [2; LEN]);
    });
}
