//! Which capabilities a context has, and the record of what it did without.

use std::collections::HashMap;

use crate::sync::Mutex;
use crate::trace::Track;
use crate::{
    Capabilities, Capability, Degradation, DeviceInfo, Error, OnUnsupported, Options, Result,
};

/// A cause may name a kernel, and so be one of any number. Those beyond this many share an entry.
const MOST_CAUSES: usize = 256;
const FURTHER_CAUSES: &str = "further causes, which are counted together";

pub(crate) struct Degradations {
    device: Box<str>,
    capabilities: Capabilities,
    policy: OnUnsupported,
    track: Option<Track>,
    /// Capabilities that the driver reported and the context does not use, with the reasons.
    withheld: Vec<(Capability, String)>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    entries: Vec<Degradation>,
    /// Where each is, by its capability and then by the cause that tells it from the others.
    positions: HashMap<&'static str, HashMap<String, usize>>,
}

impl Degradations {
    /// Narrows the capabilities in `info` by the quirk table and by `options`.
    pub(crate) fn narrow(info: &mut DeviceInfo, options: &Options) -> Self {
        let withheld = options.narrow(info);
        Self {
            device: info.id().into(),
            capabilities: info.capabilities,
            policy: options.on_unsupported,
            track: None,
            withheld,
            record: Mutex::default(),
        }
    }

    /// Marks each degradation in the timeline too.
    pub(crate) fn traced(self, track: Option<Track>) -> Self {
        Self { track, ..self }
    }

    #[inline]
    pub(crate) fn has(&self, capability: Capability) -> bool {
        self.capabilities.has(capability)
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

    /// Records a degradation that is never denied: config chose it, or no capability is lacking.
    pub(crate) fn note(&self, what: &'static str, cause: &str, reason: &str, used: &'static str) {
        if let Some(track) = &self.track {
            track.degradation(what, reason, used);
        }
        let mut record = self.record.lock();
        let Record { entries, positions } = &mut *record;
        let causes = positions.entry(what).or_default();
        let is_beyond = causes.len() >= MOST_CAUSES && !causes.contains_key(cause);
        let (cause, reason) =
            if is_beyond { (FURTHER_CAUSES, FURTHER_CAUSES) } else { (cause, reason) };
        if let Some(&position) = causes.get(cause) {
            return entries[position].count += 1;
        }
        causes.insert(cause.into(), entries.len());
        let degradation = entries.push_mut(Degradation::new(what, reason.into(), used)).clone();
        drop(record);
        let level = match self.policy {
            OnUnsupported::Allow => log::Level::Debug,
            _ => log::Level::Warn,
        };
        log::log!(target: "polydev", level, "{}: {degradation}", self.device);
    }

    pub(crate) fn list(&self) -> Vec<Degradation> {
        self.record.lock().entries.clone()
    }
}
