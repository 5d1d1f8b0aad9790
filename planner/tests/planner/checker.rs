//! The checker refuses each kind of wrong plan.

use polydev_planner::{Buffer, Options, Placement, Problem};

fn check(places: &[(usize, u64)], options: &Options) -> Result<u64, String> {
    let problem = Problem::new(vec![
        Buffer::new("fixed", 0..3, 4).fixed_at(0),
        Buffer::new("input", 1..3, 4).aligned(2),
        Buffer::new("output", 2..5, 4).in_place_of(1),
        Buffer::new("late", 3..5, 8),
    ]);
    let placements: Vec<_> =
        places.iter().map(|&(arena, offset)| Placement { arena, offset }).collect();
    problem.unwrap().check(&placements, options).map_err(|error| error.to_string())
}

#[test]
fn a_valid_plan_gives_its_height() {
    assert_eq!(check(&[(0, 0), (0, 8), (0, 8), (0, 0)], &Options::new()), Ok(12));
    assert_eq!(check(&[(0, 0), (1, 0), (1, 0), (0, 0)], &Options::new().largest_arena(8)), Ok(12));
}

#[test]
fn each_broken_rule_is_named() {
    let (plain, valid) = (Options::new, [(0, 0), (0, 8), (0, 8), (0, 0)]);
    for (places, options, cause) in [
        (&valid[..3], plain(), "3 placements for 4 buffers"),
        (&[(0, 0), (0, 2), (0, 2), (0, 8)], plain(), "\"fixed\" and \"input\" overlap at time 1"),
        (&[(0, 0), (0, 8), (0, 8), (0, 1)], plain(), "\"output\" and \"late\" overlap at time 3"),
        (&[(0, 0), (0, 8), (0, 8), (0, 8)], plain(), "overlap at time 3"),
        (&[(0, 0), (0, 9), (0, 9), (0, 0)], plain(), "misaligned"),
        (&[(0, 1), (0, 8), (0, 8), (0, 0)], plain(), "not at its fixed offset"),
        (&[(0, 0), (0, 4), (0, 8), (0, 0)], plain(), "not in the place of its input"),
        (&[(0, 0), (0, 8), (0, 8), (1, 0)], plain(), "arena that does not exist"),
        (&[(0, 0), (0, 8), (0, 8), (0, u64::MAX)], plain(), "ends beyond"),
        (&valid, plain().alignment(16), "misaligned"),
        (&valid, plain().largest_arena(11), "ends beyond"),
        (&valid, plain().capacity(11), "over the capacity"),
    ] {
        let message = check(places, &options).unwrap_err();
        assert!(message.contains(cause), "{message:?} lacks {cause:?}");
    }
}
