//! Listing devices without opening them.

use serde::Serialize;

use crate::registry::{self, Entry};
use crate::spec::{self, Item};
use crate::{Config, DeviceInfo, Result};

/// The devices that exist, and why each missing backend is missing.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Survey {
    /// By backend, then by index.
    pub devices: Vec<ListedDevice>,
    /// Backends that have no device to offer.
    pub unavailable: Vec<UnavailableBackend>,
}

/// One device of a [`Survey`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ListedDevice {
    /// The spec that selects it.
    pub id: String,
    /// Its description, less its known quirks and what config disables.
    #[serde(flatten)]
    pub info: DeviceInfo,
    /// The id of an earlier entry that is the same physical device.
    pub same_as: Option<String>,
}

/// A backend that has no device to offer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnavailableBackend {
    /// Its name.
    pub backend: String,
    /// Why, and what would help.
    pub reason: String,
}

impl Config {
    /// Lists the devices that [`device`](Self::device) names, which for `auto` is all of them.
    pub fn survey(&self) -> Result<Survey> {
        let backends = registry::backends(self)?;
        let items = spec::parse(&self.device, &backends).map_err(|error| self.blame_spec(error))?;
        let mut named = Vec::new();
        for (_, item) in &items {
            let devices = item.devices(&backends).map_err(|error| self.blame_spec(error))?;
            named.extend(devices.into_iter().flatten().map(|(_, device)| device));
        }
        let is_asked_for = |entry: &&Entry| {
            items.iter().any(
                |(_, item)| !matches!(item, Item::Within(other, _) if other.name() != entry.name()),
            )
        };
        let mut survey = Survey::default();
        for entry in backends.iter().filter(is_asked_for) {
            match entry.devices() {
                Ok(devices) => devices
                    .iter()
                    .filter(|it| named.contains(it))
                    .for_each(|it| survey.add(it, self)),
                Err(reason) => {
                    survey.unavailable.push(UnavailableBackend {
                        backend: entry.name().into(),
                        reason: reason.into(),
                    });
                }
            }
        }
        Ok(survey)
    }
}

impl Survey {
    fn add(&mut self, device: &DeviceInfo, config: &Config) {
        let mut info = device.clone();
        config.options.narrow(&mut info);
        let is_same = |earlier: &&ListedDevice| {
            info.stable_id.is_some() && earlier.info.stable_id == info.stable_id
        };
        let same_as = self.devices.iter().find(is_same).map(|earlier| earlier.id.clone());
        self.devices.push(ListedDevice { id: info.id(), info, same_as });
    }
}
