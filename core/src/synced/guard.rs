//! What the accessors return. Each guard borrows the memory, so a stale one does not compile.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::cell::Contents;
use super::coherence::Side;
use super::state::Access;
use super::view::{Caller, View};
use crate::Result;
use crate::queue::QueueId;
use crate::vendor::Native;

/// Current elements on the host, to read.
#[derive(Clone, Copy)]
pub struct HostGuard<'a, T>(pub(super) &'a [T]);

/// Elements on the host, to write.
pub struct HostGuardMut<'a, T>(pub(super) &'a mut [T]);

impl<T> Deref for HostGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> Deref for HostGuardMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0
    }
}

impl<T> DerefMut for HostGuardMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.0
    }
}

impl<T> AsRef<[T]> for HostGuard<'_, T> {
    fn as_ref(&self) -> &[T] {
        self.0
    }
}

impl<T> AsRef<[T]> for HostGuardMut<'_, T> {
    fn as_ref(&self) -> &[T] {
        self.0
    }
}

impl<T> AsMut<[T]> for HostGuardMut<'_, T> {
    fn as_mut(&mut self) -> &mut [T] {
        self.0
    }
}

impl<T: fmt::Debug> fmt::Debug for HostGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for HostGuardMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Memory that is ready on the device for work on one stream, and that will not be spilled.
pub struct DeviceGuard<'a> {
    view: View<'a>,
    queue: QueueId,
    access: Access,
    /// Whether the caller may queue work under it.
    exported: AtomicBool,
    undo: Undo,
}

/// What an overwrite has given up, for [`DeviceGuard::cancel`]. It owns nothing, since a guard may
/// be forgotten.
#[derive(Clone, Copy, Default)]
struct Undo {
    /// Some bytes were current only on the host.
    had_host_bytes: bool,
    /// The memory was new and has not been zeroed.
    was_raw: bool,
}

impl Undo {
    #[inline(never)]
    fn before_overwrite(contents: &mut Contents, range: &Range<usize>) -> Self {
        let had_host_bytes = contents.coherence.remember_host(range);
        let device = contents.device.as_mut().expect("it is held");
        Self { had_host_bytes, was_raw: !std::mem::replace(&mut device.initialised, true) }
    }
}

/// Device memory as its driver knows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NativeMemory {
    /// The allocation that holds the memory: a CUDA address, a `cl_mem` or a `wgpu::Buffer`.
    pub allocation: Native,
    /// Where the memory starts in it. The rest belongs to other buffers.
    pub offset: usize,
    /// The memory's length.
    pub bytes: usize,
    /// Where work on it must be queued. `None` on a backend that works on the calling thread.
    pub queue: Option<Native>,
}

impl NativeMemory {
    /// The memory's own address, on backends that have addresses. Empty memory has the address 0.
    pub fn address(&self) -> Option<u64> {
        match self.allocation {
            Native::Address(base) => Some(base + self.offset as u64),
            _ => None,
        }
    }
}

impl<'a> DeviceGuard<'a> {
    #[inline]
    pub(super) fn new(view: View<'a>, access: Access, at: Caller) -> Result<Self> {
        let (queue, writes) = (view.queue()?, access.writes());
        let (mut exported, mut undo) = (false, Undo::default());
        if view.bytes > 0 {
            view.hold(access, queue, at, |contents| {
                let (queues, range) = (view.context().queues(), view.range());
                if contents.exposure.device_is_known && queues.is_shared(queue) {
                    queues.export(queue)?;
                    contents.exposure.open_guard(queue, writes);
                    exported = true;
                }
                if !access.reads() {
                    undo = Undo::before_overwrite(contents, &range);
                }
                if writes {
                    contents.coherence.written(Side::Device, range);
                }
                Ok(())
            })?;
        }
        Ok(Self { view, queue, access, exported: exported.into(), undo })
    }

    /// Drops a guard that nothing was written through. One from `device_overwrite` gives the old
    /// contents back, so that an error on the way to the write loses nothing.
    pub fn cancel(self) {
        if let Ok(mut contents) = self.view.cell.lock() {
            if self.undo.had_host_bytes {
                contents.coherence.restore_host(&self.view.range());
            }
            if let Some(device) = contents.device.as_mut().filter(|_| self.undo.was_raw) {
                device.initialised = false;
            }
        }
    }

    /// The driver's own handles, for the caller's own driver calls. Once the caller has had them,
    /// every later guard of this memory covers such calls too, even if it is not asked again.
    ///
    /// # Safety
    /// The caller's work stays within the memory, writes it only if this guard is for writing, and
    /// is on [`NativeMemory::queue`] before the guard is dropped or forgotten. Dropping it records
    /// the fence.
    pub unsafe fn native(&self) -> Result<NativeMemory> {
        let queues = self.view.context().queues();
        let queue = queues.export(self.queue)?;
        if self.view.bytes == 0 {
            return Ok(NativeMemory { allocation: Native::Address(0), offset: 0, bytes: 0, queue });
        }
        let mut contents = self.view.cell.lock()?;
        let span = self.view.span(&contents);
        let allocation = queues
            .driver
            .call("exporting memory", |device| device.export_memory(span.allocation.handle()))?;
        if !self.exported.swap(true, Relaxed) {
            contents.exposure.open_guard(self.queue, self.access.writes());
        }
        Ok(NativeMemory { allocation, offset: span.offset, bytes: span.bytes, queue })
    }
}

impl Drop for DeviceGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        let (context, exported) = (self.view.context(), *self.exported.get_mut());
        if self.view.bytes == 0
            || !exported && !self.undo.had_host_bytes && !context.options().spill
        {
            return;
        }
        let Ok(mut contents) = self.view.cell.lock() else { return };
        self.view.release(&mut contents);
        if self.undo.had_host_bytes {
            contents.coherence.forget_host(&self.view.range());
        }
        if exported {
            contents.close_guard(context.queues(), self.queue, self.access.writes());
        }
    }
}

impl fmt::Debug for DeviceGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceGuard({} bytes on {:?})", self.view.bytes, self.view.context())
    }
}
