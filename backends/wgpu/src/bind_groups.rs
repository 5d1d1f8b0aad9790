//! A cache of bind groups. Pooled memory comes back to the same ranges, so most launches find theirs.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use polydev_core::vendor::DeviceResult;
use smallvec::SmallVec;

use crate::driver::lock;

/// The cache starts afresh when it holds this many.
const CAPACITY: usize = 4096;

/// Names a buffer or a pipeline. Unlike an address, it is never used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Id(u64);

impl Id {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) pipeline: Id,
    /// The buffer, offset and length of each storage binding.
    pub(crate) regions: SmallVec<[(Id, usize, usize); 4]>,
}

#[derive(Default)]
pub(crate) struct BindGroups(Mutex<HashMap<Key, wgpu::BindGroup>>);

impl BindGroups {
    pub(crate) fn get_or_make(
        &self,
        key: Key,
        make: impl FnOnce() -> DeviceResult<wgpu::BindGroup>,
    ) -> DeviceResult<wgpu::BindGroup> {
        let mut groups = lock(&self.0);
        if let Some(group) = groups.get(&key) {
            return Ok(group.clone());
        }
        if groups.len() == CAPACITY {
            groups.clear();
        }
        Ok(groups.entry(key).or_insert(make()?).clone())
    }

    /// Drops the groups that would keep `buffer` alive.
    pub(crate) fn forget(&self, buffer: Id) {
        lock(&self.0).retain(|key, _| key.regions.iter().all(|&(id, ..)| id != buffer));
    }

    pub(crate) fn clear(&self) {
        lock(&self.0).clear();
    }
}
