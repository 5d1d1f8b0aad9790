//! Runs WGSL on each backend, to show that the translations and the interpreter keep its meaning.
//!
//! `corpus` holds kernels with known results, and `random` makes shaders whose results wgpu gives.

#![cfg(all(feature = "cuda", feature = "opencl", feature = "wgpu"))]

mod case;
mod corpus;
mod random;
mod table;

use std::path::Path;

use polydev::vendor::{Backend, Code};
use polydev::{Capability, Context, Language};
use polydev_test_support::{BACKENDS, Child, Nvrtc, open, skip};
use polydev_wgsl::{Dialect, Shader, Target};

use crate::case::Case;

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// Checks every case, and reports all faults at once. The device must run each that it has the
/// capabilities for, and the host the others.
fn check(context: &Context, cases: impl IntoIterator<Item = Case>) {
    let mut faults = Vec::new();
    for case in cases {
        let (needs, before) = (case.shader().needs(), context.stats().fallback_launches);
        // Only wgpu needs the device's own support for `f16`.
        let f16 = needs.f16 && context.info().backend == "wgpu";
        let optional = [
            (f16, Capability::F16),
            (needs.f64, Capability::F64),
            (needs.int64, Capability::Int64),
            (needs.subgroups, Capability::Subgroups),
        ];
        let lacking =
            optional.into_iter().find(|&(used, it)| used && !context.capabilities().has(it));
        faults.extend(case.check(context).err());
        match (lacking, context.stats().fallback_launches > before) {
            (Some((_, it)), true) => {
                eprintln!("{} ran on the host, since {} lacks {it}", case.name, context.info().id())
            }
            (None, false) => {}
            // rusticl has no 64-bit atomics.
            (None, true)
                if case.name == "long_atomics" && context.info().driver.contains("rusticl") => {}
            _ => faults.push(format!(
                "{} ran in the wrong place: {:?}",
                case.name,
                context.degradations().last()
            )),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_corpus_is_right_on_the_host() {
    open("host", &[]).inspect(|context| check(context, corpus::all()));
}

#[test]
fn the_corpus_is_right_when_it_falls_back() {
    let Some(context) = open("wgpu", &[("disable", "kernels")]) else { return };
    let faults: Vec<_> =
        corpus::all().iter().filter_map(|case| case.check(&context).err()).collect();
    assert!(faults.is_empty() && context.stats().launches == 0, "{}", faults.join("\n"));
}

#[test]
fn kernels_that_stay_in_range_are_right_with_no_checks() {
    for context in BACKENDS.into_iter().filter_map(|backend| open(backend, &[])) {
        let cases: Vec<_> = corpus::all().into_iter().filter(|case| case.is_in_range).collect();
        assert!(cases.len() >= 4);
        check(&context, cases.into_iter().map(Case::unchecked));
    }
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
fn an_opencl_compiler_without_64_bit_atomics_says_what_it_lacks() {
    let Some(context) = open("opencl", &[]) else { return };
    let case = corpus::all().into_iter().find(|case| case.name == "long_atomics").unwrap();
    let translation = case.shader().translate(Dialect::OpenClC).unwrap();
    let source = format!("#undef cl_khr_int64_base_atomics\n{}", translation.source);
    let device = polydev::opencl::OpenCl.open(context.info().index).unwrap();
    let code = Code::new(&Language::OPENCL_C, &source, &translation.entry_point);
    let message = device.compile(&code).unwrap_err().message;
    assert!(message.contains("the device lacks cl_khr_int64_base_atomics"), "{message}");
}

#[test]
fn the_corpus_compiles_with_nvidias_nvrtc() {
    let Some(nvrtc) = Nvrtc::find() else { return };
    assert!(nvrtc.compile("not C", "sm_80").is_err());
    for case in corpus::all() {
        let source = case.shader().translate(Dialect::CudaC).unwrap().source;
        nvrtc
            .compile(&source, "sm_80")
            .unwrap_or_else(|log| panic!("{}: {log}\n{source}", case.name));
    }
}

#[test]
fn cuda_moves_a_vector_in_one_access() {
    let Some(nvrtc) = Nvrtc::find() else { return };
    let shader =
        Shader::parse(include_str!("../../benches/translated/stencil.wgsl"), None, &[]).unwrap();
    for checked in [true, false] {
        let mut target = Target::new(Dialect::CudaC);
        target.checked = checked;
        let ptx = nvrtc.compile(&shader.translate_for(target).unwrap().source, "sm_80").unwrap();
        let accesses: Vec<_> = ptx
            .lines()
            .filter(|line| line.contains("ld.global") || line.contains("st.global"))
            .collect();
        assert!(
            accesses.len() == 6 && accesses.iter().all(|it| it.contains(".v4.")),
            "{accesses:#?}"
        );
    }
}

#[test]
fn random_shaders_agree_between_wgpu_and_the_host() {
    if let (Some(wgpu), Some(host)) = (open("wgpu", &[]), open("host", &[])) {
        random::compare(&wgpu, &host);
    }
}

#[test]
fn random_loops_stay_in_range_as_on_the_host() {
    let Some(host) = open("host", &[]) else { return };
    for device in ["opencl", "cuda"].into_iter().filter_map(|backend| open(backend, &[])) {
        random::compare_loops(&host, &device);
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
