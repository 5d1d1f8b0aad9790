//! Problems that several tests share.

use fastrand::Rng;
use polydev_planner::{Buffer, Options, Problem};

/// Enough work for every small problem here, and the same on every machine.
pub(crate) fn ample() -> Options {
    Options::new().work_budget(2_000_000)
}

/// Buffers named by their index, from `(lower, upper, size)`.
pub(crate) fn buffers(rows: &[(i64, i64, u64)]) -> Vec<Buffer> {
    let rows = rows.iter().enumerate();
    rows.map(|(id, &(lower, upper, size))| Buffer::new(id.to_string(), lower..upper, size))
        .collect()
}

pub(crate) fn problem(rows: &[(i64, i64, u64)]) -> Problem {
    Problem::new(buffers(rows)).unwrap()
}

/// At most 4 bytes are live at once, yet no plan is lower than 5.
pub(crate) const ABOVE_ITS_BOUND: [(i64, i64, u64); 8] =
    [(0, 1, 2), (0, 2, 2), (1, 3, 1), (1, 4, 1), (2, 4, 1), (2, 3, 1), (3, 5, 2), (4, 5, 2)];

/// A rectangle of `height` bytes, tiled at random with no gap, so that is its optimum.
pub(crate) fn perfect_packing(seed: u64, ticks: usize, height: u64, side: u64) -> Vec<Buffer> {
    let mut rng = Rng::with_seed(seed);
    let mut floors = vec![0; ticks];
    let mut rows = Vec::new();
    while let Some(start) = (0..ticks).filter(|&t| floors[t] < height).min_by_key(|&t| floors[t]) {
        let level = floors[start];
        let room = floors[start..].iter().take_while(|&&floor| floor == level).count();
        let end = start + room.min(rng.u64(1..=side) as usize);
        let wall = floors[start.saturating_sub(1)] - level;
        let size = if wall > 0 && rng.bool() { wall } else { rng.u64(1..=side) };
        let size = size.min(height - level);
        floors[start..end].fill(level + size);
        rows.push((start as i64, end as i64, size));
    }
    rng.shuffle(&mut rows);
    buffers(&rows)
}

/// Mostly short lifetimes, a few long ones, and sizes over four orders of magnitude.
pub(crate) fn mixed(seed: u64, count: i64) -> Vec<Buffer> {
    let mut rng = Rng::with_seed(seed);
    let row = |lower| {
        let longest = if rng.u32(..20) == 0 { 300 } else { 20 };
        let largest = 1 << rng.u32(6..20);
        (lower, lower + rng.i64(1..longest), rng.u64(1..largest))
    };
    buffers(&(0..count).map(row).collect::<Vec<_>>())
}
