//! The quick plans. No rule wins on every shape of problem, so several are tried.

use std::cmp::Reverse;

use super::meter::Meter;
use super::model::Model;
use super::tree::Peaks;
use super::{first_fit, skyline};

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
    /// Those that live beside the most other items.
    Crowded,
    /// That number times the size.
    CrowdedLargest,
    Earliest,
    Latest,
}

pub(super) type Rule = (Packer, Order);

/// The steps for each item that the first plan may spend on following hints.
const PATIENCE_WITH_HINTS: u64 = 2000;

/// The first plan, in about n log n time, and the rules that are left to try.
pub(super) fn first_plan(model: &Model) -> (Vec<u64>, Vec<Rule>) {
    let mut rules = rules(model);
    loop {
        // First fit is quadratic when many items are live at once. The skyline never gives up.
        let rule = rules.remove(0);
        let budget = match rule.0 {
            Packer::Skyline => u64::MAX,
            _ => PATIENCE_WITH_HINTS * (model.items.len() as u64).max(10_000),
        };
        if let Some(addresses) = pack(model, rule, &mut Meter::with_budget(budget))
            && (rule.0 == Packer::Skyline || model.top(&addresses) <= model.ceiling)
        {
            return (addresses, rules);
        }
    }
}

/// The rules that suit `model`, in the order in which to try them.
fn rules(model: &Model) -> Vec<Rule> {
    use Order::*;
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
        (FirstFit, CrowdedLargest),
        (FirstFit, Crowded),
        (Skyline, Crowded),
        (FirstFit, Longest),
        (FirstFit, Earliest),
        (FirstFit, Latest),
    ];
    rules.retain(|(packer, _)| *packer != Hinted || model.hints.iter().any(Option::is_some));
    rules
}

/// The address of each item, or `None` if the meter runs out.
pub(super) fn pack(model: &Model, rule: Rule, meter: &mut Meter) -> Option<Vec<u64>> {
    let order = sorted(model, rule.1, meter);
    match rule.0 {
        Packer::Skyline => skyline::pack(model, &order, meter),
        packer => first_fit::pack(model, &order, packer == Packer::Hinted, meter),
    }
}

fn sorted(model: &Model, order: Order, meter: &mut Meter) -> Vec<usize> {
    let sections = model.loads.len();
    let peaks = Peaks::new(&model.loads);
    // For each border between sections, how many items start before it, and how many end by it.
    let (mut started, mut ended) = (vec![0_u64; sections + 1], vec![0_u64; sections + 1]);
    for item in &model.items {
        started[item.start + 1] += 1;
        ended[item.end] += 1;
    }
    for border in 0..sections {
        started[border + 1] += started[border];
        ended[border + 1] += ended[border];
    }
    descending(model, meter, |index| {
        let (item, duration) = (&model.items[index], model.durations[index]);
        let crowd = || started[item.end] - ended[item.start];
        let times_size = |factor: u64| (item.size as f64 * factor as f64).to_bits();
        match order {
            Order::Longest => (item.span().len() as u64, item.size),
            Order::Largest => (item.size, duration),
            Order::Area => (times_size(duration), item.size),
            Order::Busiest => (peaks.over(item.span()), duration),
            Order::BusiestLargest => (peaks.over(item.span()), item.size),
            Order::Crowded => (crowd(), item.size),
            Order::CrowdedLargest => (times_size(crowd()), item.size),
            Order::Earliest => ((sections - item.start) as u64, duration),
            Order::Latest => (item.end as u64, duration),
        }
    })
}

/// The items' indices, from the highest key down.
pub(super) fn descending(
    model: &Model,
    meter: &mut Meter,
    key: impl Fn(usize) -> (u64, u64),
) -> Vec<usize> {
    let mut keyed: Vec<_> = (0..model.items.len()).map(|i| (Reverse(key(i)), i)).collect();
    keyed.sort_unstable();
    meter.spend(40 * keyed.len());
    keyed.into_iter().map(|(_, index)| index).collect()
}
