//! The problem as the solver sees it.
//!
//! Time is cut into *sections*, one for each largest set of buffers that are live together. A chain
//! of buffers that overwrite each other is one *item*. Arenas lie end to end in one address space,
//! and no item may straddle two.

use std::ops::Range;

use crate::problem::MAX_BYTES;
use crate::{Buffer, Error, Options, Placement, Problem, Result};

/// A rectangle to place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Item {
    /// The first section.
    pub(super) start: usize,
    /// The section after the last.
    pub(super) end: usize,
    pub(super) size: u64,
    /// The size with the padding after it that no other item is aligned to use.
    pub(super) padded: u64,
    pub(super) alignment: u64,
}

impl Item {
    pub(super) fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// The lowest address from `floor` on where the item is aligned and within one arena.
    pub(super) fn settle(&self, floor: u64, arena: Option<u64>) -> u64 {
        let Some(arena) = arena else {
            return if self.alignment == 1 {
                floor
            } else {
                floor.next_multiple_of(self.alignment)
            };
        };
        let base = floor - floor % arena;
        let offset = (floor - base).next_multiple_of(self.alignment);
        base + if offset + self.size <= arena { offset } else { arena }
    }
}

pub(super) struct Model {
    /// In order of their first section.
    pub(super) items: Vec<Item>,
    /// For each item, the address that it must have.
    pub(super) fixed: Vec<Option<u64>>,
    pub(super) has_fixed_items: bool,
    pub(super) hints: Vec<Option<u64>>,
    /// For each item, how long it lives in the caller's time.
    pub(super) durations: Vec<u64>,
    /// For each item, the first buffer of its chain.
    heads: Vec<usize>,
    /// For each section, the padded bytes that are live.
    pub(super) loads: Vec<u64>,
    /// The size of an arena, if one might not be enough.
    pub(super) arena: Option<u64>,
    /// No plan may reach above this. Only hints can lift one so high.
    pub(super) ceiling: u64,
    /// Every address, and every padded size, is a multiple of this.
    pub(super) grain: u64,
    /// Whether an item holds bytes that a smaller heir has no use for, so that a bound on the model
    /// is no bound on the problem.
    pub(super) wasteful: bool,
}

/// An item before time is cut into sections.
struct Chain {
    head: usize,
    lifetime: Range<i64>,
    alignment: u64,
    fixed: Option<u64>,
    shrinks: bool,
}

impl Model {
    pub(super) fn new(problem: &Problem, options: &Options) -> Result<Self> {
        let buffers = problem.buffers();
        let (mut chains, extent) = chains(problem, options)?;
        chains.sort_unstable_by_key(|chain| (chain.lifetime.start, chain.head));
        let arena = options.largest_arena.filter(|&arena| arena < extent);
        let grain = chains.iter().fold(arena.unwrap_or(0), |g, c| gcd(g, c.alignment)).max(1);

        // A section closes at the first end that follows a start.
        let mut ends: Vec<_> = chains.iter().map(|chain| chain.lifetime.end).zip(0..).collect();
        ends.sort_unstable();
        let mut items: Vec<Item> = Vec::with_capacity(chains.len());
        let (mut loads, mut load) = (Vec::new(), 0);
        for (time, ending) in ends {
            let known = items.len();
            for chain in chains[known..].iter().take_while(|chain| chain.lifetime.start < time) {
                let (size, alignment) = (buffers[chain.head].size, chain.alignment);
                let padded = size.next_multiple_of(grain);
                items.push(Item { start: loads.len(), end: 0, size, padded, alignment });
                load += padded;
            }
            loads.extend((items.len() > known).then_some(load));
            let item: &mut Item = &mut items[ending];
            item.end = loads.len();
            load -= item.padded;
        }
        let sane = |&hint: &u64| hint < arena.unwrap_or(extent);
        Ok(Self {
            items,
            fixed: chains.iter().map(|chain| chain.fixed).collect(),
            has_fixed_items: chains.iter().any(|chain| chain.fixed.is_some()),
            hints: chains.iter().map(|chain| buffers[chain.head].hint.filter(sane)).collect(),
            durations: chains.iter().map(|c| c.lifetime.end.abs_diff(c.lifetime.start)).collect(),
            heads: chains.iter().map(|chain| chain.head).collect(),
            loads,
            arena,
            ceiling: options.largest_arena.filter(|_| arena.is_none()).unwrap_or(u64::MAX),
            grain,
            wasteful: chains.iter().any(|chain| chain.shrinks),
        })
    }

    /// No plan's highest address is below this.
    pub(super) fn lowest_top(&self) -> u64 {
        // The item on top of a section needs no padding, so count the most that one could save.
        let peak = self.loads.iter().copied().max().unwrap_or(0);
        let mut peaks_before = vec![0];
        for (section, &load) in self.loads.iter().enumerate() {
            peaks_before.push(peaks_before[section] + usize::from(load == peak));
        }
        let at_peak = |item: &&Item| peaks_before[item.end] > peaks_before[item.start];
        let saved = self.items.iter().filter(at_peak).map(|item| item.padded - item.size).max();
        let fixed = self.items.iter().zip(&self.fixed).filter_map(|(i, at)| Some((*at)? + i.size));
        fixed.fold(peak - saved.unwrap_or(0), u64::max)
    }

    /// A number that divides the highest address of any plan in which no item can move down.
    pub(super) fn step(&self) -> u64 {
        let sizes = self.items.iter().map(|item| item.size);
        let step = sizes.chain(self.fixed.iter().flatten().copied()).chain(self.arena).fold(0, gcd);
        let moving = self.items.iter().map(|i| i.alignment).filter(|&a| !step.is_multiple_of(a));
        let coarse = moving.fold(step, gcd);
        let keeps = |a: u64| coarse.is_multiple_of(a) || a.is_multiple_of(coarse);
        if self.items.iter().all(|item| keeps(item.alignment)) { coarse.max(1) } else { 1 }
    }

    /// The highest address in use.
    pub(super) fn top(&self, addresses: &[u64]) -> u64 {
        self.items.iter().zip(addresses).map(|(item, at)| at + item.size).max().unwrap_or(0)
    }

    /// The sum of the arenas' sizes: the top, less the unused end of each arena.
    pub(super) fn height(&self, addresses: &[u64]) -> u64 {
        let top = self.top(addresses);
        let Some(arena) = self.arena else { return top };
        let mut sizes = vec![0; top.div_ceil(arena) as usize];
        for (item, address) in self.items.iter().zip(addresses) {
            let size = &mut sizes[(address / arena) as usize];
            *size = (address % arena + item.size).max(*size);
        }
        sizes.iter().sum()
    }

    /// Translates the items' addresses back to the problem's buffers.
    pub(super) fn placements(&self, problem: &Problem, addresses: &[u64]) -> Vec<Placement> {
        let unplaced = |fixed: Option<u64>| Placement { arena: 0, offset: fixed.unwrap_or(0) };
        let mut placements: Vec<_> = problem.fixed_offsets().into_iter().map(unplaced).collect();
        let arena = self.arena.unwrap_or(u64::MAX);
        for (&head, address) in self.heads.iter().zip(addresses) {
            let placement =
                Placement { arena: (address / arena) as usize, offset: address % arena };
            problem.chain(head).for_each(|index| placements[index] = placement);
        }
        placements
    }
}

/// The chains that take room, and an address that a plan with no sharing at all would stay below.
fn chains(problem: &Problem, options: &Options) -> Result<(Vec<Chain>, u64)> {
    if options.alignment == 0 {
        return Err(Error::InvalidArgument("the alignment must be at least 1".to_owned()));
    }
    let mut chains = Vec::new();
    let (mut stacked, mut highest_fixed) = (0_u64, 0);
    for head in problem.heads() {
        let buffer = &problem.buffers()[head];
        let chain = chain(problem, head, options.alignment)?;
        if !buffer.takes_room() {
            continue;
        }
        let offset = chain.fixed.unwrap_or(0);
        stacked = stacked.saturating_add(buffer.size).saturating_add(chain.alignment - 1);
        highest_fixed = offset.max(highest_fixed);
        if stacked.saturating_add(highest_fixed) > MAX_BYTES {
            let reason = "sizes, alignments and fixed offsets overflow: they add up to over 2^62";
            return Err(problem.invalid(head, reason));
        }
        if let Some(arena) = options.largest_arena.filter(|&arena| offset + buffer.size > arena) {
            let needed = offset + buffer.size;
            let reason = format!("it needs an arena of {needed} bytes, but the largest is {arena}");
            return Err(problem.invalid(head, reason));
        }
        chains.push(chain);
    }
    Ok((chains, stacked + highest_fixed))
}

fn chain(problem: &Problem, head: usize, alignment: u64) -> Result<Chain> {
    let first = &problem.buffers()[head];
    let lifetime = first.lifetime.clone();
    let mut chain = Chain { head, lifetime, alignment, fixed: None, shrinks: false };
    for index in problem.chain(head) {
        let Buffer { lifetime, size, alignment, fixed_offset, .. } = &problem.buffers()[index];
        chain.lifetime.end = lifetime.end;
        chain.shrinks |= *size < first.size;
        chain.alignment = (chain.alignment / gcd(chain.alignment, *alignment))
            .checked_mul(*alignment)
            .ok_or_else(|| problem.invalid(index, "its alignments together overflow"))?;
        chain.fixed = chain.fixed.or(*fixed_offset);
        let Some(offset) = chain.fixed else { continue };
        if fixed_offset.is_some_and(|own| own != offset) {
            return Err(problem.invalid(index, format!("it overwrites a buffer fixed at {offset}")));
        }
        if !offset.is_multiple_of(chain.alignment) {
            let reason =
                format!("its fixed offset, {offset}, is not aligned to {}", chain.alignment);
            return Err(problem.invalid(index, reason));
        }
    }
    Ok(chain)
}

pub(super) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
