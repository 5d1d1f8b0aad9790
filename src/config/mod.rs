//! Configuration: defaults, then a file, then the environment, then arguments.

mod environment;
mod file;
mod keys;
mod serialize;

use std::path::PathBuf;

use keys::{Key, Value};

use crate::{Error, Options, Result};

/// Which device to open, and how its context behaves.
///
/// [`Config::load`] reads the file and the environment. [`Config::default`] reads neither. It also
/// has serde's traits, with the keys of the file, so it can be part of a framework's own config.
///
/// ```
/// use polydev::{Capability, Config};
///
/// let mut config = Config::default().with_device("host");
/// config.options.disable.set(Capability::UnifiedMemory, true);
/// config.set("memory_limit", "64 MiB")?;
/// assert_eq!(config.open()?.memory_limit(), Some(64 << 20));
/// # Ok::<(), polydev::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    /// The devices to try in order, with commas between: `auto`, `auto:kernels`, a backend such as `cuda`,
    /// a device such as `opencl:1`, a part of a name, or a stable id.
    pub device: String,
    /// Shared libraries to load as backends.
    pub plugins: Vec<PathBuf>,
    /// Folders in which to look for NVRTC and cuBLAS first.
    pub cuda_libraries: Vec<PathBuf>,
    /// How the context behaves.
    pub options: Options,
    /// A value that `device` was given, and where. A spec can be judged only once the backends are
    /// known, and an error then names this place.
    device_origin: Option<(String, String)>,
    /// Whether `device` was given a value, even `auto`.
    has_device: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            device: "auto".into(),
            plugins: Vec::new(),
            cuda_libraries: Vec::new(),
            options: Options::default(),
            device_origin: None,
            has_device: false,
        }
    }
}

impl PartialEq for Config {
    fn eq(&self, other: &Self) -> bool {
        (&self.device, &self.plugins, &self.cuda_libraries, &self.options)
            == (&other.device, &other.plugins, &other.cuda_libraries, &other.options)
    }
}

impl Config {
    /// The defaults, then the file that `POLYDEV_CONFIG` names or else `polydev.toml` in the working
    /// directory, then the `POLYDEV_` variables.
    pub fn load() -> Result<Self> {
        let mut config = match environment::config_path() {
            Some(path) => {
                Self::from_file(path).map_err(|error| locate(environment::CONFIG, &error))?
            }
            None => file::from_working_directory()?,
        };
        environment::apply(&mut config)?;
        Ok(config)
    }

    /// The same config with another device spec. An empty spec changes nothing.
    #[must_use]
    pub fn with_device(self, spec: &str) -> Self {
        if spec.trim().is_empty() {
            self
        } else {
            Self { device: spec.into(), device_origin: None, has_device: true, ..self }
        }
    }

    /// The same config with `spec` in place of `auto`, unless a device has been asked for.
    #[must_use]
    pub fn with_default_device(self, spec: &str) -> Self {
        if self.has_device || self.device != "auto" { self } else { self.with_device(spec) }
    }

    /// Sets one key from text, as its variable would. On an error, nothing is changed.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        Key::named(key)?.apply(self, &Value::Text(value.into()))
    }

    /// One key's value as its variable would give it: empty where it has none, and a list with commas.
    pub fn get(&self, key: &str) -> Result<String> {
        Ok(match (Key::named(key)?.write)(self) {
            Some(Value::Text(text)) => text,
            Some(Value::List(items)) => items.join(","),
            None => String::new(),
        })
    }

    /// Sets a key from the place that `origin` names.
    fn set_from(&mut self, origin: &str, key: &Key, value: &Value) -> Result<()> {
        key.apply(self, value).map_err(|error| locate(origin, &error))?;
        if key.name == "device" {
            self.device_origin = Some((self.device.clone(), origin.into()));
        }
        Ok(())
    }

    /// Adds the place where the device spec was set to an error about it.
    pub(crate) fn blame_spec(&self, error: Error) -> Error {
        match (&self.device_origin, error) {
            (Some((spec, origin)), error @ Error::Config(_)) if *spec == self.device => {
                locate(origin, &error)
            }
            (_, error) => error,
        }
    }
}

fn locate(origin: &str, error: &dyn std::fmt::Display) -> Error {
    Error::Config(format!("{origin}: {error}"))
}
