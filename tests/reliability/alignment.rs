//! Sizes and offsets that a device cannot take as they are.

use polydev::{Arena, DeviceBuffer, Error, Kernel, Options, SyncedMemory};
use polydev_mock::Mock;

use crate::rigs::everywhere;

const MARKER: u8 = 0x5A;

fn short_ranges() -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..8).flat_map(|offset| (1..=33).map(move |len| offset..offset + len))
}

fn marked_with(range: &std::ops::Range<usize>, data: &[u8]) -> [u8; 64] {
    let mut expected = [MARKER; 64];
    expected[range.clone()].copy_from_slice(data);
    expected
}

#[test]
fn a_buffer_write_of_any_length_changes_only_its_bytes() {
    everywhere(|context| {
        let mut buffer = DeviceBuffer::new(context, 64).unwrap();
        for range in short_ranges() {
            let (data, mut found) = (Vec::from_iter(1..=range.len() as u8), [0; 64]);
            buffer.fill([MARKER; 4]).unwrap();
            buffer.write(range.start, &data).unwrap();
            buffer.read(0, &mut found).unwrap();
            assert_eq!(found, marked_with(&range, &data), "a write of {range:?}");
            found = [MARKER; 64];
            buffer.read(range.start, &mut found[range.clone()]).unwrap();
            assert_eq!(found, marked_with(&range, &data), "a read of {range:?}");
        }
    });
}

#[test]
fn syncing_a_part_of_any_length_changes_only_its_bytes() {
    everywhere(|context| {
        let mut memory = SyncedMemory::<u8>::new(context, 64).unwrap();
        for range in short_ranges() {
            let data = Vec::from_iter(1..=range.len() as u8);
            memory.fill(MARKER).unwrap();
            memory.device_mut().unwrap();
            memory.slice_mut(range.clone()).unwrap().copy_from_slice(&data).unwrap();
            memory.device_mut().unwrap();
            assert_eq!(memory.slice(range.clone()).unwrap().to_vec().unwrap(), data);
            assert_eq!(memory.to_vec().unwrap(), marked_with(&range, &data), "{range:?}");
        }
    });
}

#[test]
fn empty_memory_works_with_no_allocation() {
    let nothing = Kernel::new("nothing").host(|_| Ok(()));
    everywhere(|context| {
        let stream = context.default_stream();
        let mut raw = DeviceBuffer::new(context, 0).unwrap();
        raw.write(0, &[]).and(raw.read(0, &mut [])).and(raw.fill([1; 4])).unwrap();
        let other = SyncedMemory::<f32>::from_slice(context, &[]).unwrap();
        for mut memory in [
            SyncedMemory::<f32>::new(context, 0).unwrap(),
            SyncedMemory::pinned(context, 0).unwrap(),
            SyncedMemory::from_vec(context, Vec::new()).unwrap(),
            SyncedMemory::from_buffer(raw).unwrap(),
            Arena::new(context, 0).unwrap().lease(0, 0).unwrap(),
        ] {
            assert!(memory.host_mut().unwrap().is_empty());
            memory.device_mut().unwrap();
            memory.fill(1.0).and(memory.copy_from(&other)).unwrap();
            memory.prefetch(&stream).and(memory.prefetch_host(&stream)).unwrap();
            context.launch(&nothing).read_write(&mut memory).run(1).unwrap();
            assert!(memory.to_vec().unwrap().is_empty());
        }
        let stats = context.stats();
        assert_eq!((stats.driver_allocations, stats.pinned_bytes, stats.staging_bytes), (0, 0, 0));
    });
}

#[test]
fn a_buffer_above_the_devices_largest_is_too_large_and_not_out_of_memory() {
    let mut mock = Mock::discrete();
    mock.info.limits.max_buffer_bytes = 16 << 20;
    let context = mock.open(&Options::default());
    let five = [(); 5].map(|()| DeviceBuffer::new(&context, 10 << 20).unwrap());

    let mut memory = SyncedMemory::<u8>::new(&context, 17 << 20).unwrap();
    memory.host_mut().unwrap()[9] = 9;
    let error = memory.device().unwrap_err();
    let Error::TooLarge { requested, largest, .. } = error else { panic!("{error}") };
    assert_eq!((requested, largest), (17 << 20, 16 << 20));
    assert_eq!(memory.host().unwrap()[9], 9);
    drop(five);
}

#[test]
fn transfers_larger_than_the_staging_ring_arrive_whole() {
    let context = Mock::discrete().aligned(8, 8).open(&Options::default());
    let data = Vec::from_iter(0..251).repeat(45_001);
    let mut memory = SyncedMemory::<u8>::from_vec(&context, data.clone()).unwrap();
    memory.slice_mut(3..).unwrap().device_mut().unwrap();
    let mut copy = SyncedMemory::new(&context, data.len() - 5).unwrap();
    copy.copy_from(memory.slice(5..).unwrap()).unwrap();
    assert!(memory.host().unwrap()[..] == data && copy.host().unwrap()[..] == data[5..]);
    let staging = context.stats().staging_bytes;
    assert!(0 < staging && staging < data.len() as u64, "{staging}");
}
