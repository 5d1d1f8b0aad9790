//! Pinned host memory, and doing without it.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use polydev::SyncedMemory;
use polydev_cuda_sim::{Simulator, count, set};

use crate::raw;
use crate::rig::{self, MIB, assert_round_trip, calls_to, live_objects, logged, open};

#[test]
fn a_refusal_to_pin_affects_that_buffer_alone() {
    let (out_of_memory, invalid_value) = (2, 1);
    for code in [out_of_memory, invalid_value] {
        Simulator::new().set("PINNED_MEMORY", 8 * MIB).set("PINNED_ERROR", code).run(|| {
            let context = open(0);
            let mut buffers =
                [4, 16, 2].map(|size| SyncedMemory::pinned(&context, size * MIB).unwrap());
            assert_eq!(buffers.each_ref().map(SyncedMemory::is_pinned), [true, false, true]);
            buffers.iter_mut().for_each(assert_round_trip);

            let [notice] = &context.degradations()[..] else { panic!("not one degradation") };
            assert_eq!((notice.capability, notice.count), ("pinned-memory", 1));
            assert!(notice.reason.contains("host") && !notice.reason.contains("device memory"));
        });
    }
}

#[test]
fn host_memory_goes_back_to_its_own_source_in_any_order() {
    Simulator::new().run(|| {
        let primaries = [0, 1].map(raw::retain_primary);
        for order in rig::orders::<4>() {
            let context = open(0);
            set("PINNED_MEMORY", MIB);
            let pinned = SyncedMemory::<u8>::pinned(&context, 1024).unwrap();
            let fallback = SyncedMemory::<u8>::pinned(&context, 2 * MIB).unwrap();
            let mut adopted = SyncedMemory::from_vec(&context, vec![3u8; 1024]).unwrap();
            let (mut lent, owner) = ([4u8; 1024], Arc::new(()));
            let mut borrowed = SyncedMemory::<u8>::new(&context, lent.len()).unwrap();
            // SAFETY: the array outlives the memory, and is not used until that is dropped.
            unsafe { borrowed.borrow_host(NonNull::from(&mut lent).cast(), owner.clone()) }
                .unwrap();
            assert!(pinned.is_pinned() && !fallback.is_pinned());
            assert!(adopted.pin().unwrap() && borrowed.pin().unwrap());

            let mut buffers = [pinned, fallback, adopted, borrowed].map(|memory| {
                memory.device().unwrap();
                Some(Box::new(memory) as Box<dyn Any>)
            });
            drop(context);
            raw::set_current(primaries[1]);
            order.into_iter().for_each(|index| buffers[index] = None);
            assert_eq!((live_objects(), Arc::strong_count(&owner), lent), (0, 1, [4; 1024]));
        }
    });
}

#[test]
fn a_large_pinned_buffer_wastes_under_a_sixteenth_and_trims_to_nothing() {
    Simulator::new().set("PINNED_MEMORY", 160 * MIB).run(|| {
        let (context, bytes) = (open(0), 129 * MIB);
        let memory = SyncedMemory::<u8>::pinned(&context, bytes).unwrap();
        assert!(memory.is_pinned());
        assert!((bytes..bytes + bytes / 16).contains(&(count("pinned_bytes") as usize)));
        drop(memory);
        context.trim().unwrap();
        assert_eq!(count("pinned_bytes"), 0);
    });
}

#[test]
fn no_host_memory_is_write_combined() {
    Simulator::new().run(|| {
        let context = open(0);
        let log = logged(|| {
            assert_round_trip(&mut SyncedMemory::pinned(&context, MIB).unwrap());
            assert_round_trip(&mut SyncedMemory::new(&context, 2 * MIB).unwrap());
            assert_round_trip(&mut SyncedMemory::from_vec(&context, vec![0; MIB]).unwrap());
        });
        let allocations = calls_to(&log, "cuMemHostAlloc");
        assert!(!allocations.is_empty());
        // CU_MEMHOSTALLOC_PORTABLE alone.
        assert!(allocations.iter().all(|call| call.contains("flags=1)")), "{allocations:?}");
    });
}

#[test]
fn a_device_that_cannot_register_stages_the_copies() {
    Simulator::new().set("HOST_REGISTER", 0).run(|| {
        let context = open(0);
        let mut memory = SyncedMemory::from_vec(&context, vec![0; MIB]).unwrap();
        assert!(!memory.pin().unwrap());
        assert_round_trip(&mut memory);
        assert_eq!(context.degradations()[0].capability, "host-register");
    });
}
