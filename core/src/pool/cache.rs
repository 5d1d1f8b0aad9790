//! The driver's allocations that a pool keeps, and the blocks that it lends from them.
//!
//! Blocks share segments, in a heap, up to a bound. Beyond it each block has a whole segment, so
//! that the bound is also the most that can be stranded between live blocks.

use super::segment::Segment;
use super::whole::Whole;
use super::{Settings, Span};
use crate::heap::{Cut, Heap};
use crate::queue::Ticket;

/// Memory on loan from a pool. It must go back through [`Pool::give`](super::Pool::give).
#[derive(Debug)]
pub(crate) struct Loan {
    pub(crate) span: Span,
    pub(crate) claim: Claim,
    /// Work that may still use this memory. The new owner's work must come after it.
    pub(crate) inherited: Ticket,
}

/// What the pool needs to take a loan back.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    home: Home,
    /// As it was requested.
    pub(super) bytes: usize,
}

#[derive(Clone, Copy, Debug)]
enum Home {
    Shared(Shelf, Cut),
    Whole(usize),
}

/// Which of the two heaps. It is a whole word, since a claim with padding is slow to move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub(super) enum Shelf {
    /// Its blocks may be lent while the default queue still uses them.
    Main,
    /// Its blocks never are. It serves the host and other queues while the main one is busy.
    Quiet,
}

impl Claim {
    /// Whether the block may be lent again before the default queue has finished with it.
    #[inline]
    pub(super) fn may_be_inherited(&self) -> bool {
        !matches!(self.home, Home::Shared(Shelf::Quiet, _))
    }
}

/// What to do about a request that did not fit.
pub(super) struct Growth {
    /// To free first. The cache has already forgotten them.
    pub(super) release: Vec<Segment>,
    pub(super) bytes: usize,
    /// The heap that the new segment is for. Without one, it is lent whole.
    pub(super) shelf: Option<Shelf>,
}

pub(super) struct Cache {
    heaps: [Heap<Segment>; 2],
    most_shared: usize,
    whole: Whole,
    whole_on_loan: usize,
}

impl Cache {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            heaps: [(); 2].map(|()| Heap::new(settings.alignment, settings.largest)),
            most_shared: if settings.caches { settings.limit.most_shared() } else { 0 },
            whole: Whole::default(),
            whole_on_loan: 0,
        }
    }

    #[inline(always)]
    fn heap(&mut self, shelf: Shelf) -> &mut Heap<Segment> {
        &mut self.heaps[shelf as usize]
    }

    pub(super) fn take(&mut self, bytes: usize) -> Option<Loan> {
        self.take_shared(bytes).or_else(|| self.take_whole(bytes, &|_| true))
    }

    #[inline(always)]
    pub(super) fn take_shared(&mut self, bytes: usize) -> Option<Loan> {
        let cut = self.heap(Shelf::Main).take(bytes)?;
        Some(self.lend_cut(Shelf::Main, cut, bytes))
    }

    /// A block with no work to inherit. `is_idle` says which segments have none.
    pub(super) fn take_quiet(
        &mut self,
        bytes: usize,
        is_idle: &dyn Fn(&Segment) -> bool,
    ) -> Option<Loan> {
        let cut = self.heap(Shelf::Quiet).take(bytes);
        let loan = cut.map(|cut| self.lend_cut(Shelf::Quiet, cut, bytes));
        loan.or_else(|| self.take_whole(bytes, is_idle))
    }

    /// The last resort, when the pool cannot grow.
    pub(super) fn take_anywhere(&mut self, bytes: usize) -> Option<Loan> {
        [Shelf::Main, Shelf::Quiet].into_iter().find_map(|shelf| {
            self.heap(shelf).take_anywhere(bytes).map(|cut| self.lend_cut(shelf, cut, bytes))
        })
    }

    fn take_whole(&mut self, bytes: usize, usable: &dyn Fn(&Segment) -> bool) -> Option<Loan> {
        let key = self.whole.take(bytes..=self.heaps[0].rounded(bytes), usable)?;
        Some(self.lend_whole(key, bytes))
    }

    /// Plans a segment for `bytes`, and gives up `usable` ones until it fits in the `room` that is left.
    pub(super) fn plan_growth(
        &mut self,
        bytes: usize,
        shelf: Shelf,
        room: usize,
        usable: &dyn Fn(&Segment) -> bool,
    ) -> Growth {
        let shared: usize = self.heaps.iter().map(Heap::reserved).sum();
        let (sharable, heap) = (self.most_shared.saturating_sub(shared), self.heap(shelf));
        let mut growth = Growth { release: Vec::new(), bytes: heap.rounded(bytes), shelf: None };
        let mut freed = 0;
        if heap.least_segment(bytes) <= sharable {
            let planned = heap.plan_growth(bytes);
            freed = planned.release.iter().map(|segment| segment.bytes).sum();
            let bytes = planned.bytes.min(sharable.saturating_add(freed));
            growth = Growth { release: planned.release, bytes, shelf: Some(shelf) };
        }
        while room.saturating_add(freed) < growth.bytes
            && let Some(segment) = self.whole.remove_oldest(usable)
        {
            freed += growth.release.push_mut(segment).bytes;
        }
        growth
    }

    /// Adds a segment, and lends `bytes` of it.
    pub(super) fn add(&mut self, segment: Segment, shelf: Option<Shelf>, bytes: usize) -> Loan {
        let size = segment.bytes;
        let Some(shelf) = shelf else {
            let key = self.whole.add(segment);
            return self.lend_whole(key, bytes);
        };
        let cut = self.heap(shelf).grow(segment, size, bytes);
        self.lend_cut(shelf, cut, bytes)
    }

    #[inline(always)]
    fn lend_cut(&mut self, shelf: Shelf, cut: Cut, bytes: usize) -> Loan {
        let segment = self.heap(shelf).segment(&cut);
        let claim = Claim { home: Home::Shared(shelf, cut), bytes };
        Loan { span: segment.span(cut.offset, bytes, cut.size), claim, inherited: segment.last_use }
    }

    fn lend_whole(&mut self, key: usize, bytes: usize) -> Loan {
        let segment = self.whole.segment(key);
        self.whole_on_loan += segment.bytes;
        let claim = Claim { home: Home::Whole(key), bytes };
        Loan { span: segment.span(0, bytes, segment.bytes), claim, inherited: segment.last_use }
    }

    /// The borrower has finished with a block, which is not lent again until it is restocked. Its
    /// next borrower inherits any `last_use`, which is on the default queue.
    #[inline]
    pub(super) fn end_loan(&mut self, span: Span, claim: &Claim, last_use: Option<Ticket>) {
        let segment = match claim.home {
            Home::Shared(shelf, cut) => self.heap(shelf).segment(&cut),
            Home::Whole(key) => {
                let segment = self.whole.segment(key);
                self.whole_on_loan -= segment.bytes;
                segment
            }
        };
        segment.take_back(span);
        if let Some(ticket) = last_use {
            segment.last_use.number = segment.last_use.number.max(ticket.number);
        }
    }

    #[inline]
    pub(super) fn restock(&mut self, claim: &Claim) {
        match claim.home {
            Home::Shared(shelf, cut) => self.heap(shelf).give(cut),
            Home::Whole(key) => self.whole.give(key),
        }
    }

    pub(super) fn remove_empty(&mut self) -> Vec<Segment> {
        let whole = std::iter::from_fn(|| self.whole.remove_oldest(|_| true));
        self.heaps.iter_mut().flat_map(Heap::drain_empty).chain(whole).collect()
    }

    /// The largest block that it could lend, if it may hold `total` bytes in all.
    pub(super) fn largest_within(&self, total: usize) -> usize {
        let shared: usize = self.heaps.iter().map(Heap::occupied).sum();
        let holes = self.heaps.iter().map(Heap::large_hole);
        holes.fold(total.saturating_sub(shared + self.whole_on_loan), usize::max)
    }
}
