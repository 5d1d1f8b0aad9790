//! Kernels with known results.

mod algorithms;
mod atomics;
mod barriers;
mod bounds;
mod floats;
mod halves;
mod integers;
mod language;
mod layout;
mod subgroups;
mod wide;

use crate::case::Case;

pub(crate) fn all() -> Vec<Case> {
    let subjects = [
        algorithms::cases,
        atomics::cases,
        barriers::cases,
        bounds::cases,
        floats::cases,
        halves::cases,
        integers::cases,
        language::cases,
        layout::cases,
        subgroups::cases,
        wide::cases,
    ];
    subjects.into_iter().flat_map(|cases| cases()).collect()
}

/// Numbers below `limit` that look random, the same on every run.
fn numbers(count: usize, limit: u32) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| rng.u32(..limit)).collect()
}

/// Small multiples of a quarter, whose sums and products are exact in any order.
fn quarters(count: usize) -> Vec<f32> {
    numbers(count, 33).into_iter().map(|n| n as f32 / 4.0 - 4.0).collect()
}
