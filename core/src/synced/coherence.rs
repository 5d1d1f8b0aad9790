//! Which bytes are current where. These are all the rules, and there is no driver in them.
//!
//! Both copies start as zeros, so every byte starts current on both sides. A write makes its bytes
//! stale on the other side, and copying them over makes them current again. No byte is ever stale
//! on both.

use std::ops::Range;

use super::ranges::{Pieces, Ranges};

/// Where synced memory is current, as Caffe's four states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    /// Neither side has used it yet.
    Uninitialized,
    /// Some bytes are current only on the host, and none only on the device.
    Host,
    /// Some bytes are current only on the device.
    Device,
    /// Every byte is current on both sides.
    Synced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Host,
    Device,
}

impl Side {
    const fn other(self) -> Self {
        match self {
            Self::Host => Self::Device,
            Self::Device => Self::Host,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Coherence {
    /// For each side, the bytes that are current only on the other.
    stale: [Ranges; 2],
    used: [bool; 2],
    /// What only the host had, of the bytes that guards are overwriting on the device.
    overwritten: Ranges,
}

impl Coherence {
    #[inline]
    pub(super) fn is_stale(&self, side: Side, range: &Range<usize>) -> bool {
        self.stale[side as usize].overlaps(range)
    }

    /// The parts of `range` that must be copied to `side` before it reads them.
    pub(super) fn stale(&self, side: Side, range: &Range<usize>) -> Pieces {
        self.stale[side as usize].within(range)
    }

    /// The other parts.
    pub(super) fn current(&self, side: Side, range: &Range<usize>) -> Pieces {
        self.stale[side as usize].gaps(range)
    }

    #[inline]
    pub(super) fn used(&mut self, side: Side) {
        self.used[side as usize] = true;
    }

    /// `range` has been copied to `side`.
    pub(super) fn copied(&mut self, side: Side, range: Range<usize>) {
        self.stale[side as usize].remove(range);
    }

    #[inline]
    pub(super) fn written(&mut self, side: Side, range: Range<usize>) {
        self.used(side);
        self.stale[side as usize].remove(range.clone());
        self.stale[side.other() as usize].insert(range);
    }

    /// Call before the device overwrites `range`, if that may be taken back. It says whether there
    /// is anything to restore.
    pub(super) fn remember_host(&mut self, range: &Range<usize>) -> bool {
        let pieces = self.stale(Side::Device, range);
        self.forget_host(range);
        pieces.iter().for_each(|piece| self.overwritten.insert(piece.clone()));
        !pieces.is_empty()
    }

    /// The overwrite of `range` has not happened after all.
    pub(super) fn restore_host(&mut self, range: &Range<usize>) {
        self.overwritten.within(range).into_iter().for_each(|it| self.written(Side::Host, it));
    }

    /// The overwrite of `range` can no longer be taken back.
    pub(super) fn forget_host(&mut self, range: &Range<usize>) {
        self.overwritten.remove(range.clone());
    }

    /// Failed work may have written part of `range` on the device. The host's bytes win wherever
    /// they are current.
    pub(super) fn spoiled(&mut self, range: &Range<usize>) {
        for piece in self.current(Side::Host, range) {
            self.stale[Side::Device as usize].insert(piece);
        }
    }

    /// The device copy is gone, and the host has all `len` bytes.
    pub(super) fn evicted(&mut self, len: usize) {
        *self = Self::default();
        if len > 0 {
            self.written(Side::Host, 0..len);
        }
    }

    /// Bytes from `len` on no longer matter.
    pub(super) fn truncate(&mut self, len: usize) {
        self.stale.iter_mut().for_each(|stale| stale.remove(len..usize::MAX));
    }

    pub(super) fn head(&self) -> Head {
        let only_on = |side: Side| {
            let other = side.other() as usize;
            !self.stale[other].is_empty() || self.used[side as usize] && !self.used[other]
        };
        match (only_on(Side::Device), only_on(Side::Host)) {
            (true, _) => Head::Device,
            (false, true) => Head::Host,
            (false, false) if self.used == [false; 2] => Head::Uninitialized,
            (false, false) => Head::Synced,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_head_follows_caffes_transitions() {
        let mut coherence = Coherence::default();
        assert_eq!(coherence.head(), Head::Uninitialized);
        coherence.used(Side::Host);
        assert_eq!(coherence.head(), Head::Host);
        coherence.used(Side::Device);
        assert_eq!(coherence.head(), Head::Synced);
        coherence.written(Side::Host, 0..8);
        coherence.written(Side::Device, 2..3);
        assert_eq!(coherence.head(), Head::Device);
        coherence.copied(Side::Host, 2..3);
        assert_eq!(coherence.head(), Head::Host);
    }

    #[test]
    fn stale_ranges_match_a_flag_for_each_byte() {
        const LEN: usize = 24;
        let mut random = fastrand::Rng::with_seed(1);
        let (mut coherence, mut model) = (Coherence::default(), [None; LEN]);
        for _ in 0..20_000 {
            let side = if random.bool() { Side::Host } else { Side::Device };
            let start = random.usize(..LEN);
            let range = start..random.usize(start + 1..=LEN);
            let stale: Vec<_> = coherence.stale(side, &range).into_iter().flatten().collect();
            let current: Vec<_> = coherence.current(side, &range).into_iter().flatten().collect();
            let expected: (Vec<_>, Vec<_>) = range.clone().partition(|&at| model[at] == Some(side));
            assert_eq!(coherence.is_stale(side, &range), !stale.is_empty());
            assert_eq!((stale, current), expected);
            if random.bool() {
                coherence.written(side, range.clone());
                model[range].fill(Some(side.other()));
            } else {
                coherence.copied(side, range);
                expected.0.iter().for_each(|&at| model[at] = None);
            }
        }
    }
}
