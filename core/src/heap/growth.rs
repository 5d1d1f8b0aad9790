//! How large a new segment is, and whether the empty ones are merged into it.
//!
//! Merging saves memory, but it moves the blocks of the next repeat, which may then need to grow
//! again. So the heap merges only at a new peak of use, which repeated work reaches in its first
//! repeat alone, or when so much lies empty that the heap plainly has the wrong shape.

use super::blocks::Tier;

/// The least size of a segment for small blocks. A merge spares one, as it will be wanted again.
pub(super) const SMALL_SEGMENT: usize = 256 << 10;

/// A segment for small blocks is at least the small blocks in use, divided by this.
const SMALL_DIVISOR: usize = 8;

/// A small block may open an empty segment of up to this many times the small blocks in use.
const SMALL_REACH: usize = 8;

/// A segment for large blocks is at least the heap divided by this, which keeps segments few.
const LARGE_DIVISOR: usize = 64;

/// Empty segments are merged below the peak if they add up to more than the peak divided by this.
/// With 8, about one repeated workload in a hundred still grows in its fourth repeat.
const IDLE_DIVISOR: usize = 4;

/// The bytes in use, from which the heap's growth is decided.
#[derive(Default)]
pub(super) struct Usage {
    live: usize,
    live_small: usize,
    peak: usize,
}

impl Usage {
    #[inline]
    pub(super) fn took(&mut self, size: usize) {
        self.live += size;
        self.live_small += small_part(size);
        self.peak = self.peak.max(self.live);
    }

    #[inline]
    pub(super) fn gave(&mut self, size: usize) {
        self.live -= size;
        self.live_small -= small_part(size);
    }

    pub(super) fn forget_peak(&mut self) {
        self.peak = self.live;
    }

    /// The largest empty segment that a block of `size` bytes may be the first to use.
    #[inline]
    pub(super) fn largest_to_open(&self, size: usize) -> usize {
        match Tier::of(size) {
            Tier::Small => SMALL_SEGMENT.max(self.live_small.saturating_mul(SMALL_REACH)),
            _ => usize::MAX,
        }
    }

    /// Whether the segment for a block of `size` bytes should replace `idle` empty bytes.
    pub(super) fn should_merge(&self, size: usize, idle: usize) -> bool {
        let is_new_peak = size > self.peak - self.live;
        Tier::of(size) == Tier::Large && (is_new_peak || idle > self.peak / IDLE_DIVISOR)
    }

    /// The segment for a block of `size` bytes, which replaces `merged` of `reserved` bytes.
    pub(super) fn segment_size(&self, size: usize, reserved: usize, merged: usize) -> usize {
        match Tier::of(size) {
            Tier::Small => SMALL_SEGMENT.max(self.live_small / SMALL_DIVISOR),
            _ => size.max(merged).max(reserved / LARGE_DIVISOR),
        }
    }
}

#[inline]
fn small_part(size: usize) -> usize {
    if Tier::of(size) == Tier::Small { size } else { 0 }
}
