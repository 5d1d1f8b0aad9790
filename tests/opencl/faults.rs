//! Each driver call of a workload fails in turn, through the library in `unreliable.c`.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_long};
use std::path::Path;
use std::process::Command;

use polydev::{Config, Context, DeviceKind, Error, Kernel, Result, SyncedMemory};
use polydev_test_support::{Child, is_child, open, skip};

use crate::framework::increment;

/// Asserts its results wherever no error came first.
fn workload(ctx: &Context, kernel: &Kernel) -> Result<()> {
    let stream = ctx.stream()?;
    let mut x = SyncedMemory::<u8>::pinned(ctx, 256)?;
    let mut y = SyncedMemory::<u8>::new(ctx, 256)?;
    x.host_overwrite()?.fill(1);
    x.prefetch(&stream)?;
    ctx.launch(kernel).read_write(&mut x).run(256)?;
    ctx.launch(kernel).on(&stream).read_write(&mut y).run(256)?;
    stream.record_timed()?;
    y.slice_mut(128..)?.copy_from(x.slice(..128)?)?;
    assert_eq!(y.to_vec()?, [[1; 128], [2; 128]].concat());
    assert_eq!(x.host()?[..], [2; 256]);
    Ok(())
}

fn fail_each_call(library: &Path) {
    let library = unsafe { libloading::Library::new(library) }.unwrap();
    let fail = unsafe { library.get::<extern "C" fn(c_long) -> *const c_char>("unreliable_fail") }
        .unwrap();
    let references =
        unsafe { library.get::<extern "C" fn() -> c_long>("unreliable_references") }.unwrap();
    let mut config = Config::default().with_device("opencl");
    // Every round must make the same calls.
    config.set("cache_dir", "off").unwrap();
    let mut failed_calls = BTreeSet::new();
    for nth in 1.. {
        let (before, mut lost) = (references(), false);
        fail(nth);
        if let Ok(ctx) = config.open() {
            assert_eq!(ctx.info().kind, DeviceKind::Discrete);
            let kernel = increment();
            match workload(&ctx, &kernel) {
                Ok(()) => {}
                Err(Error::DeviceLost { .. }) => lost = true,
                Err(error) => match workload(&ctx, &kernel) {
                    Ok(()) => {}
                    Err(again) => panic!("call {nth} gave \"{error}\", and the retry \"{again}\""),
                },
            }
        }
        let call = fail(0);
        if call.is_null() {
            break;
        }
        let call = unsafe { CStr::from_ptr(call) }.to_str().unwrap();
        // Without a fence, memory in unfinished work is leaked on purpose.
        let fenceless = matches!(call, "clFlush" | "clWaitForEvents");
        assert!(fenceless || !lost, "a failed {call} lost the device");
        assert!(fenceless || references() == before, "call {nth}, {call}, leaked");
        failed_calls.insert(call);
    }
    for call in [
        "clCreateContext",
        "clEnqueueMigrateMemObjects",
        "clEnqueueMapBuffer",
        "clReleaseMemObject",
    ] {
        assert!(failed_calls.contains(call), "{call} is not among {failed_calls:?}");
    }
}

#[test]
fn a_failing_call_gives_an_error_or_the_right_data_and_leaks_nothing() {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libunreliable_opencl.so");
    if !is_child() {
        let Some(_) = open("opencl", &[]) else { return };
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/opencl/unreliable.c");
        let link = ["-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl"];
        match Command::new("cc")
            .args(["-shared", "-fPIC", source, "-o"])
            .arg(&library)
            .args(link)
            .status()
        {
            Ok(status) => assert!(status.success()),
            Err(error) => return skip("a failing OpenCL driver", &format!("cc: {error}")),
        }
    }
    Child::new().env("OPENCL_DYLIB_PATH", &library).run(|| fail_each_call(&library));
}
