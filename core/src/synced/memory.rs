//! The owner of synced memory: making it, sizing it, and the accessors for the whole of it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::panic::Location;

use bytemuck::Pod;

use super::cell::OwnedCell;
use super::view::View;
use super::{DeviceGuard, Head, HostGuard, HostGuardMut, Slice, SliceMut};
use crate::queue::QueueId;
use crate::{Context, Error, Result, Stream};

/// An array with a copy on the host and one on a device, kept coherent.
///
/// It reads as zeros until it is written, and allocates each copy at its first use. Ask for the
/// access that you need; only the bytes that are stale on that side move.
///
/// | | read | read and write | write all, without fetching |
/// |---|---|---|---|
/// | host | [`host`](Self::host) | [`host_mut`](Self::host_mut) | [`host_overwrite`](Self::host_overwrite) |
/// | device | [`device`](Self::device) | [`device_mut`](Self::device_mut) | [`device_overwrite`](Self::device_overwrite) |
///
/// ```
/// use polydev::{Head, SyncedMemory};
///
/// let ctx = polydev::open("host")?;
/// let mut x = SyncedMemory::<u32>::new(&ctx, 4)?;
/// x.slice_mut(1..3)?.host_mut()?.fill(7);
/// assert_eq!(x.head(), Head::Host);
/// x.device()?;
/// assert_eq!(x.head(), Head::Synced);
/// assert_eq!(x.to_vec()?, [0, 7, 7, 0]);
/// # Ok::<(), polydev::Error>(())
/// ```
///
#[doc = include_str!("borrows.md")]
pub struct SyncedMemory<T> {
    pub(super) cell: OwnedCell,
    len: usize,
    capacity: usize,
    elements: PhantomData<fn() -> T>,
}

/// The size of `len` elements, if memory can be that large.
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    let size = size_of::<T>();
    len.checked_mul(size).filter(|&bytes| bytes <= isize::MAX as usize).ok_or_else(|| {
        Error::invalid(format!(
            "a length of {len} elements of {size} bytes overflows the address space"
        ))
    })
}

impl<T: Pod> SyncedMemory<T> {
    /// `len` zeros. Nothing is allocated yet.
    pub fn new(context: &Context, len: usize) -> Result<Self> {
        Self::sized(context, len, len)
    }

    /// Empty memory that can grow to `capacity` elements without moving.
    pub fn with_capacity(context: &Context, capacity: usize) -> Result<Self> {
        Self::sized(context, 0, capacity)
    }

    pub(super) fn sized(context: &Context, len: usize, capacity: usize) -> Result<Self> {
        context.driver().check_process()?;
        let bytes = bytes_of::<T>(capacity)?;
        let cell = OwnedCell::new(context, len * size_of::<T>(), bytes, align_of::<T>());
        Ok(Self { cell, len, capacity, elements: PhantomData })
    }

    /// `len` zeros whose host copy is pinned, for the fastest transfers. Where it cannot be, it is
    /// pageable, and a degradation is recorded.
    #[track_caller]
    pub fn pinned(context: &Context, len: usize) -> Result<Self> {
        let memory = Self::new(context, len)?;
        if memory.view().bytes > 0 {
            let (cell, at) = (&*memory.cell, Location::caller());
            cell.on_lane(&mut *cell.lock()?, QueueId::DEFAULT, at, |state, lane| {
                state.allocate_pinned_host(context, lane)
            })?;
        }
        Ok(memory)
    }

    /// A copy of `elements`.
    #[track_caller]
    pub fn from_slice(context: &Context, elements: &[T]) -> Result<Self> {
        let mut memory = Self::new(context, elements.len())?;
        memory.copy_from_slice(elements)?;
        Ok(memory)
    }

    /// The context that it belongs to.
    pub fn context(&self) -> &Context {
        &self.cell.context
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The most elements that it can be resized to.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Where it is current.
    pub fn head(&self) -> Head {
        self.cell.lock().map_or(Head::Uninitialized, |contents| contents.coherence.head())
    }

    /// Whether its host copy is pinned: what it got, and not what was asked for.
    pub fn is_pinned(&self) -> bool {
        self.cell
            .lock()
            .is_ok_and(|contents| contents.host.as_ref().is_some_and(|host| host.is_pinned()))
    }

    /// Names it in the timeline.
    pub fn set_name(&mut self, name: &str) {
        if let Ok(mut contents) = self.cell.lock() {
            contents.name = Some(name.into());
        }
    }

    /// Keeps its device copy from ever being spilled, so that its device address stays fixed.
    pub fn keep_on_device(&self) {
        if let Ok(mut contents) = self.cell.lock() {
            contents.resident = true;
            contents.device.iter_mut().for_each(|device| device.count_as_spillable(false));
            self.cell.forget_idle(&mut contents);
        }
    }

    /// Says that the caller keeps the host copy's address beyond its guards, as a C program does.
    /// The host copy is then freed only after the caller's own work on the context's streams.
    #[doc(hidden)]
    pub fn keep_on_host(&self) {
        if let Ok(mut contents) = self.cell.lock() {
            contents.exposure.host_is_known = true;
        }
    }

    /// Changes the length, within the capacity. New elements are zeros, and no bytes move.
    #[track_caller]
    pub fn resize(&mut self, len: usize) -> Result<()> {
        let contents = self.cell.lock()?;
        let untouched = contents.host.is_none() && contents.device.is_none();
        drop(contents);
        let at = Location::caller();
        self.set_len(len, |added| if untouched { Ok(()) } else { added.0.view.fill(&[0], at) })
    }

    /// Appends a row of any length, within the capacity.
    #[track_caller]
    pub fn extend_from_slice(&mut self, row: &[T]) -> Result<()> {
        let (len, at) = (self.len.saturating_add(row.len()), Location::caller());
        self.set_len(len, |added| match added.0.view.bytes {
            0 => Ok(()),
            _ => added.0.view.write_host(bytemuck::cast_slice(row), at),
        })
    }

    fn set_len(
        &mut self,
        len: usize,
        write: impl FnOnce(SliceMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let (old, capacity) = (self.len, self.capacity);
        if len > capacity {
            return Err(Error::invalid(format!(
                "a length of {len} is beyond the capacity of {capacity} elements; make larger memory"
            )));
        }
        self.store_len(len)?;
        let written = if len > old { self.slice_mut(old..).and_then(write) } else { Ok(()) };
        written.or_else(|error| self.store_len(old).and(Err(error)))
    }

    fn store_len(&mut self, len: usize) -> Result<()> {
        let (mut contents, bytes) = (self.cell.lock()?, len * size_of::<T>());
        contents.len = bytes;
        contents.coherence.truncate(bytes);
        self.len = len;
        Ok(())
    }

    #[inline]
    pub(super) fn view(&self) -> View<'_> {
        View { cell: &self.cell, start: 0, bytes: self.len * size_of::<T>(), stream: None }
    }

    #[inline]
    fn all(&self) -> Slice<'_, T> {
        Slice::new(self.view(), self.len)
    }

    #[inline]
    fn all_mut(&mut self) -> SliceMut<'_, T> {
        SliceMut::new(self.all())
    }

    /// A part of it, to read.
    #[inline]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.all().slice(range)
    }

    /// A part of it, to write.
    #[inline]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.all_mut().slice_mut(range)
    }

    /// A part of it, to write, through a shared borrow. This is for bindings to languages that
    /// have no borrow checker.
    ///
    /// # Safety
    /// While the view or a guard from it is in use, no other view or guard of these elements is.
    /// The one exception is the arguments of a single launch, which may overlap.
    pub unsafe fn slice_mut_unchecked(
        &self,
        range: impl RangeBounds<usize>,
    ) -> Result<SliceMut<'_, T>> {
        self.slice(range).map(SliceMut::new)
    }

    /// See [`SliceMut::split_at_mut`].
    pub fn split_at_mut(&mut self, mid: usize) -> Result<(SliceMut<'_, T>, SliceMut<'_, T>)> {
        self.all_mut().split_at_mut(mid)
    }

    /// Reads on the host. See [`Slice::host`].
    #[track_caller]
    #[inline]
    pub fn host(&self) -> Result<HostGuard<'_, T>> {
        self.all().host()
    }

    /// Reads on the host, without blocking. See [`Slice::host_async`].
    #[track_caller]
    pub fn host_async(&self) -> impl Future<Output = Result<HostGuard<'_, T>>> {
        self.all().host_async()
    }

    /// Reads and writes on the host. See [`SliceMut::host_mut`].
    #[track_caller]
    #[inline]
    pub fn host_mut(&mut self) -> Result<HostGuardMut<'_, T>> {
        self.all_mut().host_mut()
    }

    /// Writes on the host, without fetching the old contents. See [`SliceMut::host_overwrite`].
    #[track_caller]
    #[inline]
    pub fn host_overwrite(&mut self) -> Result<HostGuardMut<'_, T>> {
        self.all_mut().host_overwrite()
    }

    /// Reads on the device. See [`Slice::device`].
    #[track_caller]
    #[inline]
    pub fn device(&self) -> Result<DeviceGuard<'_>> {
        self.all().device()
    }

    /// Reads and writes on the device. See [`SliceMut::device_mut`].
    #[track_caller]
    #[inline]
    pub fn device_mut(&mut self) -> Result<DeviceGuard<'_>> {
        self.all_mut().device_mut()
    }

    /// Writes on the device, without uploading the old contents. See [`SliceMut::device_overwrite`].
    #[track_caller]
    #[inline]
    pub fn device_overwrite(&mut self) -> Result<DeviceGuard<'_>> {
        self.all_mut().device_overwrite()
    }

    /// The elements in a new vector. See [`Slice::to_vec`].
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.all().to_vec()
    }

    /// Copies the elements out. See [`Slice::copy_to_slice`].
    #[track_caller]
    pub fn copy_to_slice(&self, to: &mut [T]) -> Result<()> {
        self.all().copy_to_slice(to)
    }

    /// Starts the upload on `stream`. See [`Slice::prefetch`].
    #[track_caller]
    pub fn prefetch(&self, stream: &Stream) -> Result<()> {
        self.all().prefetch(stream)
    }

    /// Starts the download on `stream`. See [`Slice::prefetch_host`].
    #[track_caller]
    pub fn prefetch_host(&self, stream: &Stream) -> Result<()> {
        self.all().prefetch_host(stream)
    }

    /// Sets every element. See [`SliceMut::fill`].
    #[track_caller]
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.all_mut().fill(value)
    }

    /// Copies elements in. See [`SliceMut::copy_from_slice`].
    #[track_caller]
    pub fn copy_from_slice(&mut self, from: &[T]) -> Result<()> {
        self.all_mut().copy_from_slice(from)
    }

    /// Copies from memory of any context. See [`SliceMut::copy_from`].
    #[track_caller]
    pub fn copy_from<'a>(&mut self, from: impl Into<Slice<'a, T>>) -> Result<()> {
        self.all_mut().copy_from(from)
    }
}

impl<'a, T: Pod> From<&'a SyncedMemory<T>> for Slice<'a, T> {
    #[inline]
    fn from(memory: &'a SyncedMemory<T>) -> Self {
        memory.all()
    }
}

impl<'a, T: Pod> From<&'a mut SyncedMemory<T>> for SliceMut<'a, T> {
    #[inline]
    fn from(memory: &'a mut SyncedMemory<T>) -> Self {
        memory.all_mut()
    }
}

impl<T: Pod> fmt::Debug for SyncedMemory<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SyncedMemory")
            .field("len", &self.len)
            .field("head", &self.head())
            .field("context", self.context())
            .finish()
    }
}
