//! What wgpu does not pass on, from the API below it: the size of the memory, and the UUID.

use polydev_core::DeviceInfo;
use wgpu::hal::api;

/// Adds what the adapter's API tells.
pub(crate) fn of_adapter(adapter: &wgpu::Adapter, info: &mut DeviceInfo) {
    // SAFETY: the adapter is only queried, and its physical device is of its instance.
    unsafe {
        #[cfg(any(windows, target_os = "linux", target_os = "android"))]
        if let Some(raw) = adapter.as_hal::<api::Vulkan>() {
            ask_vulkan(info, raw.shared_instance(), raw.raw_physical_device());
        }
        #[cfg(target_vendor = "apple")]
        if let Some(raw) = adapter.as_hal::<api::Metal>() {
            ask_metal(info, raw.raw_device());
        }
        #[cfg(windows)]
        if let Some(raw) = adapter.as_hal::<api::Dx12>() {
            ask_directx(info, raw.as_raw());
        }
    }
}

/// The same for a device, which may be a caller's whose adapter we never saw.
pub(crate) fn of_device(device: &wgpu::Device, info: &mut DeviceInfo) {
    // SAFETY: the device is only queried, and its physical device is of its instance.
    unsafe {
        #[cfg(any(windows, target_os = "linux", target_os = "android"))]
        if let Some(raw) = device.as_hal::<api::Vulkan>() {
            ask_vulkan(info, raw.shared_instance(), raw.raw_physical_device());
        }
        #[cfg(target_vendor = "apple")]
        if let Some(raw) = device.as_hal::<api::Metal>() {
            ask_metal(info, raw.raw_device());
        }
        #[cfg(windows)]
        if let Some(raw) = device.as_hal::<api::Dx12>() {
            use windows::Win32::Graphics::Dxgi::{CreateDXGIFactory1, IDXGIFactory4};
            let id = raw.raw_device().GetAdapterLuid();
            let factory = CreateDXGIFactory1::<IDXGIFactory4>();
            if let Ok(adapter) = factory.and_then(|factory| factory.EnumAdapterByLuid(id)) {
                ask_directx(info, &adapter);
            }
        }
    }
}

/// Metal gives no total, only what it can hold without slowing down. On Apple's chips that is most of
/// the host's memory.
#[cfg(target_vendor = "apple")]
fn ask_metal(
    info: &mut DeviceInfo,
    device: &objc2::runtime::ProtocolObject<dyn objc2_metal::MTLDevice>,
) {
    use objc2::runtime::NSObjectProtocol;
    use objc2_metal::MTLDevice;

    // iOS has had the method only since version 16.
    if device.respondsToSelector(objc2::sel!(recommendedMaxWorkingSetSize)) {
        info.memory_bytes =
            device.recommendedMaxWorkingSetSize().try_into().ok().filter(|&it| it > 0);
    }
}

/// An integrated GPU has little memory of its own, and works in the host's.
#[cfg(windows)]
fn ask_directx(info: &mut DeviceInfo, adapter: &windows::Win32::Graphics::Dxgi::IDXGIAdapter3) {
    // SAFETY: the call has no preconditions.
    let Ok(it) = (unsafe { adapter.GetDesc1() }) else { return };
    let shared = it.DedicatedSystemMemory.saturating_add(it.SharedSystemMemory);
    let shared = if info.kind == polydev_core::DeviceKind::Discrete { 0 } else { shared };
    info.memory_bytes = Some(it.DedicatedVideoMemory.saturating_add(shared)).filter(|&it| it > 0);
}

/// # Safety
/// `device` is a physical device of `instance`.
#[cfg(any(windows, target_os = "linux", target_os = "android"))]
unsafe fn ask_vulkan(
    info: &mut DeviceInfo,
    instance: &wgpu::hal::vulkan::InstanceShared,
    device: ash::vk::PhysicalDevice,
) {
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
}
