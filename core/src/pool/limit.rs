//! The most memory that a pool may hold from its driver.

use crate::{DeviceInfo, Error, Options, Result};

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

    /// How much more a pool may take from the driver, when it holds `reserved`.
    pub(super) fn room(self, reserved: usize) -> usize {
        self.bytes().map_or(usize::MAX, |limit| limit.saturating_sub(reserved))
    }
}
