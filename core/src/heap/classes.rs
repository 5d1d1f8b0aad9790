//! Size classes, 32 to each power of two, and a table that finds the first one in use.

const STEPS_LOG2: u32 = 5;
const WORDS: usize = 32;

/// The distance between classes near `size`, as a power of two.
#[inline]
fn step_log2(size: usize) -> u32 {
    (size | 1 << STEPS_LOG2).ilog2() - STEPS_LOG2
}

/// The first size of a class at or above `size`, or `usize::MAX` if there is none.
#[inline]
pub(super) fn round_up(size: usize) -> usize {
    let mask = (1 << step_log2(size)) - 1;
    size.checked_add(mask).map_or(usize::MAX, |size| size & !mask)
}

/// The class that a block of `size` bytes belongs to.
#[inline]
pub(super) fn containing(size: usize) -> usize {
    let step = step_log2(size);
    ((step as usize) << STEPS_LOG2) + (size >> step)
}

/// The first class whose every block holds `size` bytes, which is above zero.
#[inline]
pub(super) fn fitting(size: usize) -> usize {
    containing(size - 1) + 1
}

/// A set of classes.
#[derive(Default)]
pub(super) struct ClassSet {
    /// Which of `words` are not zero.
    summary: u64,
    words: [u64; WORDS],
}

impl ClassSet {
    /// Every class is below this.
    pub(super) const CAPACITY: usize = WORDS * 64;

    #[inline]
    pub(super) fn insert(&mut self, class: usize) {
        self.words[class / 64] |= 1 << (class % 64);
        self.summary |= 1 << (class / 64);
    }

    #[inline]
    pub(super) fn remove(&mut self, class: usize) {
        let word = &mut self.words[class / 64];
        *word &= !(1 << (class % 64));
        self.summary &= !(u64::from(*word == 0) << (class / 64));
    }

    pub(super) fn last(&self) -> Option<usize> {
        let word = self.summary.checked_ilog2()? as usize;
        Some(word * 64 + self.words[word].ilog2() as usize)
    }

    /// The smallest member that is at least `class`.
    #[inline]
    pub(super) fn first_from(&self, class: usize) -> Option<usize> {
        let mut word = class / 64;
        let mut bits = self.words[word] & (u64::MAX << (class % 64));
        if bits == 0 {
            word = (self.summary & (u64::MAX << 1 << word)).trailing_zeros() as usize;
            bits = *self.words.get(word)?;
        }
        Some(word * 64 + bits.trailing_zeros() as usize)
    }
}
