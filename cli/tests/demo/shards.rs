//! Models in several files, as a hub serves them.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{demo, failure, report, safetensors};

const INDEX: &str = "model.safetensors.index.json";
const SHARDS: [&str; 2] = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];

fn index(weight_map: Value) -> String {
    json!({"metadata": {"total_size": 12}, "weight_map": weight_map}).to_string()
}

fn download() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write(SHARDS[0], &safetensors(&[("z", "F32", vec![1.0, 3.0])]));
    write(SHARDS[1], &safetensors(&[("größe", "F16", vec![5.0, 7.0])]));
    write(INDEX, index(json!({"z": SHARDS[0], "größe": SHARDS[1]})).as_bytes());
    write("config.json", b"{}");
    write("._model.safetensors", b"a resource fork");
    folder
}

fn means(model: &Path) -> Value {
    let found = report(&demo(model, "host", &[]));
    found["tensors"].as_array().unwrap().iter().map(|it| json!([it["name"], it["mean"]])).collect()
}

#[test]
fn a_folder_and_its_index_give_every_shard_once() {
    let (folder, expected) = (download(), json!([["z", 2.0], ["größe", 6.0]]));
    let (path, again) = (folder.path().join(INDEX), folder.path().join("consolidated.safetensors"));
    fs::copy(folder.path().join(SHARDS[0]), &again).unwrap();
    assert_eq!(means(folder.path()), expected);
    assert_eq!(means(&path), expected);

    let text = format!("\u{feff}{}\r\n", fs::read_to_string(&path).unwrap());
    for saved in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        fs::write(&path, saved).unwrap();
        assert_eq!(means(&path), expected);
    }

    fs::remove_file(path).and_then(|()| fs::remove_file(again)).unwrap();
    assert_eq!(means(folder.path()), expected);
}

#[test]
fn a_broken_download_is_refused_with_its_cause() {
    let cases = [
        (index(json!({"z": "absent.safetensors"})), "absent.safetensors"),
        (index(json!({"y": SHARDS[0]})), "it lacks `y`"),
        (index(json!({"z": "../other.safetensors"})), "outside its folder"),
        (index(json!({})), "is empty"),
        ("{}".into(), "missing field `weight_map`"),
    ];
    for (text, cause) in cases {
        let folder = download();
        fs::write(folder.path().join(INDEX), text).unwrap();
        let error = failure(&demo(folder.path(), "host", &[]), 1);
        assert!(error.contains(cause), "{error}");
    }
    let folder = download();
    fs::write(folder.path().join("other.safetensors.index.json"), "{}").unwrap();
    assert!(failure(&demo(folder.path(), "host", &[]), 1).contains("several indexes"));
    let empty = tempfile::tempdir().unwrap();
    assert!(failure(&demo(empty.path(), "host", &[]), 1).contains("no .safetensors file"));
}

#[test]
fn a_profile_counts_the_launches_of_all_shards() {
    let found = report(&demo(download().path(), "host", &[("POLYDEV_PROFILE", "true")]));
    assert_eq!(found["kernels"][0]["kernel"], "summarise");
    assert_eq!(found["kernels"][0]["calls"], 2);
}
