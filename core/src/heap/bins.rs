//! Size classes.

/// The class of a size: 32 to each power of two.
pub(super) fn class(size: usize) -> usize {
    let shift = (size | 32).ilog2() - 5;
    ((shift as usize) << 5) + (size >> shift)
}
