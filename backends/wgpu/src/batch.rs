//! The commands that have been accepted and not yet submitted.

use polydev_core::vendor::DeviceResult;
use smallvec::SmallVec;
use wgpu::BufferUsages;

use crate::driver::Driver;

/// The room for one batch's values: its uniforms and fill patterns.
pub(crate) const VALUE_BYTES: usize = 1 << 20;

/// A position in a buffer.
pub(crate) struct Position {
    pub(crate) buffer: wgpu::Buffer,
    pub(crate) offset: u64,
}

impl Position {
    pub(crate) fn new(buffer: &wgpu::Buffer, offset: usize) -> Self {
        Self { buffer: buffer.clone(), offset: offset as u64 }
    }

    pub(crate) fn plus(&self, bytes: usize) -> Self {
        Self { buffer: self.buffer.clone(), offset: self.offset + bytes as u64 }
    }
}

pub(crate) enum Command {
    Copy { to: Position, from: Position, bytes: usize },
    Clear { to: Position, bytes: usize },
    Dispatch(Dispatch),
    Timestamp { query: wgpu::QuerySet, to: wgpu::Buffer },
}

pub(crate) struct Dispatch {
    pub(crate) pipeline: wgpu::ComputePipeline,
    pub(crate) bind_group: wgpu::BindGroup,
    /// Where each uniform is among the batch's values.
    pub(crate) uniforms: SmallVec<[u32; 4]>,
    pub(crate) workgroups: [u32; 3],
}

#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) commands: Vec<Command>,
    /// Copied to `value_buffer` after the previous batch has run, and before this one does.
    values: Vec<u8>,
    value_buffer: Option<wgpu::Buffer>,
}

impl Batch {
    pub(crate) fn has_room_for(&self, value_bytes: usize) -> bool {
        self.values.len() + value_bytes <= VALUE_BYTES
    }

    /// Adds `value`, padded with zeros to `bytes`, and returns its offset in the value buffer.
    pub(crate) fn push_value(&mut self, value: &[u8], bytes: usize) -> usize {
        let offset = self.values.len();
        self.values.extend_from_slice(value);
        self.values.resize(offset + bytes, 0);
        offset
    }

    /// As [`Self::push_value`], for the uniform at `index` of the next dispatch. It shares the last
    /// dispatch's if that is the same, so that repeated launches need no new binding.
    pub(crate) fn push_uniform(&mut self, index: usize, value: &[u8], bytes: usize) -> u32 {
        if let Some(Command::Dispatch(last)) = self.commands.last()
            && let Some(&offset) = last.uniforms.get(index)
            && let Some(earlier) = self.values[offset as usize..].get(..bytes)
            && let Some(padding) = earlier.strip_prefix(value)
            && padding.iter().fold(0, |any, byte| any | byte) == 0
        {
            return offset;
        }
        self.push_value(value, bytes) as u32
    }

    /// The buffer in which commands find the values.
    pub(crate) fn value_buffer(&mut self, driver: &Driver) -> DeviceResult<&wgpu::Buffer> {
        let usage = BufferUsages::UNIFORM | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        match &mut self.value_buffer {
            Some(buffer) => Ok(buffer),
            empty => Ok(empty.insert(driver.buffer(VALUE_BYTES, usage)?)),
        }
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.value_buffer.as_ref().map_or(0, |_| VALUE_BYTES)
    }

    /// Empties the batch into a command buffer, which must be the queue's next submission.
    pub(crate) fn finish(&mut self, driver: &Driver) -> Option<wgpu::CommandBuffer> {
        if self.commands.is_empty() {
            return None;
        }
        if let Some(buffer) = self.value_buffer.as_ref().filter(|_| !self.values.is_empty()) {
            driver.queue.write_buffer(buffer, 0, &self.values);
        }
        let mut encoder = driver.device.create_command_encoder(&Default::default());
        let both_dispatch = |a: &Command, b: &Command| {
            matches!((a, b), (Command::Dispatch(_), Command::Dispatch(_)))
        };
        for run in self.commands.chunk_by(both_dispatch) {
            encode(&mut encoder, run);
        }
        self.commands.clear();
        self.values.clear();
        Some(encoder.finish())
    }
}

/// `run` is one command, or dispatches that share a pass.
fn encode(encoder: &mut wgpu::CommandEncoder, run: &[Command]) {
    match &run[0] {
        Command::Copy { to, from, bytes } => {
            let bytes = *bytes as u64;
            encoder.copy_buffer_to_buffer(&from.buffer, from.offset, &to.buffer, to.offset, bytes);
        }
        Command::Clear { to, bytes } => {
            encoder.clear_buffer(&to.buffer, to.offset, Some(*bytes as u64));
        }
        Command::Timestamp { query, to } => {
            encoder.write_timestamp(query, 0);
            encoder.resolve_query_set(query, 0..1, to, 0);
        }
        Command::Dispatch(_) => {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            let mut bound = None;
            for command in run {
                if let Command::Dispatch(dispatch) = command {
                    let [x, y, z] = dispatch.workgroups;
                    // A bind group is made for one pipeline.
                    let binding = Some((&dispatch.bind_group, &dispatch.uniforms));
                    if std::mem::replace(&mut bound, binding) != binding {
                        pass.set_pipeline(&dispatch.pipeline);
                        pass.set_bind_group(0, &dispatch.bind_group, &dispatch.uniforms);
                    }
                    pass.dispatch_workgroups(x, y, z);
                }
            }
        }
    }
}
