//! Holding data once: on the device, with no host copy beside it.

use std::fs::File;
use std::panic::Location;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::Pod;
use memmap2::MmapOptions;

use super::SyncedMemory;
use super::adopt::Importer;
use super::coherence::Side;
use super::state::Access;
use super::view::Caller;
use crate::pool::{Allocation, Span};
use crate::queue::QueueId;
use crate::transfer::LARGEST_SLOT;
use crate::{Capability, Context, DeviceBuffer, Error, Result};

/// A mapping starts at a multiple of this, both in its file and in memory.
const PAGE: usize = 4096;
/// Memory that is used in place suits any number, whatever its element type.
const LEAST_ALIGNMENT: usize = 8;

fn unreadable(error: std::io::Error) -> Error {
    Error::invalid(format!("cannot map the file: {error}"))
}

impl<T: Pod> SyncedMemory<T> {
    /// A copy of `elements` on the device, and none on the host. See [`SliceMut::upload`].
    ///
    /// [`SliceMut::upload`]: crate::SliceMut::upload
    #[track_caller]
    pub fn on_device(context: &Context, elements: &[T]) -> Result<Self> {
        let mut memory = Self::new(context, elements.len())?;
        memory.slice_mut(..)?.upload(elements)?;
        Ok(memory)
    }

    /// The `len` elements at the byte `offset` of `file`, on the device and with no host copy.
    ///
    /// A device that can use the host's memory maps them in place, if the offset is a multiple of 8
    /// and of its binding alignment. Otherwise they pass through bounded staging. Writing to the
    /// memory never changes the file, which may be closed once this returns.
    ///
    /// # Safety
    /// Nothing changes or truncates those bytes of the file while the memory lives.
    #[track_caller]
    pub unsafe fn from_file(
        context: &Context,
        file: &File,
        offset: u64,
        len: usize,
    ) -> Result<Self> {
        let memory = Self::new(context, len)?;
        let (bytes, metadata) = (memory.view().bytes, file.metadata().map_err(unreadable)?);
        if !metadata.is_file() {
            return Err(Error::invalid("cannot map the file: it is not a regular file"));
        } else if offset.checked_add(bytes as u64).is_none_or(|end| end > metadata.len()) {
            return Err(Error::invalid(format!(
                "{bytes} bytes at offset {offset} are beyond the end of a file of {}",
                metadata.len()
            )));
        }
        // SAFETY: the contracts are the same.
        unsafe {
            if bytes > 0 && !memory.map_in_place(file, offset)? {
                memory.stream_from(file, offset, Location::caller())?;
            }
        }
        Ok(memory)
    }

    /// Says whether the device could.
    ///
    /// # Safety
    /// As for [`Self::from_file`].
    unsafe fn map_in_place(&self, file: &File, offset: u64) -> Result<bool> {
        let (context, bytes) = (self.context(), self.view().bytes);
        let (limits, lead) = (&context.info().limits, (offset % PAGE as u64) as usize);
        let alignment = limits.binding_alignment.max(align_of::<T>()).max(LEAST_ALIGNMENT);
        if !context.has(Capability::UnifiedMemory) || lead + bytes > limits.max_buffer_bytes {
            return Ok(false);
        }
        let fits_copies = (lead | bytes).is_multiple_of(limits.copy_alignment);
        if alignment > PAGE || !lead.is_multiple_of(alignment) || !fits_copies {
            let reason =
                format!("data in a file does not start at a multiple of {alignment} bytes");
            context.degrade().note("file-mapping", "alignment", &reason, "a copy of it");
            return Ok(false);
        }
        let mut options = MmapOptions::new();
        options.offset(offset - lead as u64).len(lead + bytes).no_reserve_swap();
        // SAFETY: the caller vouches for the file.
        let mut map = unsafe { options.map_copy(file) }.map_err(unreadable)?;
        let start = NonNull::new(map.as_mut_ptr()).expect("a mapping has an address");
        // SAFETY: the importer keeps the mapping until all work on it has finished.
        let wrapped = context.driver().optional("mapping a file", |device| unsafe {
            device.wrap_host(start, lead + bytes)?.holding(lead + bytes)
        });
        let Some(allocation) = wrapped? else { return Ok(false) };
        let allocation = Arc::new(Allocation::Addressable(allocation));
        let span = Span { allocation, offset: lead, bytes, padding: 0 };
        let mut buffer = DeviceBuffer::lent(context, span, Box::new(Importer(Box::new(map))));
        buffer.initialised = true;
        self.keep_on_device();
        self.install_device(buffer).map(|()| true)
    }

    /// Only one window of the file is mapped at a time, so the rest takes none of this process's memory.
    ///
    /// # Safety
    /// As for [`Self::from_file`].
    unsafe fn stream_from(&self, file: &File, offset: u64, at: Caller) -> Result<()> {
        self.view().on_device(Access::Replace, QueueId::DEFAULT, at, |lane, to| {
            (0..to.bytes).step_by(LARGEST_SLOT).try_for_each(|start| {
                let bytes = LARGEST_SLOT.min(to.bytes - start);
                let mut options = MmapOptions::new();
                options.offset(offset + start as u64).len(bytes).populate();
                // SAFETY: the caller vouches for the file.
                let window = unsafe { options.map(file) }.map_err(unreadable)?;
                lane.upload(&to.part(start..start + bytes), &window)
            })
        })
    }

    /// Whether any memory on the host holds it. With unified memory, that may be the device's own.
    pub fn has_host_copy(&self) -> bool {
        self.cell.lock().is_ok_and(|contents| contents.host.is_some())
    }

    /// Brings all of it to the device, waits for that, and frees the host copy. A later access on the
    /// host downloads into a new one, at another address. On an error, the host copy is kept.
    ///
    /// This does nothing where both sides share one copy.
    #[track_caller]
    pub fn drop_host_copy(&mut self) -> Result<()> {
        let (view, queues) = (self.view(), self.context().queues());
        let contents = self.cell.lock()?;
        if contents.host.is_none() || contents.is_unified() || view.bytes == 0 {
            return Ok(());
        }
        let (queue, uploads) =
            (contents.last_writer(), contents.coherence.is_stale(Side::Device, &view.range()));
        drop(contents);
        view.hold(Access::Read, queue, Location::caller(), |contents| {
            if uploads {
                queues.wait(queues.latest(queue))?;
            }
            contents.give_up_host(self.context().host_pool())?;
            view.release(contents);
            Ok(())
        })
    }
}
