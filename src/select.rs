//! Opening the first device of a spec that will open.

use std::sync::Arc;

use crate::registry::{self, Entry};
use crate::spec::{self, Item};
use crate::vendor::{Backend, Device, DeviceResult};
use crate::{Config, Context, DeviceInfo, DeviceKind, Error, Result};

/// Opens the first device of `spec` that will open, such as `"cuda, opencl:1, host"`. Everything
/// else is configured as by [`Config::load`].
pub fn open(spec: &str) -> Result<Context> {
    Config::load()?.with_device(spec).open()
}

/// Opens the device that the config file and the environment select, or else the best one.
pub fn open_default() -> Result<Context> {
    Config::load()?.open()
}

/// An open device, and why it was chosen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Selection {
    /// The device.
    pub context: Context,
    /// Why this one.
    pub reason: String,
    /// What was tried before it, each with the reason why it was passed over.
    pub passed_over: Vec<String>,
    backend: Arc<dyn Backend>,
}

impl Selection {
    /// Opens the same device again as its backend's own [`Device`], with no context round it: to
    /// check it, to wrap it, or to call it directly.
    pub fn open_raw(&self) -> DeviceResult<Box<dyn Device>> {
        self.backend.open(self.context.info().index)
    }
}

impl Config {
    /// Opens the device that this selects.
    pub fn open(&self) -> Result<Context> {
        self.select().map(|selection| selection.context)
    }

    /// Opens the device that this selects, and says why it was chosen.
    pub fn select(&self) -> Result<Selection> {
        let backends = registry::backends(self)?;
        let mut search = Search { config: self, passed_over: Vec::new() };
        for (text, item) in
            spec::parse(&self.device, &backends).map_err(|error| self.blame_spec(error))?
        {
            let chosen = match item {
                Item::Auto => search.best(&backends)?,
                named => match named.devices(&backends).map_err(|error| self.blame_spec(error))? {
                    Ok(devices) => {
                        search.first_of(devices)?.map(|it| (it, format!("`{text}` was asked for")))
                    }
                    Err(reason) => search.pass(text, &reason),
                },
            };
            if let Some((context, reason)) = chosen {
                let info = context.info();
                log::info!(target: "polydev", "opened {} ({}): {reason}", info.id(), info.name);
                let entry = backends.iter().find(|entry| entry.name() == info.backend);
                let backend = entry.expect("a context has its backend's name").backend.clone();
                return Ok(Selection { context, reason, passed_over: search.passed_over, backend });
            }
        }
        let reasons = search.passed_over.join("\n  ");
        Err(Error::Unavailable(format!(
            "no device of `{}` could be opened:\n  {reasons}",
            self.device.trim()
        )))
    }
}

struct Search<'a> {
    config: &'a Config,
    passed_over: Vec<String>,
}

impl Search<'_> {
    fn pass<T>(&mut self, what: &str, reason: &str) -> Option<T> {
        log::info!(target: "polydev", "passed over {what}: {reason}");
        self.passed_over.push(format!("{what}: {reason}"));
        None
    }

    fn first_of<'a>(
        &mut self,
        devices: impl IntoIterator<Item = (&'a Entry, &'a DeviceInfo)>,
    ) -> Result<Option<Context>> {
        for (entry, device) in devices {
            match Context::open(&*entry.backend, device.index, &self.config.options) {
                Err(Error::Unavailable(reason)) => self.passed_over.push(reason),
                opened => return opened.map(Some),
            }
        }
        Ok(None)
    }

    /// `auto`. Once a discrete device opens, no later backend could do better, so none is started.
    fn best(&mut self, backends: &[Entry]) -> Result<Option<(Context, String)>> {
        const HARDWARE: &str = "`auto` takes the best hardware device";
        let (mut integrated, mut host) = (Vec::new(), Vec::new());
        for entry in backends {
            let devices =
                entry.devices().map(Some).unwrap_or_else(|reason| self.pass(entry.name(), reason));
            for device in devices.into_iter().flatten() {
                match device.kind {
                    DeviceKind::Discrete => {
                        if let Some(context) = self.first_of([(entry, device)])? {
                            return Ok(Some((context, HARDWARE.into())));
                        }
                    }
                    DeviceKind::Integrated => integrated.push((entry, device)),
                    DeviceKind::Host => host.push((entry, device)),
                    _ => {
                        let reason = format!(
                            "{} is a software device, which `auto` never takes",
                            device.name
                        );
                        self.pass::<()>(&device.id(), &reason);
                    }
                }
            }
        }
        Ok(match self.first_of(integrated)? {
            Some(context) => Some((context, HARDWARE.into())),
            None => self
                .first_of(host)?
                .map(|context| (context, "`auto` found no hardware device".into())),
        })
    }
}
