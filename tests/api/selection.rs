//! Choosing a device, and backends of the user's own.

use std::sync::atomic::{AtomicUsize, Ordering};

use polydev::vendor::{Backend, Device, DeviceResult};
use polydev::{Config, DeviceInfo, DeviceKind, Error, SyncedMemory};
use polydev_test_support::Child;

static STARTS: AtomicUsize = AtomicUsize::new(0);

/// Two host devices under another name.
struct Acme(&'static str);

impl Backend for Acme {
    fn name(&self) -> &str {
        self.0
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        STARTS.fetch_add(1, Ordering::Relaxed);
        let device = |(name, id): (&str, u8)| {
            let mut info = DeviceInfo::new(self.0, name, DeviceKind::Software);
            info.set_uuid([id; 16]);
            info
        };
        Ok([("Roadrunner 100", 1), ("Roadrunner 200", 2)].map(device).into())
    }

    fn open(&self, _: usize) -> DeviceResult<Box<dyn Device>> {
        polydev::host::Host.open(0)
    }
}

fn id(spec: &str) -> polydev::Result<String> {
    Config::default().with_device(spec).open().map(|ctx| ctx.info().id())
}

#[test]
fn a_registered_backend_starts_only_when_asked_for_and_answers_to_each_kind_of_spec() {
    Child::new().run(|| {
        polydev::register(Acme("acme")).unwrap();
        for taken in ["acme", "cuda", "auto", "Not:valid", ""] {
            assert!(polydev::register(Acme(taken)).is_err());
        }
        assert_eq!(
            (id("host, acme").unwrap().as_str(), STARTS.load(Ordering::Relaxed)),
            ("host:0", 0)
        );

        let uuid = "02020202-0202-0202-0202-020202020202";
        for spec in [" ACME : 1 ", "acme:7,acme:1", "runner 2", "acme:200 , acme:runner 200", uuid]
        {
            assert_eq!(id(spec).unwrap(), "acme:1", "{spec}");
        }
        let x = SyncedMemory::from_slice(&polydev::open("acme").unwrap(), &[1, 2]).unwrap();
        assert_eq!((x.context().info().id(), x.to_vec().unwrap()), ("acme:0".into(), vec![1, 2]));

        assert!(id("200").is_ok());
        assert!(matches!(id("1"), Err(Error::Config(it)) if it.contains("lacks a backend")));

        let error = id("acme:2").unwrap_err();
        let lists_both =
            error.to_string().contains("acme:0 (Roadrunner 100), acme:1 (Roadrunner 200)");
        assert!(matches!(error, Error::Unavailable(_)) && lists_both, "{error}");
    });
}

#[test]
fn auto_never_takes_a_software_device_and_says_what_it_passed_over() {
    let selection = Config::default().select().unwrap();
    assert_ne!(selection.context.info().kind, DeviceKind::Software);
    if selection.context.info().kind == DeviceKind::Host {
        for backend in ["cuda", "opencl", "wgpu"] {
            assert!(
                selection.passed_over.iter().any(|it| it.starts_with(backend)),
                "{selection:?}"
            );
        }
    }
}

#[test]
fn a_name_that_no_device_has_is_passed_over_in_a_list_and_an_error_alone() {
    assert_eq!(id("Voodoo Banshee, host").unwrap(), "host:0");
    assert!(matches!(id("Voodoo Banshee"), Err(Error::Unavailable(_))));
    assert!(matches!(id("host:-1"), Err(Error::Unavailable(_))));
}

#[test]
fn a_word_that_is_not_a_backend_is_answered_with_what_to_write() {
    for (spec, advice) in [
        ("gpu:0", "write `auto`"),
        ("CPU:0", "write `host`"),
        ("Vulkan", "write `wgpu`"),
        ("metal:0", "write `wgpu`"),
        ("example", "POLYDEV_PLUGINS"),
    ] {
        let error = id(spec).unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
    assert_eq!(id("vulkan, host").unwrap(), "host:0");
}

#[test]
fn a_default_device_gives_way_to_any_that_is_asked_for() {
    let device = |config: Config| config.with_default_device("auto:kernels").device;
    assert_eq!(device(Config::default().with_device("")), "auto:kernels");
    assert_eq!(device(Config::default().with_device("auto")), "auto");
    for (value, expected) in [("auto", "auto"), ("host", "host"), (" ", "auto:kernels")] {
        let mut config = Config::default();
        config.set("device", value).unwrap();
        assert_eq!(device(config), expected);
    }
    for misspelt in ["auto:kernel", "auto:0", "auto:"] {
        assert!(matches!(id(misspelt), Err(Error::Config(it)) if it.contains("auto:kernels")));
    }
}
