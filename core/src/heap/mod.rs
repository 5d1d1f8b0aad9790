//! Decides where in a pool each buffer goes, and when the pool grows. It calls no driver.
//!
//! A *segment* is one driver allocation, and is cut into *blocks*. A request is rounded up to the
//! alignment and by at most a further 1/32, and takes the smallest free block that fits. Requests
//! of up to 64 KiB share segments of their own, and those of up to 512 KiB keep out of segments
//! above 32 MiB, so that a small buffer that lives long does not hold on to a large segment.
//!
//! When nothing fits a larger request, the empty segments are all too
//! small. If use is at a new peak, or they are over a quarter of the peak, they are *merged*: given
//! back, and replaced by one as large as their sum, in which blocks can join. Otherwise the heap
//! only adds a segment, which it opens only when nothing older fits. After a repeat of some work
//! without a merge, the next therefore places every block alike, and needs no driver.
//!
//! `growth` has the figures for growing. `blocks` splits and joins, `classes` finds a free block
//! in constant time, and `empties` orders the unused segments.

mod blocks;
mod classes;
mod empties;
mod growth;
#[cfg(test)]
mod tests;

use blocks::{BlockId, Blocks, MODEST_BLOCK, Tier};
use empties::{Empties, Empty};
use growth::Usage;

/// Blocks cut from segments. `S` is whatever the caller keeps for each segment.
///
/// Every request must be above zero, and at most the largest segment rounded down to the
/// alignment.
pub(crate) struct Heap<S> {
    alignment: usize,
    largest_segment: usize,
    reserved: usize,
    segments: Vec<Option<Segment<S>>>,
    blocks: Blocks,
    empties: Empties,
    usage: Usage,
}

struct Segment<S> {
    payload: S,
    /// Its place in the order of use when empty: see [`Empty::rank`].
    rank: u32,
}

/// A block that is in use. It must go back to its own heap, once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    /// Bytes from the start of the segment: a multiple of the alignment.
    pub(crate) offset: usize,
    /// The request, rounded up: a multiple of the alignment.
    pub(crate) size: usize,
    block: BlockId,
    segment: u32,
}

/// What to do about a request that did not fit.
pub(crate) struct Growth<S> {
    /// Empty segments to free first. The heap has already forgotten them.
    pub(crate) release: Vec<S>,
    /// The size that the next segment should have.
    pub(crate) bytes: usize,
}

impl<S> Heap<S> {
    /// A heap without segments. `alignment` is a power of two.
    pub(crate) fn new(alignment: usize, largest_segment: usize) -> Self {
        debug_assert!(alignment.is_power_of_two());
        Self {
            alignment,
            largest_segment: largest_segment & !(alignment - 1),
            reserved: 0,
            segments: Vec::new(),
            blocks: Blocks::new(),
            empties: Empties::default(),
            usage: Usage::default(),
        }
    }

    /// Takes a block for `bytes`, or returns `None` if the heap should grow instead.
    #[inline]
    pub(crate) fn take(&mut self, bytes: usize) -> Option<Cut> {
        let (least, size) = (self.aligned(bytes), self.rounded(bytes));
        let tier = Tier::of(size);
        let mut hole = self.blocks.find(tier, size);
        if size > MODEST_BLOCK {
            let holes = hole.into_iter().chain(self.blocks.find(Tier::Huge, size));
            hole = holes.min_by_key(|&hole| self.blocks.size(hole));
        }
        let hole_size = hole.map(|hole| self.blocks.size(hole));
        let largest = self.usage.largest_to_open(size).min(blocks::largest_home(size));
        let cut = match self.empties.take(least..=largest, hole_size) {
            Some(empty) => self.blocks.cut_segment(empty.block, tier, size),
            None => self.blocks.cut_hole(hole?, size),
        };
        self.usage.took(cut.size);
        Some(cut)
    }

    /// Takes any block that can hold `bytes`: the last resort when the heap cannot grow.
    ///
    /// Unlike [`Self::take`], it mixes small blocks with large ones, and rounds only to the alignment.
    pub(crate) fn take_anywhere(&mut self, bytes: usize) -> Option<Cut> {
        let size = self.aligned(bytes);
        let cut = match self.blocks.search(size) {
            Some(hole) => self.blocks.cut_hole(hole, size),
            None => {
                let empty = self.empties.take(size..=usize::MAX, None)?;
                self.blocks.cut_segment(empty.block, Tier::of(size), size)
            }
        };
        self.usage.took(cut.size);
        Some(cut)
    }

    /// Frees a block, and joins it with its free neighbours.
    #[inline]
    pub(crate) fn give(&mut self, cut: Cut) {
        self.usage.gave(cut.size);
        if let Some(block) = self.blocks.join(cut.block) {
            let (rank, size) = (self.entry(&cut).rank, self.blocks.size(block));
            self.empties.insert(Empty { rank, size, block });
        }
    }

    /// The segment that holds a block.
    #[inline]
    pub(crate) fn segment(&mut self, cut: &Cut) -> &mut S {
        &mut self.entry(cut).payload
    }

    /// The size of all its segments.
    pub(crate) fn reserved(&self) -> usize {
        self.reserved
    }

    /// The size of the segments that hold a block.
    pub(crate) fn occupied(&self) -> usize {
        self.reserved - self.empties.bytes()
    }

    /// The size of a hole that is within 1/32 of the largest, or zero.
    pub(crate) fn large_hole(&self) -> usize {
        self.blocks.large_hole()
    }

    /// The smallest segment that is worth adding for `bytes`.
    pub(crate) fn least_segment(&self, bytes: usize) -> usize {
        self.rounded(bytes).max(growth::SMALL_SEGMENT)
    }

    /// After [`Self::take`] has failed, says what to give back and how much to ask for.
    pub(crate) fn plan_growth(&mut self, bytes: usize) -> Growth<S> {
        let size = self.rounded(bytes);
        let (before, largest) =
            (self.reserved, self.largest_segment.min(blocks::largest_home(size)));
        let mut release = Vec::new();
        if self.usage.should_merge(size, self.empties.bytes()) {
            // Giving back more than the new segment can hold would make every repeat grow again.
            let merged = self.empties.remove_up_to(largest, growth::SMALL_SEGMENT);
            release = self.forget(merged);
        }
        if !release.is_empty() {
            self.segments.iter_mut().flatten().for_each(|segment| segment.rank = 0);
            self.empties.level();
        }
        let wanted = self.usage.segment_size(size, before, before - self.reserved);
        Growth { release, bytes: self.rounded(wanted.min(largest)) }
    }

    /// Adds a segment and takes `bytes` from it.
    ///
    /// `segment_bytes` need not be as planned, but is at least `bytes` rounded up to the alignment.
    pub(crate) fn grow(&mut self, segment: S, segment_bytes: usize, bytes: usize) -> Cut {
        let usable = segment_bytes & !(self.alignment - 1);
        debug_assert!(usable >= bytes);
        let size = self.rounded(bytes);
        let rank =
            self.segments.iter().flatten().map(|s| s.rank.saturating_add(1)).max().unwrap_or(0);
        let slot = self.segments.iter().position(Option::is_none).unwrap_or_else(|| {
            self.segments.push(None);
            self.segments.len() - 1
        });
        self.segments[slot] = Some(Segment { payload: segment, rank });
        self.empties.make_room(self.segments.len());
        self.reserved += usable;

        let block = self.blocks.add_segment(slot as u32, usable);
        let cut = self.blocks.cut_segment(block, Tier::of(size), size);
        self.usage.took(cut.size);
        cut
    }

    /// Removes every empty segment. What follows is treated as new work.
    pub(crate) fn drain_empty(&mut self) -> Vec<S> {
        self.usage.forget_peak();
        let all = self.empties.remove_all();
        self.forget(all)
    }

    fn forget(&mut self, empties: Vec<Empty>) -> Vec<S> {
        let payloads = empties.into_iter().filter_map(|empty| {
            self.reserved -= empty.size;
            let slot = self.blocks.remove_segment(empty.block);
            Some(self.segments[slot as usize].take()?.payload)
        });
        payloads.collect()
    }

    #[inline]
    fn entry(&mut self, cut: &Cut) -> &mut Segment<S> {
        self.segments[cut.segment as usize].as_mut().expect("a segment in use is never removed")
    }

    #[inline]
    fn aligned(&self, bytes: usize) -> usize {
        debug_assert!(bytes > 0 && bytes <= self.largest_segment);
        (bytes + (self.alignment - 1)) & !(self.alignment - 1)
    }

    /// The size of the block for a request.
    #[inline]
    pub(crate) fn rounded(&self, bytes: usize) -> usize {
        classes::round_up(self.aligned(bytes)).min(self.largest_segment)
    }
}
