//! `polydev replay`. That an overlap shows is tested beside its code, on a faulty device.

use polydev_test_support::{BACKENDS, open};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::polydev;

fn replay(
    rows: &str,
    args: &[&str],
    variables: &[(&str, &str)],
) -> Result<Value, (Option<i32>, String)> {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("id,lower,upper,size\n{rows}")).unwrap();
    polydev(&[&["replay", file.path().to_str().unwrap()], args].concat(), variables)
}

#[test]
fn the_peak_is_of_requested_bytes_and_a_lifetime_excludes_its_end() {
    let rows = "c,2,4,9000001\na,-1,2,70001\nb,1,3,3\nempty,0,9,0\nnever,2,2,1000\n";
    for backend in BACKENDS.into_iter().filter(|backend| open(backend, &[]).is_some()) {
        let report = replay(rows, &["--device", backend, "--repeat", "3"], &[]).unwrap();
        assert_eq!(report["peak_live_bytes"], 9_000_004);
        assert!(report["peak_reserved_bytes"].as_u64().unwrap() >= 9_000_004);
        let counts = report["driver_allocations"].as_array().unwrap();
        assert!(counts.len() == 3 && counts[0] != 0 && counts[2] == 0, "{report}");
    }
}

#[test]
fn without_the_pool_every_repeat_calls_the_driver() {
    let args = ["--device", "host", "--repeat", "2"];
    let report = replay("a,0,2,10\nb,1,3,10\n", &args, &[("POLYDEV_POOL", "off")]).unwrap();
    assert_eq!(report["driver_allocations"], json!([2, 2]));
}

#[test]
fn a_file_with_no_buffers_needs_no_memory() {
    let report = replay("", &["--device", "host"], &[]).unwrap();
    assert_eq!(
        (&report["peak_reserved_bytes"], &report["driver_allocations"]),
        (&json!(0), &json!([0]))
    );
}

#[test]
fn each_failure_names_its_cause() {
    for (rows, repeat, expected, cause) in [
        ("a,0,2,600000\nb,1,3,600000\n", "1", 1, "buffer `b` at tick 1 of repeat 1"),
        ("vast,0,1,4000000000000000000\n", "1", 1, "buffer `vast`"),
        ("a,0,2,many\n", "1", 1, "line 2"),
        ("a,0,2,1\n", "0", 2, "--repeat"),
    ] {
        let args = ["--device", "host", "--repeat", repeat];
        let (status, message) =
            replay(rows, &args, &[("POLYDEV_MEMORY_LIMIT", "1MiB")]).unwrap_err();
        assert!(status == Some(expected) && message.contains(cause), "{message}");
    }
}
