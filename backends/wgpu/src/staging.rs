//! A bounded ring of mappable buffers, through which transfers in one direction pass.
//!
//! A slot goes round three states. It is *free*; then *open*, while the batch being recorded puts
//! transfers in it; then *busy*, until that batch has run and wgpu has mapped the slot again.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::{Arc, OnceLock};

use polydev_core::vendor::{DeviceErrorKind, DeviceResult, Direction};
use wgpu::{BufferUsages, MapMode};

use crate::batch::Position;
use crate::driver::{Driver, Submission};

/// A size of slot, and how many of that size a ring may have.
#[derive(Clone, Copy)]
struct Class {
    bytes: usize,
    most: usize,
}

/// Many, so that a small transfer with a fence of its own seldom waits for the device.
const SMALL: Class = Class { bytes: 128 << 10, most: 16 };
/// One for the host to copy, one for the device, and one that is ready for whichever ends first.
const LARGE: Class = Class { bytes: 4 << 20, most: 3 };
/// Transfers that share a slot start on a cache line.
const ALIGNMENT: usize = 64;

/// The answer to a request for room.
pub(crate) enum Room {
    /// The open slot can take this many of the bytes, which is at least 4.
    Granted(usize),
    /// The open slot is too full. Submit the batch and ask again.
    Full,
    /// Every slot is busy. Wait for this submission and ask again.
    Busy(Submission),
}

/// Where downloaded bytes go.
pub(crate) enum Target {
    Host(NonNull<u8>),
    Ticks(Arc<OnceLock<u64>>),
}

// SAFETY: the caller of `Ring::download` lends the host memory to whichever thread reclaims it.
unsafe impl Send for Target {}

struct Delivery {
    offset: usize,
    bytes: usize,
    target: Target,
}

struct Slot {
    buffer: wgpu::Buffer,
    capacity: usize,
    used: usize,
    deliveries: Vec<Delivery>,
}

struct BusySlot {
    slot: Slot,
    submission: Submission,
    mapped: Arc<OnceLock<Result<(), wgpu::BufferAsyncError>>>,
}

pub(crate) struct Ring {
    direction: Direction,
    /// Mapped if the ring uploads, unmapped if it downloads.
    free: Vec<Slot>,
    open: Option<Slot>,
    busy: VecDeque<BusySlot>,
}

impl Ring {
    pub(crate) fn new(direction: Direction) -> Self {
        Self { direction, free: Vec::new(), open: None, busy: VecDeque::new() }
    }

    /// Asks for room for the start of a transfer of `bytes`.
    pub(crate) fn reserve(&mut self, driver: &Driver, bytes: usize) -> DeviceResult<Room> {
        let bytes = bytes.min(LARGE.bytes);
        if let Some(slot) = &self.open {
            let fits = bytes <= slot.capacity - slot.used;
            return Ok(if fits { Room::Granted(bytes) } else { Room::Full });
        }
        // A long download delivers one slot for each that it needs, as its wait for that slot ends.
        // Delivering several in a row would leave the device with nothing to copy.
        if self.direction == Direction::Upload || bytes <= SMALL.bytes {
            self.reclaim(driver, Submission::MAX)?;
        }
        if bytes > SMALL.bytes {
            match self.open_slot(driver, LARGE, bytes) {
                Err(error) if error.kind == DeviceErrorKind::OutOfMemory => {}
                room => return room,
            }
        }
        self.open_slot(driver, SMALL, bytes)
    }

    /// Opens a small slot even if the ring has its most, for a caller that may not wait.
    pub(crate) fn grow(&mut self, driver: &Driver) -> DeviceResult<()> {
        self.open = Some(self.new_slot(driver, SMALL)?);
        Ok(())
    }

    fn open_slot(&mut self, driver: &Driver, class: Class, bytes: usize) -> DeviceResult<Room> {
        let mut busy = self.busy.iter().filter(|busy| busy.slot.capacity == class.bytes);
        let oldest = busy.next().map(|busy| busy.submission);
        // The slot freed last is the likeliest to be in the CPU's cache.
        let free = self.free.iter().rposition(|slot| slot.capacity == class.bytes);
        let slot = match (free, oldest) {
            (Some(index), _) => self.free.remove(index),
            (None, Some(oldest)) if 1 + busy.count() >= class.most => {
                return Ok(Room::Busy(oldest));
            }
            (None, _) => match self.new_slot(driver, class) {
                Ok(slot) => slot,
                Err(error) => return oldest.map(Room::Busy).ok_or(error),
            },
        };
        self.open = Some(slot);
        Ok(Room::Granted(bytes.min(class.bytes)))
    }

    fn new_slot(&self, driver: &Driver, class: Class) -> DeviceResult<Slot> {
        let usage = match self.direction {
            Direction::Upload => BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC,
            Direction::Download => BufferUsages::MAP_READ | BufferUsages::COPY_DST,
        };
        let buffer = driver.buffer(class.bytes, usage)?;
        Ok(Slot { buffer, capacity: class.bytes, used: 0, deliveries: Vec::new() })
    }

    /// Uses up `bytes` of the room that was granted, and returns their slot and offset.
    fn take(&mut self, bytes: usize) -> (&mut Slot, usize) {
        let slot = self.open.as_mut().expect("room was granted, so a slot is open");
        let offset = slot.used;
        slot.used += bytes.next_multiple_of(ALIGNMENT);
        (slot, offset)
    }

    /// Puts `bytes` in the room that was granted, and returns where the device finds them.
    pub(crate) fn upload(&mut self, driver: &Driver, bytes: &[u8]) -> DeviceResult<Position> {
        let (slot, offset) = self.take(bytes.len());
        let view = slot.buffer.get_mapped_range_mut(offset as u64..(offset + bytes.len()) as u64);
        view.map_err(|error| driver.lose(error))?.copy_from_slice(bytes);
        Ok(Position::new(&slot.buffer, offset))
    }

    /// Returns where in the granted room the device must put `bytes` for them to reach `target`.
    ///
    /// # Safety
    /// Host memory stays valid and unused until the slot is reclaimed, or the device is lost.
    pub(crate) unsafe fn download(&mut self, target: Target, bytes: usize) -> Position {
        let (slot, offset) = self.take(bytes);
        slot.deliveries.push(Delivery { offset, bytes, target });
        Position::new(&slot.buffer, offset)
    }

    /// What must happen before the `bytes` at `host` hold what was downloaded to them.
    pub(crate) fn owed_to(&self, host: NonNull<u8>, bytes: usize) -> Option<Room> {
        let owes = |slot: &Slot| slot.deliveries.iter().any(|owed| owed.overlaps(host, bytes));
        if self.open.as_ref().is_some_and(owes) {
            return Some(Room::Full);
        }
        self.busy.iter().rfind(|busy| owes(&busy.slot)).map(|busy| Room::Busy(busy.submission))
    }

    pub(crate) fn before_submit(&self) {
        if let (Some(slot), Direction::Upload) = (&self.open, self.direction) {
            slot.buffer.unmap();
        }
    }

    pub(crate) fn after_submit(&mut self, submission: Submission) {
        let Some(slot) = self.open.take() else { return };
        let (mode, bytes) = match self.direction {
            Direction::Upload => (MapMode::Write, slot.capacity),
            Direction::Download => (MapMode::Read, slot.used),
        };
        let mapped = Arc::new(OnceLock::new());
        let report = Arc::clone(&mapped);
        slot.buffer.map_async(mode, ..bytes as u64, move |result| _ = report.set(result));
        self.busy.push_back(BusySlot { slot, submission, mapped });
    }

    /// The submission that the oldest busy slot belongs to.
    pub(crate) fn oldest(&self) -> Option<Submission> {
        self.busy.front().map(|busy| busy.submission)
    }

    /// Frees the slots up to `last` that wgpu has mapped again, and delivers their downloads in order.
    pub(crate) fn reclaim(&mut self, driver: &Driver, last: Submission) -> DeviceResult<()> {
        driver.alive()?;
        let is_due = |busy: &mut BusySlot| busy.submission <= last && busy.mapped.get().is_some();
        while let Some(busy) = self.busy.pop_front_if(is_due) {
            if let Some(Err(error)) = busy.mapped.get() {
                return Err(driver.lose(error));
            }
            let mut slot = busy.slot;
            if self.direction == Direction::Download {
                slot.deliver().map_err(|error| driver.lose(error))?;
            }
            self.free.push(Slot { used: 0, ..slot });
        }
        Ok(())
    }

    pub(crate) fn held_bytes(&self) -> usize {
        let busy = self.busy.iter().map(|busy| &busy.slot);
        self.free.iter().chain(&self.open).chain(busy).map(|slot| slot.capacity).sum()
    }

    pub(crate) fn trim(&mut self, driver: &Driver) {
        if self.reclaim(driver, Submission::MAX).is_err() {
            *self = Self::new(self.direction);
        }
        self.free.clear();
    }
}

impl Slot {
    fn deliver(&mut self) -> Result<(), wgpu::MapRangeError> {
        let view = self.buffer.get_mapped_range(..self.used as u64)?;
        for Delivery { offset, bytes, target } in self.deliveries.drain(..) {
            let from = &view[offset..][..bytes];
            match target {
                // SAFETY: the caller of `Ring::download` vouches for the memory until now.
                Target::Host(to) => unsafe { to.as_ptr().copy_from(from.as_ptr(), bytes) },
                Target::Ticks(ticks) => {
                    _ = ticks.set(u64::from_le_bytes(std::array::from_fn(|index| from[index])));
                }
            }
        }
        drop(view);
        self.buffer.unmap();
        Ok(())
    }
}

impl Delivery {
    fn overlaps(&self, host: NonNull<u8>, bytes: usize) -> bool {
        let Target::Host(own) = self.target else { return false };
        let (own, other) = (own.addr().get(), host.addr().get());
        own < other + bytes && other < own + self.bytes
    }
}
