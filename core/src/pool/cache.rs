//! The driver's allocations that a pool keeps, and the blocks that it lends from them.

use std::sync::Arc;

use super::{Allocation, Span};
use crate::heap::{Cut, Growth, Heap};
use crate::queue::{QueueId, Ticket};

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
    cut: Cut,
    /// As it was requested.
    pub(super) bytes: usize,
}

/// One allocation from the driver.
pub(super) struct Segment {
    pub(super) allocation: Arc<Allocation>,
    /// Clones that freed blocks have handed back. Lending one again costs no atomic operation.
    spares: Vec<Arc<Allocation>>,
    pub(super) bytes: usize,
    /// The last work on the default queue that used a block which is now free.
    pub(super) last_use: Ticket,
}

pub(super) struct Cache(Heap<Segment>);

impl Cache {
    pub(super) fn new(alignment: usize, largest: usize) -> Self {
        Self(Heap::new(alignment, largest))
    }

    #[inline(always)]
    pub(super) fn take(&mut self, bytes: usize) -> Option<Loan> {
        self.0.take(bytes).map(|cut| self.lend(cut, bytes))
    }

    /// The last resort, when the pool cannot grow.
    pub(super) fn take_anywhere(&mut self, bytes: usize) -> Option<Loan> {
        self.0.take_anywhere(bytes).map(|cut| self.lend(cut, bytes))
    }

    pub(super) fn plan_growth(&mut self, bytes: usize) -> Growth<Segment> {
        self.0.plan_growth(bytes)
    }

    /// Adds an `allocation` of `size` bytes, and lends `bytes` of it.
    pub(super) fn add(&mut self, allocation: Allocation, size: usize, bytes: usize) -> Loan {
        let (allocation, last_use) =
            (Arc::new(allocation), Ticket { queue: QueueId::DEFAULT, number: 0 });
        let segment = Segment { allocation, spares: Vec::new(), bytes: size, last_use };
        let cut = self.0.grow(segment, size, bytes);
        self.lend(cut, bytes)
    }

    #[inline(always)]
    fn lend(&mut self, cut: Cut, bytes: usize) -> Loan {
        let segment = self.0.segment(&cut);
        let allocation = segment.spares.pop().unwrap_or_else(|| segment.allocation.clone());
        Loan {
            span: Span { allocation, offset: cut.offset, bytes, padding: cut.size - bytes },
            claim: Claim { cut, bytes },
            inherited: segment.last_use,
        }
    }

    /// The borrower has finished with a block, which is not lent again until it is restocked.
    #[inline]
    pub(super) fn end_loan(&mut self, span: Span, claim: &Claim) {
        self.0.segment(&claim.cut).spares.push(span.allocation);
    }

    /// Frees a block. Its next borrower inherits any `last_use`, which is on the default queue.
    #[inline]
    pub(super) fn restock(&mut self, claim: Claim, last_use: Option<Ticket>) {
        if let Some(ticket) = last_use {
            let known = &mut self.0.segment(&claim.cut).last_use;
            known.number = known.number.max(ticket.number);
        }
        self.0.give(claim.cut);
    }

    pub(super) fn remove_empty(&mut self) -> Vec<Segment> {
        self.0.drain_empty()
    }
}
