//! polydev beside a program's own OpenCL calls, and on a driver that is missing, failing or forked.

#![cfg(all(feature = "opencl", feature = "host"))]
// The unsafe calls here are on objects that each test made itself and keeps alive.
#![allow(clippy::undocumented_unsafe_blocks)]

mod adoption;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(unix)]
mod fork;
mod framework;
mod handles;
#[cfg(target_os = "linux")]
mod platforms;
#[cfg(target_os = "linux")]
mod signals;
