//! Config from a TOML file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::mem::take;
use std::path::Path;

use toml::Spanned;

use super::keys::{Key, Value};
use super::{Config, locate};
use crate::{CacheDir, Error, Options, Result};

const FOUND_FILE: &str = "polydev.toml";
const MOST_BYTES: u64 = 1 << 20;

impl Config {
    /// The defaults, then the TOML file at `path`. Paths in it count from its folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|it| it.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| locate(&format!("cannot read {name}"), &error))? as u64 > MOST_BYTES
        {
            return Err(locate(&name, &"a config file may have at most 1 MiB"));
        }
        let mut config = parse(&name, &decode(&bytes))?;
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let Options { trace, cache_dir, .. } = &mut config.options;
        let cache_dir = if let CacheDir::At(path) = cache_dir { Some(path) } else { None };
        let libraries = config.plugins.iter_mut().chain(&mut config.cuda_libraries);
        for path in libraries.chain(trace).chain(cache_dir) {
            *path = folder.join(&*path);
        }
        Ok(config)
    }
}

/// A file that nobody named may be a stranger's, so it can neither load code nor write a file.
pub(super) fn from_working_directory() -> Result<Config> {
    if !Path::new(FOUND_FILE).exists() {
        return Ok(Config::default());
    }
    let mut config = Config::from_file(FOUND_FILE)?;
    for (key, set) in [
        ("plugins", !take(&mut config.plugins).is_empty()),
        ("cuda_libraries", !take(&mut config.cuda_libraries).is_empty()),
        ("trace", config.options.trace.take().is_some()),
        ("cache_dir", take(&mut config.options.cache_dir) != CacheDir::default()),
    ] {
        if set {
            log::warn!(
                target: "polydev",
                "`{key}` in {FOUND_FILE} is ignored, since that file was only found in the working \
                 directory; set POLYDEV_CONFIG={FOUND_FILE} to trust it"
            );
        }
    }
    Ok(config)
}

/// UTF-8, or the UTF-16 that Windows tools write. Other bytes can only do harm in a value, where
/// their replacement is then reported.
fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

fn parse(name: &str, text: &str) -> Result<Config> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let place = |offset| {
        format!("{name}:{}", text.bytes().take(offset).filter(|&it| it == b'\n').count() + 1)
    };
    let entries: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        locate(&place(error.span().map_or(0, |span| span.start)), &error.to_string().trim_end())
    })?;
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);

    let (mut config, mut seen) = (Config::default(), Vec::new());
    for (key, value) in entries {
        let origin = place(key.span().start);
        let key = Key::named(key.get_ref()).map_err(|error| locate(&origin, &error))?;
        if seen.contains(&key.name) {
            return Err(Error::Config(format!("{origin}: `{}` is set twice", key.name)));
        }
        seen.push(key.name);
        config.set_from(&origin, key, &value)?;
    }
    Ok(config)
}
