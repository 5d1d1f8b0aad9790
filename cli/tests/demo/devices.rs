//! `polydev devices`, and what all commands share.

use polydev::Capability;

use crate::{failure, polydev, present, report};

#[test]
fn every_backend_is_listed_or_has_a_reason() {
    let found = report(&polydev(&["devices", "--json"], &[("POLYDEV_DISABLE", "f64")]));
    let (devices, missing) =
        (found["devices"].as_array().unwrap(), found["unavailable"].as_array().unwrap());
    for backend in polydev_test_support::BACKENDS {
        let listed = devices.iter().any(|it| it["id"] == format!("{backend}:0"));
        let excused = missing.iter().any(|it| it["backend"] == backend && it["reason"] != "");
        assert!(listed != excused, "{found}");
    }
    assert!(present().all(|backend| devices.iter().any(|it| it["backend"] == backend)));
    for device in devices {
        assert!(Capability::ALL.iter().all(|it| device["capabilities"][it.name()].is_boolean()));
        assert_eq!(device["capabilities"]["f64"], false);
    }
}

#[test]
fn a_missing_driver_is_explained_and_is_no_silent_fallback() {
    let no_opencl = [("OCL_ICD_VENDORS", "no-such-folder")];
    let text = String::from_utf8(polydev(&["devices"], &no_opencl).stdout).unwrap();
    assert!(
        text.contains("host:0") && text.contains("Unavailable:") && text.contains("  opencl: "),
        "{text}"
    );
    for command in ["devices", "demo"] {
        assert!(
            failure(&polydev(&[command, "--device", "opencl"], &no_opencl), 1).contains("opencl")
        );
    }
}

#[test]
fn bad_config_exits_1_and_bad_usage_2() {
    let text = failure(&polydev(&["devices"], &[("POLYDEV_DISABLE", "pined-memory")]), 1);
    assert!(text.contains("POLYDEV_DISABLE") && text.contains("`pinned-memory`"), "{text}");
    assert!(failure(&polydev(&["devices"], &[("POLYDEV_DEVICE", "cdua")]), 1).contains("`cuda`"));
    failure(&polydev(&["devices", "--no-such-flag"], &[]), 2);
}
