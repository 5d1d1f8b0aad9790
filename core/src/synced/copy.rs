//! Filling and copying synced memory, on whichever side moves the fewest bytes.

use std::sync::Arc;

use super::cell::UNNAMED;
use super::coherence::Side;
use super::state::Access;
use super::view::{Caller, View};
use crate::pool::Span;
use crate::queue::QueueId;
use crate::transfer::Lane;
use crate::{Capability, Error, Result};

impl View<'_> {
    /// Runs `work` on the device copy of these bytes, which are not empty.
    pub(super) fn on_device(
        &self,
        access: Access,
        queue: QueueId,
        at: Caller,
        work: impl FnOnce(&Lane<'_>, &Span) -> Result<()>,
    ) -> Result<()> {
        let name: Option<Arc<str>> = self.cell.lock()?.name.clone();
        let subject = name.as_deref().unwrap_or(UNNAMED);
        let mut device = self.device(access, queue, at)?;
        work(&self.context().transfers().lane(queue, at, subject), &device.span)?;
        device.succeeded = true;
        Ok(())
    }

    pub(super) fn write_host(&self, bytes: &[u8], at: Caller) -> Result<()> {
        let to = self.host(Access::Replace, at)?;
        // SAFETY: the view's owner may write these bytes, and has checked the length.
        unsafe { to.cast::<u8>().as_ptr().copy_from(bytes.as_ptr(), to.len()) };
        Ok(())
    }

    pub(super) fn write_device(&self, bytes: &[u8], at: Caller) -> Result<()> {
        self.on_device(Access::Replace, self.queue()?, at, |lane, to| lane.upload(to, bytes))
    }

    /// Reads into `to`. Bytes that are current only on the device do not pass through the host copy.
    pub(super) fn read_into(&self, to: &mut [u8], at: Caller) -> Result<()> {
        self.for_each_piece(|piece, side, offset| {
            let to = &mut to[offset..][..piece.bytes];
            if side == Side::Device {
                let queue = piece.queue()?;
                return piece
                    .on_device(Access::Read, queue, at, |lane, from| lane.download_into(to, from));
            }
            // SAFETY: the view's owner may read these bytes.
            to.copy_from_slice(unsafe { piece.host(Access::Read, at)?.as_ref() });
            Ok(())
        })
    }

    /// Visits each run of bytes with the side to read it from and its offset. The host has priority.
    fn for_each_piece(&self, mut visit: impl FnMut(Self, Side, usize) -> Result<()>) -> Result<()> {
        if self.bytes == 0 {
            return Ok(());
        }
        let contents = self.cell.lock()?;
        if contents.is_unified() {
            drop(contents);
            return visit(*self, Side::Host, 0);
        }
        // The device goes first: if it is lost, nothing has been changed yet.
        let on_device = contents.coherence.stale(Side::Host, &self.range());
        let on_host = contents.coherence.current(Side::Host, &self.range());
        drop(contents);
        let on_device = on_device.into_iter().map(|piece| (piece, Side::Device));
        for (piece, side) in on_device.chain(on_host.into_iter().map(|piece| (piece, Side::Host))) {
            let offset = piece.start - self.start;
            visit(self.part(offset..offset + piece.len()), side, offset)?;
        }
        Ok(())
    }

    /// Copies `from`, which has the same length and does not overlap this.
    pub(super) fn copy_from(&self, from: &View<'_>, at: Caller) -> Result<()> {
        if self.stays_on_device(from)? {
            return self.copy_on_device(from, at);
        }
        from.for_each_piece(|piece, side, offset| {
            let to = self.part(offset..offset + piece.bytes);
            match side {
                Side::Device => to.copy_on_device(&piece, at),
                // SAFETY: the owner of `from` may read these bytes.
                Side::Host => to.write_host(unsafe { piece.host(Access::Read, at)?.as_ref() }, at),
            }
        })
    }

    /// Whether the device has all of `from`, and is the better place to copy it.
    fn stays_on_device(&self, from: &View<'_>) -> Result<bool> {
        let context = self.context();
        let usable = context.has(Capability::DeviceCopy) && context.driver().check().is_ok();
        if self.bytes == 0 || context != from.context() || !usable {
            return Ok(false);
        }
        let has_device_copy = self.cell.lock()?.device.is_some();
        let (source, range) = (from.cell.lock()?, from.range());
        Ok(source.device.is_some()
            && !source.coherence.is_stale(Side::Device, &range)
            && (has_device_copy || source.coherence.is_stale(Side::Host, &range)))
    }

    fn copy_on_device(&self, from: &View<'_>, at: Caller) -> Result<()> {
        let context = self.context();
        if context != from.context() {
            return from.on_device(Access::Read, from.queue()?, at, |source, from| {
                self.on_device(Access::Replace, self.queue()?, at, |lane, to| {
                    lane.copy_from_peer(to, source, from)
                })
            });
        }
        if !context.has(Capability::DeviceCopy) {
            context.degrade().missing(Capability::DeviceCopy)?;
        }
        let queue = context.queue_of(self.stream.or(from.stream))?;
        from.on_device(Access::Read, queue, at, |_, from| {
            self.on_device(Access::Replace, queue, at, |lane, to| lane.copy(to, from))
        })
    }

    /// Fills the bytes with copies of `element`, whose length divides theirs.
    pub(super) fn fill(&self, element: &[u8], at: Caller) -> Result<()> {
        if self.bytes == 0 {
            return Ok(());
        }
        if let Some(word) = as_word(element)
            && self.fills_on_device()?
        {
            match self.on_device(Access::Replace, self.queue()?, at, |lane, to| lane.fill(to, word))
            {
                // The host has room for the result even where the device has none.
                Err(Error::OutOfMemory { .. } | Error::TooLarge { .. }) => {}
                outcome => return outcome,
            }
        }
        let to = self.host(Access::Replace, at)?.cast::<u8>();
        // SAFETY: the view's owner may write these bytes. Each copy doubles what has been written,
        // and stays within them.
        unsafe {
            to.as_ptr().copy_from_nonoverlapping(element.as_ptr(), element.len());
            let mut done = element.len();
            while done < self.bytes {
                let more = done.min(self.bytes - done);
                to.add(done).copy_from_nonoverlapping(to, more);
                done += more;
            }
        }
        Ok(())
    }

    /// Memory that only the host has used is filled there, and so are parts of words.
    fn fills_on_device(&self) -> Result<bool> {
        let (context, contents) = (self.context(), self.cell.lock()?);
        let whole_words = (self.start | self.bytes).is_multiple_of(4);
        let in_use_there = contents.device.is_some() && !contents.is_unified();
        if !whole_words || context.driver().check().is_err() {
            return Ok(false);
        } else if context.has(Capability::DeviceFill) {
            return Ok(contents.device.is_some() || contents.host.is_none());
        }
        drop(contents);
        if in_use_there {
            context.degrade().missing(Capability::DeviceFill)?;
        }
        Ok(false)
    }
}

/// The four bytes whose repetition is the same as the repetition of `element`, if there are any.
fn as_word(element: &[u8]) -> Option<[u8; 4]> {
    let word: [u8; 4] = std::array::from_fn(|at| element[at % element.len()]);
    (0..4 * element.len()).all(|at| element[at % element.len()] == word[at % 4]).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::as_word;

    #[test]
    fn only_patterns_that_repeat_every_four_bytes_are_words() {
        assert_eq!(as_word(&[7]), Some([7; 4]));
        assert_eq!(as_word(&[1, 2]), Some([1, 2, 1, 2]));
        assert_eq!(as_word(&[0; 12]), Some([0; 4]));
        assert_eq!(as_word(&[1, 2, 3]), None);
        assert_eq!(as_word(&1.0f64.to_ne_bytes()), None);
    }
}
