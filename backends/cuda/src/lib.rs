//! The CUDA backend of polydev. It loads the driver, NVRTC and cuBLAS at run time, and needs no toolkit.
//!
//! Start reading at `device.rs`. The README lists what the code assumes of the driver.

mod backend;
mod context;
mod cublas;
mod device;
mod driver;
mod error;
mod grid;
mod kernel;
mod library;
mod memory;
mod nvrtc;
mod probe;
mod queue;
mod search;
mod system;
mod target;
mod transfer;

pub use backend::{Cuda, adopt, join_legacy_stream, open_on_legacy_stream};
pub use search::add_library_folders;
