//! A greedy plan, built from the bottom up: each valley of the skyline takes the first item, in a
//! given order, that lies within it. A valley that none fits is filled to its lower wall.

use super::first_fit::Space;
use super::meter::Meter;
use super::model::Model;

/// A level stretch of the skyline.
#[derive(Clone, Copy)]
struct Plateau {
    start: usize,
    end: usize,
    level: u64,
}

/// Places every item. One that would hit a fixed item goes over it. Returns `None` if the meter
/// runs out.
pub(super) fn pack(model: &Model, order: &[usize], meter: &mut Meter) -> Option<Vec<u64>> {
    let order: Vec<_> = order.iter().copied().filter(|&it| model.fixed[it].is_none()).collect();
    let mut waiting = Waiting::new(model, &order, meter)?;
    let space = model.has_fixed_items.then(|| Space::around_fixed(model, meter));
    let mut addresses: Vec<_> = model.fixed.iter().map(|fixed| fixed.unwrap_or(0)).collect();
    let mut here = Plateau { start: 0, end: model.loads.len(), level: 0 };
    // The plateaus on each side of `here`, the nearest last.
    let (mut left, mut right) = (Vec::<Plateau>::new(), Vec::<Plateau>::new());
    let mut placed = 0;
    while placed < order.len() {
        if meter.is_out() {
            return None;
        }
        if let Some(next) = left.pop_if(|next| next.level <= here.level) {
            if next.level == here.level {
                here.start = next.start;
            } else {
                right.push(std::mem::replace(&mut here, next));
            }
        } else if let Some(next) = right.pop_if(|next| next.level <= here.level) {
            if next.level == here.level {
                here.end = next.end;
            } else {
                left.push(std::mem::replace(&mut here, next));
            }
        } else if let Some(rank) = waiting.take_first_within(here, meter) {
            let item = &model.items[order[rank]];
            let address = match &space {
                Some(space) => space.lowest_gap(item, here.level, meter),
                None => item.settle(here.level, model.arena),
            };
            addresses[order[rank]] = address;
            placed += 1;
            left.extend((here.start < item.start).then_some(Plateau { end: item.start, ..here }));
            right.extend((item.end < here.end).then_some(Plateau { start: item.end, ..here }));
            here = Plateau { start: item.start, end: item.end, level: address + item.padded };
        } else {
            here.level =
                left.last().into_iter().chain(right.last()).map(|wall| wall.level).min()?;
        }
    }
    Some(addresses)
}

const NONE: usize = usize::MAX;

/// An item, and a summary of the waiting items in the subtree under it.
#[derive(Clone, Copy)]
struct Node {
    start: usize,
    end: usize,
    /// The item's place in the order, or [`NONE`] once it is taken.
    rank: usize,
    first_rank: usize,
    latest_start: usize,
    earliest_end: usize,
}

/// The items not yet placed, as a k-d tree over (start, end). A slice's root is its middle.
struct Waiting(Vec<Node>);

impl Waiting {
    fn new(model: &Model, order: &[usize], meter: &mut Meter) -> Option<Self> {
        let node = |(rank, &index): (usize, &usize)| {
            let (start, end) = (model.items[index].start, model.items[index].end);
            Node { start, end, rank, first_rank: rank, latest_start: start, earliest_end: end }
        };
        let mut nodes: Vec<_> = order.iter().enumerate().map(node).collect();
        build(&mut nodes, true, meter)?;
        Some(Self(nodes))
    }

    fn take_first_within(&mut self, valley: Plateau, meter: &mut Meter) -> Option<usize> {
        let mut best = (NONE, 0);
        find(&self.0, 0, valley, &mut best, meter);
        let (rank, position) = best;
        (rank != NONE).then(|| {
            remove(&mut self.0, position, meter);
            rank
        })
    }
}

fn build(nodes: &mut [Node], by_start: bool, meter: &mut Meter) -> Option<()> {
    if nodes.len() > 1 {
        meter.spend(4 * nodes.len());
        if meter.is_out() {
            return None;
        }
        let key = |node: &Node| (if by_start { node.start } else { node.end }, node.rank);
        let (low, _, high) = nodes.select_nth_unstable_by_key(nodes.len() / 2, key);
        build(low, !by_start, meter)?;
        build(high, !by_start, meter)?;
        summarise(nodes);
    }
    Some(())
}

fn root(nodes: &[Node]) -> Option<&Node> {
    nodes.get(nodes.len() / 2)
}

fn summarise(nodes: &mut [Node]) {
    let middle = nodes.len() / 2;
    let mut node = nodes[middle];
    (node.first_rank, node.latest_start, node.earliest_end) =
        if node.rank == NONE { (NONE, 0, NONE) } else { (node.rank, node.start, node.end) };
    for child in [root(&nodes[..middle]), root(&nodes[middle + 1..])].into_iter().flatten() {
        node.first_rank = node.first_rank.min(child.first_rank);
        node.latest_start = node.latest_start.max(child.latest_start);
        node.earliest_end = node.earliest_end.min(child.earliest_end);
    }
    nodes[middle] = node;
}

/// Lowers `best`, a rank and its position, to the first item within `valley`. `nodes` begins at
/// the position `base`.
fn find(
    nodes: &[Node],
    base: usize,
    valley: Plateau,
    best: &mut (usize, usize),
    meter: &mut Meter,
) {
    let Some(node) = root(nodes) else { return };
    meter.spend(3);
    if node.first_rank >= best.0
        || node.latest_start < valley.start
        || node.earliest_end > valley.end
    {
        return;
    }
    let middle = nodes.len() / 2;
    if node.rank < best.0 && valley.start <= node.start && node.end <= valley.end {
        *best = (node.rank, base + middle);
    }
    let mut halves = [(&nodes[..middle], base), (&nodes[middle + 1..], base + middle + 1)];
    halves.sort_by_key(|(half, _)| root(half).map_or(NONE, |child| child.first_rank));
    for (half, base) in halves {
        find(half, base, valley, best, meter);
    }
}

fn remove(nodes: &mut [Node], position: usize, meter: &mut Meter) {
    let middle = nodes.len() / 2;
    match position.cmp(&middle) {
        std::cmp::Ordering::Less => remove(&mut nodes[..middle], position, meter),
        std::cmp::Ordering::Equal => nodes[middle].rank = NONE,
        std::cmp::Ordering::Greater => {
            remove(&mut nodes[middle + 1..], position - middle - 1, meter)
        }
    }
    meter.spend(4);
    summarise(nodes);
}
