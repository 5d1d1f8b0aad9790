//! Readings of the device's clock. Each comes to the host as a download of 8 bytes.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use polydev_core::vendor::DeviceResult;
use wgpu::BufferUsages;

use crate::batch::{Command, Position};
use crate::driver::{Driver, invalid, unsupported};
use crate::probe;
use crate::queue::BatchedQueue;
use crate::staging::{Room, Target};

const BYTES: usize = wgpu::QUERY_SIZE as usize;

/// Holds the clock's ticks once a later fence has been waited for.
pub(crate) struct Timestamp(Arc<OnceLock<u64>>);

/// One query serves every reading, since each is copied out before the next is taken.
#[derive(Clone)]
pub(crate) struct Clock {
    query: wgpu::QuerySet,
    resolved: wgpu::Buffer,
}

impl Clock {
    fn new(driver: &Driver) -> DeviceResult<Self> {
        if !driver.device.features().contains(probe::TIMESTAMPS) {
            return Err(unsupported("the device lacks wgpu's timestamp queries inside encoders"));
        }
        let one =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 1 };
        Ok(Self {
            query: driver.checked(|device| device.create_query_set(&one))?,
            resolved: driver.buffer(BYTES, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC)?,
        })
    }
}

pub(crate) fn enqueue(queue: &BatchedQueue) -> DeviceResult<Timestamp> {
    queue.record(|state, driver| {
        let Clock { query, resolved } = match &mut state.clock {
            Some(clock) => clock.clone(),
            empty => empty.insert(Clock::new(driver)?).clone(),
        };
        loop {
            match state.downloads.reserve(driver, BYTES)? {
                Room::Granted(_) => break,
                Room::Full => state.submit(driver)?,
                Room::Busy(_) => state.downloads.grow(driver)?,
            }
        }
        let ticks = Arc::default();
        // SAFETY: the target is not a caller's memory.
        let to = unsafe { state.downloads.download(Target::Ticks(Arc::clone(&ticks)), BYTES) };
        let from = Position::new(&resolved, 0);
        state.batch.commands.extend([
            Command::Timestamp { query, to: resolved },
            Command::Copy { to, from, bytes: BYTES },
        ]);
        Ok(Timestamp(ticks))
    })
}

pub(crate) fn elapsed(
    driver: &Driver,
    start: &Timestamp,
    end: &Timestamp,
) -> DeviceResult<Duration> {
    let (start, end) = (start.0.get().zip(end.0.get()))
        .ok_or_else(|| invalid("no fence after the timestamp has been waited for"))?;
    let nanoseconds_per_tick = f64::from(driver.queue.get_timestamp_period());
    Ok(Duration::from_nanos((end.saturating_sub(*start) as f64 * nanoseconds_per_tick) as u64))
}
