//! Repeats the skyline rule, longest first, but each time stretches the sections that came out
//! highest, so that the items over them go earlier. A pass is far cheaper than one of the exact
//! search, which makes this the way to lower large problems whose troubles are not local.

use fastrand::Rng;

use super::meter::Meter;
use super::model::Model;
use super::progress::Progress;
use super::{greedy, skyline, tree};

/// After this many passes that do not lower the best plan, the other methods get the time.
const PATIENCE: u32 = 200;
/// The part of its stretch that a section keeps from one pass to the next.
const MEMORY: f64 = 0.98;
/// Keeps sums of lengths exact enough to tell short items apart.
const MAX_LENGTH: f64 = 1e9;

pub(super) struct Reweigh<'a> {
    model: &'a Model,
    /// For each section, the length that it counts for.
    lengths: Vec<f64>,
    lowest_top: u64,
    idle_passes: u32,
}

impl<'a> Reweigh<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        Self { model, lengths: vec![1.0; model.loads.len()], lowest_top: u64::MAX, idle_passes: 0 }
    }

    pub(super) fn is_useful(&self) -> bool {
        self.idle_passes < PATIENCE
    }

    pub(super) fn step(&mut self, progress: &Progress, rng: &mut Rng, meter: &mut Meter) {
        let model = self.model;
        let mut before = vec![0.0];
        for (section, length) in self.lengths.iter().enumerate() {
            before.push(before[section] + length);
        }
        let order = greedy::descending(model, meter, |index| {
            let item = &model.items[index];
            // The 16th root: size only decides between items of about the same length.
            let size = (item.size as f64).sqrt().sqrt().sqrt().sqrt();
            (((before[item.end] - before[item.start]) * size).to_bits(), 0)
        });
        let Some(addresses) = skyline::pack(model, &order, meter) else { return };

        let items = model.items.iter().zip(&addresses);
        let tops = tree::envelope(self.lengths.len(), items.map(|(i, at)| (i.span(), at + i.size)));
        meter.spend(20 * order.len());
        let top = model.top(&addresses);
        self.lowest_top = self.lowest_top.min(top);
        let target = progress.target(self.lowest_top, 0.3);
        let rate = 2.0 * rng.f64() / top.saturating_sub(target).max(1) as f64;
        for (length, &top) in self.lengths.iter_mut().zip(&tops) {
            let stretch = 1.0 + rate * top.saturating_sub(target) as f64;
            *length = ((1.0 + (*length - 1.0) * MEMORY) * stretch).min(MAX_LENGTH);
        }
        self.idle_passes = if top < progress.lowest().top { 0 } else { self.idle_passes + 1 };
        progress.offer(addresses);
    }
}
