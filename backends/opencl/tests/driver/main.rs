//! The backend's `Device`, called directly, on the first OpenCL device of this machine.

// Each unsafe call here is a `Device` method on memory that the test owns and waits for.
#![allow(clippy::undocumented_unsafe_blocks)]

mod kernels;
mod memory;
mod queues;
mod rig;
