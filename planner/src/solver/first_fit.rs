//! A greedy plan: each item in turn takes the lowest gap that it fits.

use std::ops::Range;

use super::meter::Meter;
use super::model::{Item, Model};
use super::tree::tiling;

/// The steps that it takes to occupy an address above all the others.
const APPENDING: usize = 400;

/// Places the fixed items, then those whose hint is free if `hinted`, then the rest in `order`.
/// Returns `None` if the meter runs out.
pub(super) fn pack(
    model: &Model,
    order: &[usize],
    hinted: bool,
    meter: &mut Meter,
) -> Option<Vec<u64>> {
    let mut space = Space::around_fixed(model, meter);
    let mut addresses = model.fixed.clone();
    for (hint, index) in lowest_first(if hinted { &model.hints } else { &[] }) {
        let item = &model.items[index];
        if addresses[index].is_none() && space.is_free(item, hint, meter) {
            space.occupy(item, hint);
            meter.spend(APPENDING);
            addresses[index] = Some(hint);
        }
    }
    for &index in order {
        if addresses[index].is_none() {
            if meter.is_out() {
                return None;
            }
            let address = space.lowest_gap(&model.items[index], 0, meter);
            meter.spend(space.occupy(&model.items[index], address));
            addresses[index] = Some(address);
        }
    }
    addresses.into_iter().collect()
}

/// Each address with its item. In this order a [`Space`] only ever appends to its ranges.
fn lowest_first(addresses: &[Option<u64>]) -> Vec<(u64, usize)> {
    let given = addresses.iter().enumerate().filter_map(|(index, at)| Some(((*at)?, index)));
    let mut given: Vec<_> = given.collect();
    given.sort_unstable();
    given
}

/// Sorted address ranges, of which no two touch.
#[derive(Clone, Default)]
pub(super) struct Ranges(pub(super) Vec<Range<u64>>);

impl Ranges {
    /// Adds `new`, and returns whether that changed anything.
    pub(super) fn insert(&mut self, mut new: Range<u64>) -> bool {
        let first = self.0.partition_point(|range| range.end < new.start);
        let touching = self.0[first..].iter().take_while(|range| range.start <= new.end).count();
        if touching == 0 {
            self.0.insert(first, new);
            return true;
        }
        new.start = new.start.min(self.0[first].start);
        new.end = new.end.max(self.0[first + touching - 1].end);
        let changed = self.0[first] != new;
        self.0[first] = new;
        self.0.drain(first + 1..first + touching);
        changed
    }
}

/// A segment tree over sections. Neighbouring items merge into one range, so a search passes a
/// solid stack in one step, however many items are live.
pub(super) struct Space {
    leaves: usize,
    arena: Option<u64>,
    /// For each node, the addresses of the items that span it, but not its parent.
    spanning: Vec<Ranges>,
    /// For each node, the addresses in `spanning` of it and of all the nodes below it.
    within: Vec<Ranges>,
}

impl Space {
    pub(super) fn around_fixed(model: &Model, meter: &mut Meter) -> Self {
        let leaves = model.loads.len().next_power_of_two();
        let nodes = |count| vec![Ranges::default(); count];
        let mut space =
            Self { leaves, arena: model.arena, spanning: nodes(leaves), within: nodes(2 * leaves) };
        for (address, index) in lowest_first(&model.fixed) {
            space.occupy(&model.items[index], address);
            meter.spend(APPENDING);
        }
        space
    }

    /// Returns the steps that it takes at an address in no particular order.
    fn occupy(&mut self, item: &Item, address: u64) -> usize {
        let (range, mut steps) = (address..address + item.padded, 0);
        for mut node in tiling(self.leaves, item.span()) {
            if let Some(spanning) = self.spanning.get_mut(node) {
                spanning.insert(range.clone());
            }
            while node > 0 && self.within[node].insert(range.clone()) {
                steps += 20 + self.within[node].0.len() / 16;
                node /= 2;
            }
        }
        steps
    }

    /// Lists of the addresses in use while `item` lives, less the ranges that end by `from`.
    fn taken(&self, item: &Item, from: u64, meter: &mut Meter) -> Vec<&[Range<u64>]> {
        let mut taken: Vec<&[Range<u64>]> = Vec::with_capacity(64);
        taken.extend(tiling(self.leaves, item.span()).map(|node| &self.within[node].0[..]));
        let (mut left, mut right) = (self.leaves + item.start, self.leaves + item.end - 1);
        while left > 1 {
            (left, right) = (left / 2, right / 2);
            taken.push(&self.spanning[left].0);
            taken.extend((left != right).then(|| &self.spanning[right].0[..]));
        }
        for ranges in taken.iter_mut().filter(|_| from > 0) {
            *ranges = &ranges[ranges.partition_point(|range| range.end <= from)..];
        }
        meter.spend(4 * taken.len());
        taken
    }

    fn is_free(&self, item: &Item, address: u64, meter: &mut Meter) -> bool {
        let is_above = |range: &Range<u64>| range.start >= address + item.padded;
        item.settle(address, self.arena) == address
            && self.taken(item, address, meter).iter().all(|it| it.first().is_none_or(is_above))
    }

    pub(super) fn lowest_gap(&self, item: &Item, from: u64, meter: &mut Meter) -> u64 {
        let mut taken = self.taken(item, from, meter);
        let mut address = item.settle(from, self.arena);
        loop {
            taken.retain(|ranges| !ranges.is_empty());
            meter.spend(2 * taken.len());
            let before = address;
            for ranges in &mut taken {
                while let [range, rest @ ..] = *ranges
                    && range.start < address + item.padded
                {
                    if range.end > address {
                        address = item.settle(range.end, self.arena);
                    }
                    *ranges = rest;
                    meter.spend(1);
                }
            }
            if address == before {
                return address;
            }
        }
    }
}
