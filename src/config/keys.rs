//! The keys: how each is read from text, and written back.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;

use super::Config;
use crate::{CacheDir, Capability, Error, OperatorChoice, Options, Result, UnknownName};

/// A value as a file or a variable gives it.
#[derive(Debug)]
pub(super) enum Value {
    Text(String),
    List(Vec<String>),
}

impl Value {
    /// The one value, which is `None` if it is empty.
    fn single(&self) -> Result<Option<&str>> {
        match self {
            Self::Text(text) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            Self::List(_) => Err(Error::Config("it takes one value, and not a list".into())),
        }
    }

    fn parsed<T: std::str::FromStr<Err: Display>>(&self) -> Result<Option<T>> {
        self.single()?.map(|text| text.parse().map_err(invalid)).transpose()
    }

    /// Each item of a list as it stands, or the parts of a text between its commas.
    fn items(&self) -> Vec<&str> {
        let items: Vec<_> = match self {
            Self::Text(text) => text.split(',').collect(),
            Self::List(items) => items.iter().map(String::as_str).collect(),
        };
        items.into_iter().map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    fn list(items: impl IntoIterator<Item: ToString>) -> Option<Self> {
        Some(Self::List(items.into_iter().map(|item| item.to_string()).collect()))
    }

    fn text(value: impl ToString) -> Option<Self> {
        Some(Self::Text(value.to_string()))
    }
}

pub(super) struct Key {
    pub(super) name: &'static str,
    read: fn(&mut Config, &Value) -> Result<()>,
    pub(super) write: fn(&Config) -> Option<Value>,
}

fn store<T>(field: &mut T, value: T) -> Result<()> {
    *field = value;
    Ok(())
}

pub(super) const KEYS: &[Key] = &[
    Key {
        name: "device",
        read: |config, value| {
            let spec = value.items().join(", ");
            config.has_device = !spec.is_empty();
            store(&mut config.device, if spec.is_empty() { "auto".into() } else { spec })
        },
        write: |config| Value::text(&config.device),
    },
    Key {
        name: "disable",
        read: |config, value| {
            let items = value.items();
            let names = items.iter().flat_map(|item| item.split(',')).map(str::parse::<Capability>);
            store(&mut config.options.disable, names.collect::<Result<_, _>>().map_err(invalid)?)
        },
        write: |config| Value::list(config.options.disable.iter()),
    },
    Key {
        name: "on_unsupported",
        read: |config, value| {
            store(&mut config.options.on_unsupported, value.parsed()?.unwrap_or_default())
        },
        write: |config| Value::text(config.options.on_unsupported),
    },
    Key {
        name: "memory_limit",
        read: |config, value| store(&mut config.options.memory_limit, value.parsed()?),
        write: |config| config.options.memory_limit.and_then(Value::text),
    },
    Key {
        name: "spill",
        read: |config, value| store(&mut config.options.spill, boolean(value.single()?)?),
        write: |config| Value::text(config.options.spill),
    },
    Key {
        name: "pool",
        read: |config, value| store(&mut config.options.pool, value.parsed()?.unwrap_or_default()),
        write: |config| Value::text(config.options.pool),
    },
    Key {
        name: "timeout",
        read: |config, value| store(&mut config.options.timeout, duration(value.single()?)?),
        write: |config| Value::text(humantime::format_duration(config.options.timeout)),
    },
    Key {
        name: "force_fallback",
        read: |config, value| store(&mut config.options.force_fallback, owned(value)),
        write: |config| Value::list(&config.options.force_fallback),
    },
    Key {
        name: "autocompare",
        read: |config, value| store(&mut config.options.autocompare, owned(value)),
        write: |config| Value::list(&config.options.autocompare),
    },
    Key {
        name: "trace",
        read: |config, value| store(&mut config.options.trace, value.single()?.map(PathBuf::from)),
        write: |config| config.options.trace.as_ref().and_then(|path| Value::text(path.display())),
    },
    Key {
        name: "profile",
        read: |config, value| store(&mut config.options.profile, boolean(value.single()?)?),
        write: |config| Value::text(config.options.profile),
    },
    Key {
        name: "cache_dir",
        read: |config, value| store(&mut config.options.cache_dir, cache_dir(value.single()?)),
        write: |config| match &config.options.cache_dir {
            CacheDir::Off => Value::text("off"),
            CacheDir::At(path) => Value::text(path.display()),
            _ => None,
        },
    },
    Key {
        name: "cache_limit",
        read: |config, value| {
            let limit = value.parsed::<ByteSize>()?.map(|size| size.as_u64());
            store(&mut config.options.cache_limit, limit.unwrap_or(Options::default().cache_limit))
        },
        write: |config| {
            let limit = config.options.cache_limit;
            Value::text(limit).filter(|_| limit != Options::default().cache_limit)
        },
    },
    Key {
        name: "operators",
        read: |config, value| {
            store(&mut config.options.operators, value.parsed()?.unwrap_or_default())
        },
        write: |config| {
            let choice = config.options.operators;
            Value::text(choice).filter(|_| choice != OperatorChoice::default())
        },
    },
    Key {
        name: "plugins",
        read: |config, value| store(&mut config.plugins, owned(value)),
        write: |config| Value::list(config.plugins.iter().map(|path| path.display())),
    },
    Key {
        name: "cuda_libraries",
        read: |config, value| store(&mut config.cuda_libraries, owned(value)),
        write: |config| {
            let folders = &config.cuda_libraries;
            Value::list(folders.iter().map(|path| path.display())).filter(|_| !folders.is_empty())
        },
    },
];

impl Key {
    pub(super) fn named(name: &str) -> Result<&'static Self> {
        let wanted = name.trim().to_lowercase().replace('-', "_");
        KEYS.iter().find(|key| key.name == wanted).ok_or_else(|| {
            let names: Vec<_> = KEYS.iter().map(|key| key.name).collect();
            invalid(UnknownName::new("key", name, &names))
        })
    }

    pub(super) fn apply(&self, config: &mut Config, value: &Value) -> Result<()> {
        (self.read)(config, value)
            .map_err(|error| Error::Config(format!("`{}`: {error}", self.name)))
    }
}

fn invalid(error: impl Display) -> Error {
    Error::Config(error.to_string())
}

fn owned<T: for<'a> From<&'a str>>(value: &Value) -> Vec<T> {
    value.items().into_iter().map(T::from).collect()
}

fn boolean(text: Option<&str>) -> Result<bool> {
    match text.map(str::to_lowercase).as_deref() {
        Some("true" | "1" | "yes" | "on") => Ok(true),
        Some("false" | "0" | "no" | "off") | None => Ok(false),
        Some(other) => Err(invalid(UnknownName::new("value", other, &["true", "false"]))),
    }
}

fn cache_dir(text: Option<&str>) -> CacheDir {
    match text {
        None => CacheDir::Platform,
        Some(_) if matches!(boolean(text), Ok(false)) => CacheDir::Off,
        Some(path) => CacheDir::At(path.into()),
    }
}

/// A plain number is seconds.
fn duration(text: Option<&str>) -> Result<Duration> {
    let Some(text) = text else { return Ok(Options::default().timeout) };
    let parsed = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    parsed.filter(|duration| !duration.is_zero()).ok_or_else(|| {
        invalid(format!(
            "`{text}` is not a time; give one above zero, such as `30s`, `500ms` or `5min`"
        ))
    })
}
