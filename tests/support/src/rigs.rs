//! Opening each backend, or saying why not.

use std::io::Write;
use std::sync::Mutex;

use polydev::{Config, Context, Error};

/// The built-in backends.
pub const BACKENDS: [&str; 4] = ["host", "opencl", "wgpu", "cuda"];

/// Says once that tests on `what` are left out, or fails if `POLYDEV_TEST_REQUIRE` is set.
pub fn skip(what: &str, reason: &str) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());

    let required = std::env::var_os("POLYDEV_TEST_REQUIRE").is_some_and(|value| !value.is_empty());
    assert!(!required, "{what} is required: {reason}");
    let mut said = SAID.lock().unwrap();
    if !said.iter().any(|earlier| earlier == what) {
        said.push(what.into());
        // Straight to the stream: the harness hides what a passing test prints.
        let line = format!("SKIPPED: tests on {what}: {}\n", reason.replace("\n ", ""));
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}

/// Opens `spec` with these config keys, and no file or variables. `None` if it is skipped.
///
/// `POLYDEV_TEST_BACKENDS`, a list with commas, leaves out the backends that it does not name.
pub fn open(spec: &str, settings: &[(&str, &str)]) -> Option<Context> {
    let backend = spec.split(':').next().unwrap_or(spec);
    if std::env::var("POLYDEV_TEST_BACKENDS")
        .is_ok_and(|only| !only.split(',').any(|it| it == backend))
    {
        return None;
    }
    let mut config = Config::default().with_device(spec);
    // Each test compiles its own kernels.
    config.options.cache_dir = polydev::CacheDir::Off;
    for (key, value) in settings {
        config.set(key, value).unwrap();
    }
    match config.open() {
        Err(Error::Unavailable(reason)) => {
            skip(spec, &reason);
            None
        }
        opened => Some(opened.unwrap()),
    }
}

/// Runs `test` on a fresh context of each backend. Unless `settings` has a `disable` key, a device
/// with unified memory is also run without it, since its copy paths would otherwise never run.
pub fn for_each_backend(settings: &[(&str, &str)], mut test: impl FnMut(&Context)) {
    let mut run = |context: &Context| {
        println!("on {} with {:?}", context.info().id(), context.capabilities());
        test(context);
    };
    for backend in BACKENDS {
        let Some(context) = open(backend, settings) else { continue };
        run(&context);
        let unified = context.capabilities().has(polydev::Capability::UnifiedMemory);
        drop(context);
        if unified && settings.iter().all(|(key, _)| *key != "disable") {
            let settings = [settings, &[("disable", "unified-memory")]].concat();
            open(backend, &settings).iter().for_each(&mut run);
        }
    }
}
