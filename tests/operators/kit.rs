//! Every family and element type against the reference, on every backend.

use polydev::OperatorChoice;
use polydev::ops::{Element, Runner};
use polydev_conformance::{Kit, Report};

use crate::rig::{check, is_full, runners};

const SAMPLE: &[&str] = &["softmax", "norm", "rotary", "gather"];

/// Drivers spend nearly all of these tests' time compiling. The host runs every type.
fn sampled(kit: Kit) -> Kit {
    kit.one_type_in(if is_full() { 1 } else { 10 })
}

#[track_caller]
fn assert_ran(report: Option<Report>, vendor: &str, types: &[&str]) {
    let Some(report) = report else { return };
    let by_vendor =
        report.checks.iter().filter(|it| it.ran_by.contains(&Runner::Vendor(vendor.into())));
    let tested = report.checks.iter().filter(|it| it.group == "operator matmul");
    let expected = tested.filter(|it| types.contains(&it.name));
    assert!(by_vendor.eq(expected), "{report}");
}

// PoCL takes the longest to compile, so its share is in two halves that start first.
#[test]
fn all_on_opencl_up_to_the_pools() {
    assert_ran(
        check("opencl", &["map", "reduce", "sc*", "sort", "matmul"], sampled),
        "CLBlast",
        &[],
    );
}

#[test]
fn all_on_opencl_with_the_rest() {
    let rest =
        ["conv*", "pool*", "res*", "soft*", "norm*", "att*", "ro*", "gather", "random", "dropout"];
    check("opencl", &rest, sampled);
}

#[test]
fn all_on_the_host() {
    let report = check("host", &["*"], |kit| kit);
    assert!(
        report.as_ref().is_none_or(|it| it
            .checks
            .iter()
            .filter(|it| !it.ran_by.is_empty())
            .count()
            == 180)
    );
    assert_ran(
        report,
        "matrixmultiply",
        &[
            "f32", "f16", "bf16", "f64", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k",
            "q6_k",
        ],
    );
}

#[test]
fn all_on_wgpu() {
    check("wgpu", &["*"], sampled);
}

#[test]
#[ignore = "a short run for tests/drivers/test"]
fn a_sample_on_opencl() {
    check("opencl", SAMPLE, |kit| kit.variant(&[Element::F32], |_| {}));
}

#[test]
#[ignore = "a short run for tests/drivers/test"]
fn a_sample_on_wgpu() {
    check("wgpu", SAMPLE, |kit| kit.variant(&[Element::F32], |_| {}));
}

#[test]
fn all_on_cuda() {
    assert_ran(check("cuda", &["*"], sampled), "cuBLAS", &["f32", "f16", "bf16", "f64"]);
}

#[test]
fn the_portable_matmul_is_right_where_a_vendor_usually_hides_it() {
    for backend in ["host", "cuda"] {
        let portable = |kit: Kit| {
            kit.operator_choice(OperatorChoice::Portable).variant(&[Element::F32], |_| {})
        };
        let report = check(backend, &["matmul"], portable);
        assert!(report.iter().flat_map(runners).all(|it| *it == Runner::Portable));
    }
}

#[test]
fn clblast_runs_matmul_once_it_is_chosen() {
    // SAFETY: loading CLBlast runs no code of ours.
    if let Err(error) = unsafe { libloading::Library::new("libclblast.so.1") } {
        return polydev_test_support::skip("CLBlast", &error.to_string());
    }
    let chosen =
        |kit: Kit| kit.operator_choice(OperatorChoice::Vendor).variant(&[Element::F32], |_| {});
    assert_ran(check("opencl", &["matmul"], chosen), "CLBlast", &["f32"]);
}

#[test]
fn operands_above_a_tiny_binding_limit_are_cut_or_paged() {
    let types = &[Element::F32, Element::F16, Element::I64, Element::Q6_K];
    check("host", &["*"], |kit| {
        kit.operator_choice(OperatorChoice::Portable)
            .variant(types, |traits| traits.page_bytes = 512)
    });
}
