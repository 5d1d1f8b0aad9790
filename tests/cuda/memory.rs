//! Device memory: how it is allocated, running out of it, and how much of it moves.

use polydev::{Error, Head, MemoryLimit, SyncedMemory};
use polydev_cuda_sim::{Simulator, count};

use crate::raw;
use crate::rig::{self, MIB, assert_round_trip, bytes_moved, calls_to, logged, open, open_with};

#[test]
fn allocation_needs_no_memory_pools_in_the_driver() {
    Simulator::new().set("MEMORY_POOLS", 0).run(|| {
        raw::retain_primary(0);
        let log = logged(|| assert_round_trip(&mut SyncedMemory::new(&open(0), MIB).unwrap()));
        let allocations = calls_to(&log, "cuMemAlloc").len();
        assert!(allocations > 0 && calls_to(&log, "cuMemAllocAsync").is_empty());
        assert_eq!(calls_to(&log, "cuMemFree").len(), allocations);
    });
}

#[test]
fn the_cache_is_given_back_before_memory_runs_out() {
    for (quota, limit) in [(64 * MIB, None), (1024 * MIB, Some(MemoryLimit::Bytes(64 * MIB)))] {
        Simulator::new().set("DEVICE_MEMORY", quota).run(|| {
            let context = open_with(0, |options| options.memory_limit = limit);
            for size in [32, 48, 64] {
                let stream = context.stream().unwrap();
                let mut memory = SyncedMemory::<u8>::new(&context, size * MIB).unwrap();
                memory.slice_mut(..).unwrap().on(&stream).fill(1).unwrap();
                assert_eq!(memory.head(), Head::Device);
                assert_eq!(count("device_bytes"), (size * MIB) as u64);
            }
        });
    }
}

#[test]
fn running_out_gives_the_figures_keeps_the_data_and_can_be_retried() {
    Simulator::new().set("DEVICE_MEMORY", 8 * MIB).run(|| {
        let context = open(0);
        let [first, second] = [(6, 1u8), (4, 2)].map(|(size, value)| {
            SyncedMemory::from_slice(&context, &vec![value; size * MIB]).unwrap()
        });
        first.device().unwrap();

        let error = second.device().unwrap_err();
        let Error::OutOfMemory { requested, live, cause: Some(cause), .. } = &error else {
            panic!("{error}")
        };
        assert_eq!((*requested, *live, cause.code), (4 * MIB, 6 * MIB, Some(2)));
        assert_eq!(second.head(), Head::Host);

        drop(first);
        let mut second = second;
        second.device_mut().unwrap();
        assert!(second.to_vec().unwrap() == vec![2; 4 * MIB]);
    });
}

#[test]
fn a_shrunk_buffer_moves_only_its_length() {
    Simulator::new().run(|| {
        let mut memory = SyncedMemory::<u8>::new(&open(0), 64 * MIB).unwrap();
        memory.resize(MIB).unwrap();
        let log = logged(|| {
            memory.host_mut().unwrap().fill(1);
            memory.device_mut().unwrap();
            memory.host_overwrite().unwrap().fill(2);
        });
        assert_eq!(bytes_moved(&log, "cuMemcpyHtoDAsync"), MIB);
        assert_eq!(bytes_moved(&log, "cuMemcpyDtoHAsync"), 0);
    });
}

#[test]
fn a_launch_on_current_memory_is_one_call_inside_the_context() {
    Simulator::new().run(|| {
        let (context, add) = (open(0), rig::add());
        let [x, mut sum] = [(); 2].map(|()| rig::on_device(&context, &[0; 8]));
        let mut launch =
            || context.launch(&add).read(&x).write(&mut sum).scalar(1u32).run(8).unwrap();
        launch();
        let log = logged(launch);
        let functions: Vec<_> = log.iter().filter_map(|call| call.split('(').next()).collect();
        assert_eq!(functions, ["cuCtxPushCurrent", "cuLaunchKernel", "cuCtxPopCurrent"]);
    });
}
