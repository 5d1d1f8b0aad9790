//! What an adapter or a device can do, in polydev's terms.

use polydev_core::{Capability, DeviceInfo, DeviceKind, Language, Limits};
use wgpu::{DeviceType, Features};

use crate::native;

/// The features behind the `timestamps` capability.
pub(crate) const TIMESTAMPS: Features =
    Features::TIMESTAMP_QUERY.union(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);

pub(crate) fn adapter(adapter: &wgpu::Adapter) -> DeviceInfo {
    let mut info = describe(&adapter.get_info(), adapter.features(), &adapter.limits());
    native::of_adapter(adapter, &mut info);
    info
}

pub(crate) fn device(device: &wgpu::Device) -> DeviceInfo {
    let mut info = describe(&device.adapter_info(), device.features(), &device.limits());
    native::of_device(device, &mut info);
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
