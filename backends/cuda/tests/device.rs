//! What the backend makes of the driver, below the core. It runs on the simulated driver.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::ptr::NonNull;
use std::time::Duration;

use polydev_core::vendor::DeviceErrorKind::*;
use polydev_core::vendor::{
    Arg, Backend, Code, Device, DeviceResult, Direction, Handle, Launch, Native, Program, Region,
    Transfer,
};
use polydev_core::{Capability, Language};
use polydev_cuda::Cuda;
use polydev_cuda_sim::{Simulator, count, set};

const COUNT_UP: &str = include_str!("count_up.cu");
const LONG: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_millis(5);

fn region(memory: &Handle) -> Region<'_> {
    Region { memory, offset: 0, bytes: 16 }
}

fn download(device: &dyn Device, memory: &Handle, timeout: Duration) -> DeviceResult<[u32; 4]> {
    let mut words = [0; 4];
    let host = NonNull::from(&mut words).cast();
    // SAFETY: the words outlive the wait, and a call that fails has queued nothing.
    unsafe {
        device.transfer(None, Transfer::new(Direction::Download, region(memory), host, timeout))
    }?;
    assert!(device.wait(None, &device.fence(None)?, LONG)?);
    Ok(words)
}

fn compile(device: &dyn Device, language: &Language, text: &str) -> DeviceResult<Handle> {
    device.compile(&Code::new(language, text, "count_up"))
}

fn count_up(device: &dyn Device, kernel: &Handle, values: &[&[u8]]) -> DeviceResult<[u32; 4]> {
    let memory = device.allocate(16)?;
    let values = values.iter().map(|bytes| Arg::Value(bytes));
    let args: Vec<_> = [Arg::Write(region(&memory))].into_iter().chain(values).collect();
    // SAFETY: the memory outlives the download's wait.
    unsafe {
        device.launch(None, &Launch::new(Program::Compiled(kernel), &args, [4, 1, 1], None))
    }?;
    download(device, &memory, LONG)
}

fn assert_runs(device: &dyn Device, language: &Language, text: &str) {
    let kernel = compile(device, language, text).unwrap();
    assert_eq!(count_up(device, &kernel, &[&7u32.to_le_bytes()]), Ok([7, 8, 9, 10]));
}

#[test]
fn listing_devices_makes_no_context() {
    Simulator::new().set("HOST_REGISTER", 0).run(|| {
        set("FAIL_ONLY", "cuDevicePrimaryCtxRetain");
        set("FAIL_CALL", 1);
        let devices = Cuda.devices().unwrap();
        assert_eq!(devices.len(), 2);
        assert_eq!(devices[1].limits.max_workgroup_size, [1024, 1024, 64]);
        assert!(!devices[1].capabilities.has(Capability::HostRegister));
    });
}

#[test]
fn cuda_c_becomes_a_cubin_or_else_the_newest_ptx() {
    for (architecture, image) in [(86, "Cubin for sm_86"), (120, "Ptx for sm_90")] {
        Simulator::new().set("ARCHITECTURE", architecture).run(|| {
            let log = tempfile::NamedTempFile::new().unwrap();
            set("LOG", log.path().display());
            assert_runs(&*Cuda.open(0).unwrap(), &Language::CUDA_C, COUNT_UP);
            assert!(std::fs::read_to_string(log).unwrap().contains(image));
        });
    }
}

#[test]
fn a_gpu_too_old_for_nvrtc_takes_only_ptx() {
    Simulator::new().set("ARCHITECTURE", 35).run(|| {
        let device = Cuda.open(0).unwrap();
        assert_eq!(device.describe().languages, [Language::PTX]);
        assert_eq!(compile(&*device, &Language::CUDA_C, COUNT_UP).unwrap_err().kind, Unsupported);
    });
}

#[test]
fn ptx_is_loaded_as_it_is() {
    Simulator::new().run(|| {
        let ptx = cudarc::nvrtc::compile_ptx(COUNT_UP).unwrap().to_src();
        assert_runs(&*Cuda.open(0).unwrap(), &Language::PTX, &ptx);
    });
}

#[test]
fn bad_source_gives_the_reason_and_leaves_no_module() {
    Simulator::new().run(|| {
        let device = Cuda.open(0).unwrap();
        for (language, text, reason) in [
            (Language::CUDA_C, "\nint x = undeclared;", "count_up:2"),
            (Language::CUDA_C, "__global__ void count_up() {}", "extern \"C\""),
            (Language::CUDA_C, "int\0", "NUL at byte 3"),
            (Language::PTX, "nonsense", "only PTX that its own NVRTC made"),
        ] {
            let error = compile(&*device, &language, text).unwrap_err();
            assert!(error.kind == Compile && error.message.contains(reason), "{error:?}");
        }
        assert_eq!(count("modules"), 0);
    });
}

#[test]
fn arguments_that_do_not_match_the_parameters_are_refused() {
    Simulator::new().run(|| {
        let device = Cuda.open(0).unwrap();
        let kernel = compile(&*device, &Language::CUDA_C, COUNT_UP).unwrap();
        let refusal = |values| count_up(&*device, &kernel, values).unwrap_err().message;
        assert_eq!(refusal(&[]), "the kernel takes 2 arguments, but got 1");
        assert_eq!(refusal(&[&[0; 8]]), "argument 1 is a value of 8 bytes, but the kernel takes 4");
    });
}

#[test]
fn a_driver_that_cannot_describe_parameters_still_launches() {
    Simulator::new().without("cuFuncGetParamInfo").run(|| {
        assert_runs(&*Cuda.open(0).unwrap(), &Language::CUDA_C, COUNT_UP);
    });
}

#[test]
fn a_pageable_download_behind_stuck_work_ends_at_its_timeout() {
    Simulator::new().set("HOLD", "all").run(|| {
        let device = Cuda.open(0).unwrap();
        let memory = device.allocate(16).unwrap();
        let _stuck = device.fence(None).unwrap();
        assert_eq!(download(&*device, &memory, SHORT).unwrap_err().kind, Lost);
    });
}

#[test]
fn nothing_is_freed_while_a_fence_is_overdue() {
    Simulator::new().set("HOLD", "all").run(|| {
        let device = Cuda.open(0).unwrap();
        let [during, after] = [16; 2].map(|bytes| device.allocate(bytes).unwrap());
        let fence = device.fence(None).unwrap();
        assert_eq!(device.wait(None, &fence, SHORT), Ok(false));
        drop(during);
        assert_eq!(count("device_blocks"), 2);
        set("HOLD", "none");
        assert_eq!(device.wait(None, &fence, LONG), Ok(true));
        drop(after);
        assert_eq!(count("device_blocks"), 1);
    });
}

#[test]
fn pinned_memory_keeps_its_context_alive() {
    Simulator::new().run(|| {
        let pinned = Cuda.open(0).unwrap().allocate_pinned(1).unwrap();
        // SAFETY: the allocation is alive.
        unsafe { pinned.address().write_volatile(1) };
        assert_eq!(count("contexts"), 1);
        drop(pinned);
        assert_eq!(count("contexts"), 0);
    });
}

#[test]
fn only_memory_of_this_device_can_be_imported() {
    Simulator::new().run(|| {
        let [device, other] = [0, 1].map(|index| Cuda.open(index).unwrap());
        let (memory, pinned) = (device.allocate(16).unwrap(), device.allocate_pinned(16).unwrap());
        let address = device.export_memory(&memory).unwrap();
        let host = Native::Address(pinned.address().addr().get() as u64);
        // SAFETY: no handle is used, and the memory outlives them.
        let import =
            |device: &dyn Device, what, bytes| unsafe { device.import_memory(what, bytes) };
        assert!(import(&*device, &address, 16).is_ok());
        for refused in [
            import(&*device, &address, 17),
            import(&*other, &address, 16),
            import(&*device, &host, 16),
        ] {
            assert_eq!(refused.unwrap_err().kind, InvalidArgument);
        }
        assert_eq!(count("device_blocks"), 1);
    });
}
