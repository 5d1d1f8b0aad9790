//! Runs WGSL on each backend that takes it, to show that the translations keep its meaning.
//!
//! `corpus` holds kernels with known results, and `random` makes shaders whose results wgpu gives.

#![cfg(all(feature = "cuda", feature = "opencl", feature = "wgpu"))]

mod case;
mod corpus;
mod nvrtc;
mod random;
mod table;

use std::path::Path;

use polydev::{Capability, Context};
use polydev_test_support::{Child, open, skip};
use polydev_wgsl::Dialect;

use crate::case::Case;

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// Checks every case that the device has the types for, and reports all faults at once.
fn check(context: &Context, cases: impl IntoIterator<Item = Case>) {
    let mut faults = Vec::new();
    for case in cases {
        let needs = case.shader().needs();
        // Only wgpu needs the device's own support for `f16`.
        let f16 = needs.f16 && context.info().backend == "wgpu";
        let optional = [(f16, Capability::F16), (needs.f64, Capability::F64)];
        match optional.iter().find(|&&(used, it)| used && !context.capabilities().has(it)) {
            Some((_, it)) => {
                skip(&format!("{it} on {}", context.info().id()), "the device lacks it")
            }
            None => faults.extend(case.check(context).err()),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_corpus_is_right_on_wgpu() {
    let Some(context) = open("wgpu", &[]) else { return };
    let portable: Vec<_> = corpus::all().into_iter().filter(|case| !case.only_translated).collect();
    assert!(portable.len() >= 40, "only {} kernels run everywhere", portable.len());
    check(&context, portable);
}

#[test]
fn the_corpus_is_right_on_opencl() {
    open("opencl", &[]).inspect(|context| check(context, corpus::all()));
}

#[test]
fn the_corpus_is_right_on_cuda() {
    open("cuda", &[]).inspect(|context| check(context, corpus::all()));
}

#[test]
fn oclgrind_finds_no_fault_in_the_corpus() {
    if !Path::new(OCLGRIND).exists() {
        return skip("Oclgrind", "it is not installed");
    }
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    std::fs::write(folder.path().join("oclgrind.icd"), OCLGRIND).unwrap();
    let child = Child::new()
        .env("OCL_ICD_VENDORS", folder.path())
        .env("OCLGRIND_LOG", &log)
        .env("OCLGRIND_DATA_RACES", "1");
    let finished = child.run(|| {
        let Some(context) = open("opencl", &[]) else { return };
        assert!(context.info().name.contains("Oclgrind"));
        check(&context, corpus::all());
    });
    if finished.is_some() {
        assert_eq!(std::fs::read_to_string(log).unwrap_or_default(), "");
    }
}

#[test]
fn the_corpus_compiles_with_nvidias_nvrtc() {
    let Some(path) = std::env::var_os("POLYDEV_TEST_NVRTC") else {
        return skip("NVIDIA's NVRTC", "POLYDEV_TEST_NVRTC does not name its library");
    };
    let nvrtc = nvrtc::Nvrtc::load(path.as_ref());
    assert!(nvrtc.compile("not C").is_err());
    for case in corpus::all() {
        let source = case.shader().translate(Dialect::CudaC).unwrap().source;
        nvrtc.compile(&source).unwrap_or_else(|log| panic!("{}: {log}\n{source}", case.name));
    }
}

#[test]
fn random_shaders_agree_between_wgpu_and_opencl() {
    if let (Some(wgpu), Some(opencl)) = (open("wgpu", &[]), open("opencl", &[])) {
        random::compare(&wgpu, &opencl);
    }
}

#[test]
fn random_shaders_agree_between_wgpu_and_cuda() {
    if let (Some(wgpu), Some(cuda)) = (open("wgpu", &[]), open("cuda", &[])) {
        random::compare(&wgpu, &cuda);
    }
}
