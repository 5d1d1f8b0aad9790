//! Configuration.

use std::ffi::c_char;
use std::sync::{Mutex, PoisonError};

use crate::ffi::{lasting, text};
use crate::registry::{Object, create, get, optional, remove};
use crate::status::{Result, Status, call, required};

/// Which device to open, and how its context behaves.
pub struct Config(Mutex<polydev::Config>);

impl Object for Config {
    const NAME: &str = "polydev_config";
}

/// The settings behind a handle. Null stands for those of the file and the environment.
pub(crate) fn settings(config: *const Config) -> Result<polydev::Config> {
    Ok(match optional(config)? {
        Some(config) => config.0.lock().unwrap_or_else(PoisonError::into_inner).clone(),
        None => polydev::Config::load()?,
    })
}

/// Makes a config of the defaults. It reads no file and no variable.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_config_new(out: Option<&mut *mut Config>) -> Status {
    create(out, || Ok(Config(Mutex::default())))
}

/// Makes a config of the defaults, then `polydev.toml` or the file that `POLYDEV_CONFIG` names,
/// then the `POLYDEV_` variables.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_config_load(out: Option<&mut *mut Config>) -> Status {
    create(out, || Ok(Config(Mutex::new(polydev::Config::load()?))))
}

/// Sets one key, such as `device`, `disable`, `memory_limit` or `plugins`, as its variable would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_config_set(
    config: *mut Config,
    key: *const c_char,
    value: *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the caller gives C strings.
        let (key, value) = unsafe { (text(key, "key")?, text(value, "value")?) };
        Ok(get(config)?.0.lock().unwrap_or_else(PoisonError::into_inner).set(key, value)?)
    })
}

/// Puts `spec`, such as `auto:kernels`, in the place of `auto`, unless a device has been asked for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_config_set_default_device(
    config: *mut Config,
    spec: *const c_char,
) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        let (spec, config) = (unsafe { text(spec, "spec") }?, get(config)?);
        let mut settings = config.0.lock().unwrap_or_else(PoisonError::into_inner);
        *settings = settings.clone().with_default_device(spec);
        Ok(())
    })
}

/// Gives one key's value as its variable would: empty where it has none, and a list with commas.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_config_get(
    config: *const Config,
    key: *const c_char,
    out: Option<&mut *const c_char>,
) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        let key = unsafe { text(key, "key") }?;
        *required(out, "out")? = lasting(&settings(config)?.get(key)?);
        Ok(())
    })
}

/// Says whether a pattern of `force_fallback` or `autocompare` matches `name`, for a framework that
/// applies those keys to ops of its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn polydev_pattern_matches(
    pattern: *const c_char,
    name: *const c_char,
    out: Option<&mut bool>,
) -> Status {
    call(|| {
        // SAFETY: the caller gives C strings.
        let (pattern, name) = unsafe { (text(pattern, "pattern")?, text(name, "name")?) };
        *required(out, "out")? = polydev::internals::matches(&[pattern.into()], name);
        Ok(())
    })
}

/// Frees it. Contexts that were opened with it are not affected.
#[unsafe(no_mangle)]
pub extern "C" fn polydev_config_release(config: *mut Config) -> Status {
    call(|| remove(config))
}
