//! What a device says about itself, and which NVRTC serves it.

use std::ffi::CStr;

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{CUdevice, CUuuid};
use polydev_core::vendor::DeviceResult;
use polydev_core::{Addressing, Capability, DeviceInfo, DeviceKind, Language, Limits};

use crate::driver::{Driver, call};
use crate::nvrtc::Compiler;

/// A kernel's parameters have 4 KiB before CUDA 12.1, and a pointer takes 8 bytes.
const MAX_POINTER_PARAMETERS: usize = 512;
/// The threads of a warp, on every CUDA device.
const WARP: u32 = 32;

pub(crate) struct Probed {
    pub(crate) info: DeviceInfo,
    /// Or why there is none.
    pub(crate) compiler: Result<Compiler, String>,
}

/// Needs no context, so that listing devices takes none of their memory.
pub(crate) fn probe(driver: &Driver, index: usize, device: CUdevice) -> DeviceResult<Probed> {
    use Capability::*;

    let (mut name, mut uuid, mut memory) = ([0u8; 256], CUuuid { bytes: [0; 16] }, 0);
    // SAFETY: each result has room.
    unsafe {
        call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, device))?;
        call!(driver, cuDeviceGetUuid_v2(&mut uuid, device))?;
        call!(driver, cuDeviceTotalMem_v2(&mut memory, device))?;
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
    let has = |attribute| driver.attribute(device, attribute).map(|value| value != 0);
    let integrated = has(CU_DEVICE_ATTRIBUTE_INTEGRATED)?;
    let kind = if integrated { DeviceKind::Integrated } else { DeviceKind::Discrete };
    let (major, minor) = driver.version()?;

    let mut info = DeviceInfo::new("cuda", name, kind);
    info.addressing = Addressing::Cuda;
    info.index = index;
    info.has_dynamic_shared_memory = true;
    info.driver = format!("CUDA {major}.{minor}");
    info.set_uuid(uuid.bytes.map(|byte| byte as u8));
    info.memory_bytes = Some(memory);
    info.limits = limits(driver, device)?;
    info.capabilities = [
        PinnedMemory,
        AsyncCopy,
        Streams,
        PeerCopy,
        DeviceCopy,
        DeviceFill,
        Timestamps,
        Kernels,
        F64,
        Int64,
    ]
    .into();
    info.capabilities.set(HostRegister, has(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)?);
    info.capabilities.set(F16, driver.architecture(device)? >= 53);
    info.set_subgroup_sizes(WARP, WARP);
    let compiler = Compiler::find((major, minor), driver.architecture(device)? as i32);
    info.languages = compiler.iter().map(|_| Language::CUDA_C).chain([Language::PTX]).collect();
    info.missing_compiler = compiler.as_ref().err().cloned();
    Ok(Probed { info, compiler })
}

fn limits(driver: &Driver, device: CUdevice) -> DeviceResult<Limits> {
    let get = |attribute| driver.attribute(device, attribute);
    let mut limits = Limits::default();
    limits.max_bindings = MAX_POINTER_PARAMETERS;
    limits.max_workgroups = [
        get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
        get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
        get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
    ];
    limits.max_workgroup_size = [
        get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
        get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
        get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
    ];
    limits.max_workgroup_invocations = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    limits.max_workgroup_bytes = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)? as usize;
    Ok(limits)
}
