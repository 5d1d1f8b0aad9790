//! What happens when something is asked for and not granted.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use crate::name::{UnknownName, deserialize_name, parse_name};

/// What to do when something that was asked for cannot be granted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnUnsupported {
    /// Use the fallback, record it, and log a warning once for each cause.
    #[default]
    Warn,
    /// Use the fallback and record it, with no warning.
    Allow,
    /// Fail.
    Deny,
}

impl OnUnsupported {
    const fn name(self) -> &'static str {
        match self {
            Self::Warn => "warn",
            Self::Allow => "allow",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for OnUnsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for OnUnsupported {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        parse_name("policy", text, &[Self::Warn, Self::Allow, Self::Deny], Self::name)
    }
}

impl<'de> Deserialize<'de> for OnUnsupported {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_name(deserializer)
    }
}

/// Something that was asked for and replaced with a slower way to the same result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Degradation {
    /// What was asked for: the [name](crate::Capability::name) of a capability, or one of
    /// `device-memory`, `binding-alignment`, `copy-alignment`, `uniform-on-device` and `file-mapping`.
    pub capability: &'static str,
    /// Why it was not granted.
    pub reason: String,
    /// What was used instead.
    pub fallback: &'static str,
    /// How often it happened.
    pub count: u64,
}

impl Degradation {
    /// The first occurrence.
    pub fn new(capability: &'static str, reason: String, fallback: &'static str) -> Self {
        Self { capability, reason, fallback, count: 1 }
    }
}

impl fmt::Display for Degradation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; using {}", self.capability, self.reason, self.fallback)
    }
}
