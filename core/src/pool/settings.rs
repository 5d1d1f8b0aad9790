//! What a pool is told about its device.

use super::{Limit, Source};
use crate::{Capability, DeviceInfo, Options, PoolMode, Result};

/// Every block starts at a multiple of this, which suits any vector type of any device.
const LEAST_ALIGNMENT: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(super) source: Source,
    pub(crate) alignment: usize,
    /// The largest block: a multiple of the alignment.
    pub(crate) largest: usize,
    pub(crate) limit: Limit,
    pub(super) caches: bool,
}

impl Settings {
    /// For the pool of device memory. The device's alignments are powers of two.
    pub(crate) fn device(info: &DeviceInfo, options: &Options) -> Result<Self> {
        let limits = &info.limits;
        let alignment = LEAST_ALIGNMENT.max(limits.copy_alignment).max(limits.binding_alignment);
        let unified = info.capabilities.has(Capability::UnifiedMemory);
        Ok(Self {
            source: if unified { Source::Unified } else { Source::Device },
            alignment,
            largest: limits.max_buffer_bytes.min(isize::MAX as usize / 2) / alignment * alignment,
            limit: Limit::of(info, options)?,
            caches: options.pool != PoolMode::Off,
        })
    }

    /// For the same device's pool of pinned memory.
    pub(crate) fn pinned(self) -> Self {
        Self { source: Source::Pinned, alignment: LEAST_ALIGNMENT, limit: Limit::default(), ..self }
    }
}
