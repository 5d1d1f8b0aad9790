//! The two copies of synced memory, and the transfers that carry out the rules of `coherence`.

use std::ops::Range;
use std::ptr::NonNull;

use super::coherence::{Coherence, Side};
use super::host_copy::{HostCopy, Owner};
use super::ranges::Ranges;
use crate::host_pool::HostPool;
use crate::queue::{Queues, Tickets};
use crate::transfer::Lane;
use crate::{Capability, Context, DeviceBuffer, Error, Result};

/// What an access does to its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    ReadWrite,
    /// The user writes it, and does not need its old contents.
    Overwrite,
    /// Every byte of it is sure to be written, so that new memory need not be zeroed first.
    Replace,
}

impl Access {
    #[inline]
    pub(crate) fn reads(self) -> bool {
        matches!(self, Self::Read | Self::ReadWrite)
    }

    #[inline]
    pub(crate) fn writes(self) -> bool {
        self != Self::Read
    }
}

/// Transfers in one direction that may still be using the host copy.
#[derive(Default)]
struct UnderWay {
    ranges: Ranges,
    tickets: Tickets,
}

impl UnderWay {
    fn add(&mut self, range: Range<usize>, tickets: &Tickets) {
        self.ranges.insert(range);
        self.tickets.add_all(tickets);
    }

    /// Waits, if any of them touches `range`.
    fn clear(&mut self, queues: &Queues, range: &Range<usize>) -> Result<()> {
        if self.ranges.overlaps(range) {
            queues.wait_all(&self.tickets)?;
            *self = Self::default();
        }
        Ok(())
    }
}

/// Each copy is allocated at its first use, and then holds zeros or this memory's own values.
pub(super) struct State {
    pub(super) coherence: Coherence,
    pub(super) host: Option<HostCopy>,
    pub(super) device: Option<DeviceBuffer>,
    pub(super) capacity: usize,
    /// Of the host copy.
    pub(super) alignment: usize,
    /// The device copy never spills.
    pub(super) resident: bool,
    uploads: UnderWay,
    downloads: UnderWay,
    /// The caller's own work, which may read or write any of the host copy.
    native: Tickets,
}

impl State {
    pub(super) fn new(capacity: usize, alignment: usize) -> Self {
        let (coherence, uploads, downloads, native, resident) = Default::default();
        Self {
            coherence,
            host: None,
            device: None,
            capacity,
            alignment,
            uploads,
            downloads,
            native,
            resident,
        }
    }

    pub(super) fn set_device(&mut self, mut buffer: DeviceBuffer) {
        buffer.count_as_spillable(!self.resident);
        self.device = Some(buffer);
    }

    #[inline]
    pub(super) fn is_unified(&self) -> bool {
        self.host.as_ref().is_some_and(HostCopy::is_unified)
    }

    /// Whether [`Self::prepare_host`] would have nothing to do.
    #[inline]
    pub(super) fn host_is_ready(&self, range: &Range<usize>, access: Access) -> bool {
        let device_is_idle = || {
            self.device
                .as_ref()
                .is_none_or(|device| device.reads.is_empty() && device.writes.is_empty())
        };
        self.host.is_some()
            && self.native.is_empty()
            && !self.coherence.is_stale(Side::Host, range)
            && !self.downloads.ranges.overlaps(range)
            && (!access.writes()
                || !self.uploads.ranges.overlaps(range) && (!self.is_unified() || device_is_idle()))
    }

    /// The downloads that must finish before the host reads `range`.
    pub(super) fn host_readers_wait_for(&self, range: &Range<usize>) -> Tickets {
        let tickets = self.downloads.ranges.overlaps(range).then(|| self.downloads.tickets.clone());
        tickets.unwrap_or_default()
    }

    /// Makes `range` of the host copy safe for `access`.
    pub(super) fn prepare_host(
        &mut self,
        context: &Context,
        lane: &Lane<'_>,
        range: &Range<usize>,
        access: Access,
    ) -> Result<()> {
        let queues = lane.queues();
        self.finish_native(queues)?;
        if access.reads() {
            self.pull(context, lane, range)?;
        } else if self.host.is_none() {
            self.allocate_host(
                context,
                lane,
                access != Access::Replace || range.len() < self.capacity,
            )?;
        }
        self.downloads.clear(queues, range)?;
        if access.writes() {
            self.uploads.clear(queues, range)?;
            let unified = self.is_unified();
            if let Some(device) = self.device.as_mut().filter(|_| unified) {
                queues.wait_all(&device.tickets())?;
                device.reads.clear();
                device.writes.clear();
            }
        }
        Ok(())
    }

    /// Starts downloading the parts of `range` that are stale on the host.
    pub(super) fn pull(
        &mut self,
        context: &Context,
        lane: &Lane<'_>,
        range: &Range<usize>,
    ) -> Result<()> {
        self.finish_native(lane.queues())?;
        let stale = self.coherence.stale(Side::Host, range);
        // A buffer whose first write failed is stale on the host, but holds a former owner's bytes.
        let unzeroed = self.host.is_none()
            && stale.first() == Some(&(0..self.capacity))
            && self.device.as_ref().is_some_and(|device| device.initialised);
        if self.host.is_none() {
            self.allocate_host(context, lane, !unzeroed)?;
        }
        let (Some(host), Some(device)) = (&self.host, &mut self.device) else { return Ok(()) };
        for piece in stale {
            if host.is_unified() {
                self.downloads.add(piece.clone(), &device.writes);
            } else {
                // SAFETY: the piece is stale, so no guard covers it, and `downloads` keeps new ones
                // away. Any upload of it came before the write that made it stale.
                let outcome = device.inspect(lane, piece.clone(), |lane, from| unsafe {
                    host.download(lane, from, &piece)
                });
                if host.is_lent_to_work(lane) {
                    self.downloads.add(piece.clone(), &lane.ticket().into());
                }
                if outcome.is_err() && unzeroed {
                    self.release_host(context.host_pool());
                    return outcome;
                }
                outcome?;
            }
            self.coherence.copied(Side::Host, piece);
        }
        Ok(())
    }

    fn allocate_host(&mut self, context: &Context, lane: &Lane<'_>, zero: bool) -> Result<()> {
        if !self.share_device(context, lane, zero, false)? {
            let buffer = context.host_pool().preferred(self.capacity, self.alignment)?;
            self.host =
                Some(HostCopy::from_buffer(context.host_pool(), buffer, self.capacity, zero));
        }
        Ok(())
    }

    /// Makes a host copy for a user who asked for pinned memory.
    pub(super) fn allocate_pinned_host(
        &mut self,
        context: &Context,
        lane: &Lane<'_>,
    ) -> Result<()> {
        if !context.has(Capability::PinnedMemory) {
            return context.degrade().missing(Capability::PinnedMemory);
        } else if self.share_device(context, lane, true, true)? {
            return Ok(());
        }
        let relieve = &mut || Ok(context.transfers().ring.empty());
        let buffer = context.host_pool().pinned(self.capacity, self.alignment, relieve)?;
        self.host = Some(HostCopy::from_buffer(context.host_pool(), buffer, self.capacity, true));
        Ok(())
    }

    /// Makes the device's memory the host copy too, where the host can address it.
    fn share_device(
        &mut self,
        context: &Context,
        lane: &Lane<'_>,
        zero: bool,
        pinned: bool,
    ) -> Result<bool> {
        if self.device.is_none() && context.has(Capability::UnifiedMemory) {
            // A full or lost device must not keep the host from its own data.
            let _ = DeviceBuffer::allocate(context, self.capacity, lane.at)
                .map(|it| self.set_device(it));
        }
        let Some(device) = &mut self.device else { return Ok(false) };
        if device.span.address().is_some() {
            device.avoid_inherited_work();
        }
        let aligned = |address: &NonNull<u8>| address.addr().get().is_multiple_of(self.alignment);
        let Some(address) = device.span.address().filter(aligned) else { return Ok(false) };
        match lane.queues().wait_all(&device.writes) {
            Err(Error::DeviceLost { .. }) => return Ok(false),
            waited => waited?,
        }
        if !device.initialised {
            let start = if zero { 0 } else { self.capacity };
            let end = device.span.padded_bytes(4);
            // SAFETY: the bytes are within the buffer, and its former owner's work has finished.
            unsafe { address.add(start).write_bytes(0, end - start) };
            device.initialised = true;
        }
        // SAFETY: the device buffer stays for as long as a host copy shares it.
        self.host = Some(unsafe {
            HostCopy::new(context.host_pool(), address, self.capacity, Owner::Device { pinned })
        });
        Ok(true)
    }

    /// Makes `range` of the device copy ready for `access` by the lane's later work.
    #[inline]
    pub(super) fn prepare_device(
        &mut self,
        context: &Context,
        lane: &Lane<'_>,
        range: &Range<usize>,
        access: Access,
    ) -> Result<&mut DeviceBuffer> {
        if self.device.is_none() {
            self.allocate_device(context, lane)?;
        }
        if access.reads() && self.coherence.is_stale(Side::Device, range) {
            self.push(lane, range)?;
        }
        let device = self.device.as_mut().expect("it was allocated above");
        match access {
            Access::Replace => device.begin_replacing(lane, range)?,
            _ => device.begin(lane, access.writes())?,
        }
        Ok(device)
    }

    /// A caller's vector moves into the new device copy, if the host can use that in its place.
    #[inline(never)]
    fn allocate_device(&mut self, context: &Context, lane: &Lane<'_>) -> Result<()> {
        self.set_device(DeviceBuffer::allocate(context, self.capacity, lane.at)?);
        let Some(vector) = self.host.take_if(|host| host.may_move()) else { return Ok(()) };
        let shared = self.share_device(context, lane, false, false);
        let Some(merged) = &self.host else {
            self.host = Some(vector);
            return shared.map(drop);
        };
        let all = 0..self.capacity;
        // SAFETY: nobody else has the address of either copy.
        unsafe { merged.slice(&all).as_mut().copy_from_slice(vector.slice(&all).as_ref()) };
        lane.count_upload(all.len());
        vector.give_up(context.host_pool());
        Ok(())
    }

    /// Starts uploading the parts of `range` that are stale on the device.
    fn push(&mut self, lane: &Lane<'_>, range: &Range<usize>) -> Result<()> {
        self.finish_native(lane.queues())?;
        let (Some(host), Some(device)) = (&self.host, &mut self.device) else { return Ok(()) };
        for piece in self.coherence.stale(Side::Device, range) {
            if !host.is_unified() {
                self.downloads.clear(lane.queues(), &piece)?;
                // SAFETY: the caller's borrow excludes writers now, and `uploads` does later.
                let outcome = device.replace(lane, piece.clone(), |lane, to| unsafe {
                    host.upload(lane, to, &piece)
                });
                if host.is_lent_to_work(lane) {
                    self.uploads.add(piece.clone(), &lane.ticket().into());
                }
                outcome?;
            }
            self.coherence.copied(Side::Device, piece);
        }
        Ok(())
    }

    /// Notes work of the caller's that may read or write any of the host copy.
    pub(super) fn note_host_work(&mut self, tickets: &Tickets) {
        if self.host.is_none() || self.capacity == 0 || tickets.is_empty() {
            return;
        }
        self.native.add_all(tickets);
        let unified = self.is_unified();
        if let Some(device) = self.device.as_mut().filter(|_| unified) {
            device.writes.add_all(tickets);
        }
    }

    fn finish_native(&mut self, queues: &Queues) -> Result<()> {
        queues.wait_native(&self.native).map(|()| self.native.clear())
    }

    /// Waits until no transfer uses the host copy.
    pub(super) fn finish_transfers(&mut self, queues: &Queues) -> Result<()> {
        self.finish_native(queues)?;
        self.uploads.clear(queues, &(0..usize::MAX))?;
        self.downloads.clear(queues, &(0..usize::MAX))
    }

    pub(super) fn release_host(&mut self, pool: &HostPool) {
        let mut tickets = std::mem::take(&mut self.uploads).tickets;
        tickets.add_all(&std::mem::take(&mut self.downloads).tickets);
        let native = std::mem::take(&mut self.native);
        match self.host.take() {
            Some(host) if !host.is_unified() => host.release(pool, tickets, &native),
            _ => {}
        }
    }
}
