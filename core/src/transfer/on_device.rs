//! Copies and fills that stay on the device where it can, and go through the host where not.

use super::{LARGEST_SLOT, Lane, aligned_body};
use crate::pool::Span;
use crate::{Capability, Error, Result};

/// Turns "unsupported" into `false`, for work that has a fallback.
fn supported(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(Error::Unsupported { .. }) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

impl Lane<'_> {
    /// Copies between disjoint spans of this lane's device.
    pub(crate) fn copy(&self, to: &Span, from: &Span) -> Result<()> {
        let (unit, bytes) = (self.copy_alignment(), to.bytes);
        let padded = (to.padded(unit), from.padded(unit));
        let (to, from) =
            if padded.0.bytes == padded.1.bytes { (&padded.0, &padded.1) } else { (to, from) };
        let (start, end) = aligned_body(to.offset, to.bytes, unit);
        if !self.has(Capability::DeviceCopy)
            || start == end
            || to.offset % unit != from.offset % unit
        {
            if self.has(Capability::DeviceCopy) {
                self.note_misaligned();
            }
            return self.copy_through_host(&to.part(0..bytes), self, &from.part(0..bytes));
        }
        for edge in [0..start, end..to.bytes].into_iter().filter(|edge| !edge.is_empty()) {
            self.copy_through_host(&to.part(edge.clone()), self, &from.part(edge))?;
        }
        let (to, from) = (to.part(start..end), from.part(start..end));
        // SAFETY: the owners of both spans keep them until this lane's ticket has passed.
        let queued = self.submit("copy", to.bytes, |device, queue| unsafe {
            device.copy(queue, to.region(), from.region())
        });
        if !supported(queued)? {
            return self.copy_through_host(&to, self, &from);
        }
        self.transfers.across.count(to.bytes.min(bytes));
        self.finish_unless_async()
    }

    /// Copies from the device of the lane `source`. It has been read by the time this returns.
    pub(crate) fn copy_from_peer(&self, to: &Span, source: &Lane<'_>, from: &Span) -> Result<()> {
        let unit = self.copy_alignment().max(source.copy_alignment());
        let aligned = (to.offset | from.offset | to.bytes).is_multiple_of(unit);
        let degradations = &self.transfers.degradations;
        if !self.has(Capability::PeerCopy) {
            degradations.missing(Capability::PeerCopy)?;
        } else if !source.has(Capability::PeerCopy) || !aligned || !self.pull(to, source, from)? {
            let peer = &source.queues().driver.id;
            let reason = format!("the device cannot copy directly from {peer}");
            degradations.refused(Capability::PeerCopy, peer, &reason)?;
        } else {
            return Ok(());
        }
        self.copy_through_host(to, source, from)
    }

    /// A direct copy from a peer, if there can be one. One device's fences mean nothing to the
    /// other, so the host waits before and after.
    fn pull(&self, to: &Span, source: &Lane<'_>, from: &Span) -> Result<bool> {
        source.queues().wait(source.ticket())?;
        let peer = source.queues().driver.as_peer()?;
        // SAFETY: both spans are kept until the wait below, or else for ever.
        let queued = self.submit("peer copy", to.bytes, |device, queue| unsafe {
            device.copy_from_peer(queue, to.region(), peer, from.region())
        });
        if !supported(queued)? {
            return Ok(false);
        }
        let finished = self.queues().wait_twice(self.ticket());
        if finished.is_err() {
            // The copy may still read the source, which must so stay mapped.
            std::mem::forget((from.clone(), source.transfers.queues.clone()));
        }
        self.transfers.across.count(to.bytes);
        finished.map(|()| true)
    }

    fn copy_through_host(&self, to: &Span, source: &Lane<'_>, from: &Span) -> Result<()> {
        source.download(from, |at, chunk| self.upload(&to.part(at..at + chunk.len()), chunk))
    }

    /// Fills a span with a pattern that starts at its first byte.
    pub(crate) fn fill(&self, to: &Span, pattern: [u8; 4]) -> Result<()> {
        // Padding that a kernel can see stays zero.
        let to = if pattern == [0; 4] { &to.padded(4) } else { to };
        let uploaded = self.fill_uncounted(to, pattern)?;
        if uploaded > 0 {
            self.transfers.up.count(uploaded);
        }
        Ok(())
    }

    /// Sets bytes that are not the user's, such as padding or guards. No statistic counts them.
    pub(crate) fn mark(&self, to: &Span, value: u8) -> Result<()> {
        self.fill_uncounted(to, [value; 4]).map(drop)
    }

    /// Whether a span still holds what [`Self::mark`] put there.
    pub(crate) fn is_marked(&self, span: &Span, value: u8) -> Result<bool> {
        let mut intact = true;
        self.read_chunks(span, |_, chunk| {
            intact &= chunk.iter().all(|&byte| byte == value);
            Ok(())
        })?;
        Ok(intact)
    }

    /// Returns how many bytes had to go through the host.
    fn fill_uncounted(&self, to: &Span, pattern: [u8; 4]) -> Result<usize> {
        // A unit that is shared with a neighbour is only ever written as an edge.
        let (start, end) = aligned_body(to.offset, to.bytes, self.copy_alignment().max(4));
        if start < end && self.has(Capability::DeviceFill) {
            let (body, word) = (to.part(start..end), shifted(pattern, start));
            // SAFETY: the span's owner keeps it until this lane's ticket has passed.
            let queued = self.submit("fill", body.bytes, |device, queue| unsafe {
                device.fill(queue, body.region(), word)
            });
            if supported(queued)? {
                self.fill_through_host(&to.part(0..start), pattern)?;
                self.fill_through_host(&to.part(end..to.bytes), shifted(pattern, end))?;
                return Ok(to.bytes - body.bytes);
            }
        }
        self.fill_through_host(to, pattern).map(|()| to.bytes)
    }

    fn fill_through_host(&self, to: &Span, pattern: [u8; 4]) -> Result<()> {
        let step = LARGEST_SLOT;
        let filler = pattern.repeat(to.bytes.min(step).div_ceil(4));
        (0..to.bytes).step_by(step).try_for_each(|at| {
            let bytes = step.min(to.bytes - at);
            self.write(&to.part(at..at + bytes), &filler[..bytes])
        })
    }
}

fn shifted(mut pattern: [u8; 4], by: usize) -> [u8; 4] {
    pattern.rotate_left(by % 4);
    pattern
}
