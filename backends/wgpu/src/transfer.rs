//! Uploads and downloads, a staging slot at a time.
//!
//! The device copies one piece while the host copies the next. Both directions are commands in the
//! batch, since `Queue::write_buffer` would overtake the commands before it.

use std::ptr::NonNull;
use std::time::Instant;

use polydev_core::vendor::{DeviceResult, Direction, Transfer};

use crate::batch::{Command, Position};
use crate::driver::Driver;
use crate::memory;
use crate::queue::{BatchedQueue, State};
use crate::staging::{Room, Target};

/// # Safety
/// As for `Device::transfer`.
pub(crate) unsafe fn enqueue(queue: &BatchedQueue, transfer: Transfer<'_>) -> DeviceResult<()> {
    let Transfer { direction, timeout, .. } = transfer;
    let device = memory::start(transfer.device)?;
    let mut done = 0;
    let mut stalled_since = None;
    while done < transfer.device.bytes {
        let left = transfer.device.bytes - done;
        // SAFETY: this is the rest of the host memory that the caller vouches for.
        let room = queue.record(|state, driver| unsafe {
            add_piece(state, driver, direction, device.plus(done), transfer.host.add(done), left)
        });
        // A call that fails must have queued nothing, and pieces cannot be taken back.
        match room.map_err(|error| if done == 0 { error } else { queue.driver.lose(error) })? {
            Room::Granted(bytes) => (done, stalled_since) = (done + bytes, None),
            Room::Full => {}
            Room::Busy(submission) => {
                let waited = stalled_since.get_or_insert_with(Instant::now).elapsed();
                if waited > timeout || !queue.wait(submission, timeout - waited)? {
                    let reason = format!("a transfer waited {timeout:?} for earlier work");
                    return Err(queue.driver.lose(reason));
                }
            }
        }
    }
    Ok(())
}

/// Adds as much of a transfer as one slot takes, or submits the batch if its slot is full.
///
/// # Safety
/// As for `Device::transfer`, of the `bytes` at `host`.
unsafe fn add_piece(
    state: &mut State,
    driver: &Driver,
    direction: Direction,
    device: Position,
    host: NonNull<u8>,
    bytes: usize,
) -> DeviceResult<Room> {
    let room = match direction {
        // An upload reads the host at once, so an earlier download to there must arrive first.
        Direction::Upload => match state.downloads.owed_to(host, bytes) {
            Some(obstacle) => obstacle,
            None => state.uploads.reserve(driver, bytes)?,
        },
        Direction::Download => state.downloads.reserve(driver, bytes)?,
    };
    match (&room, direction) {
        (&Room::Granted(bytes), Direction::Upload) => {
            // SAFETY: the caller vouches for at least these bytes, and no download is owed to them.
            let data = unsafe { NonNull::slice_from_raw_parts(host, bytes).as_ref() };
            let from = state.uploads.upload(driver, data)?;
            state.batch.commands.push(Command::Copy { to: device, from, bytes });
        }
        (&Room::Granted(bytes), Direction::Download) => {
            // SAFETY: the caller keeps the memory until a wait succeeds, which reclaims the slot.
            let to = unsafe { state.downloads.download(Target::Host(host), bytes) };
            state.batch.commands.push(Command::Copy { to, from: device, bytes });
        }
        (Room::Full, _) => state.submit(driver)?,
        (Room::Busy(_), _) => {}
    }
    Ok(room)
}
