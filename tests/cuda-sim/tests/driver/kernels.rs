//! The stand-in NVRTC really runs CUDA C.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::*;
use cudarc::nvrtc::compile_ptx;
use polydev_cuda_sim::Simulator;

use crate::{allocate, enter, read};

/// Launches a kernel of `kernels.cu` on a kilobyte of zeros, and waits.
fn run(name: &CStr, [x, y, z]: [u32; 3], block: [u32; 3]) -> Result<CUdeviceptr, CUresult> {
    enter(0);
    let ptx = CString::new(compile_ptx(include_str!("kernels.cu")).unwrap().to_src()).unwrap();
    let (mut module, mut function, mut out) = (null_mut(), null_mut(), allocate(1024));
    let ([tx, ty, tz], none) = (block, null_mut());
    let check = |code| if code == CUDA_SUCCESS { Ok(()) } else { Err(code) };
    unsafe {
        check(cuMemsetD8Async(out, 0, 1024, none))?;
        check(cuModuleLoadData(&mut module, ptx.as_ptr().cast()))?;
        check(cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
        let arguments = &mut (&raw mut out).cast();
        check(cuLaunchKernel(function, x, y, z, tx, ty, tz, 0, none, arguments, null_mut()))?;
        check(cuCtxSynchronize())?;
    }
    Ok(out)
}

#[test]
fn every_invocation_of_a_three_dimensional_grid_runs() {
    Simulator::new().run(|| {
        let out = run(c"coordinates", [2, 2, 1], [2, 3, 2]).unwrap();
        let expected = std::array::from_fn(|i| (i % 4 + i / 4 % 6 * 10 + i / 24 * 100) as u32);
        assert_eq!(read::<48>(out), expected);
    });
}

#[test]
fn barriers_and_shuffles_order_the_threads_of_a_block() {
    Simulator::new().run(|| {
        let out = run(c"sum", [3, 1, 1], [16, 4, 2]).unwrap();
        assert_eq!(read(out), [(0..384).sum(), 0xAAAA_AAAA]);
    });
}

#[test]
fn intrinsics_treat_edge_cases_as_cuda_does() {
    Simulator::new().run(|| {
        let out = run(c"intrinsics", [1; 3], [1; 3]).unwrap();
        assert_eq!(read(out), [2f32.to_bits(), 2, i32::MAX as u32, 32 + 3 + 1 + 2]);
    });
}

#[test]
fn a_trap_loses_the_context() {
    Simulator::new().run(|| {
        assert_eq!(run(c"stop", [2, 1, 1], [2, 1, 1]), Err(CUDA_ERROR_LAUNCH_FAILED));
        assert_eq!(unsafe { cuMemAlloc_v2(&mut 0, 4) }, CUDA_ERROR_LAUNCH_FAILED);
    });
}

#[test]
fn a_kernel_without_c_linkage_is_not_found_by_its_name() {
    Simulator::new().run(|| assert_eq!(run(c"mangled", [1; 3], [1; 3]), Err(CUDA_ERROR_NOT_FOUND)));
}
