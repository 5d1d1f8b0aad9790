//! One thread's share of the work.

use fastrand::Rng;

use super::greedy::{self, Rule};
use super::meter::Meter;
use super::model::Model;
use super::progress::Progress;
use super::repair::Repair;
use super::reweigh::Reweigh;
use super::whole::Whole;

/// Works until the meter runs out.
pub(super) fn run(model: &Model, rules: &[Rule], progress: &Progress, seed: u64, mut meter: Meter) {
    let meter = &mut meter;
    while let Some(&rule) = rules.get(progress.take_rule())
        && !meter.is_out()
    {
        if let Some(addresses) = greedy::pack(model, rule, meter) {
            progress.offer(addresses);
        }
    }

    let rng = &mut Rng::with_seed(seed);
    let (mut whole, mut reweigh, mut repair) =
        (Whole::new(model), Reweigh::new(model), Repair::new(model));
    // The method that has spent least goes next, and the whole search counts at half price. One pass
    // of it is long on a large problem, so it pays for one in advance.
    let mut on_whole = (model.items.len() as u64).saturating_mul(model.loads.len() as u64) / 16;
    let (mut on_reweigh, mut on_repair) = (0, 0);
    while !meter.is_out() {
        let before = meter.spent();
        if reweigh.is_useful() && on_reweigh <= on_whole.min(on_repair) {
            reweigh.step(progress, rng, meter);
            on_reweigh += meter.spent() - before;
        } else if whole.is_useful() && on_whole <= on_repair {
            whole.step(progress, rng, meter);
            on_whole += (meter.spent() - before) / 2;
        } else {
            repair.step(progress, rng, meter);
            on_repair += meter.spent() - before;
        }
    }
}
