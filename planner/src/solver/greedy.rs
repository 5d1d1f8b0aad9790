//! The quick plans. No rule wins on every shape of problem, so several are tried.

use std::cmp::Reverse;

use super::first_fit::{self, tiling};
use super::meter::Meter;
use super::model::Model;
use super::skyline;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packer {
    Skyline,
    FirstFit,
    /// First fit, around the items that can have their hints.
    Hinted,
}

/// Which items go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Longest,
    Largest,
    /// Size times duration.
    Area,
    /// Those that live through the highest load, and of those the longest.
    Busiest,
    /// Those that live through the highest load, and of those the largest.
    BusiestLargest,
    Earliest,
    Latest,
}

/// The rules that suit `model`. The first gives the first plan, so it is the one to trust for speed.
pub(super) fn rules(model: &Model) -> Vec<(Packer, Order)> {
    use Order::{Area, Busiest, BusiestLargest, Earliest, Largest, Latest, Longest};
    use Packer::{FirstFit, Hinted, Skyline};
    let mut rules = vec![
        (Hinted, Largest),
        (Skyline, Longest),
        (FirstFit, Largest),
        (Skyline, Busiest),
        (Skyline, Area),
        (Skyline, Earliest),
        (Skyline, Latest),
        (Skyline, Largest),
        (Skyline, BusiestLargest),
        (FirstFit, Area),
        (FirstFit, Busiest),
        (FirstFit, BusiestLargest),
        (FirstFit, Longest),
        (FirstFit, Earliest),
        (FirstFit, Latest),
    ];
    rules.retain(|(packer, _)| match packer {
        Hinted => model.hints.iter().any(Option::is_some),
        Skyline => model.fixed.iter().all(Option::is_none),
        FirstFit => true,
    });
    rules
}

/// The address of each item, or `None` if the meter runs out.
pub(super) fn pack(model: &Model, rule: (Packer, Order), meter: &mut Meter) -> Option<Vec<u64>> {
    let order = sorted(model, rule.1);
    meter.spend(40 * order.len());
    match rule.0 {
        Packer::Skyline => skyline::pack(model, &order, meter),
        packer => first_fit::pack(model, &order, packer == Packer::Hinted, meter),
    }
}

fn sorted(model: &Model, order: Order) -> Vec<usize> {
    let leaves = model.loads.len();
    let mut peaks = [&model.loads[..], &model.loads[..]].concat();
    for node in (1..leaves).rev() {
        peaks[node] = peaks[2 * node].max(peaks[2 * node + 1]);
    }
    let key = |index: usize| {
        let (item, duration) = (&model.items[index], model.durations[index]);
        let peak = || tiling(leaves, item.span()).map(|node| peaks[node]).max().unwrap_or(0);
        Reverse(match order {
            Order::Longest => (item.span().len() as u64, item.size),
            Order::Largest => (item.size, duration),
            Order::Area => (((item.size as f64) * (duration as f64)).to_bits(), item.size),
            Order::Busiest => (peak(), duration),
            Order::BusiestLargest => (peak(), item.size),
            Order::Earliest => ((leaves - item.start) as u64, duration),
            Order::Latest => (item.end as u64, duration),
        })
    };
    let mut keyed: Vec<_> = (0..model.items.len()).map(|index| (key(index), index)).collect();
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, index)| index).collect()
}
