//! The checker. It works on the caller's own buffers and times, and shares no code with the solver.

use std::collections::BTreeMap;

use crate::{Error, Options, Placement, Problem, Result};

/// Two buffers that are live together and share a byte.
pub(crate) struct Overlap {
    pub(crate) earlier: usize,
    pub(crate) later: usize,
    pub(crate) time: i64,
}

/// Verifies a plan and returns the size of each of its arenas.
pub(crate) fn arena_sizes(
    problem: &Problem,
    placements: &[Placement],
    options: &Options,
) -> Result<Vec<u64>> {
    let buffers = problem.buffers();
    let refuse = |reason| Err(Error::InvalidPlan(reason));
    if placements.len() != buffers.len() {
        return refuse(format!("{} placements for {} buffers", placements.len(), buffers.len()));
    }
    let arenas = if options.largest_arena.is_some() { 2 * buffers.len() } else { 1 };
    let mut sizes = vec![0];
    for (buffer, &placement) in buffers.iter().zip(placements) {
        let Placement { arena, offset } = placement;
        let top = if buffer.takes_room() { offset.checked_add(buffer.size) } else { Some(0) };
        let fault = if arena >= arenas {
            "is in an arena that does not exist"
        } else if !offset.is_multiple_of(buffer.alignment)
            || !offset.is_multiple_of(options.alignment)
        {
            "is misaligned"
        } else if buffer.fixed_offset.is_some_and(|fixed| (arena, offset) != (0, fixed)) {
            "is not at its fixed offset"
        } else if buffer.in_place_of.is_some_and(|input| placements[input] != placement) {
            "is not in the place of its input"
        } else if let Some(top) = top.filter(|&t| t <= options.largest_arena.unwrap_or(u64::MAX)) {
            sizes.resize(sizes.len().max(arena + 1), 0);
            sizes[arena] = sizes[arena].max(top);
            continue;
        } else {
            "ends beyond the largest arena"
        };
        return refuse(format!("{:?}, at offset {offset} of arena {arena}, {fault}", buffer.id));
    }
    if let Some(Overlap { earlier, later, time }) = find_overlap(problem, |i| Some(placements[i])) {
        let (earlier, later) = (&buffers[earlier].id, &buffers[later].id);
        return refuse(format!("{earlier:?} and {later:?} overlap at time {time}"));
    }
    let height: u128 = sizes.iter().map(|&size| u128::from(size)).sum();
    let capacity = options.capacity.unwrap_or(u64::MAX);
    if height > u128::from(capacity) {
        return refuse(format!("its height, {height}, is over the capacity, {capacity}"));
    }
    Ok(sizes)
}

/// The first overlap among the buffers that have a placement. Their ends must not overflow.
pub(crate) fn find_overlap(
    problem: &Problem,
    placement: impl Fn(usize) -> Option<Placement>,
) -> Option<Overlap> {
    let mut live = BTreeMap::new();
    for (time, starts, index) in problem.events(|index| placement(index).is_some()) {
        let Some(Placement { arena, offset }) = placement(index) else { continue };
        if !starts {
            live.remove(&(arena, offset));
            continue;
        }
        let end = offset + problem.buffers()[index].size;
        // Live buffers are disjoint, so only the last that begins below `end` can reach this one.
        if let Some((&(its_arena, _), &(its_end, earlier))) = live.range(..(arena, end)).next_back()
            && its_arena == arena
            && its_end > offset
        {
            return Some(Overlap { earlier, later: index, time });
        }
        live.insert((arena, offset), (end, index));
    }
    None
}
