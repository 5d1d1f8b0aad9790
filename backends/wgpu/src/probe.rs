//! What an adapter or a device can do, in polydev's terms.

use polydev_core::{Capability, DeviceInfo, DeviceKind, Language, Limits};
use wgpu::{DeviceType, Features};

/// The features behind the `timestamps` capability.
pub(crate) const TIMESTAMPS: Features =
    Features::TIMESTAMP_QUERY.union(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

pub(crate) fn adapter(adapter: &wgpu::Adapter) -> DeviceInfo {
    let info = describe(&adapter.get_info(), adapter.features(), &adapter.limits());
    #[cfg(any(windows, target_os = "linux", target_os = "android"))]
    // SAFETY: the adapter is only queried.
    if let Some(raw) = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() } {
        // SAFETY: an adapter's physical device is of its instance.
        return unsafe { ask_vulkan(info, raw.shared_instance(), raw.raw_physical_device()) };
    }
    info
}

pub(crate) fn device(device: &wgpu::Device) -> DeviceInfo {
    let info = describe(&device.adapter_info(), device.features(), &device.limits());
    #[cfg(any(windows, target_os = "linux", target_os = "android"))]
    // SAFETY: the device is only queried.
    if let Some(raw) = unsafe { device.as_hal::<wgpu::hal::api::Vulkan>() } {
        // SAFETY: a device's physical device is of its instance.
        return unsafe { ask_vulkan(info, raw.shared_instance(), raw.raw_physical_device()) };
    }
    info
}

fn describe(adapter: &wgpu::AdapterInfo, features: Features, limits: &wgpu::Limits) -> DeviceInfo {
    use Capability::*;

    let kind = match adapter.device_type {
        DeviceType::DiscreteGpu => DeviceKind::Discrete,
        DeviceType::IntegratedGpu | DeviceType::VirtualGpu | DeviceType::Other => {
            DeviceKind::Integrated
        }
        DeviceType::Cpu => DeviceKind::Software,
    };
    let mut info = DeviceInfo::new("wgpu", &adapter.name, kind);
    let driver = format!("{:?} {} {}", adapter.backend, adapter.driver, adapter.driver_info);
    info.driver = driver.trim().into();
    info.capabilities = [AsyncCopy, DeviceCopy, DeviceFill, Kernels].into();
    for (capability, needed) in [
        (Timestamps, TIMESTAMPS),
        (F16, Features::SHADER_F16),
        (F64, Features::SHADER_F64),
        (Int64, Features::SHADER_INT64),
    ] {
        info.capabilities.set(capability, features.contains(needed));
    }
    info.limits = convert(limits);
    if features.contains(Features::SUBGROUP) {
        info.set_subgroup_sizes(adapter.subgroup_min_size, adapter.subgroup_max_size);
    }
    info.languages = vec![Language::WGSL];
    info
}

/// `max_workgroups` stays unlimited, since a launch splits a grid that is too large.
fn convert(device: &wgpu::Limits) -> Limits {
    let whole_words = |bytes: u64| bytes.min(isize::MAX as u64) as usize & !3;
    let mut limits = Limits::default();
    limits.max_buffer_bytes = whole_words(device.max_buffer_size);
    limits.max_binding_bytes = whole_words(device.max_storage_buffer_binding_size);
    limits.max_bindings = device.max_storage_buffers_per_shader_stage as usize;
    limits.copy_alignment = wgpu::COPY_BUFFER_ALIGNMENT as usize;
    limits.binding_alignment = device.min_storage_buffer_offset_alignment as usize;
    limits.max_workgroup_size = [
        device.max_compute_workgroup_size_x,
        device.max_compute_workgroup_size_y,
        device.max_compute_workgroup_size_z,
    ];
    limits.max_workgroup_invocations = device.max_compute_invocations_per_workgroup;
    limits.max_workgroup_bytes = device.max_compute_workgroup_storage_size as usize;
    limits
}

/// Adds the memory size and the UUID, which wgpu does not pass on.
///
/// # Safety
/// `device` is a physical device of `instance`.
#[cfg(any(windows, target_os = "linux", target_os = "android"))]
unsafe fn ask_vulkan(
    mut info: DeviceInfo,
    instance: &wgpu::hal::vulkan::InstanceShared,
    device: ash::vk::PhysicalDevice,
) -> DeviceInfo {
    use ash::vk;

    let raw = instance.raw_instance();
    // SAFETY: the caller vouches for `device`, and these are calls of Vulkan 1.0.
    let (properties, memory) = unsafe {
        (
            raw.get_physical_device_properties(device),
            raw.get_physical_device_memory_properties(device),
        )
    };
    info.memory_bytes = (memory.memory_heaps_as_slice().iter())
        .filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL))
        .map(|heap| usize::try_from(heap.size).unwrap_or(usize::MAX))
        .max();

    if instance.instance_api_version().min(properties.api_version) >= vk::API_VERSION_1_1 {
        let mut id = vk::PhysicalDeviceIDProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut id);
        // SAFETY: as above, and both instance and device have Vulkan 1.1, which added this call.
        unsafe { raw.get_physical_device_properties2(device, &mut chain) };
        info.set_uuid(id.device_uuid);
    }
    info
}
