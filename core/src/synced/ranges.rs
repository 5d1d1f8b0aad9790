//! A set of byte ranges that costs almost nothing while it holds at most one.

use std::ops::Range;

use rangemap::RangeSet;
use smallvec::SmallVec;

pub(crate) type Pieces = SmallVec<[Range<usize>; 2]>;

/// Disjoint ranges. No method takes an empty one.
#[derive(Clone, Debug, Default)]
pub(super) enum Ranges {
    #[default]
    None,
    One(Range<usize>),
    Many(RangeSet<usize>),
}

impl Ranges {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::None)
    }

    #[inline]
    pub(super) fn overlaps(&self, range: &Range<usize>) -> bool {
        match self {
            Self::None => false,
            Self::One(only) => only.start < range.end && range.start < only.end,
            Self::Many(set) => set.overlaps(range),
        }
    }

    /// The parts of `range` that are in the set, in order.
    pub(super) fn within(&self, range: &Range<usize>) -> Pieces {
        let clip = |piece: &Range<usize>| piece.start.max(range.start)..piece.end.min(range.end);
        match self {
            Self::One(only) if self.overlaps(range) => [clip(only)].into_iter().collect(),
            Self::Many(set) => set.overlapping(range).map(clip).collect(),
            _ => Pieces::new(),
        }
    }

    /// The parts of `range` that are not in the set, in order.
    pub(super) fn gaps(&self, range: &Range<usize>) -> Pieces {
        let (mut gaps, mut start) = (Pieces::new(), range.start);
        for piece in self.within(range).into_iter().chain(std::iter::once(range.end..range.end)) {
            if start < piece.start {
                gaps.push(start..piece.start);
            }
            start = piece.end;
        }
        gaps
    }

    #[inline]
    pub(super) fn insert(&mut self, range: Range<usize>) {
        match self {
            Self::None => *self = Self::One(range),
            Self::One(only) if only.start <= range.end && range.start <= only.end => {
                *only = only.start.min(range.start)..only.end.max(range.end);
            }
            _ => self.edit(|set| set.insert(range)),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, range: Range<usize>) {
        match self {
            Self::None => {}
            Self::One(only) if range.start <= only.start && only.end <= range.end => {
                *self = Self::None
            }
            Self::One(only) if only.end <= range.start || range.end <= only.start => {}
            _ => self.edit(|set| set.remove(range)),
        }
    }

    fn edit(&mut self, change: impl FnOnce(&mut RangeSet<usize>)) {
        let mut set = match std::mem::take(self) {
            Self::None => RangeSet::new(),
            Self::One(only) => std::iter::once(only).collect(),
            Self::Many(set) => set,
        };
        change(&mut set);
        *self = match set.len() {
            0 | 1 => set.into_iter().next().map_or(Self::None, Self::One),
            _ => Self::Many(set),
        };
    }
}
