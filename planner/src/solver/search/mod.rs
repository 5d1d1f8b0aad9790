//! The exact search: can a region's items fit under a target?
//!
//! It builds a plan from the bottom up. In a *valley*, a level stretch of the skyline between higher
//! walls, an item either rests on the floor or does not: those are the two branches. Each dead end
//! names the stretch of time that explains it, and the search jumps back over every step outside that
//! stretch, so parts of the problem that have come apart never cost each other any backtracking.

mod guide;
mod state;
#[cfg(test)]
mod tests;
mod valley;

use std::ops::Range;

use fastrand::Rng;

pub(super) use self::guide::Guide;
use self::state::{State, Step, Undo};
use self::valley::{Examiner, Verdict};
use super::meter::Meter;
use super::region::Region;

pub(super) enum Outcome {
    /// The address of each of the region's items.
    Found(Vec<u64>),
    Impossible,
    GaveUp,
}

/// Searches until there is an answer, `patience` dead ends have been met, or the meter runs out.
pub(super) fn attempt(
    region: &Region,
    target: u64,
    patience: u64,
    guide: &mut Guide,
    rng: &mut Rng,
    meter: &mut Meter,
) -> Outcome {
    meter.spend(200 + 8 * (region.items.len() + region.floors.len()));
    let Some(state) = State::new(region, target) else { return Outcome::Impossible };
    guide.shuffle(&state, rng);
    let (examiner, open, closed, path) = Default::default();
    Search { state, guide, meter, examiner, open, closed, path }.run(patience)
}

struct Valley {
    span: Range<usize>,
    step: Step,
    score: f32,
    /// The length of the path when the valley was examined.
    depth: usize,
}

/// A step on the path from the empty plan.
struct Frame {
    step: Step,
    /// The sections that the step changed.
    span: Range<usize>,
    /// The sections whose state forced the step, unless it was a free choice.
    reason: Range<usize>,
    undo: Undo,
    /// The length of `closed` before the step.
    closed: usize,
}

struct Search<'a, 'm> {
    state: State<'a>,
    guide: &'a mut Guide,
    meter: &'a mut Meter<'m>,
    examiner: Examiner,
    open: Vec<Valley>,
    /// The valleys that steps on the path have changed, for when those are undone.
    closed: Vec<Valley>,
    path: Vec<Frame>,
}

/// The sections whose state has no solution.
type Conflict = Range<usize>;

impl Search<'_, '_> {
    fn run(mut self, mut patience: u64) -> Outcome {
        let mut result = self.survey(0..self.state.floors.len());
        while !self.meter.is_out() {
            self.meter.spend(10 + self.open.len());
            result = match result {
                Ok(()) => {
                    let Some(valley) = self.open.iter().min_by(|a, b| a.score.total_cmp(&b.score))
                    else {
                        return Outcome::Found(self.state.addresses);
                    };
                    let span = match valley.step {
                        Step::Raise(_) => valley.span.clone(),
                        Step::Try(item) | Step::Place(item) | Step::Ban(item) => {
                            self.state.item(item).span()
                        }
                    };
                    self.take(valley.step, span, self.state.with_walls(&valley.span))
                }
                Err(_) if patience == 0 => break,
                Err(conflict) => {
                    patience -= 1;
                    let Some((item, reason)) = self.jump_back(conflict) else {
                        return Outcome::Impossible;
                    };
                    self.take(Step::Ban(item), self.state.item(item).span(), reason)
                }
            };
        }
        Outcome::GaveUp
    }

    fn take(
        &mut self,
        step: Step,
        span: Range<usize>,
        reason: Range<usize>,
    ) -> Result<(), Conflict> {
        let undo = self.state.apply(step, span.clone());
        let near = self.state.with_walls(&span);
        let changed = self.state.plateau(near.start).start..self.state.plateau(near.end - 1).end;
        self.path.push(Frame { step, span, reason, undo, closed: self.closed.len() });
        self.closed.extend(self.open.extract_if(.., |valley| overlap(&valley.span, &changed)));
        self.survey(changed)
    }

    /// Examines the valleys among the plateaus that make up `sections`.
    fn survey(&mut self, sections: Range<usize>) -> Result<(), Conflict> {
        self.meter.spend(sections.len());
        let mut next = sections.start;
        while next < sections.end {
            let span = self.state.plateau(next);
            next = span.end;
            if self.state.walls(&span).iter().any(|&wall| wall < self.state.floors[span.start]) {
                continue;
            }
            match self.examiner.examine(&self.state, self.guide, &span, self.meter) {
                Verdict::Done => {}
                Verdict::Dead => {
                    self.guide.blame(span.clone());
                    return Err(self.state.with_walls(&span));
                }
                Verdict::Open { step, score } => {
                    self.open.push(Valley { span, step, score, depth: self.path.len() });
                }
            }
        }
        Ok(())
    }

    /// Undoes steps up to the last free choice that had a part in `conflict`. Returns the item that
    /// was tried there and why it failed, or `None` if no choice is to blame.
    fn jump_back(&mut self, mut conflict: Conflict) -> Option<(usize, Conflict)> {
        loop {
            let Frame { step, span, reason, undo, closed } = self.path.pop()?;
            self.state.revert(step, span.clone(), &undo);
            self.meter.spend(5 + span.len() / 4);
            self.open.retain(|valley| valley.depth <= self.path.len());
            self.open.extend(self.closed.drain(closed..));
            match step {
                _ if !overlap(&span, &conflict) => {}
                Step::Try(item) => return Some((item, hull(&conflict, &span))),
                // A ban tells only in a valley that holds the whole item.
                Step::Ban(_) if hull(&conflict, &span) != conflict => {}
                _ => conflict = hull(&conflict, &reason),
            }
        }
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}
