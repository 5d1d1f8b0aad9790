//! A set of buffers that is known to make sense.

use std::collections::BTreeMap;

use crate::{Buffer, Error, Placement, Result};

/// The most that sizes, alignments and the highest fixed offset may add up to. It leaves the solver
/// room to add any two addresses.
pub(crate) const MAX_BYTES: u64 = 1 << 62;

/// The buffers to place. A buffer is known by its index here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    buffers: Vec<Buffer>,
    /// For each buffer, the one that overwrites it in place.
    heirs: Vec<Option<usize>>,
    lower_bound: u64,
    pub(crate) busiest_moment: i64,
}

/// Two buffers that are live together and share a byte.
pub(crate) struct Overlap {
    pub(crate) earlier: usize,
    pub(crate) later: usize,
    pub(crate) time: i64,
}

impl Problem {
    /// Checks the buffers and makes a problem of them.
    ///
    /// # Errors
    /// [`Error::InvalidBuffer`] for a reversed lifetime, an alignment of 0, sizes that add up to
    /// more than 2<sup>62</sup>, fixed offsets that are misaligned or collide, or in-place reuse of
    /// a buffer that is too small or still needed.
    pub fn new(buffers: Vec<Buffer>) -> Result<Self> {
        let heirs = vec![None; buffers.len()];
        let mut problem = Self { buffers, heirs, lower_bound: 0, busiest_moment: 0 };
        let mut total = 0_u64;
        for index in 0..problem.buffers.len() {
            let buffer = &problem.buffers[index];
            total = total.saturating_add(buffer.size);
            validate(buffer, total).map_err(|reason| problem.invalid(index, reason))?;
            if let Some(input) = buffer.in_place_of {
                problem.inherit(input, index).map_err(|reason| problem.invalid(index, reason))?;
            }
        }
        let fixed = problem.fixed_offsets();
        let fixed = |index: usize| fixed[index].map(|offset| Placement { arena: 0, offset });
        if let Some(overlap) = problem.find_overlap(fixed) {
            let other = &problem.buffers[overlap.earlier].id;
            let reason = format!("its fixed offset overlaps {other:?} at time {}", overlap.time);
            return Err(problem.invalid(overlap.later, reason));
        }
        (problem.lower_bound, problem.busiest_moment) = problem.peak();
        Ok(problem)
    }

    /// The buffers, in the order given.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// The peak of live bytes. No plan is lower.
    pub fn lower_bound(&self) -> u64 {
        self.lower_bound
    }

    /// The buffers that overwrite no other.
    pub(crate) fn heads(&self) -> impl Iterator<Item = usize> {
        (0..self.buffers.len()).filter(|&index| self.buffers[index].in_place_of.is_none())
    }

    /// `head`, the buffer that overwrites it, and so on.
    pub(crate) fn chain(&self, head: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(head), |&index| self.heirs[index])
    }

    pub(crate) fn invalid(&self, index: usize, reason: impl Into<String>) -> Error {
        Error::InvalidBuffer { index, id: self.buffers[index].id.clone(), reason: reason.into() }
    }

    /// `(time, starts, index)` for the buffers that take room and pass `filter`, in order of time,
    /// with ends before starts. A buffer ends when its heir starts.
    pub(crate) fn events(&self, filter: impl Fn(usize) -> bool) -> Vec<(i64, bool, usize)> {
        let mut events = Vec::new();
        for (index, buffer) in self.buffers.iter().enumerate() {
            let heir = self.heirs[index].map(|heir| &self.buffers[heir]);
            let end = heir.map_or(buffer.lifetime.end, |heir| heir.lifetime.start);
            if buffer.size > 0 && buffer.lifetime.start < end && filter(index) {
                events.extend([(buffer.lifetime.start, true, index), (end, false, index)]);
            }
        }
        events.sort_unstable();
        events
    }

    /// For each buffer, the offset fixed for it or for one that shares its place.
    pub(crate) fn fixed_offsets(&self) -> Vec<Option<u64>> {
        let mut offsets = vec![None; self.buffers.len()];
        for head in self.heads() {
            let offset = self.chain(head).find_map(|index| self.buffers[index].fixed_offset);
            self.chain(head).for_each(|index| offsets[index] = offset);
        }
        offsets
    }

    /// The first overlap among the buffers that have a placement. Their ends must not overflow.
    pub(crate) fn find_overlap(
        &self,
        placement: impl Fn(usize) -> Option<Placement>,
    ) -> Option<Overlap> {
        let mut live = BTreeMap::new();
        for (time, starts, index) in self.events(|index| placement(index).is_some()) {
            let Some(Placement { arena, offset }) = placement(index) else { continue };
            if !starts {
                live.remove(&(arena, offset));
                continue;
            }
            let end = offset + self.buffers()[index].size;
            // Live buffers are disjoint, so only the last that begins below `end` can reach this one.
            if let Some((&(its_arena, _), &(its_end, earlier))) =
                live.range(..(arena, end)).next_back()
                && its_arena == arena
                && its_end > offset
            {
                return Some(Overlap { earlier, later: index, time });
            }
            live.insert((arena, offset), (end, index));
        }
        None
    }

    fn peak(&self) -> (u64, i64) {
        let (mut live, mut peak) = (0, (0, 0));
        for (time, starts, index) in self.events(|_| true) {
            let size = self.buffers[index].size;
            live = if starts { live + size } else { live - size };
            if live > peak.0 {
                peak = (live, time);
            }
        }
        peak
    }

    /// Records that `output` overwrites `input`, if it may.
    fn inherit(&mut self, input: usize, output: usize) -> Result<(), String> {
        let new = &self.buffers[output];
        let Some(old) = self.buffers.get(input) else {
            return Err(format!("it overwrites buffer number {input}, which does not exist"));
        };
        let fault = if let Some(rival) = self.heirs[input] {
            format!("{:?} overwrites too", self.buffers[rival].id)
        } else if old.size < new.size {
            format!("has only {} of the {} bytes needed", old.size, new.size)
        } else if old.lifetime.is_empty() || new.lifetime.is_empty() {
            "needs both lifetimes not to be empty".to_owned()
        } else if (old.lifetime.start, input) >= (new.lifetime.start, output) {
            "does not come before it".to_owned()
        } else if old.lifetime.end - 1 > new.lifetime.start {
            format!("is still needed after time {}", new.lifetime.start)
        } else if old.lifetime.end < new.lifetime.start {
            format!("is gone before time {}", new.lifetime.start)
        } else {
            self.heirs[input] = Some(output);
            return Ok(());
        };
        Err(format!("it overwrites {:?}, which {fault}", old.id))
    }
}

/// Checks one buffer alone. `total` is the sum of the sizes up to and including it.
fn validate(buffer: &Buffer, total: u64) -> Result<(), String> {
    let Buffer { lifetime, size, alignment, .. } = buffer;
    let offset = buffer.fixed_offset.unwrap_or(0);
    Err(if lifetime.start > lifetime.end {
        format!("its lifetime is reversed, from {} to {}", lifetime.start, lifetime.end)
    } else if total > MAX_BYTES {
        format!("its size, {size}, overflows: all sizes together may be at most 2^62 bytes")
    } else if !(1..=MAX_BYTES).contains(alignment) {
        format!("its alignment is {alignment}, but must be from 1 to 2^62")
    } else if offset > MAX_BYTES {
        format!("its fixed offset, {offset}, overflows: it may be at most 2^62")
    } else if !offset.is_multiple_of(*alignment) {
        format!("its fixed offset, {offset}, is not a multiple of its alignment, {alignment}")
    } else {
        return Ok(());
    })
}
