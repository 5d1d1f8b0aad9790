//! Synced memory over a caller's own host or device memory.

use std::panic::Location;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;

use super::coherence::{Coherence, Side};
use super::host_copy::{HostCopy, Owner};
use super::state::Access;
use super::{SliceMut, SyncedMemory};
use crate::buffer::Lender;
use crate::pool::{Allocation, Span};
use crate::queue::{QueueId, Queues, Tickets};
use crate::vendor::Native;
use crate::{Context, DeviceBuffer, Error, Result};

/// The owner of imported device memory.
pub(super) struct Importer(
    #[expect(dead_code, reason = "it is only dropped")] pub(super) Box<dyn Send + Sync>,
);

impl Lender for Importer {
    fn take_back(self: Box<Self>, queues: &Queues, span: &Span, tickets: Tickets) {
        let waited = tickets.iter().try_for_each(|ticket| queues.wait_twice(ticket));
        if waited.and_then(|()| queues.wait_native(&queues.native_work())).is_err() {
            std::mem::forget((self, span.clone()));
        }
    }
}

impl<T: Pod> SyncedMemory<T> {
    /// Takes `elements` as its host copy, without copying them.
    ///
    /// With unified memory, the device's first use moves them into the one copy that both sides
    /// share, unless the host has used or pinned them here by then.
    pub fn from_vec(context: &Context, mut elements: Vec<T>) -> Result<Self>
    where
        T: Send,
    {
        let mut memory = Self::new(context, elements.len())?;
        let address = NonNull::new(elements.as_mut_ptr()).unwrap_or(NonNull::dangling());
        // SAFETY: the vector owns the elements, and moving it does not move them.
        unsafe { memory.replace_host(address, Owner::Adopted(Box::new(elements))) }?;
        Ok(memory)
    }

    /// Takes `buffer` as its device copy. It has as many whole elements as fit.
    pub fn from_buffer(buffer: DeviceBuffer) -> Result<Self> {
        let len = buffer.len().checked_div(size_of::<T>()).unwrap_or(0);
        let memory = Self::new(buffer.context(), len)?;
        memory.install_device(buffer)?;
        Ok(memory)
    }

    /// Brings its bytes, of which there are some, to the device, and gives up the device copy.
    #[track_caller]
    pub(crate) fn into_buffer(self) -> Result<DeviceBuffer> {
        self.keep_on_device();
        self.device()?;
        let buffer = self.cell.lock()?.take_device(self.context().queues());
        Ok(buffer.expect("it has just been used there"))
    }

    /// Lends `elements` to `work` as a host copy. When this returns, they hold all that was written
    /// on either side, and no queued work uses them.
    #[track_caller]
    pub fn with_host<R>(
        context: &Context,
        elements: &mut [T],
        work: impl FnOnce(SliceMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let mut memory = Self::new(context, elements.len())?;
        let owner = Owner::Borrowed(Box::new(()));
        // SAFETY: the memory is dropped before the borrow ends: `work` gets only a view of it.
        unsafe { memory.replace_host(NonNull::from(elements).cast(), owner) }?;
        let outcome = work((&mut memory).into());
        let fetched = memory.host().map(drop);
        outcome.and_then(|result| fetched.map(|()| result))
    }

    /// Makes the caller's memory at `address` its host copy and its contents, as Caffe's
    /// `set_cpu_data` does. `owner` is dropped when polydev has finished with that memory.
    ///
    /// The first access, and that drop, come after the caller's own work on the context's streams.
    ///
    /// # Safety
    /// `address` holds [`capacity`](Self::capacity) initialised elements. They stay valid, and are
    /// used only as this memory's guards allow, until it is dropped or given another host copy.
    pub unsafe fn borrow_host(
        &mut self,
        address: NonNull<T>,
        owner: impl Send + 'static,
    ) -> Result<()> {
        if !address.is_aligned() {
            return Err(Error::invalid(format!("{address:p} is not aligned for the element type")));
        }
        // SAFETY: the contracts are the same.
        unsafe { self.replace_host(address, Owner::Borrowed(Box::new(owner))) }?;
        let mut contents = self.cell.lock()?;
        contents.exposure.host_is_known = true;
        contents.note_host_work(&self.context().queues().native_work());
        Ok(())
    }

    /// # Safety
    /// As for [`HostCopy::new`], with the capacity as the length.
    unsafe fn replace_host(&mut self, address: NonNull<T>, owner: Owner) -> Result<()> {
        let mut contents = self.cell.lock()?;
        let (len, bytes) = (contents.len, self.capacity() * size_of::<T>());
        contents.drop_host(self.context().host_pool());
        // SAFETY: the caller vouches for the memory.
        contents.host = Some(unsafe {
            HostCopy::new(self.context().host_pool(), address.cast(), bytes, owner)
        });
        contents.coherence.evicted(len);
        Ok(())
    }

    /// Makes the caller's device memory, at `offset` in `allocation`, its device copy and its
    /// contents, as Caffe's `set_gpu_data` does. Dropping this memory waits for its work, and for
    /// the caller's own on the context's streams, and then drops `owner`.
    ///
    /// # Safety
    /// The memory is on this context's device and holds [`capacity`](Self::capacity) elements. Any
    /// work on it has finished, or is on a stream of the context. It stays valid, and is used only as
    /// this memory's guards allow, until this is dropped or given another device copy.
    pub unsafe fn borrow_device(
        &mut self,
        allocation: &Native,
        offset: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<()> {
        let (context, bytes) = (self.context(), self.capacity() * size_of::<T>());
        let (queues, unit) = (context.queues(), context.info().limits.copy_alignment);
        let end = offset.checked_add(bytes).filter(|_| (offset | bytes).is_multiple_of(unit));
        let end = end.ok_or_else(|| {
            Error::invalid(format!(
                "the offset {offset} and size {bytes} must be multiples of {unit}"
            ))
        })?;
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the memory.
        let handle = queues
            .driver
            .call("importing memory", |device| unsafe { device.import_memory(allocation, end) })?;
        let span =
            Span { allocation: Arc::new(Allocation::Opaque(handle)), offset, bytes, padding: 0 };
        let mut buffer = DeviceBuffer::lent(context, span, Box::new(Importer(Box::new(owner))));
        buffer.initialised = true;
        buffer.writes = queues.native_work();
        buffer.end(queues.issue_native(QueueId::DEFAULT), true);
        self.keep_on_device();
        self.install_device(buffer)?;
        self.cell.lock()?.exposure.device_is_known = true;
        Ok(())
    }

    /// Makes `buffer` the device copy and the contents. On an error, nothing has changed.
    pub(crate) fn install_device(&self, buffer: DeviceBuffer) -> Result<()> {
        let (mut contents, queues) = (self.cell.lock()?, self.context().queues());
        let len = contents.len;
        contents.finish_transfers(queues)?;
        let former = contents.take_device(queues);
        if let Some(former) = former.filter(|_| contents.is_unified()) {
            // The host copy keeps its address, and so the memory that it shared with the device.
            if let Err(error) = queues.wait_all(&former.tickets()) {
                contents.device = Some(former);
                return Err(error);
            }
            let host = contents.host.as_mut().expect("it is unified");
            host.part_from(self.context().host_pool(), former);
        }
        contents.coherence = Coherence::default();
        if len > 0 && buffer.initialised {
            contents.coherence.written(Side::Device, 0..len);
        }
        contents.set_device(buffer);
        self.cell.touch(&mut contents);
        Ok(())
    }

    /// Pins the host copy where it is, and says whether it is now pinned. Without the
    /// `host-register` capability it stays pageable, and a degradation is recorded.
    #[track_caller]
    pub fn pin(&mut self) -> Result<bool> {
        if self.cell.lock()?.host.is_none() {
            self.view().prepare_host(Access::Overwrite, Location::caller())?;
        }
        let mut contents = self.cell.lock()?;
        let Some(host) = contents.host.as_mut().filter(|_| self.view().bytes > 0) else {
            return Ok(false);
        };
        host.register(self.context().host_pool())?;
        Ok(host.is_pinned())
    }
}
