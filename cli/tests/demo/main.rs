//! `polydev demo` and `polydev devices`, run as a user runs them.

mod devices;
mod shards;

use std::path::Path;
use std::process::{Command, Output};

use half::{bf16, f16};
use polydev_test_support::{BACKENDS, open};
use serde_json::{Value, json};

fn polydev(args: &[&str], variables: &[(&str, &str)]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_polydev"))
        .args(args)
        .envs(variables.iter().copied())
        .output()
        .unwrap()
}

fn report(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn failure(output: &Output, status: i32) -> String {
    let text = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(status), &[][..]), "{text}");
    text
}

fn present() -> impl Iterator<Item = &'static str> {
    BACKENDS.into_iter().filter(|backend| open(backend, &[]).is_some())
}

/// Each tensor is its name, type and values.
fn safetensors(tensors: &[(&str, &str, Vec<f32>)]) -> Vec<u8> {
    let (mut header, mut data) = (json!({"__metadata__": {"format": "pt"}}), Vec::new());
    for (name, dtype, values) in tensors {
        let start = data.len();
        for &value in values {
            match *dtype {
                "F16" => data.extend(f16::from_f32(value).to_le_bytes()),
                "BF16" => data.extend(bf16::from_f32(value).to_le_bytes()),
                _ => data.extend(value.to_le_bytes()),
            }
        }
        header[name] =
            json!({"dtype": dtype, "shape": [values.len()], "data_offsets": [start, data.len()]});
    }
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

fn demo(file: &Path, device: &str, variables: &[(&str, &str)]) -> Output {
    polydev(&["demo", file.to_str().unwrap(), "--json", "--device", device], variables)
}

#[test]
fn every_backend_gives_the_right_figures_with_and_without_its_capabilities() {
    let tiny = 2f32.powi(-24);
    let tensors = [
        ("ramp", "F32", (0..100_001).map(|it| it as f32 - 1000.0).collect()),
        ("odd half", "F16", vec![3.0, 1.5, 6.0]),
        ("subnormal half", "F16", vec![tiny, 3.0 * tiny]),
        ("negative brain", "BF16", vec![-1.0, -2.0, -6.0]),
        ("would overflow", "F32", vec![2f32.powi(127); 4]),
        ("steps", "I32", vec![0.0]),
        ("empty", "F32", vec![]),
        ("with a NaN", "F16", vec![1.0, f32::NAN]),
        ("infinite", "F32", vec![1.0, f32::INFINITY]),
    ];
    let (tiny, huge) = (f64::from(tiny), 2f64.powi(127));
    let expected = [
        [-1000.0, 99_000.0, 49_000.0].map(Some),
        [1.5, 6.0, 3.5].map(Some),
        [tiny, 3.0 * tiny, 2.0 * tiny].map(Some),
        [-6.0, -1.0, -3.0].map(Some),
        [huge; 3].map(Some),
        [None; 3],
        [Some(1.0), None, None],
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, safetensors(&tensors)).unwrap();
    let weak = ("POLYDEV_DISABLE", "pinned-memory,async-copy,unified-memory");
    for backend in present() {
        for variables in [&[][..], &[weak], &[weak, ("POLYDEV_MEMORY_LIMIT", "300 KiB")]] {
            let output = demo(file.path(), backend, variables);
            let found = report(&output);
            assert_eq!(found["tensors"].as_array().unwrap().len(), expected.len());
            for (row, expected) in found["tensors"].as_array().unwrap().iter().zip(expected) {
                for (field, expected) in ["min", "max", "mean"].into_iter().zip(expected) {
                    let error = row[field].as_f64().zip(expected).map(|(a, b)| (a / b - 1.0).abs());
                    assert!(
                        error.map_or(row[field].as_f64() == expected, |it| it < 1e-6),
                        "{backend}: {row}"
                    );
                }
            }
            assert_eq!(
                [&found["skipped"][0]["name"], &found["skipped"][1]["name"]],
                ["steps", "empty"]
            );
            if !variables.is_empty() {
                assert_eq!(found["stats"]["bytes_uploaded"], found["bytes"]);
                let degraded = [0, 1].map(|index| &found["degradations"][index]["capability"]);
                assert_eq!(degraded, ["pinned-memory", "async-copy"]);
                assert_eq!(
                    String::from_utf8_lossy(&output.stderr).matches("pinned-memory").count(),
                    1
                );
            }
        }
    }
}

#[test]
fn with_no_file_it_generates_tensors_and_says_why_it_chose_the_device() {
    let output = polydev(&["demo", "--device", "no such card, host"], &[]);
    let text = String::from_utf8(output.stdout).unwrap();
    let parts = ["Device:   host:0", "passed over no such card", "Lacks:    pinned-memory; in its"];
    for part in parts.into_iter().chain(["5 tensors match", "matrixmultiply", "GFLOP/s", "GELU"]) {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

#[test]
fn a_device_without_f16_is_not_said_to_lose_its_operators() {
    let output = polydev(&["demo", "--device", "host"], &[("POLYDEV_DISABLE", "f16")]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("f16; operators still take it"), "{text}");
}

#[test]
fn operators_that_do_not_fit_the_memory_limit_are_left_out() {
    let small = [("POLYDEV_MEMORY_LIMIT", "1MiB")];
    let output = polydev(&["demo", "--json", "--device", "host"], &small);
    assert_eq!(report(&output)["operators"], json!([]));
    assert!(String::from_utf8_lossy(&output.stderr).contains("512 cubed is left out"));
}

#[test]
fn a_damaged_file_is_an_error_that_names_the_cause() {
    let whole = safetensors(&[("x", "F32", vec![1.0; 8])]);
    let header =
        |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes(), &[0; 8]].concat();
    let cases = [
        (whole[..whole.len() - 1].to_vec(), "truncated"),
        (whole[..20].to_vec(), "truncated"),
        (Vec::new(), "truncated"),
        (vec![0xFF; 64], "not a safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1".to_vec(), "Git LFS"),
        (header(r#"{"x":{"dtype":"F32","shape":[3],"data_offsets":[0,8]}}"#), "header is invalid"),
        (
            header(r#"{"x":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,8]}}"#),
            "overflow",
        ),
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    for (bytes, cause) in cases {
        std::fs::write(&file, bytes).unwrap();
        let text = failure(&demo(file.path(), "host", &[]), 1);
        assert!(text.contains(cause) && text.contains(file.path().to_str().unwrap()), "{text}");
    }
}

#[test]
fn deny_turns_the_degradation_into_a_failure() {
    let text =
        failure(&polydev(&["demo", "--device", "host"], &[("POLYDEV_ON_UNSUPPORTED", "deny")]), 1);
    assert!(text.contains("pinned-memory is unsupported"), "{text}");
}

#[test]
fn a_very_long_name_is_printed_whole_and_widens_no_other_row() {
    let (name, file) = ("n".repeat(70_000), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, safetensors(&[(&name, "F32", vec![1.0]), ("short", "F32", vec![2.0])]))
        .unwrap();
    let output = polydev(&["demo", file.path().to_str().unwrap(), "--device", "host"], &[]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && text.contains(&name) && text.len() < 72_000);
}

#[test]
fn a_second_process_compiles_nothing() {
    for backend in present().filter(|it| ["cuda", "opencl"].contains(it)) {
        let folder = tempfile::tempdir().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, safetensors(&[("x", "F32", vec![1.0])])).unwrap();
        let counts = |cache: &str| {
            let output = demo(file.path(), backend, &[("POLYDEV_CACHE_DIR", cache)]);
            ["compilations", "cache_hits"]
                .map(|field| report(&output)["stats"][field].as_u64().unwrap())
        };
        let cache = folder.path().to_str().unwrap();
        assert_eq!([counts(cache), counts(cache), counts("off")], [[1, 0], [0, 1], [1, 0]]);
    }
}
