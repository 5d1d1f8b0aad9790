//! The most memory that a pool may hold from its driver.

use crate::{DeviceInfo, Error, Options, Result};

/// Under a configured limit, blocks share segments in at most the limit divided by this. With the
/// 1/32 by which a block is rounded up, any work then fits in 105% of its peak.
const SHARED_DIVISOR: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limit {
    /// From `memory_limit`.
    configured: Option<usize>,
    /// The device's memory, if its driver would accept more and then fail.
    safe: Option<usize>,
}

impl Limit {
    pub(super) fn of(info: &DeviceInfo, options: &Options) -> Result<Self> {
        let configured = options.memory_limit.map(|limit| {
            limit.resolve(info.memory_bytes).ok_or_else(|| {
                let id = info.id();
                Error::Config(format!(
                    "{id} does not report its memory, so `memory_limit` cannot be `{limit}`; give a size"
                ))
            })
        });
        let safe = info.memory_bytes.filter(|_| info.overcommits);
        Ok(Self { configured: configured.transpose()?, safe })
    }

    pub(crate) fn bytes(self) -> Option<usize> {
        self.configured.into_iter().chain(self.safe).min()
    }

    /// Whether a larger `memory_limit` would give more room.
    pub(super) fn can_be_raised(self) -> bool {
        self.configured.is_some_and(|it| self.safe.is_none_or(|safe| it < safe))
    }

    /// The most that may lie in segments that blocks share.
    pub(super) fn most_shared(self) -> usize {
        self.configured.and(self.bytes()).map_or(usize::MAX, |limit| limit / SHARED_DIVISOR)
    }

    /// How much more a pool may take from the driver, when it holds `reserved`.
    pub(super) fn room(self, reserved: usize) -> usize {
        self.bytes().map_or(usize::MAX, |limit| limit.saturating_sub(reserved))
    }
}
