//! Running short of pinned memory and of device memory.

use polydev::{Capability, Context, DeviceBuffer, Error, Head, MemoryLimit, OnUnsupported};
use polydev::{Options, SyncedMemory};
use polydev_conformance::{Fault, Faults};
use polydev_mock::Mock;
use polydev_test_support::{for_each_backend, warnings};

use crate::rigs;

fn unable_to_pin(policy: OnUnsupported) -> Context {
    let mut options = Options::default();
    options.on_unsupported = policy;
    Mock::discrete().without(&[Capability::PinnedMemory]).open(&options)
}

fn round_trip(memory: &mut SyncedMemory<u8>, value: u8) {
    memory.host_mut().unwrap().fill(value);
    memory.device_mut().unwrap();
    assert!(memory.host().unwrap().iter().all(|&byte| byte == value));
}

#[test]
fn a_hundred_refused_pinnings_give_one_notice_and_a_count() {
    let context = unable_to_pin(OnUnsupported::Warn);
    let notices = warnings(|| {
        for value in 0..100 {
            let mut memory = SyncedMemory::pinned(&context, 100).unwrap();
            round_trip(&mut memory, value);
            assert!(!memory.is_pinned());
        }
    });
    assert!(notices.len() == 1 && notices[0].contains("pinned-memory"), "{notices:?}");
    let counts: Vec<_> =
        context.degradations().iter().map(|it| (it.capability, it.count)).collect();
    assert_eq!(counts, [("pinned-memory", 100)]);
}

#[test]
fn pinning_is_missed_only_when_it_is_asked_for() {
    let context = unable_to_pin(OnUnsupported::Deny);
    let notices = warnings(|| round_trip(&mut SyncedMemory::new(&context, 100).unwrap(), 1));
    assert!(notices.is_empty() && context.degradations().is_empty());
    assert!(matches!(SyncedMemory::<u8>::pinned(&context, 100), Err(Error::Unsupported { .. })));
}

#[test]
fn pinning_that_fails_for_a_while_is_a_degradation_for_that_while() {
    let faults = Faults::new();
    let context = rigs::discrete().open(&faults);
    faults.inject_from(0, Fault::FailedPinning);
    let mut pageable = SyncedMemory::pinned(&context, 100).unwrap();
    round_trip(&mut pageable, 1);
    faults.clear();
    assert!(
        !pageable.is_pinned() && SyncedMemory::<u8>::pinned(&context, 100).unwrap().is_pinned()
    );
    assert_eq!(context.degradations()[0].count, 1);
}

#[test]
fn the_cache_of_a_dropped_stream_is_given_up_for_a_larger_request() {
    let test = |context: &Context| {
        let stream = context.stream().unwrap();
        let mut memory = SyncedMemory::<u32>::new(context, 8 << 20).unwrap();
        memory.slice_mut(..).unwrap().on(&stream).device_overwrite().unwrap();
        drop((memory, stream));
        for mebibytes in [48, 64] {
            DeviceBuffer::new(context, mebibytes << 20).unwrap();
        }
        assert!(context.stats().peak_reserved_bytes <= 64 << 20);
    };
    let (mut options, mut small) = (Options::default(), Mock::discrete());
    small.info.memory_bytes = Some(64 << 20);
    test(&small.open(&options));
    options.memory_limit = Some(MemoryLimit::Bytes(64 << 20));
    test(&Mock::discrete().open(&options));
    for_each_backend(&[("memory_limit", "64MiB")], test);
}

#[test]
fn a_full_device_is_one_error_with_figures_and_freeing_something_cures_it() {
    const MIB: usize = 1 << 20;

    for fitting in 1..4 {
        let mut mock = Mock::discrete();
        mock.info.memory_bytes = Some(fitting * MIB);
        let context = mock.open(&Options::default());
        let mut held: Vec<_> =
            (0..fitting).map(|_| DeviceBuffer::new(&context, MIB).unwrap()).collect();
        let mut memory = SyncedMemory::<u8>::from_vec(&context, vec![7; MIB]).unwrap();

        let at_creation = DeviceBuffer::new(&context, MIB).unwrap_err();
        for error in [at_creation, memory.device_mut().unwrap_err()] {
            let Error::OutOfMemory { requested, live, cached, cause, .. } = error else {
                panic!("{error}");
            };
            assert_eq!((requested, live, cached), (MIB, fitting * MIB, 0));
            assert!(cause.is_some());
        }
        assert_eq!(memory.head(), Head::Host);

        held.pop();
        memory.device_mut().unwrap();
        assert!(memory.host().unwrap()[..] == vec![7; MIB]);
    }
}
