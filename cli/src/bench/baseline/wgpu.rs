//! Hand-written wgpu: copies through staging buffers that are kept, and launches that share a pass.

use anyhow::{Context as _, Result};
use polydev::Context;
use polydev::wgpu::wgpu::{self, Buffer, BufferUsages, MapMode, PollType, SubmissionIndex};

use super::kernel::{self, AMOUNT, BYTES, LEN};
use super::{Baseline, Copier, Launcher, Named};
use crate::output::size;

/// The sizes of staging buffer that are tried.
const SLOT_SIZES: [usize; 3] = [256 << 10, 1 << 20, 4 << 20];
const SLOTS: usize = 3;
/// Above this, `write_buffer` spends most of its time on fresh pages.
const LARGEST_WRITE: usize = 4 << 20;

pub(super) struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Wgpu {
    /// Takes the device and queue of `context`. A driver may run each queue on a thread, and where
    /// the system puts that thread can change a time threefold, so both sides must have the same.
    pub(super) fn open(context: &Context) -> Result<Self> {
        // SAFETY: the baseline touches only its own buffers, and is dropped before the context.
        let native = unsafe { context.default_stream().native() }?;
        let queue = native.object::<wgpu::Queue>().context("it has no wgpu queue")?.clone();
        let device = polydev::wgpu::device_of(&queue).context("its queue has no device")?;
        // wgpu would panic. The wrong data that follows an error fails the run.
        device
            .on_uncaptured_error(std::sync::Arc::new(|error| log::error!("the baseline: {error}")));
        Ok(Self { device, queue })
    }

    fn buffer(&self, bytes: usize, usage: BufferUsages) -> Buffer {
        let (size, mapped_at_creation) = (bytes as u64, usage.contains(BufferUsages::MAP_WRITE));
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation,
        })
    }

    fn pair(&self, bytes: usize, slot_bytes: usize, writes: bool) -> Pair<'_> {
        let ring = |usage| {
            (0..SLOTS.min(bytes / slot_bytes))
                .map(|_| (self.buffer(slot_bytes, usage), None))
                .collect()
        };
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Pair {
            wgpu: self,
            host: vec![0; bytes],
            device: self.buffer(bytes, usage),
            up: ring(BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC),
            down: ring(BufferUsages::MAP_READ | BufferUsages::COPY_DST),
            slot_bytes,
            writes,
        }
    }

    fn copy(
        &self,
        to: (&Buffer, usize),
        from: (&Buffer, usize),
        bytes: usize,
    ) -> Option<SubmissionIndex> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(from.0, from.1 as u64, to.0, to.1 as u64, bytes as u64);
        self.queue.submit([encoder.finish()])
    }

    fn wait(&self, submission_index: Option<SubmissionIndex>) -> Result<()> {
        if submission_index.is_some() {
            self.device.poll(PollType::Wait { submission_index, timeout: None })?;
        }
        Ok(())
    }

    fn launcher(&self, per_submission: usize) -> Launches<'_> {
        let source = wgpu::ShaderSource::Wgsl(kernel::WGSL.into());
        let module =
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let pair = self.pair(BYTES, BYTES, false);
        let amount = self.buffer(4, BufferUsages::UNIFORM | BufferUsages::COPY_DST);
        self.queue.write_buffer(&amount, 0, &AMOUNT.to_le_bytes());
        let entries = [(0, &pair.device), (1, &amount)].map(|(binding, buffer)| {
            wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
        });
        let layout = &pipeline.get_bind_group_layout(0);
        let group = wgpu::BindGroupDescriptor { label: None, layout, entries: &entries };
        Launches { group: self.device.create_bind_group(&group), pipeline, pair, per_submission }
    }
}

impl Baseline for Wgpu {
    fn copiers(&self, bytes: usize) -> Result<Vec<Named<dyn Copier + '_>>> {
        let mut sizes = SLOT_SIZES.map(|size| size.min(bytes)).to_vec();
        sizes.dedup();
        let mut copiers: Vec<Named<dyn Copier>> = Vec::new();
        for slot in sizes {
            let name = format!("wgpu, staged by {}", size(slot as u64));
            copiers.push((name, Box::new(self.pair(bytes, slot, false))));
        }
        if bytes <= LARGEST_WRITE {
            copiers.push(("wgpu, in one piece".into(), Box::new(self.pair(bytes, bytes, true))));
        }
        Ok(copiers)
    }

    fn launchers(&self) -> Result<Vec<Named<dyn Launcher + '_>>> {
        Ok(vec![
            ("wgpu, one pass".into(), Box::new(self.launcher(usize::MAX))),
            ("wgpu, passes of 128".into(), Box::new(self.launcher(128))),
        ])
    }
}

/// A staging buffer, and the submission after which it will be mapped.
type Slot = (Buffer, Option<SubmissionIndex>);

struct Pair<'a> {
    wgpu: &'a Wgpu,
    host: Vec<u8>,
    device: Buffer,
    up: Vec<Slot>,
    down: Vec<Slot>,
    /// It divides the length.
    slot_bytes: usize,
    /// Whether uploads go through `write_buffer`.
    writes: bool,
}

impl Copier for Pair<'_> {
    fn with_host(&mut self, visit: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        visit(&mut self.host);
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        let (wgpu, step, slots) = (self.wgpu, self.slot_bytes, self.up.len());
        if self.writes {
            wgpu.queue.write_buffer(&self.device, 0, &self.host);
            return wgpu.wait(wgpu.queue.submit([]));
        }
        for (index, chunk) in self.host.chunks(step).enumerate() {
            let (slot, busy) = &mut self.up[index % slots];
            wgpu.wait(busy.take())?;
            slot.get_mapped_range_mut(..)?.copy_from_slice(chunk);
            slot.unmap();
            *busy = wgpu.copy((&self.device, index * step), (slot, 0), step);
            slot.map_async(MapMode::Write, .., drop);
        }
        let last = self.up[(self.host.len() / step - 1) % slots].1.take();
        self.up.iter_mut().for_each(|(_, busy)| *busy = None);
        wgpu.wait(last)
    }

    fn download(&mut self) -> Result<()> {
        let (wgpu, step, slots) = (self.wgpu, self.slot_bytes, self.down.len());
        let chunks = self.host.len() / step;
        for index in 0..chunks + slots {
            let (slot, busy) = &mut self.down[index % slots];
            if let Some(arrived) = index.checked_sub(slots) {
                wgpu.wait(busy.take())?;
                self.host[arrived * step..][..step].copy_from_slice(&slot.get_mapped_range(..)?);
                slot.unmap();
            }
            if index < chunks {
                *busy = wgpu.copy((slot, 0), (&self.device, index * step), step);
                slot.map_async(MapMode::Read, .., drop);
            }
        }
        Ok(())
    }
}

struct Launches<'a> {
    pair: Pair<'a>,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    per_submission: usize,
}

impl Launcher for Launches<'_> {
    fn launch(&mut self, count: usize) -> Result<()> {
        let (wgpu, mut last) = (self.pair.wgpu, None);
        for done in (0..count).step_by(self.per_submission) {
            let mut encoder = wgpu.device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&self.pipeline);
            pass.set_bind_group(0, &self.group, &[]);
            (0..self.per_submission.min(count - done))
                .for_each(|_| pass.dispatch_workgroups(1, 1, 1));
            drop(pass);
            last = wgpu.queue.submit([encoder.finish()]);
        }
        wgpu.wait(last)
    }

    fn read(&mut self) -> Result<Vec<u32>> {
        let mut words = vec![0; LEN];
        self.pair.download()?;
        bytemuck::cast_slice_mut(&mut words).copy_from_slice(&self.pair.host);
        Ok(words)
    }
}
