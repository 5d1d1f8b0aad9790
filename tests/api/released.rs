//! The Rust side of `tests/released`: an earlier release's backend, and the config file that it wrote.

use polydev::Config;

#[path = "../released/41d9057/vendor.rs"]
#[allow(dead_code, reason = "it is an example, with a `main`")]
mod vendor;

#[test]
fn a_config_file_that_a_release_wrote_is_read_whole() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/41d9057/polydev.toml");
    let written: toml::Table = std::fs::read_to_string(path).unwrap().parse().unwrap();
    let read = toml::Table::try_from(Config::from_file(path).unwrap()).unwrap();
    assert_eq!(written.len(), 11);
    for (key, value) in &written {
        assert_eq!(read.get(key), Some(value), "{key}");
    }
}
