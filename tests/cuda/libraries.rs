//! Finding NVRTC and cuBLAS, choosing among their releases, and doing without NVRTC.

use std::path::{Path, PathBuf};

use polydev::ops::{Element, Layout, Matmul, Operators, Runner};
use polydev::vendor::{Backend, Code};
use polydev::{Config, Language};
use polydev_conformance::Kit;
use polydev_cuda_sim::Simulator;
use polydev_test_support::{Nvrtc, warnings};

use crate::rig;

const ADVICE: &str = "pip install nvidia-cuda-nvrtc-cu12";

/// The folders of NVIDIA's own NVRTC 12 and 13.
fn real() -> Option<[PathBuf; 2]> {
    let folder = |variable| Some(Nvrtc::path(variable)?.parent()?.to_owned());
    Some([folder("POLYDEV_TEST_NVRTC")?, folder("POLYDEV_TEST_NVRTC_13")?])
}

/// A driver for CUDA 13.0, with no NVRTC beside it.
fn card(architecture: u32) -> Simulator {
    Simulator::new().without("nvrtc").set("DRIVER_VERSION", 13000).set("ARCHITECTURE", architecture)
}

/// Checks which NVRTC the device has, and that it compiles. The simulator then cannot load real code.
fn assert_compiles_with(release: u32, target: &str) {
    let device = Config::load().unwrap().with_device("cuda").select().unwrap().open_raw().unwrap();
    let code = Code::new(&Language::CUDA_C, include_str!("add.cu"), "add");
    let compiler = device.describe_compiler(&code).unwrap();
    assert!(
        compiler.starts_with(&format!("NVRTC ({release},")) && compiler.contains(target),
        "{compiler}"
    );
    let message = device.compile(&code).unwrap_err().message;
    assert!(message.starts_with("cuModuleLoadDataEx"), "{message}");
}

fn why_none() -> Option<String> {
    let missing = rig::open(0).info().missing_compiler.clone();
    if missing.is_none() {
        eprintln!("SKIPPED: this machine has an NVRTC of its own");
    }
    missing
}

#[test]
fn the_release_that_suits_both_the_driver_and_the_card_is_chosen() {
    let Some([twelve, thirteen]) = real() else { return };
    let both = |it: Simulator| it.with_libraries(&thirteen).with_libraries(&twelve);
    both(card(70)).run(|| assert_compiles_with(12, "sm_70"));
    both(card(80)).run(|| assert_compiles_with(13, "sm_80"));
    both(card(80).set("DRIVER_VERSION", 12040)).run(|| assert_compiles_with(12, "sm_80"));
    // Neither knows this card, and the driver is too old for the PTX of 12.9.
    both(card(88).set("DRIVER_VERSION", 12040)).run(|| assert_compiles_with(12, "sm_80"));
    card(70).with_libraries(&thirteen).run(|| {
        let is_clear =
            |why: String| why.contains("no longer compiles for sm_70") && why.contains(ADVICE);
        assert!(why_none().is_none_or(is_clear));
    });
}

#[test]
fn nvrtc_is_found_through_an_environment_a_wheel_or_config() {
    let Some([twelve, _]) = real() else { return };
    let environment = twelve.ancestors().nth(6).unwrap();
    let places: [(&str, &Path); 6] = [
        ("VIRTUAL_ENV", environment),
        ("PATH", &environment.join("bin")),
        ("CONDA_PREFIX", twelve.parent().unwrap()),
        ("CUDA_HOME", twelve.parent().unwrap()),
        ("POLYDEV_CUDA_LIBRARIES", &twelve),
        ("POLYDEV_CUDA_LIBRARIES", environment),
    ];
    for (variable, folder) in places {
        card(70).child().env(variable, folder).run(|| assert_compiles_with(12, "sm_70"));
    }
}

#[test]
fn a_release_that_one_card_refused_still_compiles_for_the_next() {
    let Some([_, thirteen]) = real() else { return };
    card(70).child().env("POLYDEV_CUDA_LIBRARIES", &thirteen).run(|| {
        let why = Config::load()
            .unwrap()
            .with_device("cuda")
            .open()
            .unwrap()
            .info()
            .missing_compiler
            .clone();
        assert!(why.is_none_or(|why| why.matches("libnvrtc.so.13").count() == 1));
        polydev_cuda_sim::set("ARCHITECTURE", 80);
        assert_compiles_with(13, "sm_80");
    });
}

#[test]
fn nvrtc_takes_no_library_from_the_working_directory() {
    let (Some([twelve, _]), folder) = (real(), tempfile::tempdir().unwrap()) else { return };
    for name in ["libpthread.so.0", "librt.so.1", "libdl.so.2"] {
        std::fs::write(folder.path().join(name), "not a library").unwrap();
    }
    let child = card(70).child().env("POLYDEV_CUDA_LIBRARIES", twelve).current_dir(&folder);
    child.run(|| assert_compiles_with(12, "sm_70"));
}

#[test]
fn a_folder_in_config_comes_before_the_library_path() {
    let Some([twelve, thirteen]) = real() else { return };
    let child = card(80).with_libraries(thirteen).child().env("POLYDEV_CUDA_LIBRARIES", twelve);
    child.run(|| assert_compiles_with(12, "sm_80"));
}

#[test]
fn cublas_is_passed_over_if_it_is_too_new_for_the_driver_or_the_card() {
    for (cublas, driver, architecture, is_used) in [
        (13, 13000, 80, true),
        (13, 12040, 80, false),
        (13, 13000, 70, false),
        (12, 13000, 70, true),
    ] {
        let simulator =
            Simulator::new().set("CUBLAS_VERSION", cublas).set("DRIVER_VERSION", driver);
        simulator.set("ARCHITECTURE", architecture).run(|| {
            let square = Layout::new(Element::F32, [64, 64]).unwrap();
            let runner = Operators::new(&rig::open(0)).runner(Matmul::new(), [square; 2], [square]);
            assert_eq!(runner.unwrap() != Runner::Portable, is_used);
        });
    }
}

#[test]
fn without_nvrtc_auto_stays_with_cuda_and_auto_kernels_says_what_to_install() {
    card(80).run(|| {
        let Some(why) = why_none() else { return };
        assert!(why.contains(ADVICE), "{why}");
        let select = |spec| Config::default().with_device(spec).select().unwrap();
        assert_eq!(select("auto").context.info().id(), "cuda:0");
        let warned = warnings(|| {
            let selection = select("auto:kernels");
            assert_eq!(selection.context.info().why_no_wgsl(), None);
            assert_eq!(selection.passed_over[0], format!("cuda:0: {why}"));
        });
        assert!(
            select("auto:kernels").context.info().backend != "host" || warned[0].contains(&why)
        );
    });
}

#[test]
fn without_nvrtc_the_kit_says_that_no_kernel_was_tested_and_why() {
    card(80).run(|| {
        let Some(why) = why_none() else { return };
        let report = Kit::new(|| polydev::cuda::Cuda.open(0)).operators(["rotary"]).run();
        let text = report.to_string();
        assert!(report.failed == 0 && text.contains(&format!("the host, since {why}")), "{text}");
        assert!(text.ends_with(&format!("Skipped as a whole: kernels, since {why}\n")), "{text}");
    });
}
