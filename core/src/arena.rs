//! One block of device memory, lent out at offsets that the caller has planned.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use crate::buffer::Lender;
use crate::pool::Span;
use crate::queue::{Queues, Tickets};
use crate::sync::Mutex;
use crate::synced::bytes_of;
use crate::{Context, DeviceBuffer, Error, Result, SyncedMemory};

/// One block of device memory whose parts are leased as synced memory.
///
/// A lease never overlaps a live one, starts as zeros, and runs after the work of those that had
/// its bytes before. It never spills, and never grows. The block lives until its last lease ends.
#[derive(Clone)]
pub struct Arena(Arc<Inner>);

struct Inner {
    context: Context,
    /// The block, which holds the tickets of past leases, and the start and end of each live one.
    state: Mutex<(DeviceBuffer, BTreeMap<usize, usize>)>,
}

struct Lease {
    arena: Arena,
    start: usize,
}

impl Arena {
    /// Allocates `bytes` of device memory.
    #[track_caller]
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        let state = Mutex::new((DeviceBuffer::new(context, bytes)?, BTreeMap::new()));
        Ok(Self(Arc::new(Inner { context: context.clone(), state })))
    }

    /// What the offset of every lease on `context` must be a multiple of.
    pub fn alignment(context: &Context) -> usize {
        context.pool().settings.alignment
    }

    /// The largest arena that `context` can allocate.
    pub fn largest(context: &Context) -> usize {
        context.pool().settings.largest
    }

    /// Leases `len` elements at the byte `offset`, until the memory is dropped.
    pub fn lease<T: Pod>(&self, offset: usize, len: usize) -> Result<SyncedMemory<T>> {
        let (context, bytes) = (&self.0.context, bytes_of::<T>(len)?);
        context.driver().check()?;
        if bytes == 0 {
            return SyncedMemory::new(context, len);
        }
        let mut state = self.0.state.lock();
        let (whole, leases) = &mut *state;
        let (alignment, end) = (Self::alignment(context), offset.saturating_add(bytes));
        let refuse =
            |why| Err(Error::invalid(format!("cannot lease bytes {offset}..{end}: {why}")));
        if end > whole.len() {
            return refuse(format!("the arena has {}", whole.len()));
        } else if !offset.is_multiple_of(alignment) {
            return refuse(format!("the offset is not a multiple of {alignment}"));
        } else if let Some((from, to)) =
            leases.range(..end).next_back().filter(|(_, to)| **to > offset)
        {
            return refuse(format!("the lease of bytes {from}..{to} is still live"));
        }
        leases.insert(offset, end);
        let (span, earlier) = (self.window(whole, offset..end), whole.tickets());
        drop(state);
        let lease = Box::new(Lease { arena: self.clone(), start: offset });
        let mut buffer = DeviceBuffer::lent(context, span, lease);
        buffer.writes = earlier;
        resident(buffer)
    }

    /// Turns `input`, the lease at `offset`, into a lease of `len` elements that start with the same
    /// bytes. It may shrink, which frees its end for other leases, but never grows.
    #[track_caller]
    pub fn reuse<T: Pod, U: Pod>(
        &self,
        input: SyncedMemory<T>,
        offset: usize,
        len: usize,
    ) -> Result<SyncedMemory<U>> {
        let (bytes, had) = (bytes_of::<U>(len)?, bytes_of::<T>(input.len())?);
        if bytes > had {
            return Err(Error::invalid(format!("a lease of {had} bytes cannot grow to {bytes}")));
        } else if bytes == 0 {
            return SyncedMemory::new(&self.0.context, len);
        }
        let mut buffer = input.into_buffer()?;
        let mut state = self.0.state.lock();
        let (whole, leases) = &mut *state;
        let is_here = Arc::ptr_eq(&buffer.span.allocation, &whole.span.allocation)
            && buffer.span.offset.checked_sub(whole.span.offset) == Some(offset);
        let Some(end) = leases.get_mut(&offset).filter(|_| is_here) else {
            drop(state);
            return Err(Error::invalid(format!(
                "the input is not this arena's lease at offset {offset}"
            )));
        };
        *end = offset + bytes;
        whole.writes.add_all(&buffer.tickets());
        *buffer.span = self.window(whole, offset..*end);
        drop(state);
        resident(buffer)
    }

    fn window(&self, whole: &DeviceBuffer, range: Range<usize>) -> Span {
        // No other lease can start before the next multiple of the alignment.
        let next = range.end.next_multiple_of(Self::alignment(&self.0.context));
        Span {
            padding: next.min(whole.len() + whole.span.padding) - range.end,
            ..whole.span.part(range)
        }
    }
}

fn resident<T: Pod>(buffer: DeviceBuffer) -> Result<SyncedMemory<T>> {
    let memory = SyncedMemory::new(buffer.context(), buffer.len() / size_of::<T>())?;
    memory.keep_on_device();
    memory.install_device(buffer)?;
    Ok(memory)
}

impl Lender for Lease {
    fn take_back(self: Box<Self>, _: &Queues, _: &Span, tickets: Tickets) {
        let (whole, leases) = &mut *self.arena.0.state.lock();
        whole.writes.add_all(&tickets);
        leases.remove(&self.start);
    }
}

impl fmt::Debug for Arena {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Arena(on {:?})", self.0.context)
    }
}
