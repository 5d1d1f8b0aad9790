//! CUDA's legacy default stream, on which a DLPack producer or consumer works unless told otherwise.

use polydev::vendor::DeviceErrorKind;

use crate::ffi::to_c;
use crate::status::{Failure, POLYDEV_ERROR_DEVICE_LOST, POLYDEV_ERROR_DRIVER, Result};

/// Orders that stream and the default one of `context`, which is CUDA's, each after the other.
pub(crate) fn join(context: &polydev::Context) -> Result {
    // SAFETY: the stream lives as long as the context, and is given no work.
    let joined =
        unsafe { polydev::cuda::join_legacy_stream(to_c(&context.default_stream().native()?)?) };
    joined.map_err(|cause| {
        let lost = cause.kind == DeviceErrorKind::Lost;
        let status = if lost { POLYDEV_ERROR_DEVICE_LOST } else { POLYDEV_ERROR_DRIVER };
        Failure::new(status, format!("ordering with CUDA's legacy stream failed: {cause}"))
    })
}
