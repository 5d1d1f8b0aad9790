//! What a device says about itself.

use cl3::device::{
    CL_DEVICE_SVM_FINE_GRAIN_BUFFER, CL_DEVICE_TYPE_CPU, CL_DEVICE_UUID_KHR, get_device_data,
};
use cl3::ext::CL_DEVICE_SUB_GROUP_SIZES_INTEL;
use cl3::types::{cl_device_id, cl_platform_id};
use opencl3::device::Device;
use opencl3::error_codes::ClError;
use opencl3::platform::Platform;
use polydev_core::vendor::{DeviceError, DeviceErrorKind, DeviceResult};
use polydev_core::{Capability, DeviceInfo, DeviceKind, Language, Limits};

use crate::error::Call;

const WGSL_SUBGROUPS: std::ops::RangeInclusive<u32> = 4..=128;
/// The size to ask for where there is a choice.
const USUAL_SUBGROUP: u32 = 16;

/// A usable device.
#[derive(Clone)]
pub(crate) struct Probed {
    device: Device,
    platform: Platform,
    pub(crate) info: DeviceInfo,
    /// The whole of the device's and the platform's versions, which name their builds.
    pub(crate) version: String,
    /// The option for a version of OpenCL C that has subgroups.
    pub(crate) subgroup_standard: &'static str,
}

impl Probed {
    pub(crate) fn id(&self) -> cl_device_id {
        self.device.id()
    }

    pub(crate) fn platform(&self) -> cl_platform_id {
        self.platform.id()
    }
}

/// Describes a device, or says why it cannot be used.
pub(crate) fn probe(id: cl_device_id) -> DeviceResult<Probed> {
    let device = Device::new(id);
    let platform = Platform::new(answer(device.platform())?);
    let name = answer(device.name())?;
    let version = answer(device.version())?;
    let refuse = |why: &str| DeviceError::new(DeviceErrorKind::Other, format!("{name} {why}"));
    // A loader calls a function that an older driver lacks through a null pointer.
    let Some(release) = release(&version).filter(|&release| release >= (1, 2)) else {
        return Err(refuse(&format!("has {version}, and OpenCL 1.2 is needed")));
    };
    if !answer(device.available())? {
        return Err(refuse("is not available"));
    }
    if answer(device.endian_little())? != cfg!(target_endian = "little") {
        return Err(refuse("orders bytes differently from the host"));
    }

    // OpenCL 2.0 deprecates this query, so a driver may refuse it.
    #[allow(deprecated)]
    let shares_memory = device.host_unified_memory().unwrap_or(false);
    // Oclgrind claims every type at once, the CPU among them.
    let kind = match answer(device.dev_type())? & CL_DEVICE_TYPE_CPU {
        0 if shares_memory => DeviceKind::Integrated,
        0 => DeviceKind::Discrete,
        _ => DeviceKind::Software,
    };
    let mut info = DeviceInfo::new("opencl", name.trim(), kind);
    info.driver = driver(platform, device)?;
    info.memory_bytes = Some(saturate(answer(device.global_mem_size())?));
    info.limits = answer(limits(device))?;

    let extensions = answer(device.extensions())?;
    let has = |extension| extensions.split_whitespace().any(|each| each == extension);
    if has("cl_khr_device_uuid")
        && let Ok(Ok(uuid)) = get_device_data(id, CL_DEVICE_UUID_KHR).map(Vec::try_into)
    {
        info.set_uuid(uuid);
    }

    use Capability::*;
    let compiles = answer(device.compiler_available())?;
    let full_profile = answer(device.profile())? == "FULL_PROFILE";
    // A card across a bus may offer fine-grained memory too, and would run kernels at bus speed.
    let unified = shares_memory
        && release >= (2, 0)
        && device.svm_mem_capability() & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0;
    info.capabilities =
        [PinnedMemory, AsyncCopy, Streams, DeviceCopy, DeviceFill, Timestamps].into();
    info.capabilities.set(UnifiedMemory, unified);
    if compiles {
        info.capabilities.set(Kernels, true);
        info.capabilities.set(F16, has("cl_khr_fp16"));
        info.capabilities.set(F64, has("cl_khr_fp64"));
        info.capabilities.set(Int64, full_profile || has("cles_khr_int64"));
        info.languages = vec![Language::OPENCL_C];
        info.has_dynamic_shared_memory = true;
        if has("cl_intel_subgroups") || has("cl_khr_subgroup_shuffle") && release >= (2, 0) {
            let sizes = has("cl_intel_required_subgroup_size").then(|| size_to_require(id));
            match sizes {
                Some(size) => size.into_iter().for_each(|size| info.set_subgroup_sizes(size, size)),
                None => info.set_subgroup_sizes(*WGSL_SUBGROUPS.start(), *WGSL_SUBGROUPS.end()),
            }
        }
    }
    let subgroup_standard = match release {
        (3.., _) => " -cl-std=CL3.0",
        (2, _) => " -cl-std=CL2.0",
        _ => "",
    };
    let version = format!("{version}, {}", answer(platform.version())?);
    Ok(Probed { device, platform, info, version, subgroup_standard })
}

/// Left to itself, a driver for CPUs may take any size, even one that WGSL does not allow.
fn size_to_require(id: cl_device_id) -> Option<u32> {
    let bytes = get_device_data(id, CL_DEVICE_SUB_GROUP_SIZES_INTEL).ok()?;
    let sizes =
        bytes.as_chunks().0.iter().filter_map(|&it| u32::try_from(usize::from_ne_bytes(it)).ok());
    let allowed = sizes.filter(|size| size.is_power_of_two() && WGSL_SUBGROUPS.contains(size));
    allowed.min_by_key(|size| size.abs_diff(USUAL_SUBGROUP))
}

/// Such as `Portable Computing Language 3.1 (OpenCL 3.0)`.
fn driver(platform: Platform, device: Device) -> DeviceResult<String> {
    let (name, version) = (answer(platform.name())?, answer(device.driver_version())?);
    let (major, minor) = release(&answer(platform.version())?).unwrap_or_default();
    let version = version.trim().trim_start_matches(name.trim()).trim_start();
    Ok(format!("{} {version} (OpenCL {major}.{minor})", name.trim()))
}

fn limits(device: Device) -> Result<Limits, ClError> {
    let narrow = |value: usize| u32::try_from(value).unwrap_or(u32::MAX);
    let axes = device.max_work_item_sizes()?;
    let pointer_bytes = (device.address_bits()? as usize / 8).max(4);

    let mut limits = Limits::default();
    limits.max_buffer_bytes = saturate(device.max_mem_alloc_size()?);
    limits.max_binding_bytes = limits.max_buffer_bytes;
    limits.max_bindings = device.max_parameter_size()? / pointer_bytes;
    limits.binding_alignment = (device.mem_base_addr_align()? as usize / 8).next_power_of_two();
    limits.max_workgroup_size = [0, 1, 2].map(|axis| axes.get(axis).copied().map_or(1, narrow));
    limits.max_workgroup_invocations = narrow(device.max_work_group_size()?);
    limits.max_workgroup_bytes = saturate(device.local_mem_size()?);
    Ok(limits)
}

/// The numbers in `OpenCL <major>.<minor> <anything>`.
fn release(version: &str) -> Option<(u32, u32)> {
    let (major, minor) = version.split_whitespace().nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn answer<T>(result: Result<T, ClError>) -> DeviceResult<T> {
    result.map_err(|ClError(code)| code).call("a query of the device")
}

fn saturate(bytes: u64) -> usize {
    bytes.min(isize::MAX as u64) as usize
}

#[cfg(test)]
mod tests {
    use super::release;

    #[test]
    fn the_release_is_read_from_the_second_word() {
        assert_eq!(release("OpenCL 1.2 (Oclgrind 21.10)"), Some((1, 2)));
        assert_eq!(release("OpenCL 3.0 "), Some((3, 0)));
        assert_eq!(release("OpenCL"), None);
    }
}
