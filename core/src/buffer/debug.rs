//! The pool's debug mode: guard bytes round each buffer, and poison in it once it is freed.

use std::panic::Location;

use super::{DeviceBuffer, Origin};
use crate::error::size;
use crate::pool::Span;
use crate::queue::QueueId;
use crate::transfer::Lane;
use crate::{Context, Result};

const GUARD: u8 = 0xA5;
/// As floats of any width, this reads as NaN.
const POISON: u8 = 0xFF;

/// The length of the guard on each side.
fn guard_bytes(context: &Context) -> usize {
    context.allocator().guard_bytes() / 2
}

fn lane<'a>(context: &'a Context, at: &'static Location) -> Lane<'a> {
    context.transfers().lane(QueueId::DEFAULT, at, "guard bytes")
}

impl DeviceBuffer {
    /// Narrows a fresh block to `bytes` between two guards.
    #[cold]
    pub(super) fn add_guards(&mut self, bytes: usize, at: &'static Location) -> Result<()> {
        let context = self.context.clone();
        let (lane, guard) = (lane(&context, at), guard_bytes(&context));
        let padding = bytes.next_multiple_of(context.info().limits.copy_alignment.max(4)) - bytes;
        *self.span = Span { padding, ..self.span.part(guard..guard + bytes) };
        let marked = self.guards().iter().try_for_each(|guard| lane.mark(guard, GUARD));
        self.end(lane.ticket(), true);
        if let (Ok(()), Origin::Pool { guarded, .. }) = (&marked, &mut self.origin) {
            *guarded = Some(at);
        }
        marked
    }

    fn guards(&self) -> [Span; 2] {
        let (Span { offset, bytes, padding, .. }, guard) =
            (&*self.span, guard_bytes(&self.context));
        let at = |offset, bytes| Span { offset, bytes, padding: 0, ..Span::clone(&self.span) };
        [at(offset - guard, guard), at(offset + bytes + padding, guard - padding)]
    }

    /// `at` is the line that allocated the buffer.
    #[cold]
    pub(super) fn check_guards_and_poison(&mut self, at: &'static Location) {
        let context = self.context.clone();
        let lane = lane(&context, at);
        if self.order(&lane, true).is_err() {
            return;
        }
        for (guard, side) in self.guards().iter().zip(["before its start", "past its end"]) {
            if lane.is_marked(guard, GUARD).is_ok_and(|intact| !intact) {
                context.allocator().overruns.add(1);
                let (device, bytes) = (&context.driver().id, size(self.len()));
                log::error!(
                    target: "polydev",
                    "{device}: the buffer of {bytes} allocated at {at} was written {side}"
                );
            }
        }
        let _ = lane.mark(&self.span.padded(4), POISON);
        self.end(lane.ticket(), true);
    }
}
