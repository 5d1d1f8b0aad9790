//! polydev on the simulated CUDA driver. Each test has a process and a simulator of its own, which
//! aborts on any misuse.

#![cfg(all(target_os = "linux", target_arch = "x86_64", feature = "cuda"))]

mod adoption;
mod contexts;
mod cublas;
mod faults;
mod libraries;
mod memory;
mod nvrtc;
mod ordering;
mod pinned;
mod raw;
mod rig;
mod start_up;
