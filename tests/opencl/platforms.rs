//! Machines with no OpenCL, and with two devices.

use std::path::PathBuf;

use polydev::{Config, Error, SyncedMemory};
use polydev_test_support::{Child, is_child, open};

use crate::framework::{increment, pocl};

fn assert_unavailable_because(cause: &str) {
    let error = Config::default().with_device("opencl").open().unwrap_err();
    assert!(matches!(&error, Error::Unavailable(reason) if reason.contains(cause)), "{error}");
    let next = Config::default().with_device("opencl, host").open().unwrap();
    assert_eq!(next.info().backend, "host");
}

#[test]
fn a_library_that_does_not_load_is_reported() {
    // The dynamic linker stops at the first file of that name.
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("opencl-broken-library");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("libOpenCL.so.1"), "").unwrap();
    let child = Child::new().env("LD_LIBRARY_PATH", folder).env("OPENCL_DYLIB_PATH", "absent.so");
    child.run(|| assert_unavailable_because("did not load"));
}

#[test]
fn a_library_with_none_of_the_functions_is_reported() {
    for path in ["libm.so.6", ""] {
        let child = Child::new().env("OPENCL_DYLIB_PATH", path);
        child.run(|| assert_unavailable_because("no clGetPlatformIDs"));
    }
}

#[test]
fn a_loader_with_no_platform_is_reported() {
    if !is_child() && open("opencl", &[]).is_none() {
        return;
    }
    let empty = tempfile::tempdir().unwrap();
    let child = Child::new().env("OCL_ICD_VENDORS", empty.path()).env("OCL_ICD_FILENAMES", "");
    child.run(|| assert_unavailable_because("no OpenCL platform"));
}

#[test]
fn data_and_kernels_move_between_two_devices() {
    Child::new().env("POCL_DEVICES", "pthread pthread").run(|| {
        for settings in [&[][..], &[("disable", "unified-memory")]] {
            let Some(a) = pocl(settings) else { return };
            let b = open("opencl:1", settings).unwrap();
            assert_eq!([a.info().id(), b.info().id()], ["opencl:0", "opencl:1"]);
            let kernel = increment();
            let mut x = SyncedMemory::from_slice(&a, &[1u8; 999]).unwrap();
            let mut y = SyncedMemory::<u8>::new(&b, 999).unwrap();
            a.launch(&kernel).read_write(&mut x).run(999).unwrap();
            y.copy_from(&x).unwrap();
            b.launch(&kernel).read_write(&mut y).run(999).unwrap();
            assert!(matches!(
                b.launch(&kernel).read_write(&mut x).run(999),
                Err(Error::InvalidArgument(_))
            ));
            x.copy_from(&y).unwrap();
            drop((y, b));
            assert_eq!(x.to_vec().unwrap(), [3; 999]);
        }
    });
}

/// PoCL would abort at the first use of memory that it cannot get.
#[test]
fn memory_that_the_system_refuses_is_an_error() {
    Child::new().run(|| {
        let Some(ctx) = pocl(&[("disable", "unified-memory")]) else { return };
        let bytes = ctx.info().limits.max_buffer_bytes.min(1 << 30);
        let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: u64 = statm.split(' ').next().unwrap().parse().unwrap();
        let room = pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64 + bytes as u64 / 2;
        let limit = libc::rlimit { rlim_cur: room, rlim_max: room };
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);

        let error = SyncedMemory::<u8>::new(&ctx, bytes).unwrap().device_mut().unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { cause: Some(_), .. }), "{error}");
        let mut small = SyncedMemory::<u8>::new(&ctx, 8).unwrap();
        drop(small.device_mut().unwrap());
        assert_eq!(small.to_vec().unwrap(), [0; 8]);
    });
}
