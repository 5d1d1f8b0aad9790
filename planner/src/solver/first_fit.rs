//! A greedy plan: each item in turn takes the lowest gap that it fits.

use std::ops::Range;

use super::meter::Meter;
use super::model::{Item, Model};
use super::tree::tiling;

/// Places the fixed items, then those whose hint is free if `hinted`, then the rest in `order`.
/// Returns `None` if the meter runs out.
pub(super) fn pack(
    model: &Model,
    order: &[usize],
    hinted: bool,
    meter: &mut Meter,
) -> Option<Vec<u64>> {
    let mut space = Space::new(model);
    let mut addresses = model.fixed.clone();
    for (item, address) in model.items.iter().zip(&addresses) {
        if let Some(address) = *address {
            space.occupy(item, address, meter);
        }
    }
    for &index in order.iter().filter(|_| hinted) {
        let item = &model.items[index];
        if let (None, Some(hint)) = (addresses[index], model.hints[index])
            && space.lowest_gap(item, hint, meter) == hint
        {
            space.occupy(item, hint, meter);
            addresses[index] = Some(hint);
        }
    }
    for &index in order {
        if meter.is_out() {
            return None;
        }
        if addresses[index].is_none() {
            let address = space.lowest_gap(&model.items[index], 0, meter);
            space.occupy(&model.items[index], address, meter);
            addresses[index] = Some(address);
        }
    }
    addresses.into_iter().collect()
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
struct Space {
    leaves: usize,
    arena: Option<u64>,
    /// For each node, the addresses of the items that span it, but not its parent.
    spanning: Vec<Ranges>,
    /// For each node, the addresses in `spanning` of it and of all the nodes below it.
    within: Vec<Ranges>,
}

impl Space {
    fn new(model: &Model) -> Self {
        let leaves = model.loads.len().next_power_of_two();
        let nodes = |count| vec![Ranges::default(); count];
        Self { leaves, arena: model.arena, spanning: nodes(leaves), within: nodes(2 * leaves) }
    }

    fn occupy(&mut self, item: &Item, address: u64, meter: &mut Meter) {
        let range = address..address + item.padded;
        for mut node in tiling(self.leaves, item.span()) {
            if let Some(spanning) = self.spanning.get_mut(node) {
                spanning.insert(range.clone());
            }
            while node > 0 && self.within[node].insert(range.clone()) {
                meter.spend(20 + self.within[node].0.len() / 16);
                node /= 2;
            }
        }
    }

    fn lowest_gap(&self, item: &Item, from: u64, meter: &mut Meter) -> u64 {
        let mut taken: Vec<&[Range<u64>]> = Vec::with_capacity(64);
        taken.extend(tiling(self.leaves, item.span()).map(|node| &self.within[node].0[..]));
        let (mut left, mut right) = (self.leaves + item.start, self.leaves + item.end - 1);
        while left > 1 {
            (left, right) = (left / 2, right / 2);
            taken.push(&self.spanning[left].0);
            taken.extend((left != right).then(|| &self.spanning[right].0[..]));
        }
        meter.spend(4 * taken.len());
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
