//! What the threads know together: the best plans, the proved bound, and whether they are done.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::model::Model;

/// A valid plan of the model.
pub(super) struct Layout {
    pub(super) addresses: Vec<u64>,
    /// The highest address, which is what the search lowers.
    pub(super) top: u64,
    /// What the caller pays. It is below the top only when there are several arenas.
    pub(super) height: u64,
}

struct Known {
    lowest: Arc<Layout>,
    smallest: Arc<Layout>,
    /// No plan of the model has its top below this.
    top_bound: u64,
}

pub(super) struct Progress<'a> {
    model: &'a Model,
    capacity: Option<u64>,
    peak: u64,
    /// The tops worth asking for are multiples of this.
    step: u64,
    known: Mutex<Known>,
    rules_taken: AtomicUsize,
    finished: AtomicBool,
}

impl<'a> Progress<'a> {
    pub(super) fn new(model: &'a Model, first: Vec<u64>, capacity: Option<u64>, peak: u64) -> Self {
        let (first, step) = (layout(model, first), model.step());
        let top_bound = model.lowest_top().next_multiple_of(step);
        let known = Mutex::new(Known { lowest: first.clone(), smallest: first, top_bound });
        let (rules_taken, finished) = Default::default();
        let progress = Self { model, capacity, peak, step, known, rules_taken, finished };
        progress.update(|_| ());
        progress
    }

    pub(super) fn finished(&self) -> &AtomicBool {
        &self.finished
    }

    /// The index of a greedy rule that no other thread has taken.
    pub(super) fn take_rule(&self) -> usize {
        self.rules_taken.fetch_add(1, Ordering::Relaxed)
    }

    /// The plan with the lowest top.
    pub(super) fn lowest(&self) -> Arc<Layout> {
        self.known().lowest.clone()
    }

    /// The plan with the least height.
    pub(super) fn smallest(&self) -> Arc<Layout> {
        self.known().smallest.clone()
    }

    /// The top that would end the search: the capacity, or else the lowest not yet ruled out.
    pub(super) fn goal(&self) -> u64 {
        self.round_down(self.known().top_bound.max(self.capacity.unwrap_or(0)))
    }

    pub(super) fn has_capacity(&self) -> bool {
        self.capacity.is_some()
    }

    /// A target below `top`, about `fraction` of the way to the goal.
    pub(super) fn target(&self, top: u64, fraction: f64) -> u64 {
        let goal = self.goal();
        let gain = ((top.saturating_sub(goal) as f64 * fraction) as u64).max(1);
        let target = self.round_down(top.saturating_sub(gain));
        // With a target on the grain, padding never matters and the search prunes best.
        let on_grain = target - target % self.model.grain;
        if on_grain >= goal { on_grain } else { target.max(goal) }
    }

    /// No plan of the problem has a height below this.
    pub(super) fn height_bound(&self) -> u64 {
        self.height_bound_from(&self.known())
    }

    pub(super) fn offer(&self, addresses: Vec<u64>) {
        let new = layout(self.model, addresses);
        self.update(|known| {
            if new.top < known.lowest.top {
                known.lowest = new.clone();
            }
            if new.height < known.smallest.height {
                known.smallest = new;
            }
        });
    }

    /// Records that no plan's top is at or below `target`.
    pub(super) fn rule_out(&self, target: u64) {
        let bound = self.round_down(target) + self.step;
        self.update(|known| known.top_bound = known.top_bound.max(bound));
    }

    fn round_down(&self, top: u64) -> u64 {
        top - top % self.step
    }

    fn height_bound_from(&self, known: &Known) -> u64 {
        let exact = !self.model.wasteful && self.model.arena.is_none();
        if exact { known.top_bound } else { self.peak }
    }

    fn update(&self, change: impl FnOnce(&mut Known)) {
        let mut known = self.known();
        change(&mut known);
        let (height, bound) = (known.smallest.height, self.height_bound_from(&known));
        let decided = self.capacity.is_some_and(|capacity| height <= capacity || capacity < bound);
        if decided || height <= bound || known.lowest.top <= known.top_bound {
            self.finished.store(true, Ordering::Relaxed);
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn layout(model: &Model, addresses: Vec<u64>) -> Arc<Layout> {
    Arc::new(Layout { top: model.top(&addresses), height: model.height(&addresses), addresses })
}
