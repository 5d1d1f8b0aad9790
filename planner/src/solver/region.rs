//! A part of the problem to search: some items are free, and the rest of a plan is scenery.

use super::first_fit::Ranges;
use super::meter::Meter;
use super::model::{Item, Model, gcd};
use super::tree;

pub(super) struct Region {
    /// The free items, over the region's own sections, sorted by span and size.
    pub(super) items: Vec<Item>,
    /// For each item, its index in the model.
    pub(super) origins: Vec<usize>,
    /// For each section, the lowest address that is free.
    pub(super) floors: Vec<u64>,
    /// For each section, the addresses that are taken.
    pub(super) obstacles: Vec<Ranges>,
    pub(super) arena: Option<u64>,
    pub(super) grain: u64,
    /// Whether items stay aligned, and within an arena, in whatever order they are stacked.
    pub(super) stacks_freely: bool,
}

/// An item of the model, by its index, and its address.
pub(super) type Placed = (usize, u64);

impl Region {
    /// The whole problem.
    pub(super) fn whole(model: &Model, meter: &mut Meter) -> Option<Self> {
        let free = (0..model.items.len()).filter(|&index| model.fixed[index].is_none()).collect();
        let fixed: Vec<_> = (0..).zip(&model.fixed).filter_map(|(i, &at)| Some((i, at?))).collect();
        Self::new(model, free, &[], fixed, meter)
    }

    /// Items in `free` must lie above those in `ground`, and clear of those in `obstacles`. Returns
    /// `None` if the meter runs out, or the obstacles would take too much memory.
    pub(super) fn new(
        model: &Model,
        mut free: Vec<usize>,
        ground: &[Placed],
        mut obstacles: Vec<Placed>,
        meter: &mut Meter,
    ) -> Option<Self> {
        const MAX_OBSTACLES: usize = 4_000_000;
        free.sort_unstable_by_key(|&index| {
            let Item { start, end, size, alignment, .. } = model.items[index];
            (start, end, size, alignment, index)
        });
        let mut cuts: Vec<_> =
            free.iter().flat_map(|&i| [model.items[i].start, model.items[i].end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let sections = cuts.len().saturating_sub(1);
        let local = |index: usize| {
            let item = model.items[index];
            let start = cuts.partition_point(|&cut| cut <= item.start).saturating_sub(1);
            let end = cuts.partition_point(|&cut| cut < item.end).min(sections);
            Item { start, end, ..item }
        };
        meter.spend(60 * free.len() + 15 * (ground.len() + obstacles.len()));

        let tops =
            ground.iter().map(|&(i, address)| (local(i).span(), address + model.items[i].padded));
        let floors = tree::envelope(sections, tops);
        let mut taken = vec![Ranges::default(); sections];
        let mut count = 0;
        obstacles.sort_unstable_by_key(|&(index, address)| (address, index));
        for &(index, address) in &obstacles {
            let item = local(index);
            for section in item.span() {
                let before = taken[section].0.len();
                taken[section].insert(address..address + item.padded);
                count = count + taken[section].0.len() - before;
            }
            meter.spend(4 * item.span().len());
            if count > MAX_OBSTACLES || meter.is_out() {
                return None;
            }
        }

        let items: Vec<_> = free.iter().map(|&index| local(index)).collect();
        let unit = items.iter().map(|item| item.padded).chain(floors.iter().copied());
        let obstacle_ends = obstacles.iter().map(|&(i, address)| address + model.items[i].padded);
        let unit = unit.chain(obstacle_ends).fold(0, gcd);
        let stacks_freely =
            model.arena.is_none() && items.iter().all(|item| unit.is_multiple_of(item.alignment));
        let Model { arena, grain, .. } = *model;
        Some(Self { items, origins: free, floors, obstacles: taken, arena, grain, stacks_freely })
    }

    /// Writes the addresses `found` for the region's items into a plan of the model.
    pub(super) fn copy_back(&self, found: &[u64], addresses: &mut [u64]) {
        for (&origin, &address) in self.origins.iter().zip(found) {
            addresses[origin] = address;
        }
    }
}
