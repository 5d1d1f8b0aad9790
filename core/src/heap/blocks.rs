//! Splits and joins blocks, each in constant time.
//!
//! A block is in use, or a *hole* (free, in a segment that is in use), or a whole empty segment.
//! Holes are listed here by tier and size class. Empty segments are the caller's to keep.

use std::ops::{Index, IndexMut};

use super::Cut;
use super::classes::{self, ClassSet};

/// The largest block of [`Tier::Small`].
const SMALL_BLOCK: usize = 64 << 10;
/// The largest block that keeps out of [`Tier::Huge`].
pub(super) const MODEST_BLOCK: usize = 512 << 10;
/// The largest segment of [`Tier::Large`].
const MODEST_SEGMENT: usize = 64 * MODEST_BLOCK;

/// The largest segment that a block of `size` bytes should lie in.
#[inline]
pub(super) fn largest_home(size: usize) -> usize {
    if size <= MODEST_BLOCK { MODEST_SEGMENT } else { usize::MAX }
}

/// The blocks that a segment serves, from its first cut until it is empty again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tier {
    Small,
    Large,
    /// Large blocks that are not modest, in a segment that is not.
    Huge,
}

impl Tier {
    const ALL: [Self; 3] = [Self::Small, Self::Large, Self::Huge];

    /// The first tier that serves a block.
    #[inline]
    pub(super) fn of(size: usize) -> Self {
        if size <= SMALL_BLOCK { Self::Small } else { Self::Large }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BlockId(u32);

/// Ends every list. It names a real record, never a hole, so links are written without a test.
const END: BlockId = BlockId(0);

#[derive(Clone, Copy)]
struct Block {
    offset: usize,
    size: usize,
    segment: u32,
    /// The neighbours in the segment.
    left: BlockId,
    right: BlockId,
    /// The neighbours in a list of holes. `next` also chains the spare records.
    previous: BlockId,
    next: BlockId,
    /// The size class, kept only for a hole.
    class: u16,
    tier: Tier,
    is_hole: bool,
}

const BLANK: Block = Block {
    offset: 0,
    size: 0,
    segment: 0,
    left: END,
    right: END,
    previous: END,
    next: END,
    class: 0,
    tier: Tier::Small,
    is_hole: false,
};

/// The records of all blocks. They are reused, so a warm heap allocates nothing.
struct Records {
    all: Vec<Block>,
    spare: BlockId,
}

impl Records {
    #[inline]
    fn insert(&mut self, block: Block) -> BlockId {
        if self.spare == END {
            self.extend();
        }
        let id = self.spare;
        self.spare = std::mem::replace(&mut self[id], block).next;
        id
    }

    #[inline]
    fn remove(&mut self, id: BlockId) {
        self[id].next = self.spare;
        self.spare = id;
    }

    #[cold]
    fn extend(&mut self) {
        self.spare = BlockId(u32::try_from(self.all.len()).expect("fewer than 2^32 blocks"));
        self.all.push(BLANK);
    }
}

impl Index<BlockId> for Records {
    type Output = Block;

    #[inline]
    fn index(&self, id: BlockId) -> &Block {
        &self.all[id.0 as usize]
    }
}

impl IndexMut<BlockId> for Records {
    #[inline]
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.all[id.0 as usize]
    }
}

/// The holes of one tier: a list for each class, newest first.
struct Holes {
    classes: ClassSet,
    first: [BlockId; ClassSet::CAPACITY],
}

pub(super) struct Blocks {
    records: Records,
    holes: Box<[Holes; 3]>,
}

impl Blocks {
    pub(super) fn new() -> Self {
        let holes = || Holes { classes: ClassSet::default(), first: [END; ClassSet::CAPACITY] };
        Self {
            records: Records { all: vec![BLANK], spare: END },
            holes: Box::new(Tier::ALL.map(|_| holes())),
        }
    }

    #[inline]
    pub(super) fn size(&self, id: BlockId) -> usize {
        self.records[id].size
    }

    /// A hole of the smallest class that is sure to hold `size` bytes.
    #[inline]
    pub(super) fn find(&self, tier: Tier, size: usize) -> Option<BlockId> {
        let holes = &self.holes[tier as usize];
        Some(holes.first[holes.classes.first_from(classes::fitting(size))?])
    }

    /// A hole of any tier that holds `size` bytes, even if others of its class do not.
    pub(super) fn search(&self, size: usize) -> Option<BlockId> {
        let in_tier = |tier: Tier| {
            let first = self.holes[tier as usize].first[classes::containing(size)];
            let class = std::iter::successors(Some(first), |&id| Some(self.records[id].next));
            let close = class.take_while(|&id| id != END).find(|&id| self.size(id) >= size);
            close.or_else(|| self.find(tier, size))
        };
        Tier::ALL.into_iter().filter_map(in_tier).min_by_key(|&id| self.size(id))
    }

    /// The size of a hole of the largest class, or zero.
    pub(super) fn large_hole(&self) -> usize {
        let firsts = self.holes.iter().filter_map(|it| Some(it.first[it.classes.last()?]));
        firsts.map(|id| self.size(id)).max().unwrap_or(0)
    }

    /// Makes the block that is the whole of a new, empty segment.
    pub(super) fn add_segment(&mut self, segment: u32, size: usize) -> BlockId {
        self.records.insert(Block { size, segment, ..BLANK })
    }

    /// Forgets the block that is the whole of an empty segment, and returns that segment.
    pub(super) fn remove_segment(&mut self, id: BlockId) -> u32 {
        self.records.remove(id);
        self.records[id].segment
    }

    /// Takes up to `size` bytes from the start of an empty segment.
    #[inline]
    pub(super) fn cut_segment(&mut self, id: BlockId, tier: Tier, size: usize) -> Cut {
        let block = &mut self.records[id];
        block.tier = if block.size > MODEST_SEGMENT { Tier::Huge } else { tier };
        self.cut(id, size)
    }

    /// Takes `size` bytes from the start of a hole.
    #[inline]
    pub(super) fn cut_hole(&mut self, id: BlockId, size: usize) -> Cut {
        self.unlist(id);
        self.cut(id, size)
    }

    /// Frees a block. If that empties its segment, returns the block that is now the whole of it.
    #[inline]
    pub(super) fn join(&mut self, mut id: BlockId) -> Option<BlockId> {
        let Block { left, right, is_hole, .. } = self.records[id];
        debug_assert!(!is_hole, "a block was freed twice");
        if self.records[right].is_hole {
            self.unlist(right);
            self.absorb(id, right);
        }
        if self.records[left].is_hole {
            self.unlist(left);
            self.absorb(left, id);
            id = left;
        }
        if self.records[id].left == END && self.records[id].right == END {
            return Some(id);
        }
        self.list(id);
        None
    }

    #[inline]
    fn cut(&mut self, id: BlockId, size: usize) -> Cut {
        let Block { offset, size: whole, segment, right, tier, .. } = self.records[id];
        if size < whole {
            let (offset, left) = (offset + size, id);
            let rest = Block { offset, size: whole - size, segment, left, right, tier, ..BLANK };
            let rest = self.records.insert(rest);
            let block = &mut self.records[id];
            (block.size, block.right) = (size, rest);
            self.records[right].left = rest;
            self.list(rest);
        }
        Cut { offset, size: size.min(whole), block: id, segment }
    }

    /// Extends a block over its right-hand neighbour.
    #[inline]
    fn absorb(&mut self, id: BlockId, neighbour: BlockId) {
        let Block { size, right, .. } = self.records[neighbour];
        self.records.remove(neighbour);
        let block = &mut self.records[id];
        (block.size, block.right) = (block.size + size, right);
        self.records[right].left = id;
    }

    #[inline]
    fn list(&mut self, id: BlockId) {
        let block = &mut self.records[id];
        let (holes, class) =
            (&mut self.holes[block.tier as usize], classes::containing(block.size));
        let next = std::mem::replace(&mut holes.first[class], id);
        holes.classes.insert(class);
        (block.is_hole, block.class, block.previous, block.next) = (true, class as u16, END, next);
        self.records[next].previous = id;
    }

    #[inline]
    fn unlist(&mut self, id: BlockId) {
        self.records[id].is_hole = false;
        let Block { previous, next, class, tier, .. } = self.records[id];
        self.records[next].previous = previous;
        if previous != END {
            self.records[previous].next = next;
            return;
        }
        let holes = &mut self.holes[tier as usize];
        holes.first[usize::from(class)] = next;
        if next == END {
            holes.classes.remove(class.into());
        }
    }
}
