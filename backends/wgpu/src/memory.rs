//! Device memory: a `wgpu::Buffer`, ours or a caller's.

use std::sync::Arc;

use polydev_core::vendor::{DeviceResult, Native, Region};
use wgpu::BufferUsages;

use crate::batch::Position;
use crate::bind_groups::{BindGroups, Id};
use crate::driver::{Driver, invalid};

const USAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

pub(crate) struct Memory {
    pub(crate) buffer: wgpu::Buffer,
    pub(crate) id: Id,
    bind_groups: Arc<BindGroups>,
}

impl Memory {
    pub(crate) fn allocate(
        driver: &Driver,
        bind_groups: &Arc<BindGroups>,
        bytes: usize,
    ) -> DeviceResult<Self> {
        Ok(Self::new(driver.buffer(whole_words(bytes), USAGE)?, bind_groups))
    }

    /// A bad buffer is refused here, since in a batch it would void everyone's commands.
    pub(crate) fn import(
        driver: &Driver,
        bind_groups: &Arc<BindGroups>,
        memory: &Native,
        bytes: usize,
    ) -> DeviceResult<Self> {
        let buffer = (memory.object::<wgpu::Buffer>())
            .ok_or_else(|| invalid("a wgpu device takes only a `wgpu::Buffer` as memory"))?;
        let missing = USAGE - buffer.usage();
        if !missing.is_empty() {
            return Err(invalid(format!("the buffer must also have the usage {missing:?}")));
        }
        let (size, needed) = (buffer.size(), whole_words(bytes));
        if size < needed as u64 {
            return Err(invalid(format!(
                "the buffer has {size} bytes and needs {needed}, as wgpu copies 4 at a time"
            )));
        }
        // wgpu tells that a buffer is destroyed, mapped or another device's only when it is used.
        driver.checked(|device| {
            let mut encoder = device.create_command_encoder(&Default::default());
            let used = wgpu::BufferTransition { buffer, state: wgpu::BufferUses::COPY_SRC };
            encoder.transition_resources([used].into_iter(), std::iter::empty());
            driver.queue.submit([encoder.finish()]);
        })?;
        Ok(Self::new(buffer.clone(), bind_groups))
    }

    fn new(buffer: wgpu::Buffer, bind_groups: &Arc<BindGroups>) -> Self {
        Self { buffer, id: Id::new(), bind_groups: Arc::clone(bind_groups) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.bind_groups.forget(self.id);
    }
}

/// Where `region` starts.
pub(crate) fn start(region: Region<'_>) -> DeviceResult<Position> {
    Ok(Position::new(&region.memory.get::<Memory>()?.buffer, region.offset))
}

fn whole_words(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT as usize).unwrap_or(usize::MAX)
}
