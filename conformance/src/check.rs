//! What every check is written with.

use std::fmt::Debug;

use polydev_core::vendor::DeviceError;
use polydev_core::{Capability, DeviceInfo, Error};

use crate::Verdict;

/// A check ends early with the verdict that it did not pass.
pub(crate) type Checked<T = ()> = Result<T, Verdict>;

/// A function that checks one rule on an `S`, with the function's name.
pub(crate) type Check<S> = (&'static str, fn(&S) -> Checked);

/// Lists checks under their functions' names.
macro_rules! checks {
    ($($check:ident),* $(,)?) => { &[$((stringify!($check), $check)),*] };
}

/// Fails the check with a message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Verdict::Failed(format!($($message)+)));
        }
    };
}

pub(crate) use {checks, ensure};

impl From<DeviceError> for Verdict {
    fn from(error: DeviceError) -> Self {
        Self::Failed(format!("a call failed as {:?}: {error}", error.kind))
    }
}

impl From<Error> for Verdict {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub(crate) fn skip<T>(reason: impl Into<String>) -> Checked<T> {
    Err(Verdict::Skipped(reason.into()))
}

/// Skips the check unless the device has `capability`.
pub(crate) fn require(info: &DeviceInfo, capability: Capability) -> Checked {
    if info.capabilities.has(capability) {
        return Ok(());
    }
    skip(format!("the device lacks `{capability}`, or it is turned off"))
}

/// Fails at the first difference.
pub(crate) fn same<T: PartialEq + Debug>(what: &str, found: &[T], expected: &[T]) -> Checked {
    if found == expected {
        return Ok(());
    }
    let at = found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
    let show = |all: &[T]| all.get(at).map_or("missing".into(), |it| format!("{it:?}"));
    let (len, found, expected) = (expected.len(), show(found), show(expected));
    Err(Verdict::Failed(format!("{what}: element {at} of {len} is {found}, not {expected}")))
}

/// Bytes that depend on `seed`, and do not repeat at any power of two.
pub(crate) fn pattern(seed: usize, bytes: usize) -> Vec<u8> {
    let mut period = vec![0; bytes.min(4099)];
    fastrand::Rng::with_seed(seed as u64).fill(&mut period);
    let mut all = period.repeat(bytes.div_ceil(4099));
    all.truncate(bytes);
    all
}
