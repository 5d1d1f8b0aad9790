//! Every built-in backend passes the kit.

use polydev_conformance::Kit;

fn check(backend: &str) {
    let Some(selection) = crate::rigs::select(backend) else { return };
    Kit::new(move || selection.open_raw()).run().assert_passed();
}

#[test]
fn the_host_passes_the_kit() {
    check("host");
}

#[test]
fn opencl_passes_the_kit() {
    check("opencl");
}

#[test]
fn wgpu_passes_the_kit() {
    check("wgpu");
}

#[test]
fn cuda_passes_the_kit() {
    check("cuda");
}
