//! Cutting a grid that is too large for one launch.

/// Cuts `total` workgroups into boxes of at most `most` along each axis, and gives the corner and the
/// size of each.
#[inline]
pub fn parts(total: [u32; 3], most: [u32; 3]) -> impl Iterator<Item = [[u32; 3]; 2]> {
    let most = most.map(|most| most.max(1));
    let starts = move |axis: usize| (0..total[axis]).step_by(most[axis] as usize);
    let corners =
        starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    corners
        .map(move |first| [first, [0, 1, 2].map(|axis| most[axis].min(total[axis] - first[axis]))])
}

#[test]
fn the_parts_cover_the_grid_once() {
    let cut = |total, most| parts(total, most).collect::<Vec<_>>();
    assert_eq!(
        cut([5, 1, 2], [3, 9, 1]),
        [
            [[0, 0, 0], [3, 1, 1]],
            [[3, 0, 0], [2, 1, 1]],
            [[0, 0, 1], [3, 1, 1]],
            [[3, 0, 1], [2, 1, 1]],
        ]
    );
    assert_eq!(cut([u32::MAX, 1, 1], [u32::MAX - 1; 3])[1], [[u32::MAX - 1, 0, 0], [1; 3]]);
    assert!(cut([4, 0, 4], [2; 3]).is_empty());
}
