//! The search's guesses: where to branch and what to try first. None affects what can be found.

use std::ops::Range;

use fastrand::Rng;

use super::state::State;
use crate::solver::region::Region;

/// The part of its blame that a section keeps from one attempt to the next.
const MEMORY: f32 = 0.8;

/// Which section to settle first. Blame counts in each.
#[derive(Clone, Copy, Default)]
enum Focus {
    #[default]
    FewestOptions,
    LeastSlack,
    Both,
    Lowest,
}

/// One attempt's preferences. The terms of an item's promise are in doublings of its length.
#[derive(Clone, Copy, Default)]
struct Style {
    focus: Focus,
    /// Whether to try the valley's best candidate even if it misses the chosen section.
    roams: bool,
    /// For each end of an item that meets a wall.
    snug: f32,
    /// For each such end whose top is level with the wall.
    flush: f32,
}

/// What the attempts on one region have learned, and the preferences of the present one.
pub(in crate::solver) struct Guide {
    /// For each section, its share of the recent dead ends.
    blame: Vec<f32>,
    /// For each item, how early to try it.
    priorities: Vec<f32>,
    style: Style,
    /// Turns bytes into twentieths of the target.
    scale: f32,
}

impl Guide {
    pub(in crate::solver) fn new(region: &Region) -> Self {
        Self {
            blame: vec![0.0; region.floors.len()],
            priorities: vec![0.0; region.items.len()],
            style: Style::default(),
            scale: 1.0,
        }
    }

    /// Draws new preferences. No one style suits all problems, and one that does not suit can take
    /// orders of magnitude longer, so each attempt has its own.
    pub(super) fn shuffle(&mut self, state: &State, rng: &mut Rng) {
        use Focus::{Both, FewestOptions, LeastSlack, Lowest};
        let focus = pick([FewestOptions, LeastSlack, Both, Both, Lowest], rng);
        // Half of the attempts go by length and blame alone, which is best on loose problems.
        let (size, noise, snug, flush) = if rng.bool() {
            (0.01, 0.1, 0.0, 0.0)
        } else {
            let size = pick([0.01, 1.0, 1.0, 3.0], rng);
            (size, pick([0.1, 0.5, 2.0], rng), pick([0.0, 1.0, 3.0], rng), pick([1.0, 3.0], rng))
        };
        let heed = pick([0.0, 1.0, 1.0, 3.0], rng);
        let strict = pick([0.0, 0.5, 4.0], rng);
        self.style = Style { focus, roams: rng.u32(..6) == 0, snug, flush };
        self.scale = 20.0 / state.target as f32;

        let mut blame_before = vec![0.0];
        for (section, blame) in self.blame.iter_mut().enumerate() {
            *blame *= MEMORY;
            blame_before.push(blame_before[section] + f64::from(*blame));
        }
        let items = &state.region.items;
        for (index, item) in items.iter().enumerate() {
            // Equal items must keep the order of their indices.
            self.priorities[index] = if index > 0 && items[index - 1] == *item {
                self.priorities[index - 1]
            } else {
                let blame = (blame_before[item.end] - blame_before[item.start]) as f32;
                log2(item.span().len() as f32)
                    + heed * log2(1.0 + blame)
                    + size * log2(item.size as f32)
                    + strict * log2(item.alignment as f32)
                    + noise * rng.f32()
            };
        }
    }

    /// Records a dead end in `valley`.
    pub(super) fn blame(&mut self, valley: Range<usize>) {
        let share = 1.0 / valley.len() as f32;
        self.blame[valley].iter_mut().for_each(|blame| *blame += share);
    }

    pub(super) fn roams(&self) -> bool {
        self.style.roams
    }

    /// The order that a stack of items with one span is kept in.
    pub(super) fn precedes(&self, a: usize, b: usize) -> bool {
        (self.priorities[a], b) > (self.priorities[b], a)
    }

    /// Low for a section that should be settled soon. It has `options` ways to go on.
    pub(super) fn section_score(&self, state: &State, section: usize, options: i32) -> f32 {
        let (options, slack) = (options as f32, state.slack[section] as f32 * self.scale);
        let weight = 1.0 + self.blame[section];
        match self.style.focus {
            Focus::FewestOptions => options / weight,
            Focus::LeastSlack => (0.1 + slack) / weight,
            Focus::Both => options * (1.0 + slack) / weight,
            Focus::Lowest => {
                state.floors[section] as f32 * self.scale + 0.001 * options * (1.0 + slack) / weight
            }
        }
    }

    /// High for an item that should be tried early in `valley`.
    pub(super) fn promise(&self, state: &State, index: usize, valley: &Range<usize>) -> f32 {
        let item = state.item(index);
        let level = state.floors[valley.start];
        let address = item.settle(level, state.region.arena);
        let top = address + item.padded;
        // Alignment may leave a gap below the item: the more of the slack it takes, the worse.
        let gap = (address - level) as f32 / (1 + state.slack[item.start]) as f32;
        let meets = [item.start == valley.start, item.end == valley.end];
        let bonuses = meets.into_iter().zip(state.walls(valley)).filter(|&(meets, _)| meets);
        bonuses.fold(self.priorities[index] - 16.0 * gap, |promise, (_, wall)| {
            promise + self.style.snug + if top == wall { self.style.flush } else { 0.0 }
        })
    }
}

fn pick<const N: usize, T: Copy>(choices: [T; N], rng: &mut Rng) -> T {
    choices[rng.u32(..N as u32) as usize]
}

/// Close to the logarithm, and unlike `f32::log2` the same on every platform.
fn log2(value: f32) -> f32 {
    value.to_bits() as f32 / (1 << 23) as f32 - 127.0
}
