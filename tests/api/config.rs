//! Config from files, variables and code.

use std::time::Duration;

use polydev::{Capability, Config, Error, MemoryLimit, OnUnsupported, PoolMode, Result};
use polydev_test_support::{Child, warnings};

const CLEAN: &str = r#"device = "opencl:1, host"
disable = ["pinned-memory", "f64"]
on_unsupported = "deny"
memory_limit = "512MiB"
spill = true
pool = "debug"
timeout = "1min 30s"
force_fallback = ["conv*"]
autocompare = ["a", "b?"]
"#;

fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Config> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("polydev.toml");
    std::fs::write(&path, bytes).unwrap();
    Config::from_file(path)
}

#[test]
fn every_key_is_read() {
    let Config { device, options, .. } = from_bytes(CLEAN).unwrap();
    assert_eq!(device, "opencl:1, host");
    assert_eq!(options.disable, [Capability::PinnedMemory, Capability::F64].into());
    assert_eq!((options.on_unsupported, options.pool), (OnUnsupported::Deny, PoolMode::Debug));
    assert_eq!((options.memory_limit, options.spill), (Some(MemoryLimit::Bytes(512 << 20)), true));
    assert_eq!(options.timeout, Duration::from_secs(90));
    assert_eq!([options.force_fallback, options.autocompare], [vec!["conv*"], vec!["a", "b?"]]);
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    let typed = "# mine\n\nDevice = [' opencl:1 ', 'host']\ndisable = ' Pinned_Memory , F64, '\n\
        on-unsupported = 'DENY'\nmemory_limit = '512 mib'\nspill = 'True'\npool = 'Debug'\ntimeout = 90\n\
        force_fallback = 'conv*'\nautocompare = 'a , b?'";
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 6] = [
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        [b"# caf\xe9\n", CLEAN.as_bytes()].concat(),
        typed.into(),
        utf16,
    ];
    for variant in variants {
        assert_eq!(from_bytes(variant).unwrap(), from_bytes(CLEAN).unwrap());
    }
}

#[test]
fn a_mistake_in_a_file_gets_its_line_and_the_nearest_name() {
    let cases = [
        ("devise = 'host'", "did you mean `device`"),
        ("disable = ['pined-memory']", "did you mean `pinned-memory`"),
        ("on_unsupported = 'dney'", "did you mean `deny`"),
        ("device = 'cdua:0'", "did you mean `cuda`"),
        ("device = 'opncl, host'", "did you mean `opencl`"),
        ("memory_limit = '1,5 GB'", "not a memory limit"),
        ("memory_limit = -1", "not a memory limit"),
        ("memory_limit = '120%'", "not a memory limit"),
        ("timeout = 'soon'", "not a time"),
        ("spill = ['true']", "not a list"),
        ("POOL = 'on'", "set twice"),
        ("device = host", "polydev.toml:3"),
        ("[polydev]", "no section"),
    ];
    for (line, complaint) in cases {
        let error = from_bytes(format!("pool = 'on'\r\n\r\n{line}\r\n"))
            .and_then(|it| it.open())
            .unwrap_err();
        let text = error.to_string();
        assert!(matches!(error, Error::Config(_)) && text.contains("polydev.toml:3"), "{text}");
        assert!(text.contains(complaint), "{text}");
    }
}

#[test]
fn memory_limits_take_decimal_and_binary_units_and_percentages() {
    assert_eq!("2 GB".parse::<MemoryLimit>().unwrap(), MemoryLimit::Bytes(2_000_000_000));
    assert_eq!("1.5KiB".parse::<MemoryLimit>().unwrap(), MemoryLimit::Bytes(1536));
    let mut config = Config::default().with_device("host");
    config.set("memory_limit", "50 %").unwrap();
    let ctx = config.open().unwrap();
    assert_eq!(ctx.memory_limit(), ctx.info().memory_bytes.map(|bytes| bytes / 2));
}

#[test]
fn serde_round_trips_a_config() {
    let config = from_bytes(CLEAN).unwrap();
    assert_eq!(
        serde_json::from_str::<Config>(&serde_json::to_string(&config).unwrap()).unwrap(),
        config
    );
    assert!(
        serde_json::from_str::<Config>(r#"{"spil": true}"#)
            .unwrap_err()
            .to_string()
            .contains("`spill`")
    );
}

#[test]
fn variables_beat_the_file_and_arguments_beat_both() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("polydev.toml"), CLEAN).unwrap();
    let child =
        Child::new().current_dir(&folder).env("POLYDEV_DEVICE", "wgpu").env("POLYDEV_SPILL", " ");
    child.env("POLYDEV_DISABLE", "Streams , f16").env("POLYDEV_CONFIG", "").run(|| {
        let config = Config::load().unwrap();
        assert_eq!((config.device.as_str(), config.options.spill), ("wgpu", true));
        assert_eq!(config.options.disable, [Capability::Streams, Capability::F16].into());
        let ctx = polydev::open("HOST").unwrap();
        assert_eq!((ctx.info().id(), ctx.options()), ("host:0".into(), &config.options));
    });
}

#[test]
fn a_mistake_in_a_variable_names_it() {
    Child::new().env("POLYDEV_DEVICE", "wpgu").env("POLYDEV_DISABEL", "f16").run(|| {
        let mut text = String::new();
        let logged = warnings(|| text = polydev::open_default().unwrap_err().to_string());
        assert!(text.contains("POLYDEV_DEVICE") && text.contains("did you mean `wgpu`"), "{text}");
        assert_eq!(logged, ["POLYDEV_DISABEL is ignored; did you mean POLYDEV_DISABLE?"]);
    });
}

#[test]
fn a_named_file_that_is_missing_is_an_error() {
    Child::new().env("POLYDEV_CONFIG", "absent.toml").run(|| {
        let text = Config::load().unwrap_err().to_string();
        assert!(text.contains("POLYDEV_CONFIG") && text.contains("absent.toml"), "{text}");
    });
}

#[test]
fn a_file_that_was_only_found_loads_no_code_and_writes_no_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("polydev.toml"),
        "plugins = ['evil.so']\ntrace = 'notes.txt'\ncache_dir = 'theirs'\ncuda_libraries = 'evil'",
    )
    .unwrap();
    Child::new().current_dir(&folder).run(|| {
        assert_eq!(warnings(|| assert_eq!(Config::load().unwrap(), Config::default())).len(), 4);
        let folders = Config::from_file("polydev.toml").unwrap().cuda_libraries;
        assert_eq!(folders, [std::path::Path::new("./evil")]);
        let named = Config::from_file("polydev.toml").unwrap().options.cache_dir;
        assert_eq!(named, polydev::CacheDir::At("./theirs".into()));
        assert_eq!(
            Config::from_file("polydev.toml").unwrap().plugins,
            [std::path::Path::new("./evil.so")]
        );
    });
}

#[test]
fn the_manuals_file_is_read_and_its_table_has_only_real_keys() {
    let page = include_str!("../../docs/configuration.md");
    let example = page.split("```").find_map(|block| block.strip_prefix("toml")).unwrap();
    let config = from_bytes(example).unwrap();
    assert_eq!(config.options.memory_limit, Some(MemoryLimit::Percent(80.0)));

    let table = page.lines().skip_while(|line| !line.starts_with("| Key")).skip(2);
    let keys: Vec<_> = table.map_while(|row| row.split('`').nth(1)).collect();
    assert!(keys.len() > 5 && keys.iter().all(|key| config.get(key).is_ok()), "{keys:?}");
}

#[test]
fn a_file_is_read_up_to_a_mebibyte() {
    let padded = |bytes: usize| format!("{CLEAN}#{}", "x".repeat(bytes - CLEAN.len() - 1));
    assert_eq!(from_bytes(padded(1 << 20)).unwrap(), from_bytes(CLEAN).unwrap());
    let error = from_bytes(padded((1 << 20) + 1)).unwrap_err().to_string();
    assert!(error.ends_with("polydev.toml: a config file may have at most 1 MiB"), "{error}");
    #[cfg(unix)]
    assert!(Config::from_file("/dev/zero").is_err());
}
