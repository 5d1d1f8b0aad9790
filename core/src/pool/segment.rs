//! One allocation from the driver, as a pool keeps it.

use std::sync::Arc;

use super::{Allocation, Span};
use crate::queue::{QueueId, Ticket};

pub(super) struct Segment {
    pub(super) allocation: Arc<Allocation>,
    /// Clones that freed blocks have handed back. Lending one again costs no atomic operation.
    spares: Vec<Arc<Allocation>>,
    pub(super) bytes: usize,
    /// The last work on the default queue that used a block which is now free.
    pub(super) last_use: Ticket,
}

impl Segment {
    pub(super) fn new(allocation: Allocation, bytes: usize) -> Self {
        let last_use = Ticket { queue: QueueId::DEFAULT, number: 0 };
        Self { allocation: Arc::new(allocation), spares: Vec::new(), bytes, last_use }
    }

    /// The first `bytes` of the block of `size` bytes at `offset`.
    #[inline(always)]
    pub(super) fn span(&mut self, offset: usize, bytes: usize, size: usize) -> Span {
        let allocation = self.spares.pop().unwrap_or_else(|| self.allocation.clone());
        Span { allocation, offset, bytes, padding: size - bytes }
    }

    #[inline]
    pub(super) fn take_back(&mut self, span: Span) {
        self.spares.push(span.allocation);
    }
}
