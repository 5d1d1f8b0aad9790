//! Describing devices, and listing them without opening them.

use std::ffi::c_char;

use polydev::{Addressing, Capability, DeviceKind};

use crate::config::{Config, settings};
use crate::ffi::{lasting, write_sized};
use crate::registry::{Object, create, get, remove};
use crate::status::{Failure, Result, Status, call, required};

/// Hardware with memory of its own.
pub const POLYDEV_DEVICE_DISCRETE: u32 = 0;
/// Hardware that shares the host's memory.
pub const POLYDEV_DEVICE_INTEGRATED: u32 = 1;
/// The CPU, with no driver.
pub const POLYDEV_DEVICE_HOST: u32 = 2;
/// A driver that runs on the CPU.
pub const POLYDEV_DEVICE_SOFTWARE: u32 = 3;

/// The driver knows memory by an object of its own. Device pointers are tokens.
pub const POLYDEV_ADDRESSING_OPAQUE: u32 = 0;
/// It knows memory by an ordinary host address. Device pointers are tokens.
pub const POLYDEV_ADDRESSING_HOST: u32 = 1;
/// It knows memory by a CUDA address, and so `polydev_memory_device` gives one.
pub const POLYDEV_ADDRESSING_CUDA: u32 = 2;

/// A device's description.
#[repr(C)]
pub struct DeviceInfo {
    /// `sizeof(polydev_device_info)`.
    pub struct_size: usize,
    /// The spec that selects it, such as `cuda:0`.
    pub id: *const c_char,
    /// The name of its backend.
    pub backend: *const c_char,
    /// Its position in its backend's list.
    pub index: usize,
    /// Its product name.
    pub name: *const c_char,
    /// The name and version of its driver.
    pub driver: *const c_char,
    /// An id that survives renumbering, or an empty string.
    pub stable_id: *const c_char,
    /// The kernel languages that it compiles, with commas between.
    pub languages: *const c_char,
    /// A `POLYDEV_DEVICE_` value.
    pub kind: u32,
    /// Bit `i` is set if it has the capability `polydev_capability_name(i)`.
    pub capabilities: u64,
    /// How much memory it has, or 0 where the driver does not say.
    pub memory_bytes: usize,
    /// The largest allocation.
    pub max_buffer_bytes: usize,
    /// The largest range that one kernel argument can cover.
    pub max_binding_bytes: usize,
    /// The most memory arguments of one kernel.
    pub max_bindings: usize,
    /// Kernel arguments are fastest at offsets that are multiples of this.
    pub binding_alignment: usize,
    /// The most memory that one workgroup shares.
    pub max_workgroup_bytes: usize,
    /// The most invocations in one workgroup.
    pub max_workgroup_invocations: u32,
    /// The most workgroups of one launch, along each axis.
    pub max_workgroups: [u32; 3],
    /// A `POLYDEV_ADDRESSING_` value.
    pub addressing: u32,
    /// The smallest `subgroup_size` that a shader may see. It is 0 without `subgroups`.
    pub min_subgroup_size: u32,
    /// The largest.
    pub max_subgroup_size: u32,
    /// A compiler without which it runs no WGSL and no portable operator, and how to install it. Empty
    /// if none is missing.
    pub missing_compiler: *const c_char,
}

impl DeviceInfo {
    pub(crate) fn of(info: &polydev::DeviceInfo) -> Self {
        let languages: Vec<_> = info.languages.iter().map(polydev::Language::name).collect();
        let bit = |(at, &it): (usize, &Capability)| u64::from(info.capabilities.has(it)) << at;
        Self {
            struct_size: 0,
            id: lasting(&info.id()),
            backend: lasting(&info.backend),
            index: info.index,
            name: lasting(&info.name),
            driver: lasting(&info.driver),
            stable_id: lasting(info.stable_id.as_deref().unwrap_or_default()),
            languages: lasting(&languages.join(",")),
            kind: match info.kind {
                DeviceKind::Discrete => POLYDEV_DEVICE_DISCRETE,
                DeviceKind::Integrated => POLYDEV_DEVICE_INTEGRATED,
                DeviceKind::Host => POLYDEV_DEVICE_HOST,
                _ => POLYDEV_DEVICE_SOFTWARE,
            },
            capabilities: Capability::ALL.iter().enumerate().map(bit).sum(),
            memory_bytes: info.memory_bytes.unwrap_or(0),
            max_buffer_bytes: info.limits.max_buffer_bytes,
            max_binding_bytes: info.limits.max_binding_bytes,
            max_bindings: info.limits.max_bindings,
            binding_alignment: info.limits.binding_alignment,
            max_workgroup_bytes: info.limits.max_workgroup_bytes,
            max_workgroup_invocations: info.limits.max_workgroup_invocations,
            max_workgroups: info.limits.max_workgroups,
            min_subgroup_size: info.limits.min_subgroup_size,
            max_subgroup_size: info.limits.max_subgroup_size,
            missing_compiler: lasting(info.missing_compiler.as_deref().unwrap_or_default()),
            addressing: match info.addressing {
                Addressing::Host => POLYDEV_ADDRESSING_HOST,
                Addressing::Cuda => POLYDEV_ADDRESSING_CUDA,
                _ => POLYDEV_ADDRESSING_OPAQUE,
            },
        }
    }
}

/// The name of the capability at `index`, such as `pinned-memory`, or null past the last.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_capability_name(index: usize) -> *const c_char {
    Capability::ALL.get(index).map_or(std::ptr::null(), |capability| lasting(capability.name()))
}

/// The devices that exist, and why each missing backend is missing.
pub struct Survey(polydev::Survey);

impl Object for Survey {
    const NAME: &str = "polydev_survey";
}

pub(crate) fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    let count = items.len();
    let missing = || Failure::invalid(format!("there is no {what} {index}: there are {count}"));
    items.get(index).ok_or_else(missing)
}

/// Lists the devices that the config's `device` names, which for `auto` is all of them.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_survey_new(
    config: *const Config,
    out: Option<&mut *mut Survey>,
) -> Status {
    create(out, || Ok(Survey(settings(config)?.survey()?)))
}

/// Counts its devices and its unavailable backends. Either result may be null.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_survey_count(
    survey: *const Survey,
    devices: Option<&mut usize>,
    unavailable: Option<&mut usize>,
) -> Status {
    call(|| {
        let survey = get(survey)?;
        *devices.unwrap_or(&mut 0) = survey.0.devices.len();
        *unavailable.unwrap_or(&mut 0) = survey.0.unavailable.len();
        Ok(())
    })
}

/// Describes the device at `index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_survey_get_device(
    survey: *const Survey,
    index: usize,
    out: *mut DeviceInfo,
) -> Status {
    call(|| {
        let info = DeviceInfo::of(&item(&get(survey)?.0.devices, index, "device")?.info);
        // SAFETY: the caller gives a sized struct.
        unsafe { write_sized(out, &info) }
    })
}

/// Names the unavailable backend at `index`, and says why it is.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_survey_get_unavailable(
    survey: *const Survey,
    index: usize,
    backend: Option<&mut *const c_char>,
    reason: Option<&mut *const c_char>,
) -> Status {
    call(|| {
        let survey = get(survey)?;
        let missing = item(&survey.0.unavailable, index, "unavailable backend")?;
        *required(backend, "backend")? = lasting(&missing.backend);
        *required(reason, "reason")? = lasting(&missing.reason);
        Ok(())
    })
}

/// Frees it.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_survey_release(survey: *mut Survey) -> Status {
    call(|| remove(survey))
}
