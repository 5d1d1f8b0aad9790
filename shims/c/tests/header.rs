//! The committed header against the source. What needs a C compiler is in `shims/c/test`.

use std::path::Path;

#[test]
fn the_header_is_up_to_date() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);

    let path = root.join("include/polydev.h");
    if std::env::var_os("POLYDEV_BLESS").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    assert!(
        std::fs::read(&path).unwrap() == generated,
        "{} is out of date; run `POLYDEV_BLESS=1 cargo test -p polydev-c`",
        path.display()
    );
}
