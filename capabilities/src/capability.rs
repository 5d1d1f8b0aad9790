//! The things that a device may lack.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::name::{UnknownName, deserialize_name, parse_name};

/// Something that a device may lack. Each says what is used in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// Page-locked host memory. Without it: pageable memory.
    PinnedMemory,
    /// Pinning a caller's memory in place. Without it: staged copies.
    HostRegister,
    /// One allocation that host and device use at once. Without it: two copies, kept coherent.
    UnifiedMemory,
    /// Copies that run while the host goes on. Without it: they finish before the call returns.
    AsyncCopy,
    /// Independent queues of work. Without it: all streams share one queue.
    Streams,
    /// Direct copies from another device. Without it: through the host.
    PeerCopy,
    /// Copies within the device. Without it: through the host.
    DeviceCopy,
    /// Filling memory on the device. Without it: through the host.
    DeviceFill,
    /// Timing by the device's clock. Without it: the host's clock.
    Timestamps,
    /// Running kernels. Without it: their host versions.
    Kernels,
    /// 16-bit floats in kernels. Without it: their host versions.
    F16,
    /// 64-bit floats in kernels. Without it: their host versions.
    F64,
    /// 64-bit integers in kernels. Without it: their host versions.
    Int64,
    /// Subgroup operations in kernels. Without it: their host versions.
    Subgroups,
}

impl Capability {
    /// Every capability.
    pub const ALL: &[Self] = &[
        Self::PinnedMemory,
        Self::HostRegister,
        Self::UnifiedMemory,
        Self::AsyncCopy,
        Self::Streams,
        Self::PeerCopy,
        Self::DeviceCopy,
        Self::DeviceFill,
        Self::Timestamps,
        Self::Kernels,
        Self::F16,
        Self::F64,
        Self::Int64,
        Self::Subgroups,
    ];

    /// The name in config files and reports, such as `pinned-memory`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::PinnedMemory => "pinned-memory",
            Self::HostRegister => "host-register",
            Self::UnifiedMemory => "unified-memory",
            Self::AsyncCopy => "async-copy",
            Self::Streams => "streams",
            Self::PeerCopy => "peer-copy",
            Self::DeviceCopy => "device-copy",
            Self::DeviceFill => "device-fill",
            Self::Timestamps => "timestamps",
            Self::Kernels => "kernels",
            Self::F16 => "f16",
            Self::F64 => "f64",
            Self::Int64 => "int64",
            Self::Subgroups => "subgroups",
        }
    }

    /// What is used in its place, as a phrase for messages.
    pub const fn fallback(self) -> &'static str {
        match self {
            Self::PinnedMemory => "pageable host memory",
            Self::HostRegister => "staged copies",
            Self::UnifiedMemory => "two copies, kept coherent",
            Self::AsyncCopy => "copies that finish before the call returns",
            Self::Streams => "one queue for all streams",
            Self::PeerCopy | Self::DeviceCopy => "a copy through the host",
            Self::DeviceFill => "a fill on the host",
            Self::Timestamps => "the host's clock",
            Self::Kernels | Self::F16 | Self::F64 | Self::Int64 | Self::Subgroups => {
                "the kernel's host version"
            }
        }
    }

    const fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Capability {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        parse_name("capability", text, Self::ALL, Self::name)
    }
}

impl Serialize for Capability {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Capability {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_name(deserializer)
    }
}

/// A set of capabilities. It serializes as a map from every name to a boolean.
///
/// ```
/// use polydev_capabilities::{Capabilities, Capability};
///
/// let set = Capabilities::from([Capability::Streams, Capability::F64]);
/// assert!(set.has(Capability::F64) && !set.has(Capability::PinnedMemory));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Capabilities(u32);

impl Capabilities {
    /// Whether `capability` is in the set.
    pub const fn has(self, capability: Capability) -> bool {
        self.0 & capability.bit() != 0
    }

    /// Puts `capability` in the set, or takes it out.
    pub fn set(&mut self, capability: Capability, present: bool) {
        self.0 = if present { self.0 | capability.bit() } else { self.0 & !capability.bit() };
    }

    /// The members, in the order of [`Capability::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::ALL.iter().copied().filter(move |&capability| self.has(capability))
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(members: I) -> Self {
        Self(members.into_iter().fold(0, |bits, capability| bits | capability.bit()))
    }
}

impl<const N: usize> From<[Capability; N]> for Capabilities {
    fn from(members: [Capability; N]) -> Self {
        members.into_iter().collect()
    }
}

impl fmt::Debug for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(Capability::name)).finish()
    }
}

impl Serialize for Capabilities {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Capability::ALL.iter().map(|&each| (each, self.has(each))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_parses_back_in_any_case() {
        for &capability in Capability::ALL {
            assert_eq!(capability.name().parse(), Ok(capability));
            let shouted = capability.name().to_uppercase().replace('-', "_");
            assert_eq!(format!(" {shouted} ").parse(), Ok(capability));
        }
    }

    #[test]
    fn a_misspelt_name_gets_the_nearest() {
        let error = "pined-memory".parse::<Capability>().unwrap_err().to_string();
        assert!(error.contains("did you mean `pinned-memory`"), "{error}");
    }
}
