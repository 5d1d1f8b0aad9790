//! A device's description of itself.

use serde::Serialize;

use crate::{Capabilities, Capability, Language, Limits};

/// What sort of thing a device is. `auto` prefers them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// Hardware with memory of its own, across a bus. Pinned host memory speeds up its copies.
    Discrete,
    /// Hardware that shares the host's memory.
    Integrated,
    /// The CPU, with no driver.
    Host,
    /// A driver that runs on the CPU. `auto` never takes one.
    Software,
}

/// What a driver knows device memory by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Addressing {
    /// An object of its own, such as a `cl_mem`, and an offset.
    Opaque,
    /// An ordinary address of the host's.
    Host,
    /// An address of CUDA's, which is never one of the host's, and which any CUDA code can use.
    Cuda,
}

/// A device's description of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name of its backend, such as `cuda`.
    pub backend: String,
    /// Its position in its backend's list, which the registry fills in.
    pub index: usize,
    /// Its product name.
    pub name: String,
    /// The name and version of its driver.
    pub driver: String,
    /// What sort of thing it is.
    pub kind: DeviceKind,
    /// An id that stays the same when devices are renumbered: the UUID in lower case and with
    /// hyphens, where the driver gives one. One physical device has the same id in every backend.
    pub stable_id: Option<String>,
    /// How much memory it has, where the driver says.
    pub memory_bytes: Option<usize>,
    /// Whether its driver accepts allocations that it cannot honour. The core then holds itself
    /// to `memory_bytes`.
    pub overcommits: bool,
    /// What its driver knows its memory by.
    pub addressing: Addressing,
    /// What it can do.
    pub capabilities: Capabilities,
    /// The sizes and alignments that it can take.
    pub limits: Limits,
    /// The kernel languages that it compiles, the preferred one first.
    pub languages: Vec<Language>,
    /// Whether it heeds a launch's `shared_bytes`. If not, it is never given a launch that has any.
    pub has_dynamic_shared_memory: bool,
    /// Set if it would compile more languages with a compiler that is not installed: which one, and
    /// how to install it.
    pub missing_compiler: Option<String>,
}

impl DeviceInfo {
    /// A device with no capabilities and no limits. Set the other fields afterwards.
    pub fn new(backend: impl Into<String>, name: impl Into<String>, kind: DeviceKind) -> Self {
        Self {
            backend: backend.into(),
            index: 0,
            name: name.into(),
            driver: String::new(),
            kind,
            stable_id: None,
            memory_bytes: None,
            overcommits: false,
            addressing: Addressing::Opaque,
            capabilities: Capabilities::default(),
            limits: Limits::default(),
            languages: Vec::new(),
            has_dynamic_shared_memory: false,
            missing_compiler: None,
        }
    }

    /// The spec that selects it, such as `cuda:0`.
    pub fn id(&self) -> String {
        format!("{}:{}", self.backend, self.index)
    }

    /// Why it cannot run WGSL, as it stands or translated, and so not the portable operators either.
    /// `None` if it can.
    pub fn why_no_wgsl(&self) -> Option<&str> {
        let languages = [Language::WGSL, Language::CUDA_C, Language::OPENCL_C, Language::HOST];
        if !self.capabilities.has(Capability::Kernels) {
            Some("the device lacks `kernels`, or it is turned off")
        } else if languages.iter().any(|language| self.languages.contains(language)) {
            None
        } else {
            Some(self.missing_compiler.as_deref().unwrap_or("the device cannot compile WGSL"))
        }
    }

    /// Says that it has `subgroups`, of these sizes.
    pub fn set_subgroup_sizes(&mut self, smallest: u32, largest: u32) {
        self.capabilities.set(Capability::Subgroups, true);
        (self.limits.min_subgroup_size, self.limits.max_subgroup_size) = (smallest, largest);
    }

    /// Sets [`stable_id`](Self::stable_id) from a UUID. All zeros, which some drivers give for
    /// "none", leaves it unset.
    pub fn set_uuid(&mut self, uuid: [u8; 16]) {
        let hex = format!("{:032x}", u128::from_be_bytes(uuid));
        let groups = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
        self.stable_id = (uuid != [0; 16]).then(|| groups.join("-"));
    }
}
