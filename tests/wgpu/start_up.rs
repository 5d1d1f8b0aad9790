//! Which device is opened, and what happens with none.

use polydev::{Config, DeviceKind, Error};
use polydev_test_support::{Child, open, skip};

#[cfg(target_os = "linux")]
#[test]
fn with_no_driver_wgpu_is_unavailable_and_a_list_moves_on() {
    let nowhere = "/no/such/driver.json";
    let child = Child::new().env("VK_DRIVER_FILES", nowhere).env("VK_ICD_FILENAMES", nowhere);
    let output = child.run(|| {
        let Err(Error::Unavailable(reason)) = Config::default().with_device("wgpu").open() else {
            panic!("wgpu is not reported as unavailable");
        };
        assert!(reason.contains("no Vulkan"), "{reason}");
        let selection = Config::default().with_device("wgpu, host").select().unwrap();
        assert_eq!(selection.context.info().backend, "host");
        assert!(selection.passed_over[0].contains("no Vulkan"));
    });
    assert!(output.is_none_or(|output| !String::from_utf8_lossy(&output.stderr).contains("panic")));
}

#[test]
fn a_software_adapter_opens_by_name_and_never_by_auto() {
    let Some(ctx) = open("wgpu", &[]) else { return };
    if !ctx.info().name.starts_with("llvmpipe") {
        return skip("lavapipe", "the first adapter is another");
    }
    assert_eq!(ctx.info().kind, DeviceKind::Software);
    let auto = Config::default().select().unwrap();
    assert_ne!(auto.context.info().backend, "wgpu");
    // With a discrete device of an earlier backend, wgpu is not even started.
    if auto.context.info().kind != DeviceKind::Discrete {
        let says_why = |line: &String| line.starts_with("wgpu:0") && line.contains("software");
        assert!(auto.passed_over.iter().any(says_why), "{:?}", auto.passed_over);
    }
}

#[test]
fn an_open_device_is_described_as_it_was_listed() {
    use polydev::vendor::Backend;

    let Some(ctx) = open("wgpu:0", &[]) else { return };
    let listed = polydev::wgpu::Wgpu.devices().unwrap();
    assert_eq!(*ctx.info(), listed[0]);
    assert!(polydev::wgpu::Wgpu.open(listed.len()).is_err());
}
