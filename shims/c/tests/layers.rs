//! The files of this crate import each other in no circle.

use std::collections::BTreeMap;

#[test]
fn imports_have_no_circle() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap();
    let mut left: BTreeMap<_, _> = files
        .map(|file| file.unwrap().path())
        .map(|path| {
            let name = path.file_stem().unwrap().to_str().unwrap();
            (format!("crate::{name}"), std::fs::read_to_string(&path).unwrap())
        })
        .collect();
    let imports = |text: &str, module: &str| {
        text.split(module).skip(1).any(|rest| rest.starts_with([':', ';']))
    };
    assert!(left.len() > 10 && imports(&left["crate::ffi"], "crate::registry"));
    while let Some(lowest) =
        left.iter().find(|(_, text)| !left.keys().any(|other| imports(text, other)))
    {
        left.remove(&lowest.0.clone());
    }
    assert!(left.is_empty(), "these are in a circle, or above one: {:?}", left.keys());
}
