//! Splits and joins blocks.

use super::{Place, bins::class};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Block {
    offset: usize,
    size: usize,
    segment: u32,
    left: u32,
    right: u32,
    free: bool,
}

pub(super) struct Blocks {
    all: Vec<Block>,
    spare: Vec<u32>,
    bins: Vec<Vec<u32>>,
}

impl Blocks {
    pub(super) fn new() -> Self {
        Self { all: Vec::new(), spare: Vec::new(), bins: vec![Vec::new(); 2048] }
    }

    pub(super) fn find(&self, size: usize) -> Option<u32> {
        self.bins[class(size)..]
            .iter()
            .flatten()
            .copied()
            .find(|&b| self.all[b as usize].size >= size)
    }

    pub(super) fn add(&mut self, segment: u32, size: usize) -> u32 {
        self.create(Block { offset: 0, size, segment, left: NONE, right: NONE, free: true })
    }

    pub(super) fn remove(&mut self, id: u32, size: usize) -> bool {
        let empty = self.all[id as usize].free && self.all[id as usize].size == size;
        if empty {
            self.unlist(id);
            self.spare.push(id);
        }
        empty
    }

    pub(super) fn cut(&mut self, id: u32, size: usize) -> Place {
        self.unlist(id);
        let b = self.all[id as usize];
        if b.size > size {
            let rest =
                self.create(Block { offset: b.offset + size, size: b.size - size, left: id, ..b });
            self.all[id as usize].size = size;
            self.link(id, rest);
            self.link(rest, b.right);
        }
        Place { offset: b.offset, size, block: id, segment: b.segment }
    }

    pub(super) fn join(&mut self, mut id: u32) {
        let Block { left, right, .. } = self.all[id as usize];
        if right != NONE && self.all[right as usize].free {
            self.unlist(right);
            self.absorb(id, right);
        }
        if left != NONE && self.all[left as usize].free {
            self.unlist(left);
            self.absorb(left, id);
            id = left;
        }
        self.list(id);
    }

    fn absorb(&mut self, id: u32, right: u32) {
        self.all[id as usize].size += self.all[right as usize].size;
        self.link(id, self.all[right as usize].right);
        self.spare.push(right);
    }

    fn link(&mut self, left: u32, right: u32) {
        self.all[left as usize].right = right;
        if right != NONE {
            self.all[right as usize].left = left;
        }
    }

    fn create(&mut self, block: Block) -> u32 {
        let id = self.spare.pop().unwrap_or_else(|| {
            self.all.push(block);
            self.all.len() as u32 - 1
        });
        self.all[id as usize] = block;
        self.list(id);
        id
    }

    fn list(&mut self, id: u32) {
        self.all[id as usize].free = true;
        self.bins[class(self.all[id as usize].size)].push(id);
    }

    fn unlist(&mut self, id: u32) {
        self.all[id as usize].free = false;
        self.bins[class(self.all[id as usize].size)].retain(|&b| b != id);
    }
}
