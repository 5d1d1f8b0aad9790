//! `polydev bench` and `polydev replay`, run as a user runs them. Nothing here judges a time.

mod replay;

use std::process::Command;

use polydev::Capability;
use polydev_test_support::{BACKENDS, open};
use serde_json::Value;

/// The JSON that the command prints, or its exit status and message.
fn polydev(args: &[&str], variables: &[(&str, &str)]) -> Result<Value, (Option<i32>, String)> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_polydev"));
    let output = command.args(args).arg("--json").envs(variables.iter().copied()).output().unwrap();
    if output.status.success() {
        return Ok(serde_json::from_slice(&output.stdout).unwrap());
    }
    // A failure prints nothing, or one whole report that names the parts that failed.
    if !output.stdout.is_empty() {
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(!report["failed"].as_array().unwrap().is_empty(), "{report}");
    }
    Err((output.status.code(), String::from_utf8_lossy(&output.stderr).into()))
}

fn rows<'a>(report: &'a Value, name: &str) -> Vec<&'a Value> {
    report["rows"].as_array().unwrap().iter().filter(|row| row["name"] == name).collect()
}

#[test]
fn every_backend_is_timed_beside_its_own_driver() {
    for (backend, driver) in BACKENDS.into_iter().zip(["raw Device", "opencl3", "wgpu", "cudarc"]) {
        let Some(context) = open(backend, &[]) else { continue };
        let report = polydev(&["bench", "--quick", "--device", backend], &[]).unwrap();
        for row in report["rows"].as_array().unwrap() {
            let is_time = |field| row[field].as_f64().is_some_and(|seconds| seconds > 0.0);
            assert!(is_time("seconds") && is_time("baseline_seconds"), "{row}");
        }
        let is_hand_written = |row: &Value| row["baseline"].as_str().unwrap().starts_with(driver);
        for copies in ["upload", "download"].map(|name| rows(&report, name)) {
            assert_eq!(copies.iter().map(|row| &row["bytes"]).collect::<Vec<_>>(), [4096, 1 << 20]);
            assert!(
                copies.iter().all(|row| is_hand_written(row) && row["memcpy_seconds"].is_f64())
            );
        }
        assert!(is_hand_written(rows(&report, "launch")[0]) || backend == "host", "{report}");
        let unified = context.capabilities().has(Capability::UnifiedMemory);
        assert_eq!(rows(&report, "unified-round-trip").len(), if unified { 2 } else { 0 });
    }
}

#[test]
fn a_device_with_no_capabilities_is_timed_too() {
    let all: Vec<_> = Capability::ALL.iter().map(|capability| capability.name()).collect();
    let args = ["bench", "--quick", "--device", "host"];
    let report = polydev(&args, &[("POLYDEV_DISABLE", &all.join(","))]).unwrap();
    assert_eq!((rows(&report, "upload").len(), rows(&report, "launch").len()), (2, 1));
}

#[test]
fn a_run_that_does_not_fit_says_which_part_failed() {
    let args = ["bench", "--quick", "--device", "host"];
    let (status, message) = polydev(&args, &[("POLYDEV_MEMORY_LIMIT", "512KiB")]).unwrap_err();
    assert!(status == Some(1) && message.contains("transfers of 1.0 MiB"), "{message}");
}

#[test]
fn the_operators_rows_are_picked_by_name() {
    if open("opencl", &[]).is_none() {
        return;
    }
    let names = |text| {
        let args =
            ["bench", "--quick", "--device", "opencl", "--only", "operators", "--rows", text];
        let report = polydev(&args, &[])?;
        Ok(Vec::from_iter(report["rows"].as_array().unwrap().iter().map(|row| row["name"].clone())))
    };
    assert_eq!(names("all").unwrap(), ["reduce-all", "small-operator"]);
    let (status, message): (_, String) = names("matmull").unwrap_err();
    assert!(status == Some(1) && message.contains("no row has `matmull`"), "{message}");
}
