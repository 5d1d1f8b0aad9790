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
        self.select_among(&registry::backends(self)?)
    }

    fn select_among(&self, backends: &[Entry]) -> Result<Selection> {
        let mut search = Search { config: self, passed_over: Vec::new() };
        for (text, item) in
            spec::parse(&self.device, backends).map_err(|error| self.blame_spec(error))?
        {
            let chosen = match item {
                Item::Auto => search.best(backends, false)?,
                Item::Kernels => search.best(wgsl_first(backends), true)?,
                named => match named.devices(backends).map_err(|error| self.blame_spec(error))? {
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

    /// `auto`, or with `needs_wgsl`, `auto:kernels`. Once a discrete device opens, no later backend
    /// could do better, so none is started.
    fn best<'a>(
        &mut self,
        backends: impl IntoIterator<Item = &'a Entry>,
        needs_wgsl: bool,
    ) -> Result<Option<(Context, String)>> {
        let (spec, which) =
            if needs_wgsl { ("auto:kernels", " that runs WGSL") } else { ("auto", "") };
        let best = |context| (context, format!("`{spec}` takes the best hardware device{which}"));
        let (mut integrated, mut host, mut unused) = (Vec::new(), Vec::new(), Vec::new());
        let mut card = None;
        for entry in backends {
            let devices =
                entry.devices().map(Some).unwrap_or_else(|reason| self.pass(entry.name(), reason));
            let mut devices = Vec::from_iter(devices.into_iter().flatten());
            // Another driver may see more cards, as Vulkan does despite CUDA_VISIBLE_DEVICES.
            devices.sort_by_key(|it| card.is_some() && it.stable_id != card);
            for device in devices {
                match (device.kind, device.why_no_wgsl().filter(|_| needs_wgsl)) {
                    (DeviceKind::Host, _) => host.push((entry, device)),
                    (DeviceKind::Discrete | DeviceKind::Integrated, Some(why)) => {
                        self.pass::<()>(&device.id(), why);
                        card = card.or(device.stable_id.clone());
                        unused.push(format!(
                            "{} ({}) is not used: {why}",
                            device.id(),
                            device.name
                        ));
                    }
                    (DeviceKind::Integrated, None) => integrated.push((entry, device)),
                    (DeviceKind::Discrete, None) => {
                        if let Some(context) = self.first_of([(entry, device)])? {
                            return Ok(Some(best(context)));
                        }
                    }
                    _ => {
                        let (name, id) = (&device.name, device.id());
                        let reason =
                            format!("{name} is a software device; ask for `{id}` to use it");
                        self.pass::<()>(&device.id(), &reason);
                    }
                }
            }
        }
        // The user has a faster device than any that is left, and can do something about it.
        unused.iter().take(1).for_each(|why| log::warn!(target: "polydev", "{why}"));
        if let Some(context) = self.first_of(integrated)? {
            return Ok(Some(best(context)));
        }
        Ok(self.first_of(host)?.map(|it| (it, format!("`{spec}` found no hardware device{which}"))))
    }
}

/// The order of `auto:kernels`, in which OpenCL follows wgpu. Vulkan, Metal and DirectX take WGSL as it
/// is, with subgroups, which NVIDIA's OpenCL lacks. Apple has deprecated its own.
fn wgsl_first(backends: &[Entry]) -> Vec<&Entry> {
    let mut order: Vec<_> = backends.iter().collect();
    order.sort_by_key(|entry| !matches!(entry.name(), "cuda" | "wgpu"));
    order
}

#[cfg(all(test, feature = "host"))]
mod tests {
    use super::*;
    use crate::{Capability, Language};

    /// A card that reports this language, and is the host underneath. wgpu lists another card before it.
    struct Fake(&'static str, DeviceKind, Language);

    impl Backend for Fake {
        fn name(&self) -> &str {
            self.0
        }

        fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
            let mut info = DeviceInfo::new(self.0, "card", self.1);
            (info.capabilities, info.languages) =
                ([Capability::Kernels].into(), vec![self.2.clone()]);
            let other = (self.0 == "wgpu").then(|| info.clone());
            info.set_uuid([1; 16]);
            Ok(other.into_iter().chain([info]).collect())
        }

        fn open(&self, _: usize) -> DeviceResult<Box<dyn Device>> {
            crate::host::Host.open(0)
        }
    }

    /// The devices that `auto` and `auto:kernels` take.
    fn choices<const N: usize>(machine: [Fake; N]) -> [String; 2] {
        let backends = machine.map(|fake| Entry::new(Arc::new(fake)));
        ["auto", "AUTO : Kernels"].map(|spec| {
            let selection = Config::default().with_device(spec).select_among(&backends).unwrap();
            selection.context.info().id()
        })
    }

    #[test]
    fn auto_kernels_takes_the_best_way_into_the_card_that_runs_wgsl() {
        use DeviceKind::*;
        let cuda = |language| Fake("cuda", Discrete, language);
        let opencl = |kind| Fake("opencl", kind, Language::OPENCL_C);
        let wgpu = |kind| Fake("wgpu", kind, Language::WGSL);
        let host = Fake("host", Host, Language::HOST);

        let with_nvrtc = [cuda(Language::CUDA_C), opencl(Discrete), wgpu(Discrete)];
        assert_eq!(choices(with_nvrtc), ["cuda:0", "cuda:0"]);
        assert_eq!(
            choices([cuda(Language::PTX), opencl(Discrete), wgpu(Discrete)]),
            ["cuda:0", "wgpu:1"]
        );
        let no_vulkan = [cuda(Language::PTX), opencl(Discrete), wgpu(Integrated)];
        assert_eq!(choices(no_vulkan), ["cuda:0", "opencl:0"]);
        assert_eq!(choices([cuda(Language::PTX), wgpu(Software), host]), ["cuda:0", "host:0"]);
        let mac = [opencl(Integrated), wgpu(Integrated)];
        assert_eq!(choices(mac), ["opencl:0", "wgpu:0"]);
    }
}
