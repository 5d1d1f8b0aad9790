//! NVIDIA's own NVRTC, from the file in `POLYDEV_TEST_NVRTC`, beside the simulated driver.

use std::path::{Path, PathBuf};

use polydev::Language;
use polydev::cuda::Cuda;
use polydev::vendor::{Backend, Code};
use polydev_cuda_sim::Simulator;
use polydev_test_support::Nvrtc;

fn cuda_sources(dir: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for entry in dir.read_dir().unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name());
        let is_ours = name != "target" && !name.to_string_lossy().starts_with('.');
        if entry.file_type().unwrap().is_dir() && is_ours {
            sources.extend(cuda_sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "cu") {
            sources.push(path);
        }
    }
    sources
}

#[test]
fn nvidias_compiler_accepts_every_cuda_source_through_the_backend() {
    let Some(mut nvrtc) = Nvrtc::path("POLYDEV_TEST_NVRTC") else { return };
    nvrtc.pop();
    // The first gets a cubin. The second is newer than any NVRTC, and gets PTX.
    for architecture in [80, 990] {
        let child = Simulator::new().without("nvrtc").with_libraries(&nvrtc);
        child.set("ARCHITECTURE", architecture).run(|| {
            let device = Cuda.open(0).unwrap();
            let message = |text: &str| {
                device.compile(&Code::new(&Language::CUDA_C, text, "any")).unwrap_err().message
            };
            assert!(message("int x = y;").contains("identifier \"y\" is undefined"));

            let sources = cuda_sources(env!("CARGO_MANIFEST_DIR").as_ref());
            assert!(!sources.is_empty());
            for source in sources {
                // Compiling succeeds, and then the simulator cannot load real code.
                let message = message(&std::fs::read_to_string(&source).unwrap());
                assert!(message.starts_with("cuModuleLoadDataEx"), "{source:?}: {message}");
            }
        });
    }
}
