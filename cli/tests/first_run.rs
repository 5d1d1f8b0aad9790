//! The commands on NVIDIA machines as people have them, on the simulated driver.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::process::Command;

use polydev_cuda_sim::Simulator;
use serde_json::Value;

const MODEL: &str = "../tests/operators/tiny_llama";

/// Whether it succeeded, and its standard output.
fn polydev(args: &[&str]) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_polydev")).args(args).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

fn json(args: &[&str]) -> Value {
    let (succeeded, text) = polydev(&[args, &["--json"]].concat());
    assert!(succeeded, "{text}");
    serde_json::from_str(&text).unwrap()
}

fn names(rows: &Value) -> Vec<&str> {
    rows.as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

#[test]
fn without_nvrtc_each_command_says_how_to_install_it() {
    Simulator::new().without("nvrtc").run(|| {
        if json(&["devices", "--device", "cuda"])["devices"][0]["missing_compiler"].is_null() {
            return eprintln!("SKIPPED: this machine has an NVRTC of its own");
        }
        let check = ["check", "--operators", "none"];
        for args in
            [&["devices"][..], &["demo", MODEL], &["demo", MODEL, "--device", "cuda"], &check]
        {
            let (succeeded, text) = polydev(args);
            assert!(
                succeeded && text.contains("pip install nvidia-cuda-nvrtc"),
                "{args:?}: {text}"
            );
        }
        assert_ne!(json(&["demo", MODEL])["device"], "cuda:0");
        assert_eq!(json(&["demo", MODEL, "--device", "auto"])["device"], "cuda:0");
    });
}

#[test]
fn a_driver_that_is_older_than_nvrtc_still_has_its_baseline() {
    Simulator::new().set("DRIVER_VERSION", 12040).run(|| {
        let report = json(&["bench", "--quick", "--only", "launches"]);
        assert_eq!(report["rows"][0]["baseline"], "cudarc", "{report}");
    });
}

#[test]
fn a_baseline_that_fails_loses_only_its_own_rows() {
    // polydev loads two modules and then one for the baseline, whose own load is the fourth.
    let simulator = Simulator::new().set("FAIL_ONLY", "cuModuleLoadData").set("FAIL_ERROR", 222);
    simulator.set("FAIL_CALL", 4).run(|| {
        let report = json(&["bench", "--quick"]);
        let rows = names(&report["rows"]);
        assert!(
            rows.contains(&"upload") && rows.contains(&"allocate") && !rows.contains(&"launch")
        );
        assert_eq!(names(&report["failed"]), ["launches"]);
        assert!(
            report["failed"][0]["reason"].as_str().unwrap().contains("PTX_VERSION"),
            "{report}"
        );
    });
}

#[test]
fn operators_are_timed_beside_cublas_and_the_bandwidth() {
    Simulator::new().set("DEVICE_MEMORY", 64 << 20).run(|| {
        for (row, baseline) in [("matmul-odd", "cuBLAS"), ("map-bias", "the bandwidth")] {
            let report = json(&["bench", "--quick", "--only", "throughput", "--rows", row]);
            let (row, number) = (&report["rows"][0], |it: &Value| it.as_f64().unwrap());
            let share =
                number(&row["bytes"]) / number(&row["seconds"]) / number(&report["bandwidth"]);
            assert!((number(&row["bandwidth_share"]) / share - 1.0).abs() < 1e-9, "{report}");
            assert_eq!(row["baseline"], baseline);
        }
    });
}

#[test]
fn a_report_on_a_card_that_hangs_ends_and_names_every_part() {
    Simulator::new().set("HOLD", "all").run(|| {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("report.md");
        let (succeeded, said) =
            polydev(&["report", file.to_str().unwrap(), "--time", "20s", "--device", "cuda"]);
        let report = std::fs::read_to_string(file).unwrap();
        assert!(!succeeded && report.ends_with(&said), "{said}");
        assert!(
            report.contains("Simulated CUDA device")
                && report.contains("The rest is about cuda:0.")
        );
        for part in ["demo", "random,dropout", "--only throughput", "tune"] {
            assert!(said.contains(&format!("{part} --device cuda:0`")), "{said}");
        }
    });
}

#[test]
fn a_driver_that_hangs_as_it_starts_hides_no_other_device_from_the_report() {
    Simulator::new().set("INIT_SLEEP_MS", 1_000_000).run(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (_, said) = polydev(&["report", file.path().to_str().unwrap(), "--time", "20s"]);
        assert!(said.contains("out of time: `polydev devices --json --device cuda`"), "{said}");
        assert!(std::fs::read_to_string(file).unwrap().contains("demo --device host:0"));
    });
}
