//! Device specs: what each item of the list means, and which devices it names.

use crate::registry::Entry;
use crate::{DeviceInfo, Error, Result, UnknownName};

/// One item of a spec.
pub(crate) enum Item<'a> {
    Auto,
    /// `auto:kernels`.
    Kernels,
    /// A backend, and the index or name after its colon.
    Within(&'a Entry, Option<&'a str>),
    /// A part of a name, or a stable id, in any backend.
    Anywhere(&'a str),
}

/// Reads `spec`, without starting any backend. Each item comes with its text.
pub(crate) fn parse<'a>(spec: &'a str, backends: &'a [Entry]) -> Result<Vec<(&'a str, Item<'a>)>> {
    let mut items = Vec::new();
    for text in spec.split(',').map(str::trim).filter(|text| !text.is_empty()) {
        let (head, tail) = text
            .split_once(':')
            .map_or((text, None), |(head, tail)| (head.trim(), Some(tail.trim())));
        let item = match backends.iter().find(|entry| entry.name().eq_ignore_ascii_case(head)) {
            Some(entry) if tail == Some("") => {
                return Err(Error::Config(format!(
                    "`{text}` lacks an index, as in `{}:0`",
                    entry.name()
                )));
            }
            Some(entry) => Item::Within(entry, tail),
            None if text.eq_ignore_ascii_case("auto") => Item::Auto,
            None if head.eq_ignore_ascii_case("auto") => match tail {
                Some(tail) if tail.eq_ignore_ascii_case("kernels") => Item::Kernels,
                _ => {
                    let unknown = UnknownName::new("spec", text, &["auto", "auto:kernels"]);
                    return Err(Error::Config(unknown.to_string()));
                }
            },
            None if tail.is_some_and(is_index) => return Err(unknown_backend(head, backends)),
            // As a part of a name, `1` would select an H100. Longer numbers are models, such as 4090.
            None if is_index(text) && text.len() <= 2 => {
                return Err(Error::Config(format!(
                    "the index `{text}` lacks a backend, as in `cuda:{text}` or `opencl:{text}`"
                )));
            }
            None => Item::Anywhere(text),
        };
        items.push((text, item));
    }
    if items.is_empty() {
        items.push(("auto", Item::Auto));
    }
    Ok(items)
}

fn is_index(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn names(backends: &[Entry]) -> Vec<&str> {
    backends.iter().map(Entry::name).chain(["auto"]).collect()
}

/// What to write in place of a word that people expect to be a backend.
fn meaning(word: &str) -> Option<&'static str> {
    match word.to_lowercase().as_str() {
        "gpu" => Some("write `auto` for the best GPU"),
        "cpu" => Some("write `host` for the CPU"),
        "vulkan" | "metal" | "dx12" | "directx" => {
            Some("write `wgpu` for Vulkan, Metal or DirectX 12")
        }
        _ => None,
    }
}

fn unknown_backend(name: &str, backends: &[Entry]) -> Error {
    Error::Config(match meaning(name) {
        Some(advice) => format!("unknown backend `{name}`; {advice}"),
        None => UnknownName::new("backend", name, &names(backends)).to_string(),
    })
}

fn answers_to(device: &DeviceInfo, text: &str) -> bool {
    let text = text.to_lowercase();
    // NVIDIA's tools print a UUID with this prefix.
    let id = text.strip_prefix("gpu-").unwrap_or(&text);
    device.stable_id.as_deref().is_some_and(|stable| stable.eq_ignore_ascii_case(id))
        || device.name.to_lowercase().contains(&text)
}

fn list<'a>(devices: impl IntoIterator<Item = &'a DeviceInfo>) -> String {
    let each: Vec<_> =
        devices.into_iter().map(|device| format!("{} ({})", device.id(), device.name)).collect();
    each.join(", ")
}

impl<'a> Item<'a> {
    /// The devices that it names, best first, or why there are none. `auto` names them all.
    ///
    /// The outer error is a misspelt backend, which must not pass for a device that is absent.
    pub(crate) fn devices(
        &self,
        backends: &'a [Entry],
    ) -> Result<Result<Vec<(&'a Entry, &'a DeviceInfo)>, String>> {
        let (searched, wanted) = match *self {
            Self::Auto | Self::Kernels => (backends, None),
            Self::Within(entry, wanted) => match entry.devices() {
                Ok(_) => (std::slice::from_ref(entry), wanted),
                Err(reason) => return Ok(Err(reason.into())),
            },
            Self::Anywhere(text) => (backends, Some(text)),
        };
        let all = || {
            searched
                .iter()
                .flat_map(|entry| entry.devices().into_iter().flatten().map(move |it| (entry, it)))
        };
        let fits = |device: &DeviceInfo| match (self, wanted) {
            (_, None) => true,
            (Self::Within(..), Some(index)) if is_index(index) => index.parse() == Ok(device.index),
            (_, Some(text)) => answers_to(device, text),
        };
        let mut found: Vec<_> = all().filter(|(_, device)| fits(device)).collect();
        found.sort_by_key(|(_, device)| device.kind);
        if !found.is_empty() {
            return Ok(Ok(found));
        }
        let valid = list(all().map(|(_, device)| device));
        let absent = format!("there is no such device; there are: {valid}");
        let Self::Anywhere(text) = self else { return Ok(Err(absent)) };
        let head = text.split(':').next().unwrap_or(text).trim().to_lowercase();
        let is_near =
            |name: &&str| strsim::damerau_levenshtein(name, &head) <= (name.len() / 3).max(1);
        if names(backends).iter().any(is_near) {
            return Err(unknown_backend(text, backends));
        }
        let advice = meaning(&head).unwrap_or("a plugin must be listed in POLYDEV_PLUGINS");
        Ok(Err(format!("{absent}; {advice}")))
    }
}
