//! A simulated CUDA driver and NVRTC in one shared library, stricter than the real ones.
//!
//! `driver` holds the state and the gate that every call passes, `api` the functions of `cuda.h` and
//! `nvrtc.h`, and `queue` the streams, which run only when waited on. The public items are for
//! tests: [`Simulator`] runs one in a process with a simulator of its own, where [`set`] and [`count`]
//! reach it.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod api;
mod compiler;
mod driver;
mod ffi;
mod harness;
mod memory;
mod queue;
mod settings;
mod simulator;
mod status;

pub use harness::{count, set, shut_down};
pub use simulator::Simulator;
