//! Segment trees in arrays: node `n` has the children `2n` and `2n + 1`, and the leaves come last.

use std::ops::Range;

/// The fewest nodes that cover `span` exactly, in a tree with this many leaves.
pub(super) fn tiling(leaves: usize, span: Range<usize>) -> impl Iterator<Item = usize> {
    let (mut left, mut right) = (leaves + span.start, leaves + span.end);
    std::iter::from_fn(move || {
        while left < right {
            if left % 2 == 1 {
                left += 1;
                return Some(left - 1);
            }
            if right % 2 == 1 {
                right -= 1;
                return Some(right);
            }
            (left, right) = (left / 2, right / 2);
        }
        None
    })
}

/// For each section, the highest level of those that span it, or 0.
pub(super) fn envelope(
    sections: usize,
    levels: impl Iterator<Item = (Range<usize>, u64)>,
) -> Vec<u64> {
    let mut tree = vec![0; 2 * sections];
    for (span, level) in levels {
        for node in tiling(sections, span) {
            tree[node] = level.max(tree[node]);
        }
    }
    for node in 2..tree.len() {
        tree[node] = tree[node].max(tree[node / 2]);
    }
    tree.split_off(sections)
}

/// Finds the highest of some values over any span.
pub(super) struct Peaks(Vec<u64>);

impl Peaks {
    pub(super) fn new(values: &[u64]) -> Self {
        let mut tree = values.repeat(2);
        for node in (1..values.len()).rev() {
            tree[node] = tree[2 * node].max(tree[2 * node + 1]);
        }
        Self(tree)
    }

    pub(super) fn over(&self, span: Range<usize>) -> u64 {
        tiling(self.0.len() / 2, span).map(|node| self.0[node]).max().unwrap_or(0)
    }
}
