//! The search alone. Through the public API a greedy rule often answers first, which would hide a
//! pruning rule that loses solutions.

use fastrand::Rng;

use super::{Guide, Outcome, attempt};
use crate::solver::meter::Meter;
use crate::solver::model::Model;
use crate::solver::region::Region;
use crate::{Buffer, Options, Problem};

const TICKS: usize = 10;
const HEIGHT: u64 = 12;

/// Buffers dropped at random into a box until it is nearly full, so a plan of [`HEIGHT`] exists.
/// Their constraints, and the options, agree with that plan.
fn solvable(rng: &mut Rng) -> (Problem, Options) {
    let (aligned, fixed) = (rng.u8(..3) == 0, rng.u8(..3) == 0);
    let grain = rng.choice([1, 1, 1, 2, 3]).unwrap();
    let arena = rng.choice([HEIGHT, HEIGHT, HEIGHT, 6]).unwrap();
    let mut taken = [0_u64; TICKS];
    let mut buffers = Vec::new();
    for _ in 0..rng.usize(20..400) {
        let (start, offset, size) = (rng.usize(..TICKS), rng.u64(..HEIGHT), rng.u64(1..6));
        let end = TICKS.min(start + rng.usize(1..7));
        let bits = ((1 << size) - 1) << offset;
        let collides = taken[start..end].iter().any(|taken| taken & bits != 0);
        if collides || offset % arena + size > arena || !offset.is_multiple_of(grain) {
            continue;
        }
        taken[start..end].iter_mut().for_each(|taken| *taken |= bits);
        let mut buffer = Buffer::new("", start as i64..end as i64, size);
        let alignment = rng.u64(1..5);
        if aligned && (offset % arena).is_multiple_of(alignment) {
            buffer.alignment = alignment;
        }
        buffer.fixed_offset = (fixed && offset < arena && rng.u8(..5) == 0).then_some(offset);
        buffers.push(buffer);
    }
    let largest_arena = (arena < HEIGHT).then_some(arena);
    (Problem::new(buffers).unwrap(), Options { largest_arena, ..Options::new().alignment(grain) })
}

#[test]
fn the_search_never_misses_a_plan_that_exists() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let (problem, options) = solvable(rng);
        let model = Model::new(&problem, &options).unwrap();
        let meter = &mut Meter::with_budget(u64::MAX);
        let region = Region::whole(&model, meter).unwrap();
        let mut guide = Guide::new(&region);
        let mut outcomes = (4..).map(|n| attempt(&region, HEIGHT, 1 << n, &mut guide, rng, meter));
        let Some(Outcome::Found(found)) = outcomes.find(|o| !matches!(o, Outcome::GaveUp)) else {
            panic!("seed {seed} was called impossible: {problem:?}");
        };
        let mut addresses: Vec<_> = model.fixed.iter().map(|fixed| fixed.unwrap_or(0)).collect();
        region.copy_back(&found, &mut addresses);
        let checked = problem.check(&model.placements(&problem, &addresses), &options);
        assert!(checked.unwrap() <= HEIGHT, "seed {seed}");
    }
}
