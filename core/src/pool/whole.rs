//! Segments that are only ever lent whole, so that freeing a block frees all that it held.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use slab::Slab;

use super::segment::Segment;

/// Counts the times that a segment has become idle.
type Turn = u64;

#[derive(Default)]
pub(super) struct Whole {
    segments: Slab<Segment>,
    /// The idle segments. Of one size, the latest is lent first, so that spare ones grow old.
    by_size: BTreeMap<(usize, Reverse<Turn>), usize>,
    by_age: BTreeMap<Turn, usize>,
    turn: Turn,
}

impl Whole {
    /// Adds a segment that is in use, and returns its key.
    pub(super) fn add(&mut self, segment: Segment) -> usize {
        self.segments.insert(segment)
    }

    pub(super) fn segment(&mut self, key: usize) -> &mut Segment {
        &mut self.segments[key]
    }

    /// Takes the best idle segment with one of these `sizes` if it is `usable`, or else the worst,
    /// which has been idle for longest.
    pub(super) fn take(
        &mut self,
        sizes: RangeInclusive<usize>,
        usable: impl Fn(&Segment) -> bool,
    ) -> Option<usize> {
        let (least, most) = sizes.into_inner();
        let mut fitting = self.by_size.range((least, Reverse(Turn::MAX))..=(most, Reverse(0)));
        let is_usable = |(_, key): &(_, &usize)| usable(&self.segments[**key]);
        let found = fitting.next().filter(is_usable).or(fitting.next_back().filter(is_usable));
        let (&(size, Reverse(turn)), &key) = found?;
        self.by_size.remove(&(size, Reverse(turn)));
        self.by_age.remove(&turn);
        Some(key)
    }

    pub(super) fn give(&mut self, key: usize) {
        self.turn += 1;
        self.by_size.insert((self.segments[key].bytes, Reverse(self.turn)), key);
        self.by_age.insert(self.turn, key);
    }

    /// Removes the segment that has been idle for longest, if it is `usable`.
    pub(super) fn remove_oldest(&mut self, usable: impl Fn(&Segment) -> bool) -> Option<Segment> {
        let oldest = self.by_age.first_entry().filter(|it| usable(&self.segments[*it.get()]))?;
        let (turn, key) = oldest.remove_entry();
        let segment = self.segments.remove(key);
        self.by_size.remove(&(segment.bytes, Reverse(turn)));
        Some(segment)
    }
}
