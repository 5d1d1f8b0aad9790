//! Device memory with no host copy.

mod debug;

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use crate::allocator::Serial;
use crate::pool::{Allocation, Claim, Loan, Span};
use crate::queue::{QueueId, Queues, Ticket, Tickets};
use crate::transfer::Lane;
use crate::vendor::Handle;
use crate::{Context, Error, Result};

/// Bytes on the device, with no host copy. They start as zeros.
///
/// Most programs want [`SyncedMemory`](crate::SyncedMemory), which can
/// [adopt](crate::SyncedMemory::from_buffer) one of these. Unlike synced memory, a buffer is
/// allocated at once and never spilled.
pub struct DeviceBuffer {
    /// Dropping the buffer hands it back to the pool.
    pub(crate) span: ManuallyDrop<Span>,
    origin: Origin,
    /// Work that reads it and may not have finished.
    pub(crate) reads: Tickets,
    /// The same for work that writes it.
    pub(crate) writes: Tickets,
    /// Until this is set, the memory holds a former owner's bytes, which nobody may see.
    pub(crate) initialised: bool,
    /// No work of its own has been queued on it.
    is_unused: bool,
    is_spillable: bool,
    /// Last, so that the memory is dropped before its device.
    context: Context,
}

enum Origin {
    Nowhere,
    Pool { claim: Claim, serial: Option<Serial>, guarded: Option<&'static Location<'static>> },
    Lent(Box<dyn Lender>),
}

/// An owner of device memory other than the pool.
pub(crate) trait Lender: Send + Sync {
    /// The borrower has finished, but the work behind `tickets` may not have.
    fn take_back(self: Box<Self>, queues: &Queues, span: &Span, tickets: Tickets);
}

impl DeviceBuffer {
    /// Allocates `bytes` from the context's pool.
    #[track_caller]
    #[inline]
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        Self::allocate(context, bytes, Location::caller())
    }

    #[inline]
    pub(crate) fn allocate(context: &Context, bytes: usize, at: &'static Location) -> Result<Self> {
        context.driver().check()?;
        if context.allocator().is_plain(bytes) {
            // An atomic operation waits for earlier writes, so it goes before the pool's.
            let owner = context.clone();
            if let Some(loan) = context.pool().take_cached(bytes) {
                return Ok(Self::pooled(owner, loan, None));
            }
        }
        Self::allocate_slowly(context, bytes, at)
    }

    /// Everything but a plain block from the cache.
    #[cold]
    fn allocate_slowly(context: &Context, bytes: usize, at: &'static Location) -> Result<Self> {
        let (allocator, largest) = (context.allocator(), context.pool().settings.largest);
        if bytes == 0 {
            return Ok(Self::empty(context));
        } else if bytes > largest {
            let device = context.driver().id.clone();
            return Err(Error::TooLarge { device, requested: bytes, largest });
        }
        let guards = allocator.guard_bytes();
        let is_guarded = guards > 0 && bytes + guards <= largest;
        let loan = allocator.take(bytes, if is_guarded { guards } else { 0 }, at)?;
        let mut buffer = Self::pooled(context.clone(), loan, allocator.allocated(bytes, at));
        if is_guarded {
            buffer.add_guards(bytes, at)?;
        }
        Ok(buffer)
    }

    #[inline(always)]
    fn pooled(context: Context, loan: Loan, serial: Option<Serial>) -> Self {
        let Loan { span, claim, inherited } = loan;
        Self {
            span: ManuallyDrop::new(span),
            origin: Origin::Pool { claim, serial, guarded: None },
            reads: Tickets::default(),
            writes: inherited.into(),
            initialised: false,
            is_unused: true,
            is_spillable: false,
            context,
        }
    }

    /// Call before the host, or a queue other than the default one, first uses it. If its former
    /// owner's work has not finished, it moves to memory that has none, where there is room.
    #[cold]
    pub(crate) fn avoid_inherited_work(&mut self) {
        let (queues, pool) = (self.context.queues(), self.context.pool());
        if let Origin::Pool { claim, guarded: None, .. } = &mut self.origin
            && self.is_unused
            && !self.initialised
            && !self.writes.iter().all(|ticket| queues.poll(ticket).unwrap_or(true))
            && pool.exchange(&mut self.span, claim)
        {
            self.writes.clear();
        }
    }

    /// Notes whether turning `spill` on could move it, for the advice when memory runs out.
    pub(crate) fn count_as_spillable(&mut self, could: bool) {
        let could = could && !self.context.options().spill;
        if could != std::mem::replace(&mut self.is_spillable, could) {
            let count = &self.context.allocator().unspilled;
            if could { count.add(self.len()) } else { count.subtract(self.len()) }
        }
    }

    fn empty(context: &Context) -> Self {
        let allocation = Arc::new(Allocation::Opaque(Handle::new(())));
        let span = Span { allocation, offset: 0, bytes: 0, padding: 0 };
        Self::with_origin(context, span, Origin::Nowhere)
    }

    /// Memory that `lender` owns, with a former user's bytes in it.
    pub(crate) fn lent(context: &Context, span: Span, lender: Box<dyn Lender>) -> Self {
        Self::with_origin(context, span, Origin::Lent(lender))
    }

    fn with_origin(context: &Context, span: Span, origin: Origin) -> Self {
        let (reads, writes) = Default::default();
        let span = ManuallyDrop::new(span);
        let (initialised, context) = (span.bytes == 0, context.clone());
        Self {
            initialised,
            is_unused: false,
            is_spillable: false,
            span,
            origin,
            reads,
            writes,
            context,
        }
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Its length in bytes.
    pub fn len(&self) -> usize {
        self.span.bytes
    }

    /// Whether its length is zero.
    pub fn is_empty(&self) -> bool {
        self.span.bytes == 0
    }

    /// Copies `bytes` into it at `offset`. They are free again when this returns.
    #[track_caller]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.with_part(offset, bytes.len(), true, |lane, part| lane.upload(part, bytes))
    }

    /// Copies from it at `offset` into `bytes`, and waits for that.
    #[track_caller]
    pub fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.with_part(offset, bytes.len(), false, |lane, part| lane.download_into(bytes, part))
    }

    /// Fills it with a repeated pattern.
    #[track_caller]
    pub fn fill(&mut self, pattern: [u8; 4]) -> Result<()> {
        self.with_part(0, self.len(), true, |lane, part| lane.fill(part, pattern))
    }

    #[track_caller]
    fn with_part(
        &mut self,
        offset: usize,
        bytes: usize,
        replaces: bool,
        work: impl FnOnce(&Lane<'_>, &Span) -> Result<()>,
    ) -> Result<()> {
        let Some(end) = offset.checked_add(bytes).filter(|&end| end <= self.len()) else {
            return Err(Error::invalid(format!(
                "{bytes} bytes at offset {offset} are out of bounds for a buffer of {}",
                self.len()
            )));
        };
        if bytes == 0 {
            return Ok(());
        }
        let (context, at) = (self.context.clone(), Location::caller());
        context.driver().check()?;
        let lane = context.transfers().lane(QueueId::DEFAULT, at, "device buffer");
        if replaces {
            self.replace(&lane, offset..end, work)
        } else {
            self.inspect(&lane, offset..end, work)
        }
    }

    /// Runs `work`, which reads `range`, in its turn.
    pub(crate) fn inspect(
        &mut self,
        lane: &Lane<'_>,
        range: Range<usize>,
        work: impl FnOnce(&Lane<'_>, &Span) -> Result<()>,
    ) -> Result<()> {
        self.begin(lane, false)?;
        let outcome = work(lane, &self.span.part(range));
        self.end(lane.ticket(), false);
        outcome
    }

    /// Runs `work`, which writes every byte of `range`, in its turn.
    pub(crate) fn replace(
        &mut self,
        lane: &Lane<'_>,
        range: Range<usize>,
        work: impl FnOnce(&Lane<'_>, &Span) -> Result<()>,
    ) -> Result<()> {
        self.begin_replacing(lane, &range)?;
        let outcome = work(lane, &self.span.part(range));
        self.end(lane.ticket(), true);
        self.initialised |= outcome.is_ok();
        outcome
    }

    /// Makes the lane's later work wait for conflicting work on other queues.
    #[inline]
    pub(crate) fn begin(&mut self, lane: &Lane<'_>, writes: bool) -> Result<()> {
        if !self.initialised {
            self.zero(lane, 0)?;
            self.initialised = true;
        }
        self.order(lane, writes)
    }

    /// As [`Self::begin`], for work that writes every byte of `range`. If that is the whole of a
    /// new buffer, it is not zeroed first, and stays uninitialised until the work has succeeded.
    pub(crate) fn begin_replacing(&mut self, lane: &Lane<'_>, range: &Range<usize>) -> Result<()> {
        if self.initialised || range.len() < self.len() {
            return self.begin(lane, true);
        }
        // A kernel sees the whole of the last word.
        self.zero(lane, self.len())
    }

    /// Notes work that has been queued since [`Self::begin`].
    #[inline]
    pub(crate) fn end(&mut self, ticket: Ticket, writes: bool) {
        if writes { self.writes.add(ticket) } else { self.reads.add(ticket) }
    }

    #[inline]
    fn order(&self, lane: &Lane<'_>, writes: bool) -> Result<()> {
        lane.queues().order(lane.queue, &self.writes)?;
        if writes { lane.queues().order(lane.queue, &self.reads) } else { Ok(()) }
    }

    /// Zeroes from the word that holds byte `start` to the end of the last word.
    fn zero(&mut self, lane: &Lane<'_>, start: usize) -> Result<()> {
        if lane.queue != QueueId::DEFAULT {
            self.avoid_inherited_work();
        }
        self.is_unused = false;
        self.order(lane, true)?;
        let whole = self.span.padded(4);
        let outcome = match start {
            0 => lane.fill(&whole, [0; 4]),
            _ if start == whole.bytes => return Ok(()),
            _ => lane.mark(&whole.part(start / 4 * 4..whole.bytes), 0),
        };
        self.end(lane.ticket(), true);
        outcome
    }

    /// All work that may still use it.
    #[inline]
    pub(crate) fn tickets(&self) -> Tickets {
        let mut tickets = self.writes.clone();
        tickets.add_all(&self.reads);
        tickets
    }
}

impl Drop for DeviceBuffer {
    #[inline]
    fn drop(&mut self) {
        if self.context.driver().is_forked() {
            // A lender's lock may be held by a thread that this process does not have.
            return std::mem::forget(std::mem::replace(&mut self.origin, Origin::Nowhere));
        }
        if let Origin::Pool { guarded: Some(at), .. } = self.origin {
            self.check_guards_and_poison(at);
        }
        if self.is_spillable {
            self.count_as_spillable(false);
        }
        // SAFETY: the field is not used again.
        let span = unsafe { ManuallyDrop::take(&mut self.span) };
        self.writes.add_all(&self.reads);
        if let Origin::Pool { claim, serial, .. } = &self.origin {
            if let Some(serial) = *serial {
                self.context.allocator().freed(serial);
            }
            self.context.pool().give(span, claim, &self.writes);
        } else if let Origin::Lent(lender) = std::mem::replace(&mut self.origin, Origin::Nowhere) {
            lender.take_back(self.context.queues(), &span, std::mem::take(&mut self.writes));
        }
    }
}

impl fmt::Debug for DeviceBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceBuffer({} bytes on {:?})", self.len(), self.context)
    }
}
