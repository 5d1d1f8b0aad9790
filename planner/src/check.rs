//! The checker. It works on the caller's own buffers and times, and shares no code with the solver.

use crate::problem::Overlap;
use crate::{Error, Options, Placement, Problem, Result};

impl Problem {
    /// Verifies placements from any source, and returns their height. Every [`Plan`](crate::Plan) has passed
    /// this check already.
    ///
    /// # Errors
    /// [`Error::InvalidPlan`] names the first rule of the buffers or of `options` that is broken.
    pub fn check(&self, placements: &[Placement], options: &Options) -> Result<u64> {
        Ok(arena_sizes(self, placements, options)?.iter().sum())
    }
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
    if let Some(Overlap { earlier, later, time }) = problem.find_overlap(|i| Some(placements[i])) {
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
