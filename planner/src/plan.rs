//! The planner's answer.

use std::io;

/// Where one buffer lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    /// The index of its arena: 0 unless [`Options::largest_arena`](crate::Options::largest_arena)
    /// called for more.
    pub arena: usize,
    /// Its first byte in that arena.
    pub offset: u64,
}

/// A checked placement of every buffer of a [`Problem`](crate::Problem).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub(crate) placements: Vec<Placement>,
    pub(crate) arena_sizes: Vec<u64>,
    pub(crate) lower_bound: u64,
    pub(crate) optimal: bool,
}

impl Plan {
    /// Where each buffer lies, in the problem's order.
    pub fn placements(&self) -> &[Placement] {
        &self.placements
    }

    /// The bytes that each arena needs. There is always at least one, which may be empty.
    pub fn arena_sizes(&self) -> &[u64] {
        &self.arena_sizes
    }

    /// The bytes that all the arenas need together.
    pub fn height(&self) -> u64 {
        self.arena_sizes.iter().sum()
    }

    /// The peak of live bytes. No plan is lower, and there may be none as low.
    pub fn lower_bound(&self) -> u64 {
        self.lower_bound
    }

    /// Whether it is proved that no plan is lower.
    pub fn is_optimal(&self) -> bool {
        self.optimal
    }

    /// Guards the writers against a plan of another problem.
    pub(crate) fn require_buffers(&self, count: usize) -> io::Result<()> {
        if self.placements.len() == count {
            return Ok(());
        }
        let reason = format!("the plan has {} buffers, the problem {count}", self.placements.len());
        Err(io::Error::new(io::ErrorKind::InvalidInput, reason))
    }
}
