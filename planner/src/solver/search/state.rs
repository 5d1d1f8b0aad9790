//! A partial plan, built from the bottom up, and the reversible steps that change it.

use std::ops::Range;

use crate::solver::model::Item;
use crate::solver::region::Region;

/// The level of a wall that is not there, and the like.
pub(super) const NEVER: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Rests the item on the floor. If that fails, [`Step::Ban`] is the alternative.
    Try(usize),
    /// Rests the item on the floor, where that cannot lose the last solution.
    Place(usize),
    /// Rules out that the item rests on its present floor.
    Ban(usize),
    /// Gives up the room below this level.
    Raise(u64),
}

/// What it takes to undo a step.
pub(super) struct Undo {
    level: u64,
    wasted: u64,
    jumps: usize,
    /// The ban, or the top of the stack, that the step replaced.
    replaced: (u64, usize),
}

pub(super) struct State<'a> {
    pub(super) region: &'a Region,
    /// No item may end above this.
    pub(super) target: u64,
    /// For each section, the level below which everything is settled.
    pub(super) floors: Vec<u64>,
    /// For each section, the bytes that may yet be wasted.
    pub(super) slack: Vec<u64>,
    /// For each section, where the next obstacle begins.
    pub(super) ceilings: Vec<u64>,
    /// For each border between sections, how many waiting items cross it.
    pub(super) crossing: Vec<u32>,
    /// For each item, the floor on which it may not rest.
    pub(super) bans: Vec<u64>,
    /// For each item, the first of those with the same span.
    pub(super) peers: Vec<usize>,
    /// By first peer: the top of the peer that was tried last, and that peer.
    pub(super) stacks: Vec<(u64, usize)>,
    pub(super) addresses: Vec<u64>,
    /// A bit for each item that is not placed.
    waiting: Vec<u64>,
    /// For each section, the first item that starts there or later.
    first_items: Vec<usize>,
    /// For each section, how many obstacles are below the floor.
    passed: Vec<usize>,
    /// The sections whose floors jumped over an obstacle, in order.
    jumps: Vec<usize>,
}

impl<'a> State<'a> {
    /// The empty plan, or `None` if some section's items cannot fit under `target`.
    pub(super) fn new(region: &'a Region, target: u64) -> Option<Self> {
        let (items, sections) = (&region.items, region.floors.len());
        let mut state = Self {
            region,
            target,
            floors: region.floors.clone(),
            slack: vec![0; sections],
            ceilings: vec![NEVER; sections],
            crossing: vec![0; sections + 1],
            bans: vec![NEVER; items.len()],
            peers: Vec::with_capacity(items.len()),
            stacks: vec![(NEVER, 0); items.len()],
            addresses: vec![0; items.len()],
            waiting: vec![u64::MAX; items.len() / 64 + 1],
            first_items: Vec::with_capacity(sections + 1),
            passed: vec![0; sections],
            jumps: Vec::new(),
        };
        let mut endings = vec![(0, 0); sections + 1];
        let (mut load, mut live, mut next) = (0, 0, 0);
        let limit = target.next_multiple_of(region.grain);
        for section in 0..sections {
            (load, live) = (load - endings[section].0, live - endings[section].1);
            state.crossing[section] = live;
            state.first_items.push(next);
            while let Some(item) = items.get(next).filter(|item| item.start == section) {
                (load, live) = (load + item.padded, live + 1);
                endings[item.end].0 += item.padded;
                endings[item.end].1 += 1;
                let is_peer = next > 0 && items[next - 1].span() == item.span();
                state.peers.push(if is_peer { state.peers[next - 1] } else { next });
                next += 1;
            }
            let (obstacles, floor) = (&region.obstacles[section].0, &mut state.floors[section]);
            let passed = obstacles.partition_point(|obstacle| obstacle.start <= *floor);
            *floor = obstacles[..passed].last().map_or(*floor, |last| last.end.max(*floor));
            let above = &obstacles[passed..];
            let taken: u64 = above.iter().map(|o| o.end.min(limit) - o.start.min(limit)).sum();
            state.slack[section] = limit.saturating_sub(*floor + taken).checked_sub(load)?;
            state.ceilings[section] = above.first().map_or(NEVER, |obstacle| obstacle.start);
            state.passed[section] = passed;
        }
        state.first_items.push(next);
        Some(state)
    }

    pub(super) fn item(&self, index: usize) -> &'a Item {
        &self.region.items[index]
    }

    pub(super) fn is_waiting(&self, index: usize) -> bool {
        self.waiting[index / 64] >> (index % 64) & 1 == 1
    }

    /// The waiting items that start in `span`, in order.
    pub(super) fn starting_in(&self, span: &Range<usize>) -> impl Iterator<Item = usize> {
        let (mut next, end) = (self.first_items[span.start], self.first_items[span.end]);
        std::iter::from_fn(move || {
            while next < end {
                let bits = self.waiting[next / 64] >> (next % 64);
                if bits != 0 {
                    next += bits.trailing_zeros() as usize + 1;
                    return (next <= end).then_some(next - 1);
                }
                next = (next / 64 + 1) * 64;
            }
            None
        })
    }

    /// The level stretch around `section`, as far as waiting items link it.
    pub(super) fn plateau(&self, section: usize) -> Range<usize> {
        let level = self.floors[section];
        let (mut start, mut end) = (section, section + 1);
        while self.crossing[start] > 0 && self.floors[start - 1] == level {
            start -= 1;
        }
        while self.crossing[end] > 0 && self.floors[end] == level {
            end += 1;
        }
        start..end
    }

    /// The floors to the left and right of `span`. One that no waiting item links to is no wall.
    pub(super) fn walls(&self, span: &Range<usize>) -> [u64; 2] {
        [
            if self.crossing[span.start] > 0 { self.floors[span.start - 1] } else { NEVER },
            if self.crossing[span.end] > 0 { self.floors[span.end] } else { NEVER },
        ]
    }

    /// `span` and its walls.
    pub(super) fn with_walls(&self, span: &Range<usize>) -> Range<usize> {
        let linked = |border: usize| usize::from(self.crossing[border] > 0);
        span.start - linked(span.start)..span.end + linked(span.end)
    }

    /// Takes a step over `span`, which must be level and have the slack for it.
    pub(super) fn apply(&mut self, step: Step, span: Range<usize>) -> Undo {
        let level = self.floors[span.start];
        let mut undo = Undo { level, wasted: 0, jumps: self.jumps.len(), replaced: (NEVER, 0) };
        let top = match step {
            Step::Ban(index) => {
                undo.replaced.0 = std::mem::replace(&mut self.bans[index], level);
                return undo;
            }
            Step::Raise(top) => {
                undo.wasted = top - level;
                top
            }
            Step::Try(index) | Step::Place(index) => {
                let item = self.item(index);
                let address = item.settle(level, self.region.arena);
                self.addresses[index] = address;
                self.waiting[index / 64] ^= 1 << (index % 64);
                self.crossing[span.start + 1..span.end].iter_mut().for_each(|count| *count -= 1);
                undo.wasted = address - level;
                undo.replaced = self.stacks[self.peers[index]];
                if step == Step::Try(index) {
                    self.stacks[self.peers[index]] = (address + item.padded, index);
                }
                address + item.padded
            }
        };
        if undo.wasted > 0 {
            self.slack[span.clone()].iter_mut().for_each(|slack| *slack -= undo.wasted);
        }
        self.floors[span.clone()].fill(top);
        for section in span {
            if self.ceilings[section] == top {
                let obstacles = &self.region.obstacles[section].0[self.passed[section]..];
                self.floors[section] = obstacles[0].end;
                self.ceilings[section] = obstacles.get(1).map_or(NEVER, |next| next.start);
                self.passed[section] += 1;
                self.jumps.push(section);
            }
        }
        undo
    }

    pub(super) fn revert(&mut self, step: Step, span: Range<usize>, undo: &Undo) {
        match step {
            Step::Ban(index) => return self.bans[index] = undo.replaced.0,
            Step::Raise(_) => {}
            Step::Try(index) | Step::Place(index) => {
                self.waiting[index / 64] ^= 1 << (index % 64);
                self.crossing[span.start + 1..span.end].iter_mut().for_each(|count| *count += 1);
                self.stacks[self.peers[index]] = undo.replaced;
            }
        }
        for section in self.jumps.drain(undo.jumps..) {
            self.passed[section] -= 1;
            self.ceilings[section] = self.region.obstacles[section].0[self.passed[section]].start;
        }
        if undo.wasted > 0 {
            self.slack[span.clone()].iter_mut().for_each(|slack| *slack += undo.wasted);
        }
        self.floors[span].fill(undo.level);
    }
}
