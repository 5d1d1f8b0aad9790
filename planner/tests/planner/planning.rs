//! Options, constraints and refusals.

use std::time::Duration;

use polydev_planner::{Buffer, Error, Options, Placement, Problem};

use crate::problems::{ABOVE_ITS_BOUND, ample, buffers, mixed, perfect_packing, problem};

fn refusal(buffers: Vec<Buffer>, options: &Options) -> String {
    Problem::new(buffers).and_then(|problem| problem.plan(options)).unwrap_err().to_string()
}

#[test]
fn buffers_that_take_no_room_add_no_height() {
    for rows in [&[][..], &[(0, 5, 0), (3, 3, 100)]] {
        let plan = problem(rows).plan(&Options::new()).unwrap();
        assert_eq!((plan.arena_sizes(), plan.is_optimal()), (&[0][..], true));
    }
}

#[test]
fn a_buffer_may_start_when_another_ends() {
    let rows = [(i64::MIN, 0, 1 << 60), (0, i64::MAX, 1 << 60)];
    assert_eq!(problem(&rows).plan(&Options::new()).unwrap().height(), 1 << 60);
}

#[test]
fn the_search_finds_perfect_packings_that_the_first_plan_misses() {
    for seed in 0..8 {
        let problem = Problem::new(perfect_packing(seed, 50, 80, 20)).unwrap();
        let first = problem.plan(&Options::new().time_limit(Duration::ZERO)).unwrap();
        assert!(first.height() > 80 && !first.is_optimal(), "seed {seed}");
        let best = problem.plan(&ample()).unwrap();
        assert_eq!((best.height(), best.is_optimal()), (80, true), "seed {seed}");
    }
}

#[test]
fn threads_stop_together_at_a_proof() {
    let options = Options::new().threads(4).time_limit(Duration::MAX);
    let plan = problem(&ABOVE_ITS_BOUND).plan(&options).unwrap();
    assert_eq!((plan.height(), plan.lower_bound(), plan.is_optimal()), (5, 4, true));
}

#[test]
fn a_work_budget_gives_one_plan_for_any_number_of_threads() {
    let problem = Problem::new(perfect_packing(1, 200, 4000, 150)).unwrap();
    let plan = |units, threads| problem.plan(&Options::new().work_budget(units).threads(threads));
    let plan = |units, threads| plan(units, threads).unwrap();
    let reference = plan(20_000, 1);
    assert!(!reference.is_optimal() && reference.height() < plan(0, 1).height());
    assert_eq!(plan(20_000, 4), reference);
}

#[test]
fn a_capacity_below_the_bound_names_the_busiest_moment() {
    let error = problem(&[(0, 9, 5), (7, 8, 6)]).plan(&ample().capacity(10)).unwrap_err();
    assert!(matches!(error, Error::BelowLowerBound { lower_bound: 11, time: 7, .. }), "{error}");
}

#[test]
fn impossible_and_not_found_are_different_answers() {
    let problem = problem(&ABOVE_ITS_BOUND);
    let proved = problem.plan(&ample().capacity(4));
    assert!(matches!(proved, Err(Error::Impossible { height: 5, .. })), "{proved:?}");
    let unsure = problem.plan(&Options::new().work_budget(0).capacity(4));
    assert!(matches!(unsure, Err(Error::NotFound { .. })), "{unsure:?}");
}

#[test]
fn hints_bring_back_an_earlier_plan_with_no_search() {
    let buffers = perfect_packing(2, 50, 80, 20);
    let best = Problem::new(buffers.clone()).unwrap().plan(&ample()).unwrap();
    let hinted = buffers.into_iter().zip(best.placements()).map(|(b, at)| b.hinted(at.offset));
    let again = Problem::new(hinted.collect()).unwrap().plan(&Options::new().work_budget(0));
    assert_eq!(again.unwrap(), best);
}

/// First fit is quadratic here, and ends higher than the skyline.
#[test]
fn a_fixed_offset_or_a_hint_does_not_slow_the_first_plan_of_a_crowded_problem() {
    let mut rng = fastrand::Rng::with_seed(0);
    let row = |lower| (lower, lower + rng.i64(1..10_000), rng.u64(1..5000));
    let crowd = buffers(&(0..20_000).map(row).collect::<Vec<_>>());
    let odd = || Buffer::new("odd", 0..9000, 100);
    for odd in [odd().fixed_at(12_345), odd().hinted(12_345)] {
        let problem = Problem::new(crowd.iter().cloned().chain([odd]).collect()).unwrap();
        let plan = problem.plan(&Options::new().work_budget(0)).unwrap();
        assert!(plan.height() < plan.lower_bound() / 100 * 103, "{}", plan.height());
    }
}

#[test]
fn a_useless_hint_is_ignored() {
    let hinted = buffers(&[(0, 1, 4), (0, 1, 4)]).into_iter().map(|b| b.hinted(u64::MAX));
    assert_eq!(Problem::new(hinted.collect()).unwrap().plan(&ample()).unwrap().height(), 8);
}

#[test]
fn a_hint_cannot_lift_a_plan_above_the_largest_arena() {
    let problem = Problem::new(vec![Buffer::new("a", 0..1, 8).hinted(7)]).unwrap();
    assert_eq!(problem.plan(&ample().largest_arena(10)).unwrap().arena_sizes(), [8]);
}

#[test]
fn the_largest_arena_splits_the_plan() {
    let plan = problem(&[(0, 1, 6); 3]).plan(&ample().largest_arena(10)).unwrap();
    assert_eq!((plan.arena_sizes(), plan.is_optimal()), (&[6, 6, 6][..], true));
}

#[test]
fn every_constraint_holds_at_once_through_a_long_search() {
    for (seed, arena) in [(0, u64::MAX), (1, 700_001), (2, 1 << 20)] {
        let mut buffers = mixed(seed, 600);
        for (index, buffer) in buffers.iter_mut().enumerate() {
            buffer.alignment = [1, 3, 64, 4096][index % 4];
        }
        let fixed =
            |n: i64| Buffer::new("fixed", n * 50..n * 50 + 30, 5000).fixed_at(n as u64 * 8192);
        buffers.extend((0..12).map(fixed));
        let problem = Problem::new(buffers).unwrap();
        let options = Options::new().alignment(8).largest_arena(arena);
        let first = problem.plan(&options.clone().work_budget(0)).unwrap();
        let plan = problem.plan(&options.clone().work_budget(40_000)).unwrap();
        assert_eq!(problem.check(plan.placements(), &options).unwrap(), plan.height());
        assert!(plan.height() < first.height());
        assert_eq!(plan.arena_sizes().len() > 1, arena < u64::MAX);
    }
}

#[test]
fn a_chain_in_place_takes_the_strictest_constraints_of_its_buffers() {
    let problem = Problem::new(vec![
        Buffer::new("a", 0..2, 8),
        Buffer::new("b", 1..3, 8).in_place_of(0).aligned(4),
        Buffer::new("c", 2..4, 8).in_place_of(1).fixed_at(12),
    ]);
    let plan = problem.unwrap().plan(&ample()).unwrap();
    assert_eq!(plan.placements(), [Placement { arena: 0, offset: 12 }; 3]);
    assert_eq!(plan.lower_bound(), 8);
}

#[test]
fn room_left_by_a_smaller_heir_is_never_part_of_a_proof() {
    let problem = Problem::new(vec![
        Buffer::new("wide", 0..2, 8),
        Buffer::new("narrow", 1..4, 2).in_place_of(0),
        Buffer::new("late", 2..4, 6),
    ])
    .unwrap();
    let plan = problem.plan(&ample()).unwrap();
    assert_eq!(plan.is_optimal(), plan.height() == 8);
    assert!(!matches!(problem.plan(&ample().capacity(8)), Err(Error::Impossible { .. })));
}

#[test]
fn contradictions_are_refused_with_their_cause() {
    let a = || Buffer::new("a", 0..2, 8);
    let b = |lower| Buffer::new("b", lower..9, 8);
    let huge = || Buffer::new("huge", 0..1, 1 << 62);
    for (buffers, cause) in [
        (vec![b(10)], "reversed"),
        (vec![huge(), huge()], "overflows"),
        (vec![a().aligned(1 << 62), b(0).aligned(1 << 62)], "overflow"),
        (vec![a().aligned(0)], "alignment is 0"),
        (vec![a().aligned(4).fixed_at(6)], "not a multiple"),
        (vec![a().fixed_at(u64::MAX)], "overflows"),
        (vec![a().fixed_at(0), b(1).fixed_at(7)], "overlaps \"a\" at time 1"),
        (vec![a().in_place_of(5)], "does not exist"),
        (vec![a().in_place_of(0)], "does not come before"),
        (vec![a(), b(0).in_place_of(0)], "still needed"),
        (vec![a(), b(3).in_place_of(0)], "is gone"),
        (vec![a(), Buffer::new("b", 1..2, 9).in_place_of(0)], "only 8 of the 9 bytes"),
        (vec![a(), b(1).in_place_of(0), b(1).in_place_of(0)], "overwrites too"),
        (vec![a().fixed_at(0), b(1).in_place_of(0).fixed_at(8)], "fixed at 0"),
        (
            vec![a(), b(1).in_place_of(0).fixed_at(0), Buffer::new("c", 0..1, 1).fixed_at(3)],
            "fixed offset overlaps",
        ),
    ] {
        let message = refusal(buffers, &ample());
        assert!(message.contains(cause), "{message:?} lacks {cause:?}");
    }
    assert!(refusal(vec![a()], &ample().largest_arena(7)).contains("the largest is 7"));
    assert!(refusal(vec![a()], &ample().alignment(0)).contains("at least 1"));
    assert!(refusal(vec![a().fixed_at(4)], &ample().alignment(8)).contains("not aligned to 8"));
}
