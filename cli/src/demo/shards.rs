//! Which safetensors files make up a model that is named by a file, an index or a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;

use crate::output::printable;

const INDEX: &str = ".safetensors.index.json";

/// One file of a model, and the tensors that the index says are in it.
pub(super) struct Shard {
    pub(super) path: PathBuf,
    pub(super) listed: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, PathBuf>,
}

pub(super) fn find(path: &Path) -> anyhow::Result<Vec<Shard>> {
    if path.is_dir() {
        in_folder(path)
    } else if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")) {
        in_index(path)
    } else {
        Ok(vec![Shard { path: path.into(), listed: BTreeSet::new() }])
    }
}

/// A folder may hold the same weights twice, so its index decides where it has one.
fn in_folder(folder: &Path) -> anyhow::Result<Vec<Shard>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name());
    }
    // macOS leaves a `._` file beside each one that it copies to another file system.
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort();
    let ending = |suffix: &str| -> Vec<_> {
        names.iter().filter(|name| name.as_encoded_bytes().ends_with(suffix.as_bytes())).collect()
    };
    match (&ending(INDEX)[..], ending(".safetensors")) {
        ([index], _) => in_index(&folder.join(index))
            .with_context(|| format!("its index {}", printable(&index.to_string_lossy()))),
        ([], files) if files.is_empty() => bail!("the folder has no .safetensors file"),
        ([], files) => {
            let shard = |name| Shard { path: folder.join(name), listed: BTreeSet::new() };
            Ok(files.into_iter().map(shard).collect())
        }
        (indexes, _) => bail!("the folder has several indexes; name one of {indexes:?}"),
    }
}

fn in_index(path: &Path) -> anyhow::Result<Vec<Shard>> {
    let bytes = fs::read(path)?;
    let Index { weight_map } = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .context("it is not the index of a safetensors model")?;
    ensure!(!weight_map.is_empty(), "its `weight_map` is empty");
    let mut files = BTreeMap::<PathBuf, BTreeSet<String>>::new();
    for (tensor, file) in weight_map {
        let is_inside =
            file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(is_inside, "it names {file:?}, which is outside its folder");
        files.entry(path.with_file_name(file)).or_default().insert(tensor);
    }
    Ok(files.into_iter().map(|(path, listed)| Shard { path, listed }).collect())
}
