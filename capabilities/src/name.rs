//! Names as people type them.

use std::str::FromStr;

use serde::{Deserialize, Deserializer};

/// A name that is not among the valid ones. Its message gives the nearest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UnknownName(String);

impl UnknownName {
    /// `what` is the kind of name, such as `capability`.
    pub fn new(what: &str, given: &str, valid: &[&str]) -> Self {
        let typed = given.to_lowercase();
        let likeness = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
        let hint = match valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if likeness(nearest) > 0.7 => format!("; did you mean `{nearest}`?"),
            _ => String::new(),
        };
        Self(format!("unknown {what} `{given}`{hint} (valid: {})", valid.join(", ")))
    }
}

/// Finds `text` among `values`, whatever its letter case and surrounding spaces.
pub(crate) fn parse_name<T: Copy>(
    what: &str,
    text: &str,
    values: &[T],
    name: fn(T) -> &'static str,
) -> Result<T, UnknownName> {
    let wanted = text.trim().to_lowercase().replace('_', "-");
    values.iter().copied().find(|&value| name(value) == wanted).ok_or_else(|| {
        let valid: Vec<_> = values.iter().copied().map(name).collect();
        UnknownName::new(what, text.trim(), &valid)
    })
}

pub(crate) fn deserialize_name<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: FromStr<Err = UnknownName>,
    D: Deserializer<'de>,
{
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}
