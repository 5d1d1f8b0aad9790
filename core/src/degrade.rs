//! Which capabilities a context has, and the record of what it did without.

use crate::sync::Mutex;
use crate::trace::Track;
use crate::{Capability, Degradation, DeviceInfo, Error, OnUnsupported, Options, Result};

pub(crate) struct Degradations {
    device: Box<str>,
    policy: OnUnsupported,
    pub(crate) track: Option<Track>,
    /// Capabilities that the driver reported and the context does not use, with the reasons.
    withheld: Vec<(Capability, String)>,
    /// Each entry with the cause that tells it from others of its capability.
    record: Mutex<Vec<(String, Degradation)>>,
}

impl Degradations {
    /// Narrows the capabilities in `info` by the quirk table and by `options`.
    pub(crate) fn narrow(info: &mut DeviceInfo, options: &Options) -> Self {
        let withheld = options.narrow(info);
        let policy = options.on_unsupported;
        Self { device: info.id().into(), policy, track: None, withheld, record: Mutex::default() }
    }

    pub(crate) fn why_missing(&self, capability: Capability) -> &str {
        let withheld = self.withheld.iter().find(|(each, _)| *each == capability);
        withheld.map_or("the device does not have it", |(_, reason)| reason)
    }

    /// `capability` was asked for, and the context does not have it.
    pub(crate) fn missing(&self, capability: Capability) -> Result<()> {
        self.refused(capability, "missing", self.why_missing(capability))
    }

    /// `capability` was asked for and not granted. Occurrences with one `cause` are counted
    /// together, under the first one's `reason`.
    pub(crate) fn refused(&self, capability: Capability, cause: &str, reason: &str) -> Result<()> {
        if self.policy == OnUnsupported::Deny {
            return Err(Error::Unsupported {
                device: self.device.clone(),
                what: capability.name().into(),
                reason: format!(
                    "{reason}, and `on_unsupported = \"deny\"` forbids using {}",
                    capability.fallback()
                ),
            });
        }
        self.note(capability.name(), cause, reason, capability.fallback());
        Ok(())
    }

    /// Records a degradation that config itself chose, and that is so never denied.
    pub(crate) fn note(&self, what: &'static str, cause: &str, reason: &str, used: &'static str) {
        if let Some(track) = &self.track {
            track.degradation(what, reason, used);
        }
        let mut record = self.record.lock();
        let known = record.iter_mut().find(|(key, seen)| seen.capability == what && key == cause);
        if let Some((_, seen)) = known {
            seen.count += 1;
            return;
        }
        let degradation = Degradation::new(what, reason.into(), used);
        record.push((cause.into(), degradation.clone()));
        drop(record);
        let level = match self.policy {
            OnUnsupported::Allow => log::Level::Debug,
            _ => log::Level::Warn,
        };
        log::log!(target: "polydev", level, "{}: {degradation}", self.device);
    }

    pub(crate) fn list(&self) -> Vec<Degradation> {
        self.record.lock().iter().map(|(_, degradation)| degradation.clone()).collect()
    }
}
