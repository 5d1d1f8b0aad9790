//! Config from `POLYDEV_` variables. An empty variable counts as unset.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use super::Config;
use super::keys::{KEYS, Key, Value};
use crate::{Error, Result};

pub(super) const CONFIG: &str = "POLYDEV_CONFIG";

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.as_encoded_bytes().trim_ascii().is_empty())
}

fn variable_of(key: &Key) -> String {
    format!("POLYDEV_{}", key.name.to_uppercase())
}

pub(super) fn config_path() -> Option<PathBuf> {
    variable(CONFIG).map(PathBuf::from)
}

pub(super) fn apply(config: &mut Config) -> Result<()> {
    for key in KEYS {
        let name = variable_of(key);
        if let Some(value) = variable(&name) {
            let text =
                value.into_string().map_err(|_| Error::Config(format!("{name} is not UTF-8")))?;
            config.set_from(&name, key, &Value::Text(text))?;
        }
    }
    warn_of_misspelt_variables();
    Ok(())
}

/// Only a warning: the variable may be another program's, or a later release's.
fn warn_of_misspelt_variables() {
    let known: Vec<_> = KEYS.iter().map(variable_of).chain([CONFIG.into()]).collect();
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let is_near =
            |known: &&String| strsim::damerau_levenshtein(known, &name.to_uppercase()) <= 2;
        if name.to_uppercase().starts_with("POLY")
            && !known.contains(&name)
            && let Some(nearest) = known.iter().find(is_near)
        {
            log::warn!(target: "polydev", "{name} is ignored; did you mean {nearest}?");
        }
    }
}
