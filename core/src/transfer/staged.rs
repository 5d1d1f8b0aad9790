//! Transfers through the staging ring, for host memory that queued work may not keep, or that the
//! device reads slowly. While the device works on one slot, the host fills or empties the next.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::NonNull;

use super::{LARGEST_SLOT, Lane, aligned_body};
use crate::Result;
use crate::host_pool::HostBuffer;
use crate::pool::Span;
use crate::queue::Ticket;
use crate::vendor::{Direction, Region};

const CHUNK: usize = LARGEST_SLOT;
/// How many downloads are under way while the host empties a slot.
const READ_AHEAD: usize = 2;

/// A slot on loan from the ring.
struct Slot<'a> {
    lane: Lane<'a>,
    buffer: Option<HostBuffer>,
    ticket: Ticket,
}

impl<'a> Slot<'a> {
    fn take(lane: Lane<'a>, bytes: usize) -> Result<Self> {
        let buffer = lane.transfers.ring.take(bytes)?;
        Ok(Self { lane, buffer: Some(buffer), ticket: Ticket { queue: lane.queue, number: 0 } })
    }

    fn address(&self) -> NonNull<u8> {
        self.buffer.as_ref().map_or(NonNull::dangling(), HostBuffer::address)
    }

    /// Copies between the start of the slot and `region`, which is no longer than was taken.
    fn transfer(&mut self, way: Direction, region: Region<'_>) -> Result<()> {
        // SAFETY: the ring lends the slot again only when the ticket below has passed.
        let queued = unsafe { self.lane.transfer(way, region, self.address()) };
        self.ticket = self.lane.ticket();
        queued
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        if let Some(buffer) = self.buffer.take() {
            self.lane.transfers.ring.put_back(buffer, self.ticket);
        }
    }
}

impl Lane<'_> {
    /// Starts an upload. `from` is free again when this returns.
    pub(crate) fn upload(&self, to: &Span, from: &[u8]) -> Result<()> {
        self.write(to, from)?;
        self.transfers.up.count(to.bytes);
        Ok(())
    }

    /// Downloads, and hands each chunk to `sink` with its offset in the span.
    pub(crate) fn download(
        &self,
        from: &Span,
        sink: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.read_chunks(from, sink)?;
        self.transfers.down.count(from.bytes);
        Ok(())
    }

    pub(crate) fn download_into(&self, to: &mut [u8], from: &Span) -> Result<()> {
        self.download(from, |at, chunk| {
            to[at..][..chunk.len()].copy_from_slice(chunk);
            Ok(())
        })
    }

    pub(super) fn write(&self, to: &Span, from: &[u8]) -> Result<()> {
        let (start, end) = aligned_body(to.offset, to.bytes, self.copy_alignment());
        self.write_edge(to, 0..start, from)?;
        self.write_edge(to, end..to.bytes, from)?;
        for (index, chunk) in from[start..end].chunks(CHUNK).enumerate() {
            let offset = to.offset + start + index * CHUNK;
            self.write_chunk(Region { offset, bytes: chunk.len(), ..to.region() }, chunk)?;
        }
        Ok(())
    }

    fn write_chunk(&self, to: Region<'_>, chunk: &[u8]) -> Result<()> {
        let mut slot = Slot::take(*self, chunk.len())?;
        // SAFETY: the slot is ours, idle, and long enough.
        unsafe { slot.address().as_ptr().copy_from_nonoverlapping(chunk.as_ptr(), chunk.len()) };
        slot.transfer(Direction::Upload, to)?;
        if chunk.len() == CHUNK { self.queues().start(slot.ticket) } else { Ok(()) }
    }

    /// Writes the part `edge` of `from`, which is less than the device's smallest copy.
    pub(super) fn write_edge(&self, to: &Span, edge: Range<usize>, from: &[u8]) -> Result<()> {
        if edge.is_empty() {
            return Ok(());
        }
        let (unit, to) = (self.copy_alignment(), to.part(edge.clone()));
        let lead = to.offset % unit;
        let whole = Span { offset: to.offset - lead, bytes: unit, ..to.clone() };
        let mut word = vec![0; unit];
        if lead == 0 && to.padding >= unit - to.bytes {
            word[..to.bytes].copy_from_slice(&from[edge]);
            return self.write_chunk(whole.region(), &word);
        }
        // The rest of the word is a neighbour's. In unified memory, the host may be writing it now.
        if let Some(address) = to.address() {
            self.queues().wait(self.ticket())?;
            // SAFETY: the span's owner may write it, and the earlier work on it has finished.
            unsafe { address.as_ptr().copy_from(from[edge].as_ptr(), to.bytes) };
            return Ok(());
        }
        self.note_misaligned();
        // Another buffer may share this word and be rewriting it on another queue, so take turns.
        let _edges = self.transfers.edges.lock();
        self.read_chunks(&whole, |_, old| {
            word.copy_from_slice(old);
            Ok(())
        })?;
        word[lead..][..to.bytes].copy_from_slice(&from[edge]);
        // Even after a failure, the write must not land once the lock is gone.
        let queued = self.write_chunk(whole.region(), &word);
        self.queues().wait_twice(self.ticket()).and(queued)
    }

    pub(super) fn read_chunks(
        &self,
        from: &Span,
        mut sink: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let unit = self.copy_alignment();
        let wanted = from.offset..from.offset + from.bytes;
        let end = wanted.end.next_multiple_of(unit);
        let mut offsets = (wanted.start / unit * unit..end).step_by(CHUNK);
        let mut under_way = VecDeque::new();
        loop {
            while under_way.len() <= READ_AHEAD
                && let Some(offset) = offsets.next()
            {
                let region = Region { offset, bytes: CHUNK.min(end - offset), ..from.region() };
                let mut slot = Slot::take(*self, region.bytes)?;
                slot.transfer(Direction::Download, region)?;
                self.queues().start(slot.ticket)?;
                under_way.push_back((slot, region));
            }
            let Some((slot, region)) = under_way.pop_front() else { return Ok(()) };
            self.queues().wait(slot.ticket)?;
            // SAFETY: the finished download wrote these bytes, and the slot is still ours.
            let chunk =
                unsafe { NonNull::slice_from_raw_parts(slot.address(), region.bytes).as_ref() };
            let first = wanted.start.max(region.offset);
            let last = wanted.end.min(region.offset + region.bytes);
            sink(first - wanted.start, &chunk[first - region.offset..last - region.offset])?;
        }
    }
}
