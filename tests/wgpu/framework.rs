//! A program that uses wgpu by itself.

use polydev::wgpu::wgpu::{self, BufferUsages, Features};
use polydev::{Context, Kernel, NativeMemory, Options};
use polydev_test_support::open;

/// What a buffer needs for polydev to take it.
pub(crate) const USAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

pub(crate) struct Framework {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
}

impl Framework {
    /// `None` if the test is skipped.
    pub(crate) fn new() -> Option<Self> {
        Self::with_limits(wgpu::Limits::default())
    }

    pub(crate) fn with_limits(required_limits: wgpu::Limits) -> Option<Self> {
        open("wgpu", &[])?;
        let flags = wgpu::InstanceFlags::empty().with_env();
        let plain = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { flags, ..plain });
        let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
        let timers = Features::TIMESTAMP_QUERY | Features::TIMESTAMP_QUERY_INSIDE_ENCODERS;
        let required_features = adapter.features() & timers;
        let wanted =
            wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted)).unwrap();
        Some(Self { device, queue })
    }

    /// The device and queue of a context that polydev opened.
    pub(crate) fn behind(context: &Context) -> Self {
        // SAFETY: the tests touch polydev's memory only under guards.
        let queue = unsafe { context.default_stream().native() }.unwrap();
        let queue = queue.object::<wgpu::Queue>().unwrap().clone();
        Self { device: polydev::wgpu::device_of(&queue).unwrap(), queue }
    }

    pub(crate) fn adopt(&self) -> Context {
        let device = polydev::wgpu::adopt(self.device.clone(), self.queue.clone()).unwrap();
        Context::new(device, &Options::default()).unwrap()
    }

    pub(crate) fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.device.create_buffer(&descriptor)
    }

    pub(crate) fn write(&self, buffer: &wgpu::Buffer, offset: usize, words: &[u32]) {
        self.queue.write_buffer(buffer, offset as u64, polydev::bytemuck::cast_slice(words));
    }

    pub(crate) fn read(&self, buffer: &wgpu::Buffer, offset: usize, bytes: usize) -> Vec<u32> {
        let staging = self.buffer(bytes as u64, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, offset as u64, &staging, 0, bytes as u64);
        self.queue.submit([encoder.finish()]);
        staging.map_async(wgpu::MapMode::Read, .., Result::unwrap);
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        polydev::bytemuck::cast_slice(&staging.get_mapped_range(..).unwrap()).to_vec()
    }

    /// Queues `y = 2 * x` on a pipeline of its own, which declares `x` with the mode `access`.
    pub(crate) fn double(&self, access: &str, x: &NativeMemory, y: &NativeMemory) {
        let source = format!(
            "@group(0) @binding(0) var<storage, {access}> x: array<u32>;
             @group(0) @binding(1) var<storage, read_write> y: array<u32>;
             @compute @workgroup_size(1)
             fn main(@builtin(global_invocation_id) id: vec3u) {{ y[id.x] = 2 * x[id.x]; }}"
        );
        let source = wgpu::ShaderSource::Wgsl(source.into());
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
        let entries = [(0, x), (1, y)].map(|(binding, memory)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: buffer_of(memory),
                offset: memory.offset as u64,
                size: wgpu::BufferSize::new(memory.bytes as u64),
            }),
        });
        let layout = &pipeline.get_bind_group_layout(0);
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });

        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(y.bytes as u32 / 4, 1, 1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
    }
}

pub(crate) fn buffer_of(memory: &NativeMemory) -> &wgpu::Buffer {
    memory.allocation.object().unwrap()
}

/// Adds 1 to each element. It has no host version, so it runs on the device or not at all.
pub(crate) fn increment() -> Kernel {
    Kernel::new("increment").wgsl(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
         @compute @workgroup_size(1)
         fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += 1; }",
    )
}
