//! Transfers, copies, fills and timestamps.

use std::ptr::NonNull;
use std::time::Duration;

use polydev::Capability;
use polydev::vendor::{Direction, Transfer};
use polydev_test_support::skip;

use super::rig::{Rig, TIMEOUT, at, counting};

const MIB: usize = 1 << 18;

#[test]
fn transfers_round_trip_on_each_side_of_every_slot_size() {
    let Some(rig) = Rig::new() else { return };
    let (memory, data) = (rig.words(18 * MIB), counting(18 * MIB));
    let sizes = [1, 15, MIB / 8 - 1, MIB / 8, MIB / 8 + 1, 4 * MIB, 4 * MIB + 1, 17 * MIB + 3];
    for (skip, count) in sizes.into_iter().enumerate() {
        rig.upload(at(&memory, 3, count), &data[skip..][..count]);
        assert!(rig.download(at(&memory, 3, count)) == data[skip..][..count], "{count} words");
    }
}

#[test]
fn staging_stays_bounded_without_a_wait_and_trim_frees_it() {
    let Some(rig) = Rig::new() else { return };
    let (memory, data) = (rig.words(MIB), counting(MIB));
    for round in 0..300 {
        let count = if round % 3 == 0 { MIB } else { 1000 };
        rig.upload(at(&memory, 0, count), &data[..count]);
        rig.device.fence(None).unwrap();
        assert!((1..=14 << 20).contains(&rig.device.staging_bytes()));
    }
    rig.fill(at(&memory, 0, 1), 7);
    rig.copy(at(&memory, 1, 1), at(&memory, 0, 1));
    assert_eq!(rig.download(at(&memory, 0, 3)), [7, 7, 2]);
    rig.device.trim();
    assert_eq!(rig.device.staging_bytes(), 0);
}

#[test]
fn small_transfers_share_a_slot() {
    let Some(rig) = Rig::new() else { return };
    let memory = rig.words(100);
    for index in 0..100 {
        rig.upload(at(&memory, index, 1), &[index as u32]);
    }
    assert_eq!(rig.device.staging_bytes(), 128 << 10);
    assert_eq!(rig.download(at(&memory, 0, 100)), counting(100));
}

#[test]
fn an_upload_sees_an_earlier_download_to_the_same_host_memory() {
    let Some(rig) = Rig::new() else { return };
    for count in [4, 5 * MIB] {
        let (from, to) = (rig.words(count), rig.words(count));
        rig.fill(at(&from, 0, count), 9);
        let mut relay = vec![0_u32; count];
        let host = NonNull::from(&mut relay[..]).cast();
        for (direction, memory) in [(Direction::Download, &from), (Direction::Upload, &to)] {
            let transfer = Transfer::new(direction, at(memory, 0, count), host, TIMEOUT);
            // SAFETY: the vector outlives the wait in `download`.
            unsafe { rig.device.transfer(None, transfer) }.unwrap();
        }
        assert!(rig.download(at(&to, 0, count)) == vec![9; count]);
    }
}

#[test]
fn a_copy_within_one_buffer_can_be_larger_than_the_scratch() {
    let Some(rig) = Rig::new() else { return };
    let count = 4 * MIB + 5;
    let (memory, data) = (rig.words(2 * count), counting(count));
    rig.upload(at(&memory, 0, count), &data);
    rig.copy(at(&memory, count, count), at(&memory, 0, count));
    assert!(rig.download(at(&memory, count, count)) == data);
}

#[test]
fn a_fill_of_any_pattern_covers_exactly_its_region() {
    let Some(rig) = Rig::new() else { return };
    for (count, word) in [(1, 5), (MIB / 16 + 1, 0x0102_0304), (3, 0), (4 * MIB + 3, 8)] {
        let memory = rig.words(count + 2);
        rig.fill(at(&memory, 0, count + 2), 1);
        rig.fill(at(&memory, 1, count), word);
        let expected = [&[1][..], &vec![word; count], &[1]].concat();
        assert!(rig.download(at(&memory, 0, count + 2)) == expected, "{count} words");
    }
}

#[test]
fn threads_that_share_the_queue_each_get_their_own_bytes() {
    let Some(rig) = Rig::new() else { return };
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let rig = &rig;
            scope.spawn(move || {
                let memory = rig.words(MIB);
                for round in 0..40 {
                    let data = vec![thread * 100 + round; [1, 5000, MIB / 4][round as usize % 3]];
                    rig.upload(at(&memory, 0, data.len()), &data);
                    assert!(rig.download(at(&memory, 0, data.len())) == data);
                    if round % 16 == 0 {
                        rig.device.trim();
                    }
                }
            });
        }
    });
}

#[test]
fn timestamps_keep_their_order_across_batches() {
    let Some(rig) = Rig::new() else { return };
    if !rig.device.describe().capabilities.has(Capability::Timestamps) {
        return skip("wgpu timestamps", "the adapter has none");
    }
    let memory = rig.words(MIB);
    let stamp = |index: u32| {
        rig.fill(at(&memory, 0, MIB), 0);
        if index.is_multiple_of(2) {
            rig.device.fence(None).unwrap();
        }
        rig.device.timestamp(None).unwrap()
    };
    let stamps: Vec<_> = (0..50).map(stamp).collect();
    assert!(rig.finish().unwrap());
    for [earlier, later] in stamps.array_windows() {
        assert!(rig.device.elapsed(earlier, later).unwrap() > Duration::ZERO);
        assert_eq!(rig.device.elapsed(later, earlier).unwrap(), Duration::ZERO);
    }
}
