//! Inference: what can, must and cannot happen on the floor of one valley.
//!
//! If a plan exists, then one exists in which no item can move down, equal items lie in order, and
//! so do items of one span that lie directly on each other. The rules here keep that plan.

use std::ops::Range;

use super::guide::Guide;
use super::state::{NEVER, State, Step};
use crate::solver::meter::Meter;

pub(super) enum Verdict {
    /// Nothing is left to place here.
    Done,
    /// There is no solution.
    Dead,
    /// The step to take next. The valley with the lowest score goes first.
    Open { step: Step, score: f32 },
}

/// What is known of one section of the valley, and of the border to its left.
#[derive(Clone, Copy, Default)]
struct Cell {
    /// By how much the bytes of the items within the valley change at this border.
    inside: i64,
    /// By how much the number of candidates changes at this border.
    candidates: i32,
    /// Whether the floor can be tiled from the valley's left end up to this border.
    from_left: bool,
    from_right: bool,
}

/// Room to work in, kept between valleys.
#[derive(Default)]
pub(super) struct Examiner {
    cells: Vec<Cell>,
    /// The items that may rest on the floor, in order of their start.
    candidates: Vec<usize>,
}

impl Examiner {
    /// Judges the plateau `span`, whose walls are higher than it.
    pub(super) fn examine(
        &mut self,
        state: &State,
        guide: &Guide,
        span: &Range<usize>,
        meter: &mut Meter,
    ) -> Verdict {
        let level = state.floors[span.start];
        let walls = state.walls(span);
        let ceiling = state.ceilings[span.clone()].iter().copied().min().unwrap_or(NEVER);
        // If nothing rests on the floor, then nothing lies below this.
        let rim = walls[0].min(walls[1]).min(ceiling);
        meter.spend(20 + 2 * span.len());

        let within = |&index: &usize| state.item(index).end <= span.end;
        self.cells.clear();
        self.cells.resize(span.len() + 1, Cell::default());
        self.candidates.clear();
        // The lowest that any item within the valley could end, and any candidate.
        let (mut lowest_top, mut lowest_candidate_top) = (NEVER, NEVER);
        for index in state.starting_in(span).filter(within) {
            let item = state.item(index);
            let address = item.settle(level, state.region.arena);
            if address + item.size > state.target {
                return Verdict::Dead;
            }
            if rim == NEVER && item.span() == *span && can_sink(state, index) {
                return Verdict::Open { step: Step::Place(index), score: f32::MIN };
            }
            self.cells[item.start - span.start].inside += item.padded as i64;
            self.cells[item.end - span.start].inside -= item.padded as i64;
            let top = address + item.padded;
            lowest_top = lowest_top.min(top);
            let may_be_blocked = top > ceiling || address > level;
            let blocks = |s: usize| top > state.ceilings[s] || address - level > state.slack[s];
            meter.spend(3 + if may_be_blocked { item.span().len() / 2 } else { 0 });
            if state.bans[index] != level
                && !is_out_of_order(state, guide, index, level)
                && !(may_be_blocked && item.span().any(blocks))
            {
                lowest_candidate_top = lowest_candidate_top.min(top);
                self.candidates.push(index);
            }
        }
        if lowest_top == NEVER && walls == [NEVER; 2] {
            return Verdict::Done;
        }

        // Below the rim there can be only items from within the valley, and waste.
        if rim != NEVER {
            let mut inside = 0;
            for (section, cell) in span.clone().zip(&self.cells) {
                inside += cell.inside;
                if inside as u64 + state.slack[section] < rim - level {
                    return Verdict::Dead;
                }
            }
        }

        // A section that nothing rests on wastes at least this.
        let waste = rim.min(lowest_candidate_top) - level;
        if !self.keep_tilings(state, span, waste) {
            return Verdict::Dead;
        }
        if self.candidates.is_empty() {
            // Either an item could move down into the hole, or the hole is too large.
            if lowest_top <= rim || state.slack[span.clone()].iter().any(|&s| s < rim - level) {
                return Verdict::Dead;
            }
            return Verdict::Open { step: Step::Raise(rim), score: f32::MIN };
        }
        meter.spend(2 * self.candidates.len() + span.len());
        self.choose(state, guide, span, waste)
    }

    /// Drops the candidates that are in no tiling of the floor with candidates and bare sections.
    /// Returns whether there is such a tiling.
    fn keep_tilings(&mut self, state: &State, span: &Range<usize>, waste: u64) -> bool {
        let slack = &state.slack[span.clone()];
        if slack.iter().all(|&slack| slack >= waste) {
            self.cells.iter_mut().for_each(|cell| (cell.from_left, cell.from_right) = (true, true));
            return true;
        }
        let cells = &mut self.cells;
        let ends = |&index: &usize| {
            (state.item(index).start - span.start, state.item(index).end - span.start)
        };
        cells[0].from_left = true;
        let mut candidates = self.candidates.iter().map(ends).peekable();
        for at in 0..span.len() {
            let reached = cells[at].from_left;
            cells[at + 1].from_left |= reached && slack[at] >= waste;
            while let Some((_, end)) = candidates.next_if(|&(start, _)| start == at) {
                cells[end].from_left |= reached;
            }
        }
        if !cells[span.len()].from_left {
            return false;
        }
        cells[span.len()].from_right = true;
        let mut candidates = self.candidates.iter().rev().map(ends).peekable();
        for at in (0..span.len()).rev() {
            cells[at].from_right = cells[at + 1].from_right && slack[at] >= waste;
            while let Some((_, end)) = candidates.next_if(|&(start, _)| start == at) {
                cells[at].from_right |= cells[end].from_right;
            }
        }
        self.candidates.retain(|index| {
            let (start, end) = ends(index);
            cells[start].from_left && cells[end].from_right
        });
        true
    }

    /// Picks the most constrained section, and the most promising candidate over it.
    fn choose(&mut self, state: &State, guide: &Guide, span: &Range<usize>, waste: u64) -> Verdict {
        for &index in &self.candidates {
            self.cells[state.item(index).start - span.start].candidates += 1;
            self.cells[state.item(index).end - span.start].candidates -= 1;
        }
        let (mut count, mut best, mut roams) = (0, (f32::INFINITY, span.start), guide.roams());
        for (section, pair) in span.clone().zip(self.cells.windows(2)) {
            count += pair[0].candidates;
            if count == 0 {
                continue;
            }
            let bare = state.slack[section] >= waste && pair[0].from_left && pair[1].from_right;
            let options = count + i32::from(bare);
            if options == 1 {
                (best, roams) = ((f32::MIN, section), false);
                break;
            }
            let score = guide.section_score(state, section, options);
            if score < best.0 {
                best = (score, section);
            }
        }
        let (score, section) = best;
        let over =
            self.candidates.iter().filter(|&&i| roams || state.item(i).span().contains(&section));
        let promise = |&index: &usize| (guide.promise(state, index, span), index);
        match over.map(promise).reduce(|best, next| if next.0 > best.0 { next } else { best }) {
            Some((_, index)) => Verdict::Open { step: Step::Try(index), score },
            None => Verdict::Dead,
        }
    }
}

/// Whether the item can move to the bottom of any stack, lifting those that it passes.
fn can_sink(state: &State, index: usize) -> bool {
    let item = state.item(index);
    state.region.stacks_freely
        && (item.size == item.padded || state.target.is_multiple_of(state.region.grain))
}

/// Whether resting the item on `level` would only mirror a plan that the search also meets.
fn is_out_of_order(state: &State, guide: &Guide, index: usize, level: u64) -> bool {
    let first_peer = state.peers[index];
    if first_peer < index
        && state.is_waiting(index - 1)
        && state.item(index - 1) == state.item(index)
    {
        return true;
    }
    let (top, below) = state.stacks[first_peer];
    if top != level || !guide.precedes(index, below) {
        return false;
    }
    // The two must fit the same bytes in either order.
    let fits = |index: usize, address: u64| {
        let item = state.item(index);
        item.settle(address, state.region.arena) == address && address + item.size <= state.target
    };
    let base = state.addresses[below];
    fits(index, level) && fits(index, base) && fits(below, base + state.item(index).padded)
}
