//! Lowers a plan piece by piece. For each item above a target, it frees the items around it and asks
//! the exact search to fit them under the target, so the cost does not grow with the problem.

use std::cmp::Reverse;
use std::ops::Range;

use fastrand::Rng;

use super::meter::Meter;
use super::model::{Item, Model};
use super::progress::Progress;
use super::region::{Placed, Region};
use super::search::{self, Guide, Outcome};

/// How many items share one entry of [`Repair::reach`].
const BLOCK: usize = 64;
/// How many items a region has, and how many sections it reaches beyond its offender.
const REGION_ITEMS: Range<usize> = 16..1024;
const MAX_RADIUS: usize = 1 << 15;
/// A region gets only a few short attempts, since another may be much easier.
const ATTEMPTS: usize = 3;
const PATIENCE: u64 = 30;
/// A target is given up after this many regions fail in a row.
const MAX_FAILURES: u32 = 20;

pub(super) struct Repair<'a> {
    model: &'a Model,
    /// For each block of items, the latest end in it.
    reach: Vec<usize>,
    /// This thread's plan. It is valid between any two steps.
    addresses: Vec<u64>,
    target: u64,
    /// The items that were above the target. The last, at first the highest, is lowered next.
    offenders: Vec<usize>,
    /// How much of the way to the goal the target lies.
    ambition: f64,
    /// Regions that have failed in a row.
    failures: u32,
}

impl<'a> Repair<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        let latest_end = |block: &[Item]| block.iter().map(|item| item.end).max();
        Self {
            model,
            reach: model.items.chunks(BLOCK).filter_map(latest_end).collect(),
            addresses: Vec::new(),
            target: 0,
            offenders: Vec::new(),
            ambition: 0.25,
            failures: 0,
        }
    }

    /// Searches one region, or else moves on to the next target.
    pub(super) fn step(&mut self, progress: &Progress, rng: &mut Rng, meter: &mut Meter) {
        let Some(&offender) = self.offenders.last() else {
            return self.retarget(progress, meter);
        };
        if self.lower(offender, self.target, rng, meter) {
            self.failures = 0;
        } else {
            self.failures += 1;
            // Another arrangement at the same height may give the next region a chance.
            if rng.bool() {
                self.lower(offender, self.top(offender), rng, meter);
            }
        }
        while self.offenders.last().is_some_and(|&index| self.top(index) <= self.target) {
            self.offenders.pop();
        }
        if self.offenders.is_empty() {
            self.ambition = (self.ambition * 2.0).min(1.0);
        } else if self.failures >= MAX_FAILURES {
            self.ambition = if self.ambition < 0.002 { 1.0 } else { self.ambition / 3.0 };
            self.offenders.clear();
        }
        if self.offenders.is_empty() || meter.is_out() {
            progress.offer(self.addresses.clone());
        }
    }

    fn top(&self, index: usize) -> u64 {
        self.addresses[index] + self.model.items[index].size
    }

    fn retarget(&mut self, progress: &Progress, meter: &mut Meter) {
        let lowest = progress.lowest();
        if self.addresses.is_empty() || lowest.top < self.model.top(&self.addresses) {
            self.addresses.clone_from(&lowest.addresses);
        }
        self.target = progress.target(lowest.top, self.ambition);
        let mut offenders: Vec<_> =
            (0..self.addresses.len()).filter(|&index| self.top(index) > self.target).collect();
        offenders.sort_unstable_by_key(|&index| (self.top(index), index));
        meter.spend(100 + 4 * self.addresses.len() + 30 * offenders.len());
        (self.offenders, self.failures) = (offenders, 0);
    }

    /// Tries to bring one random region around `offender` under `target`.
    fn lower(&mut self, offender: usize, target: u64, rng: &mut Rng, meter: &mut Meter) -> bool {
        let Some(region) = self.region_around(offender, rng, meter) else { return false };
        let mut guide = Guide::new(&region);
        for _ in 0..ATTEMPTS {
            match search::attempt(&region, target, PATIENCE, &mut guide, rng, meter) {
                Outcome::Found(found) => {
                    let mut lifted = region.origins.clone();
                    lifted.retain(|&index| self.top(index) <= self.target);
                    region.copy_back(&found, &mut self.addresses);
                    lifted.retain(|&index| self.top(index) > self.target);
                    self.offenders.splice(..0, lifted);
                    return true;
                }
                Outcome::Impossible => break,
                Outcome::GaveUp => {}
            }
        }
        false
    }

    /// The highest items in a window of time around `offender`, both of random extent.
    fn region_around(&self, offender: usize, rng: &mut Rng, meter: &mut Meter) -> Option<Region> {
        let model = self.model;
        let span = model.items[offender].span();
        let radius = any_scale(2..(2 * model.loads.len()).clamp(4, MAX_RADIUS), rng);
        let window = span.start.saturating_sub(below(radius, rng))..span.end + below(radius, rng);
        let count = any_scale(REGION_ITEMS, rng);

        let mut near = self.overlapping(&window);
        meter.spend(100 + self.reach.len() + 8 * near.len());
        let is_inside = |index: usize| {
            let item = &model.items[index];
            window.start <= item.start && item.end <= window.end && model.fixed[index].is_none()
        };
        let mut ground = Vec::new();
        if near.len() > count {
            near.select_nth_unstable_by_key(count, |&(index, _)| (Reverse(self.top(index)), index));
            ground = near.split_off(count);
        }
        let (free, obstacles): (Vec<_>, _) = near.into_iter().partition(|&(i, _)| is_inside(i));
        let free: Vec<_> = free.into_iter().map(|(index, _)| index).collect();
        free.contains(&offender).then(|| Region::new(model, free, &ground, obstacles, meter))?
    }

    fn overlapping(&self, window: &Range<usize>) -> Vec<Placed> {
        let items = &self.model.items;
        let end = items.partition_point(|item| item.start < window.end);
        (0..end.div_ceil(BLOCK))
            .filter(|&block| self.reach[block] > window.start)
            .flat_map(|block| block * BLOCK..end.min((block + 1) * BLOCK))
            .filter(|&index| items[index].end > window.start)
            .map(|index| (index, self.addresses[index]))
            .collect()
    }
}

/// A number in `range` whose order of magnitude is uniform.
fn any_scale(range: Range<usize>, rng: &mut Rng) -> usize {
    let low = 1 << rng.u32(range.start.ilog2()..range.end.ilog2());
    low + below(low, rng)
}

/// Unlike `Rng::usize`, this draws the same numbers on 32-bit and 64-bit machines.
fn below(limit: usize, rng: &mut Rng) -> usize {
    rng.u32(..limit as u32) as usize
}
