//! The wgpu backend of polydev: WGSL kernels on Vulkan, Metal and DirectX 12.
//!
//! Commands gather in a batch that is submitted at each fence, and transfers pass through staging
//! buffers that the backend owns. Start reading at `device.rs`. `README.md` lists what the code
//! assumes of wgpu.

mod backend;
mod batch;
mod bind_groups;
mod copy;
mod device;
mod driver;
mod kernel;
mod memory;
mod native;
mod probe;
mod program;
mod queue;
mod rewrite;
mod staging;
mod timestamp;
mod transfer;
mod uniforms;

pub use backend::{Wgpu, adopt, device_of};
pub use wgpu;
