//! Transfers straight from and to host memory that the queued work may keep.

use std::ptr::NonNull;

use super::{Lane, aligned_body};
use crate::Result;
use crate::pool::Span;
use crate::vendor::Direction;

impl Lane<'_> {
    /// Starts an upload.
    ///
    /// # Safety
    /// `to.bytes` at `from` stay valid and unwritten until [`Lane::ticket`] has passed.
    pub(crate) unsafe fn upload_direct(&self, to: &Span, from: NonNull<u8>) -> Result<()> {
        let (start, end) = aligned_body(to.offset, to.bytes, self.copy_alignment());
        // SAFETY: the caller vouches for the memory.
        let bytes = unsafe { NonNull::slice_from_raw_parts(from, to.bytes).as_ref() };
        // Edges go first: they may have to wait, and should not wait for the body.
        self.write_edge(to, 0..start, bytes)?;
        self.write_edge(to, end..to.bytes, bytes)?;
        if start < end {
            // SAFETY: the body lies within that memory.
            unsafe {
                self.transfer(Direction::Upload, to.part(start..end).region(), from.add(start))
            }?;
        }
        self.transfers.up.count(to.bytes);
        Ok(())
    }

    /// Starts a download. It writes no byte outside its range.
    ///
    /// # Safety
    /// `from.bytes` at `to` stay valid and otherwise unused until [`Lane::ticket`] has passed.
    pub(crate) unsafe fn download_direct(&self, to: NonNull<u8>, from: &Span) -> Result<()> {
        let (start, end) = aligned_body(from.offset, from.bytes, self.copy_alignment());
        for edge in [0..start, end..from.bytes].into_iter().filter(|edge| !edge.is_empty()) {
            self.read_chunks(&from.part(edge.clone()), |at, chunk| {
                // SAFETY: the edge lies within the memory that the caller vouches for.
                unsafe { to.add(edge.start + at).as_ptr().copy_from(chunk.as_ptr(), chunk.len()) };
                Ok(())
            })?;
        }
        if start < end {
            // SAFETY: so does the body.
            unsafe {
                self.transfer(Direction::Download, from.part(start..end).region(), to.add(start))
            }?;
        }
        self.transfers.down.count(from.bytes);
        Ok(())
    }
}
