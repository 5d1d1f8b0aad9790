//! Listing and opening wgpu's adapters, and adopting a caller's device.

use polydev_core::DeviceInfo;
use polydev_core::vendor::{Backend, Device, DeviceError, DeviceErrorKind, DeviceResult, signals};
use wgpu::Features;
use wgpu::wgc::resource::ParentDevice;

use crate::device::WgpuDevice;
use crate::driver::{Driver, invalid};
use crate::probe;

/// What a kernel or a timer may use, asked for wherever the adapter has it.
const WANTED: Features = Features::SHADER_F16
    .union(Features::SHADER_F64)
    .union(Features::SHADER_I16)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SHADER_INT64_ATOMIC_MIN_MAX)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::SUBGROUP)
    .union(Features::SUBGROUP_BARRIER)
    .union(probe::TIMESTAMPS);

/// wgpu carves buffers out of blocks, and a block goes back to the driver only when it is empty.
/// With small blocks, each of the pool's large buffers is an allocation of its own.
const BLOCK_BYTES: u64 = 8 << 20;

/// The backend named `wgpu`.
///
/// It heeds wgpu's own variables: `WGPU_BACKEND` narrows the graphics APIs, and
/// `WGPU_VALIDATION=1` turns on their validation layers, which are otherwise off in every build.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wgpu;

impl Backend for Wgpu {
    fn name(&self) -> &str {
        "wgpu"
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        Ok(adapters()?.iter().map(probe::adapter).collect())
    }

    fn open(&self, index: usize) -> DeviceResult<Box<dyn Device>> {
        let adapters = adapters()?;
        let adapter = adapters.get(index).ok_or_else(|| {
            invalid(format!("there is no wgpu:{index}; the last is wgpu:{}", adapters.len() - 1))
        })?;
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("polydev"),
            required_features: adapter.features() & WANTED,
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::Manual {
                suballocated_device_memory_block_size: BLOCK_BYTES..BLOCK_BYTES,
            },
            ..Default::default()
        };
        let (device, queue) =
            signals::contain("wgpu", || pollster::block_on(adapter.request_device(&descriptor)))
                .map_err(|error| DeviceError::new(DeviceErrorKind::Other, error.to_string()))?;
        Ok(Box::new(WgpuDevice::new(Driver::new(device, queue)?)))
    }
}

/// Runs polydev on a device that the caller made, within that device's features and limits.
///
/// The device keeps its callbacks and error scopes, and stays usable after polydev lets go of it.
/// polydev polls it, which runs the caller's pending wgpu callbacks: they must not call polydev.
///
/// # Errors
///
/// `queue` belongs to another device, or the device is lost.
pub fn adopt(device: wgpu::Device, queue: wgpu::Queue) -> DeviceResult<Box<dyn Device>> {
    let device = WgpuDevice::new(Driver::new(device, queue)?);
    device.queue.share()?;
    Ok(Box::new(device))
}

/// The device behind a stream's native queue, on which to make encoders and pipelines of your own.
///
/// `None` for a queue that is not of wgpu's native backends, which polydev never gives out.
pub fn device_of(queue: &wgpu::Queue) -> Option<wgpu::Device> {
    Some(wgpu::Device::from_core(queue.as_core()?.device().clone()))
}

/// The adapters that can compute. There is at least one.
fn adapters() -> DeviceResult<Vec<wgpu::Adapter>> {
    let descriptor = wgpu::InstanceDescriptor {
        backends: wgpu::Backends::PRIMARY,
        flags: wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let mut adapters = signals::contain("wgpu", || {
        let instance = wgpu::Instance::new(descriptor.with_env());
        pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
    });
    adapters.retain(|adapter| {
        adapter.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
    });
    if adapters.is_empty() {
        let message = "no Vulkan, Metal or DirectX 12 adapter was found; install your GPU's driver";
        return Err(DeviceError::new(DeviceErrorKind::Other, message));
    }
    Ok(adapters)
}
