//! No stale or overwritten bytes while work is in flight.

use polydev::{Context, SyncedMemory};
use polydev_cuda_sim::{Simulator, count};

use crate::raw;
use crate::rig::{self, MIB, on_device, open, ramp, while_held};

const LEN: usize = 64 << 10;

/// Runs `test` on pinned memory, and again where pinning fails.
fn pinned_and_pageable(test: impl Fn(&Context, SyncedMemory<u32>)) {
    for quota in [64 * MIB, 0] {
        Simulator::new().set("PINNED_MEMORY", quota).run(|| {
            let context = open(0);
            let memory = SyncedMemory::pinned(&context, LEN).unwrap();
            assert_eq!(memory.is_pinned(), quota > 0);
            test(&context, memory);
        });
    }
}

#[test]
fn a_host_write_waits_for_an_upload_in_flight() {
    pinned_and_pageable(|context, mut memory| {
        let (stream, mut seen) = (context.stream().unwrap(), on_device(context, &[0; LEN]));
        memory.host_mut().unwrap().fill(1);
        while_held(|| {
            memory.prefetch(&stream).unwrap();
            seen.slice_mut(..).unwrap().on(&stream).copy_from(&memory).unwrap();
            memory.host_overwrite().unwrap().fill(2);
        });
        assert_eq!(context.stats().bytes_copied, 4 * LEN as u64);
        assert!(seen.to_vec().unwrap() == [1; LEN] && memory.to_vec().unwrap() == [2; LEN]);
    });
}

#[test]
fn host_access_waits_for_a_download_in_flight() {
    pinned_and_pageable(|context, mut memory| {
        let stream = context.stream().unwrap();
        memory.copy_from(&on_device(context, &[1; LEN])).unwrap();
        while_held(|| {
            memory.prefetch_host(&stream).unwrap();
            assert!(*memory.host().unwrap() == [1; LEN]);
        });
        memory.copy_from(&on_device(context, &[3; LEN])).unwrap();
        while_held(|| {
            memory.prefetch_host(&stream).unwrap();
            memory.host_overwrite().unwrap().fill(2);
        });
        context.synchronize().unwrap();
        assert!(*memory.host().unwrap() == [2; LEN]);
    });
}

fn device_address(memory: &SyncedMemory<u32>) -> u64 {
    // SAFETY: no work is queued with the handle.
    unsafe { memory.device().unwrap().native() }.unwrap().address().unwrap()
}

#[test]
fn a_device_block_is_reused_only_after_another_streams_copy() {
    Simulator::new().run(|| {
        let context = open(0);
        let (stream, mut seen) = (context.stream().unwrap(), on_device(&context, &[0; 10]));
        let source = on_device(&context, &ramp(LEN, 0));
        let address = device_address(&source);
        context.synchronize().unwrap();
        while_held(|| {
            let middle = source.slice(500..510).unwrap();
            seen.slice_mut(..).unwrap().on(&stream).copy_from(middle).unwrap();
            drop(source);
            let mut next = SyncedMemory::<u32>::new(&context, LEN).unwrap();
            next.fill(9).unwrap();
            context.default_stream().synchronize().unwrap();
        });
        assert_eq!(seen.to_vec().unwrap(), ramp(10, 500));

        context.synchronize().unwrap();
        let again = [(); 2].map(|()| SyncedMemory::new(&context, LEN).unwrap());
        assert!(again.iter().any(|memory| device_address(memory) == address));
    });
}

#[test]
fn a_pinned_block_is_reused_only_after_another_streams_copy() {
    Simulator::new().run(|| {
        let context = open(0);
        let (stream, mut seen) = (context.stream().unwrap(), on_device(&context, &[0; 10]));
        let mut source = SyncedMemory::pinned(&context, LEN).unwrap();
        source.copy_from_slice(&ramp(LEN, 0)).unwrap();
        let address = source.host().unwrap().as_ptr();
        while_held(|| {
            let middle = source.slice(500..510).unwrap();
            middle.prefetch(&stream).unwrap();
            seen.slice_mut(..).unwrap().on(&stream).copy_from(middle).unwrap();
            drop(source);
            SyncedMemory::<u32>::pinned(&context, LEN).unwrap().host_mut().unwrap().fill(9);
        });
        assert_eq!(context.stats().bytes_copied, 40);
        assert_eq!(seen.to_vec().unwrap(), ramp(10, 500));

        context.synchronize().unwrap();
        let again = [(); 2].map(|()| SyncedMemory::<u32>::pinned(&context, LEN).unwrap());
        assert!(again.iter().any(|memory| memory.host().unwrap().as_ptr() == address));
    });
}

/// The borrow checker refuses a host read while the guard lives.
#[test]
fn writes_through_a_native_handle_are_never_hidden_by_an_earlier_host_read() {
    Simulator::new().run(|| {
        raw::set_current(raw::retain_primary(0));
        let mut memory = SyncedMemory::from_slice(&open(0), &[0u32; 4]).unwrap();
        for (value, forget) in [(1, false), (2, false), (3, true), (4, true)] {
            let guard = memory.device_mut().unwrap();
            // SAFETY: the fill is on the guard's stream before the guard is dropped or forgotten.
            raw::fill_exported(&unsafe { guard.native() }.unwrap(), value);
            if forget {
                std::mem::forget(guard)
            } else {
                drop(guard)
            }
            assert_eq!(*memory.host().unwrap(), [value; 4]);
        }
    });
}

#[test]
fn a_kernel_waits_for_another_streams_on_the_device() {
    Simulator::new().run(|| {
        let (context, add) = (open(0), rig::add());
        let streams = [(); 2].map(|()| context.stream().unwrap());
        let [x, mut y, mut z] = [(); 3].map(|()| on_device(&context, &ramp(8, 0)));
        context.launch(&add).on(&streams[0]).read(&x).write(&mut y).scalar(10u32).run(8).unwrap();
        let queued = count("queued");
        context.launch(&add).on(&streams[1]).read(&y).write(&mut z).scalar(20u32).run(8).unwrap();
        assert!(count("queued") > queued, "the host waited");
        assert_eq!(z.to_vec().unwrap(), ramp(8, 30));
    });
}
