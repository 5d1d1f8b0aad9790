//! Missing, stub, old and unwanted drivers, and telling devices apart.

use polydev::vendor::{Backend, Device, DeviceError, DeviceResult};
use polydev::{Config, DeviceInfo, DeviceKind, Error, Language};
use polydev_cuda_sim::{Simulator, count};

use crate::rig::{self, on_device};

fn is_loaded(library: &str) -> bool {
    std::fs::read_to_string("/proc/self/maps").unwrap().contains(library)
}

fn assert_unavailable(reason: &str) {
    let error = polydev::open("cuda").unwrap_err();
    assert!(matches!(&error, Error::Unavailable(why) if why.contains(reason)), "{error}");

    let auto = Config::default().select().unwrap();
    assert_ne!(auto.context.info().backend, "cuda");
    assert!(auto.passed_over.iter().any(|why| why.contains(reason)), "{:?}", auto.passed_over);
}

#[test]
fn a_missing_driver_is_a_reason_and_not_a_crash() {
    Simulator::new().without_driver().run(|| {
        assert!(!is_loaded("libcuda") && !is_loaded("libOpenCL"));
        // SAFETY: this only looks for the library.
        if unsafe { cudarc::driver::sys::is_culib_present() } {
            return eprintln!("SKIPPED: this machine has a CUDA driver");
        }
        assert_unavailable("libcuda) was not found");
    });
}

#[test]
fn a_library_with_no_symbols_is_a_reason_and_not_a_crash() {
    Simulator::new().without("cu").run(|| assert_unavailable("lacks cuInit"));
}

#[test]
fn a_stub_driver_is_a_reason_and_not_a_crash() {
    Simulator::new().set("INIT_ERROR", 34).run(|| assert_unavailable("toolkit's stub"));
}

#[test]
fn an_error_code_newer_than_the_bindings_is_reported() {
    let child = Simulator::new().without("cuGetErrorName").set("INIT_ERROR", 54321);
    child.run(|| assert_unavailable("code 54321"));
}

#[test]
fn a_driver_with_only_the_functions_that_are_called_works() {
    let unused = [
        "cuCtxCreate",
        "cuCtxDestroy",
        "cuCtxGetCurrent",
        "cuCtxSetCurrent",
        "cuCtxSynchronize",
        "cuEventSynchronize",
        "cuFuncGetParamInfo",
        "cuGetError",
        "cuMemAllocAsync",
        "cuMemFreeAsync",
        "cuStreamSynchronize",
    ];
    unused.into_iter().fold(Simulator::new(), Simulator::without).run(|| {
        let context = polydev::open("cuda").unwrap();
        let [x, mut sum] = [(); 2].map(|()| on_device(&context, &[1, 2]));
        context.launch(&rig::add()).read(&x).write(&mut sum).scalar(1u32).run(2).unwrap();
        assert_eq!(sum.to_vec().unwrap(), [2, 3]);
    });
}

#[test]
fn a_missing_function_fails_at_open_by_name() {
    Simulator::new().without("cuEventElapsedTime").run(|| {
        assert_unavailable("lacks cuEventElapsedTime");
        assert_eq!(count("calls"), 0);
    });
}

#[test]
fn without_nvrtc_a_kernel_runs_its_host_version_and_says_so() {
    Simulator::new().without("nvrtc").run(|| {
        let context = rig::open(0);
        if context.info().languages != [Language::PTX] {
            return eprintln!("SKIPPED: this machine has an NVRTC of its own");
        }
        let add = rig::add().host(|call| {
            let (x, amount) = (call.read::<u32>(0)?[0], call.scalar::<u32>(2)?);
            call.write::<u32>(1)?[0] = x + amount;
            Ok(())
        });
        let [x, mut sum] = [(); 2].map(|()| on_device(&context, &[1]));
        context.launch(&add).read(&x).write(&mut sum).scalar(2u32).run(1).unwrap();
        assert_eq!(sum.to_vec().unwrap(), [3]);
        assert_eq!(context.degradations()[0].capability, "kernels");
    });
}

#[test]
fn cuda_is_not_started_unless_it_is_asked_for() {
    Simulator::new().set("INIT_SLEEP_MS", 5000).run(|| {
        polydev::open("opencl, host, cuda").unwrap();
        assert!(!is_loaded("libcuda"));
        assert_eq!(count("calls"), 0);
    });
}

/// Another driver for the GPU whose UUID is 3.
struct SecondDriver;

impl Backend for SecondDriver {
    fn name(&self) -> &str {
        "second"
    }

    fn devices(&self) -> DeviceResult<Vec<DeviceInfo>> {
        let mut info = DeviceInfo::new("second", "Twin", DeviceKind::Discrete);
        info.set_uuid(3u128.to_be_bytes());
        Ok(vec![info])
    }

    fn open(&self, _: usize) -> DeviceResult<Box<dyn Device>> {
        Err(DeviceError::unsupported())
    }
}

#[test]
fn devices_of_one_name_and_bus_id_are_told_apart_by_uuid() {
    Simulator::new().set("DEVICES", 4).set("NAMES", "Twin").set("UUIDS", "1,2,3,4").run(|| {
        polydev::register(SecondDriver).unwrap();
        let survey = Config::default().with_device("cuda, second").survey().unwrap();
        let duplicates: Vec<_> = survey.devices.iter().map(|it| it.same_as.as_deref()).collect();
        assert_eq!(duplicates, [None, None, None, None, Some("cuda:2")]);

        for index in 0..4 {
            let spec = format!("cuda:00000000-0000-0000-0000-00000000000{}", index + 1);
            assert_eq!(polydev::open(&spec).unwrap().info().index, index);
        }
        let error = polydev::open("cuda:4").unwrap_err().to_string();
        assert!((0..4).all(|index| error.contains(&format!("cuda:{index}"))), "{error}");
    });
}
