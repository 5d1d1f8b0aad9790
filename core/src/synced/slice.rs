//! Parts of synced memory, with its element type and Rust's borrowing rules.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::panic::Location;
use std::ptr::NonNull;

use bytemuck::Pod;

use super::coherence::Side;
use super::guard::{DeviceGuard, HostGuard, HostGuardMut};
use super::state::Access;
use super::view::{Caller, View};
use crate::{Error, Result, Stream};

/// Part of a [`SyncedMemory`](crate::SyncedMemory), to read. Only its own stale bytes ever move.
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    pub(crate) view: View<'a>,
    len: usize,
    elements: PhantomData<&'a [T]>,
}

/// Part of a [`SyncedMemory`](crate::SyncedMemory), to read and write.
///
/// An accessor that writes consumes the view; [`reborrow`](Self::reborrow) keeps it.
pub struct SliceMut<'a, T>(pub(crate) Slice<'a, T>, PhantomData<&'a mut [T]>);

fn resolve(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(Error::invalid(format!(
            "the range {start}..{end} is out of bounds for memory of {len} elements"
        )));
    }
    Ok(start as usize..end as usize)
}

fn same_length(source: usize, destination: usize) -> Result<()> {
    if source != destination {
        return Err(Error::invalid(format!("cannot copy {source} elements into {destination}")));
    }
    Ok(())
}

impl<'a, T: Pod> Slice<'a, T> {
    #[inline]
    pub(crate) fn new(view: View<'a>, len: usize) -> Self {
        Self { view, len, elements: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A part of this part.
    #[inline]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (Range { start, end }, size) = (resolve(range, self.len)?, size_of::<T>());
        Ok(Self::new(self.view.part(start * size..end * size), end - start))
    }

    /// The same bytes as elements of another type. They must start at a multiple of its alignment,
    /// and be a whole number of them.
    pub fn cast<U: Pod>(self) -> Result<Slice<'a, U>> {
        let (bytes, name) = (self.view.bytes, std::any::type_name::<U>());
        let refuse = |why| Error::invalid(format!("cannot cast {bytes} bytes to `{name}`: {why}"));
        let len = bytes.checked_div(size_of::<U>()).filter(|len| len * size_of::<U>() == bytes);
        let len = len.ok_or_else(|| refuse(format!("each has {}", size_of::<U>())))?;
        if !self.view.align_to(align_of::<U>())? {
            return Err(refuse(format!("they do not start at a multiple of {}", align_of::<U>())));
        }
        Ok(Slice::new(self.view, len))
    }

    /// The same elements, with their transfers and device guards on `stream`.
    #[must_use]
    pub fn on(mut self, stream: &'a Stream) -> Self {
        self.view.stream = Some(stream);
        self
    }

    #[inline]
    fn host_elements(&self, access: Access, at: Caller) -> Result<NonNull<[T]>> {
        let bytes = self.view.host(access, at)?;
        let first = if bytes.is_empty() { NonNull::dangling() } else { bytes.cast() };
        Ok(NonNull::slice_from_raw_parts(first, self.len))
    }

    /// Reads on the host. This waits for any work that writes the elements.
    #[track_caller]
    #[inline]
    pub fn host(&self) -> Result<HostGuard<'a, T>> {
        self.host_for(Location::caller())
    }

    /// As [`host`](Self::host), but it awaits the work and the download, on any executor. Only a
    /// copy out of staging memory takes the polling thread's time. It can be dropped at any point.
    #[track_caller]
    pub fn host_async(self) -> impl Future<Output = Result<HostGuard<'a, T>>> {
        let at = Location::caller();
        async move { self.view.fetch(at).await.and_then(|()| self.host_for(at)) }
    }

    #[inline]
    fn host_for(&self, at: Caller) -> Result<HostGuard<'a, T>> {
        // SAFETY: the elements are aligned, initialised and current. They stay so while `'a` keeps
        // writers away, since a host copy never moves and downloads write only stale bytes.
        Ok(HostGuard(unsafe { self.host_elements(Access::Read, at)?.as_ref() }))
    }

    /// Reads on the device. This starts any upload that is needed.
    #[track_caller]
    #[inline]
    pub fn device(&self) -> Result<DeviceGuard<'a>> {
        DeviceGuard::new(self.view, Access::Read, Location::caller())
    }

    /// The elements in a new vector.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (elements, mut copy) = (self.host()?, Vec::new());
        let refused = |_| Error::OutOfHostMemory { requested: self.view.bytes };
        copy.try_reserve_exact(self.len).map_err(refused)?;
        copy.extend_from_slice(&elements);
        Ok(copy)
    }

    /// Copies the elements into `to`, which has the same length. Those that are current only on
    /// the device go straight there, and stay stale in the host copy.
    #[track_caller]
    pub fn copy_to_slice(&self, to: &mut [T]) -> Result<()> {
        same_length(self.len, to.len())?;
        if self.view.bytes == 0 {
            return Ok(());
        }
        self.view.read_into(bytemuck::cast_slice_mut(to), Location::caller())
    }

    /// Starts the upload on `stream`. Later uses wait for it, on any stream.
    #[track_caller]
    pub fn prefetch(&self, stream: &Stream) -> Result<()> {
        self.view.prefetch(Side::Device, stream, Location::caller())
    }

    /// Starts the download on `stream`. Later uses wait for it.
    #[track_caller]
    pub fn prefetch_host(&self, stream: &Stream) -> Result<()> {
        self.view.prefetch(Side::Host, stream, Location::caller())
    }
}

impl<'a, T: Pod> SliceMut<'a, T> {
    /// The caller holds the only access to the elements.
    #[inline]
    pub(super) fn new(slice: Slice<'a, T>) -> Self {
        Self(slice, PhantomData)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The same view for a shorter time, to give to an accessor that consumes it.
    #[inline]
    pub fn reborrow(&mut self) -> SliceMut<'_, T> {
        SliceMut::new(self.0)
    }

    /// A part of this part, to read.
    #[inline]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.0.slice(range)
    }

    /// A part of this part, to write.
    #[inline]
    pub fn slice_mut(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self::new)
    }

    /// The elements before `mid` and the rest. The two can be used at once, by different threads.
    pub fn split_at_mut(self, mid: usize) -> Result<(Self, Self)> {
        Ok((Self::new(self.0.slice(..mid)?), Self::new(self.0.slice(mid..)?)))
    }

    /// See [`Slice::cast`].
    pub fn cast<U: Pod>(self) -> Result<SliceMut<'a, U>> {
        self.0.cast().map(SliceMut::new)
    }

    /// See [`Slice::on`].
    #[must_use]
    pub fn on(self, stream: &'a Stream) -> Self {
        Self::new(self.0.on(stream))
    }

    /// See [`Slice::host`].
    #[track_caller]
    pub fn host(&self) -> Result<HostGuard<'_, T>> {
        self.0.host()
    }

    /// Reads and writes on the host. This waits for any work that uses the elements.
    #[track_caller]
    #[inline]
    pub fn host_mut(self) -> Result<HostGuardMut<'a, T>> {
        // SAFETY: as in `Slice::host`; this view is the only access, and no queued work has one.
        Ok(HostGuardMut(unsafe {
            self.0.host_elements(Access::ReadWrite, Location::caller())?.as_mut()
        }))
    }

    /// Writes on the host, without fetching the old contents. Elements that are left unwritten are
    /// zeros or earlier values of this memory.
    #[track_caller]
    #[inline]
    pub fn host_overwrite(self) -> Result<HostGuardMut<'a, T>> {
        // SAFETY: as in `host_mut`.
        Ok(HostGuardMut(unsafe {
            self.0.host_elements(Access::Overwrite, Location::caller())?.as_mut()
        }))
    }

    /// See [`Slice::device`].
    #[track_caller]
    pub fn device(&self) -> Result<DeviceGuard<'_>> {
        self.0.device()
    }

    /// Reads and writes on the device.
    #[track_caller]
    #[inline]
    pub fn device_mut(self) -> Result<DeviceGuard<'a>> {
        DeviceGuard::new(self.0.view, Access::ReadWrite, Location::caller())
    }

    /// Writes on the device, without uploading the old contents. Elements that are left unwritten
    /// are zeros or earlier values of this memory.
    #[track_caller]
    #[inline]
    pub fn device_overwrite(self) -> Result<DeviceGuard<'a>> {
        DeviceGuard::new(self.0.view, Access::Overwrite, Location::caller())
    }

    /// As [`device_overwrite`](Self::device_overwrite), but new memory is not zeroed first.
    ///
    /// # Safety
    /// The caller writes every byte under the guard and reads none before that, or else
    /// [cancels](DeviceGuard::cancel) it. Until then, they may be another buffer's.
    #[track_caller]
    #[inline]
    pub unsafe fn device_write_whole(self) -> Result<DeviceGuard<'a>> {
        DeviceGuard::new(self.0.view, Access::Replace, Location::caller())
    }

    /// Takes the device copy as it is for the contents, and gives up what only the host has. This
    /// is for a caller who writes through an address that it kept. It calls no driver, and does
    /// nothing if the device has not used the memory.
    #[doc(hidden)]
    pub fn assume_written_on_device(self) {
        self.0.view.trust_device([self.0.view.range()]);
    }

    /// See [`Slice::to_vec`].
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.0.to_vec()
    }

    /// See [`Slice::copy_to_slice`].
    #[track_caller]
    pub fn copy_to_slice(&self, to: &mut [T]) -> Result<()> {
        self.0.copy_to_slice(to)
    }

    /// See [`Slice::prefetch`].
    #[track_caller]
    pub fn prefetch(&self, stream: &Stream) -> Result<()> {
        self.0.prefetch(stream)
    }

    /// See [`Slice::prefetch_host`].
    #[track_caller]
    pub fn prefetch_host(&self, stream: &Stream) -> Result<()> {
        self.0.prefetch_host(stream)
    }

    /// Sets every element to `value`, on the device where it can. No bytes move.
    #[track_caller]
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.0.view.fill(bytemuck::bytes_of(&value), Location::caller())
    }

    /// Fills it with copies of `pattern`, whose length divides its own.
    #[track_caller]
    pub fn fill_pattern(&mut self, pattern: &[T]) -> Result<()> {
        if pattern.is_empty() || !self.0.len.is_multiple_of(pattern.len()) {
            let (len, period) = (self.0.len, pattern.len());
            return Err(Error::invalid(format!(
                "cannot fill {len} elements with a pattern of {period}"
            )));
        }
        self.0.view.fill(bytemuck::cast_slice(pattern), Location::caller())
    }

    /// Copies `from`, which has the same length, into the host copy.
    #[track_caller]
    pub fn copy_from_slice(&mut self, from: &[T]) -> Result<()> {
        same_length(from.len(), self.0.len)?;
        if self.0.view.bytes == 0 {
            return Ok(());
        }
        self.0.view.write_host(bytemuck::cast_slice(from), Location::caller())
    }

    /// Copies `from`, which has the same length, straight to the device through bounded staging. No
    /// host copy is made or changed, and `from` is free again when this returns.
    #[track_caller]
    pub fn upload(&mut self, from: &[T]) -> Result<()> {
        same_length(from.len(), self.0.len)?;
        if self.0.view.bytes == 0 {
            return Ok(());
        }
        self.0.view.write_device(bytemuck::cast_slice(from), Location::caller())
    }

    /// Copies `from`, which has the same length and may be of any context or backend. Bytes that
    /// are current only on its device go from device to device.
    #[track_caller]
    pub fn copy_from<'b>(&mut self, from: impl Into<Slice<'b, T>>) -> Result<()> {
        let from = from.into();
        same_length(from.len, self.0.len)?;
        self.0.view.copy_from(&from.view, Location::caller())
    }
}

impl<'a, T: Pod> From<&Slice<'a, T>> for Slice<'a, T> {
    fn from(slice: &Slice<'a, T>) -> Self {
        *slice
    }
}

impl<'a, T: Pod> From<SliceMut<'a, T>> for Slice<'a, T> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        slice.0
    }
}

impl<'a, T: Pod> From<&'a SliceMut<'_, T>> for Slice<'a, T> {
    fn from(slice: &'a SliceMut<'_, T>) -> Self {
        slice.0
    }
}

impl<'a, T: Pod> From<&'a mut SliceMut<'_, T>> for SliceMut<'a, T> {
    fn from(slice: &'a mut SliceMut<'_, T>) -> Self {
        slice.reborrow()
    }
}

impl<T> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slice(bytes {:?} on {:?})", self.view.range(), self.view.context())
    }
}

impl<T> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SliceMut(bytes {:?} on {:?})", self.0.view.range(), self.0.view.context())
    }
}
