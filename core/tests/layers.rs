//! Imports point down the table of layers in `lib.rs`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

/// The module of each name that can follow `crate::`, and that module's row in the table.
fn homes(lib: &str) -> HashMap<&str, (&str, usize)> {
    let rows = lib.lines().filter_map(|line| line.strip_prefix("//! | `")?.split('|').next());
    let modules = rows.enumerate().flat_map(|(row, it)| words(it).map(move |it| (it, (it, row))));
    let mut homes: HashMap<_, _> = modules.collect();
    for export in lib.split("pub use ").skip(1) {
        if let Some(&home) = words(export).next().and_then(|module| homes.get(module)) {
            homes.extend(words(export).map(|name| (name, home)));
        }
    }
    homes
}

#[test]
fn no_module_imports_from_its_own_layer_or_above() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = std::fs::read_to_string(root.join("lib.rs")).unwrap();
    let (homes, mut imports) = (homes(&lib), 0);
    for path in sources(&root).into_iter().filter(|path| !path.ends_with("lib.rs")) {
        let module = words(path.strip_prefix(&root).unwrap().to_str().unwrap()).next().unwrap();
        let (_, row) = homes.get(module).unwrap_or_else(|| panic!("{module} is in no layer"));
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.lines().filter(|line| !line.trim().starts_with("//")).collect::<String>();
        for import in code.split("crate::").skip(1) {
            let names = match import.strip_prefix('{') {
                Some(list) => words(list.split(';').next().unwrap()).collect(),
                None => Vec::from_iter(words(import).next()),
            };
            for (other, its_row) in names.into_iter().filter_map(|name| homes.get(name)) {
                assert!(*other == module || its_row > row, "{} imports {other}", path.display());
                imports += 1;
            }
        }
    }
    assert!(imports > 100, "only {imports} imports were found");
}
