use std::collections::BTreeMap;

use super::{Cut, Heap};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// A heap over a pretend driver, which checks every block that it hands out.
struct Rig {
    /// A segment is its address and size.
    heap: Heap<(usize, usize)>,
    alignment: usize,
    largest: usize,
    /// The end of each block in use, by its address.
    live: BTreeMap<usize, usize>,
    next_address: usize,
    reserved: usize,
    allocations: usize,
}

impl Rig {
    fn new(alignment: usize, largest: usize) -> Self {
        let (heap, live) = (Heap::new(alignment, largest), BTreeMap::new());
        Self { heap, alignment, largest, live, next_address: 0, reserved: 0, allocations: 0 }
    }

    fn usual() -> Self {
        Self::new(256, usize::MAX)
    }

    fn take(&mut self, bytes: usize) -> Cut {
        match self.heap.take(bytes) {
            Some(cut) => self.check(cut, bytes),
            None => {
                let growth = self.heap.plan_growth(bytes);
                assert!((bytes..=self.largest).contains(&growth.bytes));
                self.release(growth.release);
                self.grow(growth.bytes, bytes)
            }
        }
    }

    fn grow(&mut self, segment_bytes: usize, bytes: usize) -> Cut {
        let cut = self.heap.grow((self.next_address, segment_bytes), segment_bytes, bytes);
        self.next_address += segment_bytes;
        self.reserved += segment_bytes;
        self.allocations += 1;
        self.check(cut, bytes)
    }

    fn check(&mut self, cut: Cut, bytes: usize) -> Cut {
        let (base, segment_bytes) = *self.heap.segment(&cut);
        let aligned = bytes.next_multiple_of(self.alignment);
        assert!((aligned..=aligned + aligned / 32).contains(&cut.size), "{bytes}: {cut:?}");
        assert_eq!((cut.offset % self.alignment, cut.size % self.alignment), (0, 0));
        assert!(cut.offset + cut.size <= segment_bytes);
        let start = base + cut.offset;
        self.assert_unused(start, cut.size);
        self.live.insert(start, start + cut.size);
        cut
    }

    fn assert_unused(&self, start: usize, size: usize) {
        let before_end = self.live.range(..start + size).next_back();
        assert!(before_end.is_none_or(|(_, &end)| end <= start), "overlaps a block in use");
    }

    fn give(&mut self, cut: Cut) {
        self.live.remove(&(self.heap.segment(&cut).0 + cut.offset)).unwrap();
        self.heap.give(cut);
    }

    fn release(&mut self, segments: Vec<(usize, usize)>) {
        for (address, size) in segments {
            self.assert_unused(address, size);
            self.reserved -= size;
        }
    }

    fn trim(&mut self) {
        let segments = self.heap.drain_empty();
        self.release(segments);
    }

    /// Takes all of `sizes`, then gives them all back.
    fn cycle(&mut self, sizes: &[usize]) {
        let cuts: Vec<_> = sizes.iter().map(|&bytes| self.take(bytes)).collect();
        cuts.into_iter().for_each(|cut| self.give(cut));
    }
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    /// From 1 to `largest`, with every magnitude about as likely.
    fn size(&mut self, largest: usize) -> usize {
        let magnitude = self.below(largest.ilog2() as usize + 2);
        (1 + self.below(1 << magnitude)).min(largest)
    }
}

#[test]
fn random_use_never_overlaps_and_joins_completely() {
    let shapes = [(1, 64 * MIB), (256, 64 * MIB), (512, 3 * MIB - 1), (4096, 100 * KIB + 1)];
    for (seed, (alignment, largest)) in (0..).zip(shapes) {
        let (mut rig, mut random) = (Rig::new(alignment, largest), Random(seed));
        let mut held = Vec::new();
        for _ in 0..20_000 {
            let bytes = random.size(largest / alignment * alignment);
            match random.below(200) {
                0 => rig.trim(),
                1..=3 => held.push(rig.grow(bytes.next_multiple_of(alignment), bytes)),
                4..=9 => held.extend(rig.heap.take_anywhere(bytes).map(|p| rig.check(p, bytes))),
                10..=99 => held.push(rig.take(bytes)),
                _ if held.is_empty() => {}
                _ => rig.give(held.swap_remove(random.below(held.len()))),
            }
        }
        held.into_iter().for_each(|cut| rig.give(cut));
        rig.trim();
        assert_eq!(rig.reserved, 0);
    }
}

#[test]
fn repeated_work_stops_calling_the_driver() {
    for seed in 0..40 {
        let mut rig = Rig::usual();
        rig.take(100);
        let mut repeat = || {
            let (mut random, mut held) = (Random(seed), Vec::new());
            for _ in 0..500 {
                held.push(rig.take(random.size(32 * MIB)));
                if held.len() > 60 {
                    rig.give(held.swap_remove(random.below(held.len())));
                }
            }
            held.into_iter().for_each(|cut| rig.give(cut));
            rig.allocations
        };
        let [_, _, third, fourth] = [(); 4].map(|()| repeat());
        assert_eq!(third, fourth, "seed {seed}");
    }
}

#[test]
fn a_lone_request_reserves_at_most_a_thirty_second_more() {
    for bytes in [64 * KIB + 256, MIB + 256, 129 * MIB, 1024 * MIB + 256, 2047 * MIB] {
        let mut rig = Rig::new(256, 2048 * MIB - 1);
        rig.take(bytes);
        assert!(rig.reserved <= bytes + bytes / 32, "{bytes} reserved {}", rig.reserved);
    }
}

#[test]
fn small_requests_share_a_small_segment() {
    let mut rig = Rig::usual();
    rig.cycle(&[KIB; 256]);
    assert_eq!((rig.allocations, rig.reserved), (1, 256 * KIB));
}

#[test]
fn a_large_segment_is_split_and_joined_again() {
    let mut rig = Rig::usual();
    rig.cycle(&[64 * MIB]);
    rig.cycle(&[MIB; 64]);
    rig.cycle(&[64 * MIB]);
    assert_eq!(rig.allocations, 1);
}

#[test]
fn a_small_block_does_not_hold_on_to_a_large_segment() {
    let mut rig = Rig::usual();
    rig.cycle(&[32 * MIB]);
    rig.take(4 * KIB);
    rig.trim();
    assert_eq!(rig.reserved, 256 * KIB);
}

#[test]
fn a_modest_block_keeps_out_of_a_huge_segment_whether_it_is_empty_or_not() {
    let mut rig = Rig::usual();
    rig.cycle(&[100 * MIB]);
    rig.take(128 * KIB);
    let large = rig.take(60 * MIB);
    rig.take(512 * KIB);
    rig.give(large);
    rig.trim();
    assert!(rig.reserved < 4 * MIB, "{}", rig.reserved);
}

#[test]
fn many_small_blocks_reuse_a_large_segment() {
    let mut rig = Rig::usual();
    rig.cycle(&[32 * MIB]);
    rig.cycle(&vec![4 * KIB; 8192]);
    assert!(rig.reserved < 40 * MIB);
}

#[test]
fn a_growing_buffer_leaves_no_trail_of_segments() {
    let mut rig = Rig::usual();
    (1..=64).for_each(|step| rig.cycle(&[step * MIB]));
    assert_eq!(rig.reserved, 64 * MIB);
}

#[test]
fn segments_of_the_wrong_size_are_merged_below_the_peak() {
    let mut rig = Rig::usual();
    rig.cycle(&[MIB; 64]);
    rig.cycle(&[16 * MIB; 3]);
    assert_eq!(rig.reserved, 64 * MIB);
}

#[test]
fn a_merge_keeps_a_segment_for_small_blocks() {
    let mut rig = Rig::usual();
    [KIB, 8 * MIB, KIB].iter().for_each(|&bytes| rig.cycle(&[bytes]));
    assert_eq!(rig.allocations, 2);
}

#[test]
fn a_merge_gives_back_no_more_than_the_largest_segment() {
    let mut rig = Rig::new(256, 16 * MIB);
    rig.cycle(&[12 * MIB; 4]);
    rig.take(14 * MIB);
    assert_eq!(rig.reserved, (3 * 12 + 14) * MIB);
}

#[test]
fn a_segment_cut_short_by_a_limit_is_reused() {
    let (mut rig, bytes) = (Rig::usual(), 33 * MIB + 256);
    let cut = rig.grow(bytes, bytes);
    rig.give(cut);
    rig.cycle(&[bytes]);
    assert_eq!(rig.allocations, 1);
}

#[test]
fn the_last_resort_finds_room_that_take_passes_over() {
    let mut rig = Rig::usual();
    rig.grow(8 * MIB + KIB, 8 * MIB);
    assert!(rig.heap.take(KIB).is_none());
    assert_eq!(rig.heap.take_anywhere(KIB).map(|cut| cut.offset), Some(8 * MIB));
    assert!(rig.heap.take_anywhere(1).is_none());
}

#[test]
fn the_largest_request_does_not_overflow() {
    let (mut heap, bytes) = (Heap::<()>::new(256, usize::MAX), usize::MAX - 255);
    assert!(heap.take(bytes).is_none());
    assert_eq!(heap.plan_growth(bytes).bytes, bytes);
}
