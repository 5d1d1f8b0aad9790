//! Host access, reuse and native handles, beside work that has not run yet.

use std::thread;
use std::time::Duration;

use polydev::vendor::Device;
use polydev::{Capability, Context, DeviceBuffer, MemoryLimit, Options, SyncedMemory};
use polydev_conformance::Faults;
use polydev_mock::Mock;

const LEN: usize = 4096;

/// Devices that copy from pinned memory, from pageable memory, and not at all.
fn mocks() -> [Mock; 3] {
    [Mock::discrete(), Mock::discrete().without(&[Capability::PinnedMemory]), Mock::unified()]
}

/// Runs `access` while the device is held, and lets the device go a little later.
fn while_held(mock: &Mock, access: impl FnOnce()) {
    assert!(mock.pending() > 0);
    mock.hold(true);
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(10));
            mock.hold(false);
        });
        access();
    });
}

fn on_device(context: &Context, value: u8) -> SyncedMemory<u8> {
    let mut memory = SyncedMemory::new(context, LEN).unwrap();
    memory.fill(value).unwrap();
    memory
}

#[test]
fn a_host_write_waits_for_the_upload_that_reads_it() {
    for mock in mocks() {
        let context = mock.open(&Options::default());
        let stream = context.stream().unwrap();
        let mut memory = SyncedMemory::<u8>::pinned(&context, LEN).unwrap();
        let mut witness = on_device(&context, 9);
        memory.host_mut().unwrap().fill(1);
        memory.prefetch(&stream).unwrap();
        witness.slice_mut(..).unwrap().on(&stream).copy_from(&memory).unwrap();
        while_held(&mock, || memory.host_overwrite().unwrap().fill(2));
        assert_eq!(witness.to_vec().unwrap(), [1; LEN]);
        assert_eq!(memory.to_vec().unwrap(), [2; LEN]);
    }
}

#[test]
fn a_host_access_waits_for_the_download_that_writes_it() {
    for (mock, overwrites) in mocks().into_iter().flat_map(|it| [(it.clone(), false), (it, true)]) {
        let context = mock.open(&Options::default());
        let mut memory = SyncedMemory::<u8>::pinned(&context, LEN).unwrap();
        memory.device().unwrap();
        memory.fill(1).unwrap();
        memory.prefetch_host(&context.stream().unwrap()).unwrap();
        while_held(&mock, || match overwrites {
            true => memory.host_overwrite().unwrap().fill(2),
            false => assert_eq!(memory.host().unwrap()[..], [1; LEN]),
        });
        context.synchronize().unwrap();
        assert_eq!(memory.to_vec().unwrap(), [1 + u8::from(overwrites); LEN]);
    }
}

fn device_address(memory: &SyncedMemory<u8>) -> u64 {
    // SAFETY: no work is queued through the handle.
    unsafe { memory.device().unwrap().native() }.unwrap().address().unwrap()
}

#[test]
fn device_memory_is_not_reused_while_another_stream_reads_it() {
    for mock in mocks() {
        let context = mock.open(&Options::default());
        let stream = context.stream().unwrap();
        let (mut copy, original) = (on_device(&context, 0), on_device(&context, 1));
        let (address, middle) = (device_address(&original), original.slice(1000..2000).unwrap());
        copy.slice_mut(..1000).unwrap().on(&stream).copy_from(middle).unwrap();
        drop(original);

        let successor = on_device(&context, 2);
        context.default_stream().synchronize().unwrap();
        assert!(mock.pending() > 0);
        assert_eq!(copy.host().unwrap()[..1000], [1; 1000]);

        context.synchronize().unwrap();
        assert_ne!(device_address(&successor), address);
        assert_eq!(device_address(&on_device(&context, 3)), address);
    }
}

#[test]
fn pinned_memory_is_not_reused_while_an_upload_reads_it() {
    let mock = Mock::discrete();
    let context = mock.open(&Options::default());
    let pinned = |value| {
        let mut memory = SyncedMemory::<u8>::pinned(&context, LEN).unwrap();
        memory.host_mut().unwrap().fill(value);
        (memory.host().unwrap().as_ptr(), memory)
    };
    let (stream, (address, original)) = (context.stream().unwrap(), pinned(1));
    let (mut copy, middle) = (on_device(&context, 0), original.slice(1000..2000).unwrap());
    middle.prefetch(&stream).unwrap();
    copy.slice_mut(..1000).unwrap().on(&stream).copy_from(middle).unwrap();
    drop(original);

    let successor = pinned(2);
    assert!(mock.pending() > 0 && successor.0 != address);
    context.synchronize().unwrap();
    assert_eq!(pinned(3).0, address);
    assert_eq!(copy.host().unwrap()[..1000], [1; 1000]);
}

/// While a guard lives, the borrow checker refuses a host read. Forgetting it must not help.
#[test]
fn writes_through_a_native_handle_are_seen_even_if_its_guard_is_forgotten() {
    for mock in mocks() {
        let context = mock.open(&Options::default());
        let stream = context.stream().unwrap();
        let mut memory = SyncedMemory::<u8>::new(&context, LEN).unwrap();
        for (value, forgets) in [(1, false), (2, true), (3, false), (4, true)] {
            let guard = memory.slice_mut(..).unwrap().on(&stream).device_mut().unwrap();
            // SAFETY: the work is queued on the guard's stream while the guard lives.
            unsafe { mock.set_native(&guard.native().unwrap(), value) };
            if forgets {
                std::mem::forget(guard);
            } else {
                drop(guard);
            }
            assert_eq!(memory.host().unwrap()[..], [value; LEN]);
        }
    }
}

#[test]
fn a_program_that_never_waits_holds_bounded_memory_and_fences() {
    let faults = Faults::new();
    let device: Box<dyn Device> = Box::new(Mock::discrete());
    let context = Context::new(faults.wrap(device), &Options::default()).unwrap();
    let streams = [context.stream().unwrap(), context.stream().unwrap()];
    for round in 0..4000 {
        let mut memory = SyncedMemory::<u8>::from_slice(&context, &[1; 16 * LEN]).unwrap();
        memory.prefetch(&streams[round % 2]).unwrap();
        memory.slice_mut(..).unwrap().on(&streams[1 - round % 2]).fill(2).unwrap();
        assert!(faults.live_handles() < 300, "in round {round}");
    }
    // Without reuse, each would be 250 MiB.
    let stats = context.stats();
    assert!(stats.peak_reserved_bytes.max(stats.pinned_bytes) < 64 << 20, "{stats:?}");
}

#[test]
fn a_freed_block_that_the_default_stream_still_uses_holds_up_nobody_else() {
    for limit in [None, Some(MemoryLimit::Bytes(1 << 20))] {
        for (bytes, is_reserved) in [(256, false), (256, true), (4096, false)] {
            for mock in [Mock::discrete(), Mock::unified()] {
                let mut options = Options::default();
                options.memory_limit = limit;
                let context = mock.open(&options);
                let side = context.stream().unwrap();
                let fresh = || {
                    // A queue of the mock runs only when something waits for it.
                    DeviceBuffer::new(&context, 256).unwrap().fill([1; 4]).unwrap();
                    let memory = match is_reserved {
                        true => SyncedMemory::from_buffer(DeviceBuffer::new(&context, bytes)?),
                        false => SyncedMemory::<u8>::new(&context, bytes),
                    };
                    memory.map(|memory| (memory, mock.pending()))
                };
                let (mut on_side, unrelated) = fresh().unwrap();
                on_side.slice_mut(..).unwrap().on(&side).fill(5).unwrap();
                side.synchronize().unwrap();
                assert_eq!(mock.pending(), unrelated);

                let (mut on_host, unrelated) = fresh().unwrap();
                on_host.host_mut().unwrap().fill(6);
                assert_eq!(mock.pending(), unrelated);

                context.synchronize().unwrap();
                assert_eq!(on_side.to_vec().unwrap(), vec![5; bytes]);
                assert_eq!(on_host.to_vec().unwrap(), vec![6; bytes]);
                assert!(context.stats().peak_live_bytes <= 2 * bytes as u64);
            }
        }
    }
}
