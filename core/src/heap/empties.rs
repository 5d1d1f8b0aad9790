//! The empty segments, in the order in which to use them.
//!
//! The order does not depend on when each became empty, so repeated work makes the same choices.
//! A sorted vector is enough: segments grow with the heap, so there are at most a few hundred.

use std::ops::RangeInclusive;

use super::blocks::BlockId;

/// An empty segment. The order of the fields is the order of use.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Empty {
    /// Zero for the segments that were there at the last merge, which compete with holes for the
    /// best fit. Later ones count up by age, and are used only when nothing before them fits.
    pub(super) rank: u32,
    pub(super) size: usize,
    pub(super) block: BlockId,
}

#[derive(Default)]
pub(super) struct Empties {
    /// The first to use is last, where it is cheapest to remove and put back.
    sorted: Vec<Empty>,
}

impl Empties {
    /// Makes sure that `insert` will not allocate in a heap of so many segments.
    pub(super) fn make_room(&mut self, segments: usize) {
        self.sorted.reserve(segments - self.sorted.len());
    }

    pub(super) fn bytes(&self) -> usize {
        self.sorted.iter().map(|empty| empty.size).sum()
    }

    #[inline]
    pub(super) fn insert(&mut self, empty: Empty) {
        let is_in_order = self.sorted.last().is_none_or(|last| *last > empty);
        self.sorted.push(empty);
        if !is_in_order {
            self.sort_last();
        }
    }

    fn sort_last(&mut self) {
        let Some((last, rest)) = self.sorted.split_last() else { return };
        let at = rest.partition_point(|other| other > last);
        self.sorted[at..].rotate_right(1);
    }

    /// Takes the first segment with a size in `sizes`, unless a hole of `hole` bytes comes first.
    #[inline]
    pub(super) fn take(
        &mut self,
        sizes: RangeInclusive<usize>,
        hole: Option<usize>,
    ) -> Option<Empty> {
        let loses = |empty: &Empty| hole.is_some_and(|hole| empty.rank > 0 || empty.size >= hole);
        let at =
            self.sorted.iter().rposition(|empty| loses(empty) || sizes.contains(&empty.size))?;
        if loses(&self.sorted[at]) {
            None
        } else if at + 1 == self.sorted.len() {
            self.sorted.pop()
        } else {
            Some(self.sorted.remove(at))
        }
    }

    /// Removes segments of at most `most` bytes in all, but keeps one of the size `spared`.
    pub(super) fn remove_up_to(&mut self, most: usize, spared: usize) -> Vec<Empty> {
        let kept = self.sorted.iter().rfind(|empty| empty.size == spared).copied();
        let mut total = 0;
        let chosen = self.sorted.extract_if(.., |empty| {
            let goes = empty.size <= most - total && Some(*empty) != kept;
            total += if goes { empty.size } else { 0 };
            goes
        });
        chosen.collect()
    }

    pub(super) fn remove_all(&mut self) -> Vec<Empty> {
        self.sorted.drain(..).collect()
    }

    /// Gives every segment rank zero.
    pub(super) fn level(&mut self) {
        self.sorted.iter_mut().for_each(|empty| empty.rank = 0);
        self.sorted.sort_unstable_by(|a, b| b.cmp(a));
    }
}
