//! The planner's optimum, and its proofs, against a search that tries every offset.

use polydev_planner::{Buffer, Error, Problem};
use proptest::prelude::*;

use crate::problems::{ABOVE_ITS_BOUND, ample, buffers};

/// Whether the buffers after those in `offsets` can be placed within `height`.
fn fits(buffers: &[Buffer], offsets: &mut Vec<u64>, height: u64) -> bool {
    let Some(new) = buffers.get(offsets.len()) else { return true };
    (0..(height + 1).saturating_sub(new.size)).any(|offset| {
        let collides = |(old, &at): (&Buffer, &u64)| {
            old.lifetime.start < new.lifetime.end
                && new.lifetime.start < old.lifetime.end
                && at < offset + new.size
                && offset < at + old.size
        };
        if offset % new.alignment != 0
            || new.fixed_offset.is_some_and(|fixed| fixed != offset)
            || buffers.iter().zip(offsets.iter()).any(collides)
        {
            return false;
        }
        offsets.push(offset);
        let found = fits(buffers, offsets, height);
        offsets.pop();
        found
    })
}

fn agrees_with_brute_force(mut buffers: Vec<Buffer>) -> Result<(), TestCaseError> {
    let Ok(problem) = Problem::new(buffers.clone()) else {
        return Err(TestCaseError::reject("fixed offsets collide"));
    };
    let plan = problem.plan(&ample())?;
    let height = plan.height();
    prop_assert!(plan.is_optimal());
    buffers.sort_by_key(|buffer| (buffer.fixed_offset.is_none(), buffer.lifetime.start));
    prop_assert!(fits(&buffers, &mut Vec::new(), height));
    if height > problem.lower_bound() {
        prop_assert!(!fits(&buffers, &mut Vec::new(), height - 1), "{height} is not the optimum");
        let refusal = problem.plan(&ample().capacity(height - 1));
        prop_assert!(matches!(refusal, Err(Error::Impossible { .. })), "{refusal:?}");
    }
    prop_assert_eq!(problem.plan(&ample().capacity(height))?.height(), height);
    Ok(())
}

fn buffer() -> impl Strategy<Value = Buffer> {
    (0..6_i64, 1..4_i64, 1..5_u64)
        .prop_map(|(lower, ticks, size)| Buffer::new("", lower..lower + ticks, size))
}

fn constrained_buffer() -> impl Strategy<Value = Buffer> {
    let parts = (buffer(), 1..5_u64, prop::option::weighted(0.15, 0..4_u64), any::<Option<u8>>());
    parts.prop_map(|(mut buffer, alignment, fixed, hint)| {
        buffer.fixed_offset = fixed.map(|multiple| multiple * alignment);
        buffer.hint = hint.map(|hint| u64::from(hint % 16));
        buffer.aligned(alignment)
    })
}

/// Adds one-tick buffers until every moment is as busy as the busiest, where greedy rules fail.
fn tightened(mut buffers: Vec<Buffer>) -> Vec<Buffer> {
    let live = |time| buffers.iter().filter(|b| b.lifetime.contains(&time)).map(|b| b.size).sum();
    let loads: Vec<u64> = (0..8).map(live).collect();
    let peak = loads.iter().copied().max().unwrap_or(0);
    let short = (0..).zip(loads).filter(|&(_, load)| 0 < load && load < peak);
    buffers.extend(short.map(|(time, load)| Buffer::new("", time..time + 1, peak - load)));
    buffers
}

proptest! {
    #[test]
    fn tight_problems_get_their_optimum(buffers in prop::collection::vec(buffer(), 1..8)) {
        agrees_with_brute_force(tightened(buffers))?;
    }

    #[test]
    fn problems_above_their_bound_get_their_optimum(more in prop::collection::vec(buffer(), 0..3)) {
        agrees_with_brute_force([buffers(&ABOVE_ITS_BOUND), more].concat())?;
    }

    #[test]
    fn problems_with_one_alignment_get_their_optimum(
        buffers in prop::collection::vec(buffer(), 1..8),
        alignment in 2..5_u64,
    ) {
        agrees_with_brute_force(buffers.into_iter().map(|b| b.aligned(alignment)).collect())?;
    }

    #[test]
    fn problems_with_alignments_fixed_offsets_and_hints_get_their_optimum(
        buffers in prop::collection::vec(constrained_buffer(), 1..8),
    ) {
        agrees_with_brute_force(buffers)?;
    }
}
