//! The backends: those built in, those that the program registers, and plugins.

use std::sync::{Arc, Mutex, PoisonError};

use crate::vendor::{Backend, Device, DeviceError, DeviceErrorKind, DeviceResult};
use crate::{Config, DeviceInfo, Error, Result};

static REGISTERED: Mutex<Vec<Arc<dyn Backend>>> = Mutex::new(Vec::new());

/// Makes `backend` selectable by its name, for the rest of the process. It is not started until a
/// spec asks for it. The name must be new, and made of lower-case letters, digits, `-` and `_`.
pub fn register(backend: impl Backend + 'static) -> Result<()> {
    let mut registered = REGISTERED.lock().unwrap_or_else(PoisonError::into_inner);
    check_name(backend.name(), built_in().iter().chain(&*registered))
        .map_err(Error::InvalidArgument)?;
    registered.push(Arc::new(backend));
    Ok(())
}

fn check_name<'a>(
    name: &str,
    mut others: impl Iterator<Item = &'a Arc<dyn Backend>>,
) -> Result<(), String> {
    let allowed = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
    if name.is_empty() || !name.chars().all(allowed) {
        Err(format!(
            "the backend name `{name}` is not made of lower-case letters, digits, `-` and `_`"
        ))
    } else if name == "auto" || others.any(|other| other.name() == name) {
        Err(format!("the backend name `{name}` is taken"))
    } else {
        Ok(())
    }
}

/// A built-in backend whose cargo feature is off.
#[allow(dead_code, reason = "the default build has every backend")]
struct LeftOut(&'static str);

impl Backend for LeftOut {
    fn name(&self) -> &str {
        self.0
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        let reason = format!("polydev was built without its `{}` feature", self.0);
        Err(DeviceError::new(DeviceErrorKind::Unsupported, reason))
    }

    fn open(&self, _: usize) -> DeviceResult<Box<dyn Device>> {
        Err(DeviceError::unsupported())
    }
}

/// Among devices of one kind, `auto` prefers the backends in this order.
fn built_in() -> Vec<Arc<dyn Backend>> {
    macro_rules! feature {
        ($name:literal, $backend:expr) => {{
            #[cfg(feature = $name)]
            let backend = $backend;
            #[cfg(not(feature = $name))]
            let backend = LeftOut($name);
            Arc::new(backend)
        }};
    }
    vec![
        feature!("cuda", polydev_cuda::Cuda),
        feature!("opencl", polydev_opencl::OpenCl),
        feature!("wgpu", polydev_wgpu::Wgpu),
        feature!("host", polydev_host::Host),
    ]
}

/// A backend, which is started the first time that its devices are asked for.
pub(crate) struct Entry {
    pub(crate) backend: Arc<dyn Backend>,
    devices: std::cell::OnceCell<Result<Vec<DeviceInfo>, String>>,
}

impl Entry {
    pub(crate) fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend, devices: Default::default() }
    }

    pub(crate) fn name(&self) -> &str {
        self.backend.name()
    }

    /// At least one device, or the reason why there is none.
    pub(crate) fn devices(&self) -> Result<&[DeviceInfo], &str> {
        let listed = self.devices.get_or_init(|| {
            let mut devices = self.backend.devices().map_err(|error| error.to_string())?;
            for (index, device) in devices.iter_mut().enumerate() {
                (device.backend, device.index) = (self.name().into(), index);
            }
            if devices.is_empty() { Err("its driver lists no device".into()) } else { Ok(devices) }
        });
        listed.as_deref().map_err(String::as_str)
    }
}

/// Every backend that `config` can select. None has been started.
pub(crate) fn backends(config: &Config) -> Result<Vec<Entry>> {
    #[cfg(feature = "cuda")]
    polydev_cuda::add_library_folders(&config.cuda_libraries);
    let mut backends = built_in();
    backends.extend(REGISTERED.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned());
    for path in &config.plugins {
        let refuse =
            |why| Error::Config(format!("the plugin {} cannot be loaded: {why}", path.display()));
        let plugin = load_plugin(path).map_err(refuse)?;
        check_name(plugin.name(), backends.iter()).map_err(refuse)?;
        backends.push(plugin);
    }
    Ok(backends.into_iter().map(Entry::new).collect())
}

#[cfg(feature = "plugin")]
fn load_plugin(path: &std::path::Path) -> Result<Arc<dyn Backend>, String> {
    // SAFETY: to name a plugin is to trust it, as with any library that a program links.
    let plugin = unsafe { polydev_plugin::Plugin::load(path) };
    Ok(Arc::new(plugin.map_err(|error| error.message)?))
}

#[cfg(not(feature = "plugin"))]
fn load_plugin(_: &std::path::Path) -> Result<Arc<dyn Backend>, String> {
    Err("polydev was built without its `plugin` feature".into())
}
