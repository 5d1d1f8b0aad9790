//! Tests of the simulator itself, through cudarc's bindings: it is as harsh as it claims to be.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
// Nearly every line calls the driver, and many break its rules on purpose.
#![allow(clippy::undocumented_unsafe_blocks)]

mod kernels;
mod rules;

use std::ptr::null_mut;

use cudarc::driver::sys::*;

/// Makes the primary context of `device` current.
fn enter(device: i32) -> CUcontext {
    let mut context = null_mut();
    unsafe {
        cuInit(0).result().unwrap();
        cuDevicePrimaryCtxRetain(&mut context, device).result().unwrap();
        cuCtxSetCurrent(context).result().unwrap();
    }
    context
}

fn allocate(bytes: usize) -> CUdeviceptr {
    let mut address = 0;
    unsafe { cuMemAlloc_v2(&mut address, bytes) }.result().unwrap();
    address
}

fn read<const N: usize>(address: CUdeviceptr) -> [u32; N] {
    let mut words = [0; N];
    unsafe { cuMemcpyDtoH_v2(words.as_mut_ptr().cast(), address, N * 4) }.result().unwrap();
    words
}
