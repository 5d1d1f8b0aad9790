//! Decides where in a pool each buffer goes, and when the pool grows. It calls no driver.

mod bins;
mod blocks;

use blocks::Blocks;

/// Blocks cut from segments. `S` is whatever the caller keeps for each segment.
pub(crate) struct Heap<S> {
    alignment: usize,
    largest_segment: usize,
    blocks: Blocks,
    segments: Vec<Option<(S, u32, usize)>>,
}

/// A block that is in use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    /// Bytes from the start of the segment.
    pub(crate) offset: usize,
    /// The request, rounded up.
    pub(crate) size: usize,
    block: u32,
    segment: u32,
}

/// What to do about a request that did not fit.
pub(crate) struct Growth<S> {
    /// Empty segments to free first. The heap has already forgotten them.
    pub(crate) release: Vec<S>,
    /// The size that the next segment should have.
    pub(crate) bytes: usize,
}

impl<S> Heap<S> {
    pub(crate) fn new(alignment: usize, largest_segment: usize) -> Self {
        let largest_segment = largest_segment & !(alignment - 1);
        Self { alignment, largest_segment, blocks: Blocks::new(), segments: Vec::new() }
    }

    pub(crate) fn take(&mut self, bytes: usize) -> Option<Place> {
        let size = bytes.next_multiple_of(self.alignment);
        let block = self.blocks.find(size)?;
        Some(self.blocks.cut(block, size))
    }

    pub(crate) fn give(&mut self, place: Place) {
        self.blocks.join(place.block);
    }

    pub(crate) fn segment(&mut self, place: &Place) -> &mut S {
        &mut self.segments[place.segment as usize].as_mut().expect("a place keeps its segment").0
    }

    pub(crate) fn plan_growth(&mut self, bytes: usize) -> Growth<S> {
        let bytes = bytes.next_multiple_of(self.alignment).max(1 << 20).min(self.largest_segment);
        Growth { release: self.drain_empty(), bytes }
    }

    pub(crate) fn grow(&mut self, segment: S, segment_bytes: usize, bytes: usize) -> Place {
        let slot = self.segments.iter().position(Option::is_none).unwrap_or_else(|| {
            self.segments.push(None);
            self.segments.len() - 1
        });
        let size = segment_bytes & !(self.alignment - 1);
        let block = self.blocks.add(slot as u32, size);
        self.segments[slot] = Some((segment, block, size));
        self.blocks.cut(block, bytes.next_multiple_of(self.alignment))
    }

    pub(crate) fn drain_empty(&mut self) -> Vec<S> {
        let blocks = &mut self.blocks;
        let empty = self.segments.iter_mut().filter_map(|s| s.take_if(|s| blocks.remove(s.1, s.2)));
        empty.map(|s| s.0).collect()
    }
}
