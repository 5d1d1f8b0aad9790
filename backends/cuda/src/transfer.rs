//! Copies and fills.

use cudarc::driver::sys::CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
use polydev_core::vendor::{
    DeviceError, DeviceErrorKind, DeviceResult, Direction, Region, Transfer,
};

use crate::context::{Context, call_in};
use crate::driver::call;
use crate::error;
use crate::memory::{is_page_locked, start};
use crate::queue::Stream;

/// The driver takes a pageable upload of up to this size without waiting for the stream.
const INLINE_UPLOAD_BYTES: usize = 64 << 10;

/// # Safety
/// As for `Device::transfer`.
pub(crate) unsafe fn host(stream: &Stream, transfer: Transfer<'_>) -> DeviceResult<()> {
    let (driver, raw) = (stream.context.driver, stream.raw.0);
    let (device, bytes) = (start(transfer.device)?, transfer.device.bytes);
    let _current = stream.context.enter()?;

    // A pageable copy blocks in the driver until earlier work ends, with no timeout.
    let inline = transfer.direction == Direction::Upload && bytes <= INLINE_UPLOAD_BYTES;
    if !inline && !is_page_locked(driver, transfer.host)? {
        stream.drain(transfer.timeout)?;
    }
    let host = transfer.host.as_ptr().cast();
    // SAFETY: the caller keeps both ends valid until the copy has finished.
    unsafe {
        match transfer.direction {
            Direction::Upload => call!(driver, cuMemcpyHtoDAsync_v2(device, host, bytes, raw)),
            Direction::Download => call!(driver, cuMemcpyDtoHAsync_v2(host, device, bytes, raw)),
        }
    }
}

/// Copies from memory of `source`, which may be the stream's own context.
///
/// # Safety
/// As for `Device::copy`.
pub(crate) unsafe fn copy(
    stream: &Stream,
    to: Region<'_>,
    source: &Context,
    from: Region<'_>,
) -> DeviceResult<()> {
    let (context, raw) = (&stream.context, stream.raw.0);
    let (bytes, to, from) = (to.bytes, start(to)?, start(from)?);
    if source.raw == context.raw {
        // SAFETY: the caller keeps both ends valid until the copy has finished.
        return unsafe { call_in!(context, cuMemcpyDtoDAsync_v2(to, from, bytes, raw)) };
    }
    if source.device != context.device {
        connect(context, source)?;
    }
    // SAFETY: as above, and the memory keeps its context alive.
    unsafe {
        call_in!(context, cuMemcpyPeerAsync(to, context.raw.0, from, source.raw.0, bytes, raw))
    }
}

/// Opens the direct path between two devices. Without it the driver copies through the host.
fn connect(context: &Context, peer: &Context) -> DeviceResult<()> {
    let mut can = 0;
    // SAFETY: the result has room.
    unsafe { call!(context.driver, cuDeviceCanAccessPeer(&mut can, context.device, peer.device)) }?;
    if can == 0 {
        let reason = "the two GPUs have no peer access to each other";
        return Err(DeviceError::new(DeviceErrorKind::Unsupported, reason));
    }
    if context.adopted || peer.adopted {
        return Ok(());
    }
    // SAFETY: both contexts are alive.
    match unsafe { call_in!(context, cuCtxEnablePeerAccess(peer.raw.0, 0)) } {
        Err(error) if error::is(&error, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) => Ok(()),
        Err(error) if error.kind != DeviceErrorKind::Lost => {
            Err(DeviceError::new(DeviceErrorKind::Unsupported, error.to_string()))
        }
        result => result,
    }
}

/// # Safety
/// As for `Device::fill`.
pub(crate) unsafe fn fill(stream: &Stream, to: Region<'_>, pattern: [u8; 4]) -> DeviceResult<()> {
    let (context, raw, bytes, to) = (&stream.context, stream.raw.0, to.bytes, start(to)?);
    if to.is_multiple_of(4) {
        let word = u32::from_le_bytes(pattern);
        // SAFETY: the caller keeps the region valid until the fill has finished.
        unsafe { call_in!(context, cuMemsetD32Async(to, word, bytes / 4, raw)) }
    } else if pattern == [pattern[0]; 4] {
        // SAFETY: as above.
        unsafe { call_in!(context, cuMemsetD8Async(to, pattern[0], bytes, raw)) }
    } else {
        let reason = "the imported memory is not aligned to 4 bytes";
        Err(DeviceError::new(DeviceErrorKind::Unsupported, reason))
    }
}
