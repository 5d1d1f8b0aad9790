//! The exact search on the whole problem, with restarts. Only it can prove a height impossible.

use fastrand::Rng;

use super::meter::Meter;
use super::model::Model;
use super::progress::Progress;
use super::region::Region;
use super::search::{self, Guide, Outcome};

pub(super) struct Whole<'a> {
    model: &'a Model,
    /// Made at the first step, which on a very large problem never comes.
    prepared: Option<(Region, Guide)>,
    attempts: u64,
}

impl<'a> Whole<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        Self { model, prepared: None, attempts: 0 }
    }

    /// False once the problem has proved too large for one region.
    pub(super) fn is_useful(&self) -> bool {
        self.attempts == 0 || self.prepared.is_some()
    }

    pub(super) fn step(&mut self, progress: &Progress, rng: &mut Rng, meter: &mut Meter) {
        if self.attempts == 0 {
            self.prepared = Region::whole(self.model, meter).map(|region| {
                let guide = Guide::new(&region);
                (region, guide)
            });
        }
        self.attempts += 1;
        let Some((region, guide)) = &mut self.prepared else { return };
        // The goal is often easier than a looser target, since less slack means more inference.
        let target = if progress.has_capacity() || rng.bool() {
            progress.goal()
        } else {
            // Now and then this is the smallest gain there is, whose failure proves the optimum.
            let fraction = rng.f64();
            progress.target(progress.lowest().top, fraction * fraction - 0.02)
        };
        let patience = (100 + region.items.len() as u64 / 8) * luby(self.attempts);
        match search::attempt(region, target, patience, guide, rng, meter) {
            Outcome::Found(found) => {
                let mut addresses: Vec<_> =
                    self.model.fixed.iter().map(|fixed| fixed.unwrap_or(0)).collect();
                region.copy_back(&found, &mut addresses);
                progress.offer(addresses);
            }
            Outcome::Impossible => progress.rule_out(target),
            Outcome::GaveUp => {}
        }
    }
}

/// The `n`th term, from 1, of Luby's sequence 1, 1, 2, 1, 1, 2, 4, ... Restarts of these lengths are
/// within a logarithmic factor of the best fixed length, and some grow long enough for any proof.
fn luby(mut n: u64) -> u64 {
    while !(n + 1).is_power_of_two() {
        n -= (1 << n.ilog2()) - 1;
    }
    n.div_ceil(2)
}
