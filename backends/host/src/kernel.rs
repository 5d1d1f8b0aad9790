//! Running closures as kernels.

use std::ptr::NonNull;

use polydev_core::vendor::{
    Arg, DeviceError, DeviceErrorKind, DeviceResult, HostArg, Launch, Program, Region,
};
use smallvec::SmallVec;

use crate::memory::start;

/// # Safety
/// As for `Device::launch`.
pub(crate) unsafe fn launch(launch: &Launch<'_>) -> DeviceResult<()> {
    let Program::Host(function) = launch.program else {
        return Err(DeviceError::unsupported());
    };
    let slice = |region: Region<'_>| {
        start(region).map(|start| NonNull::slice_from_raw_parts(start, region.bytes))
    };
    let mut args = SmallVec::<[_; 8]>::new();
    for arg in launch.args {
        args.push(match *arg {
            Arg::Read(region) => HostArg::Read(slice(region)?),
            Arg::Write(region) => HostArg::Write(slice(region)?),
            Arg::Empty => HostArg::EMPTY,
            Arg::Value(bytes) => HostArg::Value(bytes),
        });
    }
    // SAFETY: the caller keeps the regions alive and free of conflicts.
    unsafe { function.call(&args, launch.grid) }
        .map_err(|error| DeviceError::new(DeviceErrorKind::InvalidArgument, error.to_string()))
}
