//! Synced memory as C shares it: with no borrow checker, and with addresses that outlast a call.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, TryLockError};

use polydev::{Addressing, DeviceGuard, Slice, SliceMut, SyncedMemory};

use crate::context::Context;
use crate::legacy;
use crate::registry::{self, Object, Side};
use crate::status::{Failure, POLYDEV_ERROR_BUSY, POLYDEV_ERROR_DEVICE_LOST, Result};
use crate::stream::Stream;

/// What an access does to its bytes.
pub type Access = u32;

/// Reads them.
pub const POLYDEV_READ: Access = 1;
/// Writes all of them. Their old contents are not fetched.
pub const POLYDEV_OVERWRITE: Access = 2;
/// Reads and writes them.
pub const POLYDEV_READ_WRITE: Access = 3;
/// As `POLYDEV_OVERWRITE`, but new device memory is not zeroed first, so it may hold another
/// memory's bytes. The caller promises to write every byte, and to read none before that.
pub const POLYDEV_WRITE_WHOLE: Access = 5;

/// Bytes with a copy on the host and one on a device, kept coherent. They start as zeros.
pub struct Memory {
    /// Nobody waits to write this, so one launch can read it any number of times.
    synced: RwLock<SyncedMemory<u8>>,
    exports: Mutex<Vec<Exported>>,
    host: Given,
    device: Given,
    /// Where the registry has the device copy's token, or 0.
    token: AtomicUsize,
    /// Whether the core knows that the caller's own work may read, and write, the device copy.
    watched: [AtomicBool; 2],
    /// Only CUDA's device addresses can be told from the host's and used by the caller.
    pub(crate) has_addresses: bool,
    pub(crate) context_handle: usize,
    pub(crate) handle: AtomicUsize,
    /// Whether it is freed by its address, and not by its handle.
    pub(crate) bare: bool,
    /// Whether its device copy is a DLPack producer's, who works on CUDA's legacy stream.
    pub(crate) has_producer: bool,
}

/// What an open export covers.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Exported {
    pub(crate) side: Side,
    pub(crate) bytes: Range<usize>,
    pub(crate) writes: bool,
}

/// What has been given out of one copy.
#[derive(Default)]
struct Given {
    /// Where the registry has it, or 0.
    start: AtomicUsize,
    lent: AtomicBool,
}

impl Object for Memory {
    const NAME: &str = "polydev_memory";
}

impl Memory {
    pub(crate) fn new(handle: *const Context, synced: SyncedMemory<u8>) -> Self {
        Self {
            has_addresses: synced.context().info().addressing == Addressing::Cuda,
            synced: RwLock::new(synced),
            exports: Mutex::default(),
            host: Given::default(),
            device: Given::default(),
            token: AtomicUsize::new(0),
            watched: Default::default(),
            context_handle: handle.addr(),
            handle: AtomicUsize::new(0),
            bare: false,
            has_producer: false,
        }
    }

    /// Gives it a handle.
    pub(crate) fn publish(self: Arc<Self>) -> *mut Self {
        let handle = registry::insert(self.clone());
        self.handle.store(handle.addr(), Relaxed);
        handle
    }

    #[inline]
    pub(crate) fn in_use(&self) -> InUse<'_> {
        let synced = self.synced.read().unwrap_or_else(PoisonError::into_inner);
        InUse { memory: self, synced, side: None }
    }

    /// For a call that uses only the copy on `side`.
    #[inline]
    pub(crate) fn in_use_on(&self, side: Side) -> InUse<'_> {
        InUse { side: Some(side), ..self.in_use() }
    }

    /// Runs a change that needs the memory to itself.
    pub(crate) fn exclusively<R>(
        &self,
        change: impl FnOnce(&mut SyncedMemory<u8>) -> polydev::Result<R>,
    ) -> Result<R> {
        let mut synced = match self.synced.try_write() {
            Ok(synced) => synced,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                return Err(Failure::new(POLYDEV_ERROR_BUSY, "another call is using the memory"));
            }
        };
        self.check_exports(&(0..usize::MAX), true, None)?;
        self.follow_producer(&synced)?;
        Ok(change(&mut synced)?)
    }

    pub(crate) fn exports(&self) -> MutexGuard<'_, Vec<Exported>> {
        self.exports.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An export's holder uses its bytes unseen, so a copy on the other side could go stale. An
    /// access that is sure to stay on one `side` shares them safely with the exports there.
    #[inline]
    fn check_exports(&self, range: &Range<usize>, writes: bool, side: Option<Side>) -> Result {
        let conflicts = |it: &&Exported| {
            let overlaps = it.bytes.start.max(range.start) < it.bytes.end.min(range.end);
            overlaps && (writes || it.writes) && Some(it.side) != side
        };
        match self.exports().iter().find(conflicts) {
            None => Ok(()),
            Some(Exported { bytes, .. }) => Err(Failure::new(
                POLYDEV_ERROR_BUSY,
                format!("bytes {bytes:?} of the memory are exported; release the export first"),
            )),
        }
    }

    pub(crate) fn is_lent(&self, side: Side) -> bool {
        self.given(side).lent.load(Relaxed)
    }

    fn given(&self, side: Side) -> &Given {
        if side == Side::Host { &self.host } else { &self.device }
    }

    /// Notes that a caller's memory has replaced the copy on `side`.
    pub(crate) fn replaced(&self, side: Side) {
        self.given(side).lent.store(true, Relaxed);
        self.disclaim(&self.given(side).start);
    }

    /// Frees the host copy, unless it is the device's too, and forgets its address.
    pub(crate) fn drop_host_copy(&self) -> Result {
        self.exclusively(|synced| {
            synced.drop_host_copy()?;
            if !synced.has_host_copy() {
                self.host.lent.store(false, Relaxed);
                self.disclaim(&self.host.start);
            }
            Ok(())
        })
    }

    fn disclaim(&self, start: &AtomicUsize) {
        let start = start.swap(0, Relaxed);
        if start != 0 {
            registry::write().disclaim(start, self);
        }
    }

    /// Makes the copy at `start` known to pointer queries, and returns the start that holds.
    #[inline]
    pub(crate) fn claim(self: &Arc<Self>, side: Side, start: usize, bytes: usize) -> usize {
        let given = self.given(side);
        if given.start.load(Acquire) == 0 {
            let (mut registry, lent) = (registry::write(), given.lent.load(Relaxed));
            if given.start.load(Acquire) == 0 {
                if !registry.claim(start..start + bytes, self, side, lent) {
                    return start;
                }
                given.start.store(start, Release);
            }
        }
        given.start.load(Acquire)
    }

    /// Whether the caller has the device copy's real address.
    pub(crate) fn has_given_address(&self) -> bool {
        self.device.start.load(Acquire) != 0
    }

    /// A device pointer to the first of its `bytes`, which is the same for as long as it lives.
    #[inline]
    pub(crate) fn token(self: &Arc<Self>, bytes: usize) -> Result<usize> {
        if self.token.load(Acquire) == 0 {
            let mut registry = registry::write();
            if self.token.load(Acquire) == 0 {
                self.token.store(registry.new_token(self, bytes)?, Release);
            }
        }
        Ok(self.token.load(Acquire))
    }

    /// Readies the bytes on the host, and gives their address. No bytes have the address null.
    #[inline]
    pub(crate) fn host_address(
        self: &Arc<Self>,
        offset: usize,
        bytes: usize,
        access: Access,
    ) -> Result<*mut u8> {
        let in_use = self.in_use_on(Side::Host);
        let address = match checked(access)? {
            POLYDEV_READ => in_use.read(offset, bytes, None)?.host()?.as_ptr().cast_mut(),
            POLYDEV_READ_WRITE => in_use.write(offset, bytes, None)?.host_mut()?.as_mut_ptr(),
            _ => in_use.write(offset, bytes, None)?.host_overwrite()?.as_mut_ptr(),
        };
        if bytes == 0 {
            return Ok(std::ptr::null_mut());
        }
        if self.host.start.load(Acquire) == 0 {
            in_use.synced.keep_on_host();
            self.claim(Side::Host, address.addr() - offset, in_use.synced.capacity());
        }
        Ok(address)
    }

    /// Readies the bytes for work on the default stream, and gives their address or token.
    pub(crate) fn device_address(
        self: &Arc<Self>,
        offset: usize,
        bytes: usize,
        access: Access,
    ) -> Result<usize> {
        let in_use = self.in_use_on(Side::Device);
        let guard = in_use.device(offset, bytes, access, None)?;
        if bytes == 0 {
            return Ok(0);
        }
        let (capacity, watched) =
            (in_use.synced.capacity(), &self.watched[usize::from(access != POLYDEV_READ)]);
        let start = match self.has_addresses {
            true => self.device_start(&in_use.synced, &guard, offset, watched.load(Relaxed)),
            false => self.token(capacity),
        };
        let start = match start {
            Ok(token) if !self.has_addresses => return Ok(token + offset),
            Ok(start) => start,
            Err(failure) => {
                guard.cancel();
                return Err(failure);
            }
        };
        if !watched.swap(true, Relaxed) {
            // While a guard is out, each later access comes after all of its stream's work.
            std::mem::forget(guard);
        }
        Ok(self.claim(Side::Device, start, capacity) + offset)
    }

    /// The real address of the whole device copy, whose bytes at `offset` are under `guard`.
    fn device_start(
        &self,
        synced: &SyncedMemory<u8>,
        guard: &DeviceGuard<'_>,
        offset: usize,
        is_watched: bool,
    ) -> Result<usize> {
        if self.has_producer {
            legacy::join(synced.context())?;
        }
        let start = self.device.start.load(Acquire);
        if start != 0 && is_watched {
            return Ok(start);
        }
        synced.keep_on_device();
        // SAFETY: the header tells the caller to work on the default stream.
        let address = unsafe { guard.native() }?.address();
        Ok(address.ok_or_else(|| Failure::unsupported("it has no address"))? as usize - offset)
    }

    /// Puts the default stream after a producer that has asked for its bytes since the import.
    #[inline]
    fn follow_producer(&self, synced: &SyncedMemory<u8>) -> Result {
        if self.has_producer && self.watched.iter().any(|watched| watched.load(Relaxed)) {
            return legacy::join(synced.context()).or_else(|failure| match failure.status {
                // What is current on the host can still be read, and the rest fails by itself.
                POLYDEV_ERROR_DEVICE_LOST => Ok(()),
                _ => Err(failure),
            });
        }
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // On a failure, the producer's deleter is left to order itself after the producer's work.
        let _ = self.follow_producer(&self.in_use().synced);
        for start in [&self.host.start, &self.device.start, &self.token] {
            self.disclaim(start);
        }
    }
}

/// A memory during one call.
pub(crate) struct InUse<'a> {
    memory: &'a Memory,
    pub(crate) synced: RwLockReadGuard<'a, SyncedMemory<u8>>,
    side: Option<Side>,
}

impl InUse<'_> {
    #[inline]
    pub(crate) fn read<'a>(
        &'a self,
        offset: usize,
        bytes: usize,
        stream: Option<&'a Stream>,
    ) -> Result<Slice<'a, u8>> {
        let range = range(offset, bytes)?;
        self.memory.check_exports(&range, false, self.side)?;
        self.memory.follow_producer(&self.synced)?;
        let slice = self.synced.slice(range)?;
        Ok(stream.map_or(slice, |stream| slice.on(&stream.0)))
    }

    #[inline]
    pub(crate) fn write<'a>(
        &'a self,
        offset: usize,
        bytes: usize,
        stream: Option<&'a Stream>,
    ) -> Result<SliceMut<'a, u8>> {
        let range = range(offset, bytes)?;
        self.memory.check_exports(&range, true, self.side)?;
        self.memory.follow_producer(&self.synced)?;
        // SAFETY: the header forbids two threads to use the same bytes if either writes them.
        let slice = unsafe { self.synced.slice_mut_unchecked(range) }?;
        Ok(if let Some(stream) = stream { slice.on(&stream.0) } else { slice })
    }

    pub(crate) fn device<'a>(
        &'a self,
        offset: usize,
        bytes: usize,
        access: Access,
        stream: Option<&'a Stream>,
    ) -> Result<DeviceGuard<'a>> {
        Ok(match checked(access)? {
            POLYDEV_READ => self.read(offset, bytes, stream)?.device()?,
            POLYDEV_OVERWRITE => self.write(offset, bytes, stream)?.device_overwrite()?,
            // SAFETY: the header asks the caller for the same promise.
            POLYDEV_WRITE_WHOLE => unsafe {
                self.write(offset, bytes, stream)?.device_write_whole()?
            },
            _ => self.write(offset, bytes, stream)?.device_mut()?,
        })
    }
}

#[inline]
pub(crate) fn range(offset: usize, bytes: usize) -> Result<Range<usize>> {
    let overflow = || Failure::invalid(format!("{bytes} bytes at the offset {offset} overflow"));
    Ok(offset..offset.checked_add(bytes).ok_or_else(overflow)?)
}

#[inline]
pub(crate) fn checked(access: Access) -> Result<Access> {
    match access {
        POLYDEV_READ | POLYDEV_OVERWRITE | POLYDEV_READ_WRITE | POLYDEV_WRITE_WHOLE => Ok(access),
        _ => Err(Failure::invalid(format!(
            "the access {access} is not POLYDEV_READ, _OVERWRITE, _READ_WRITE or _WRITE_WHOLE"
        ))),
    }
}
