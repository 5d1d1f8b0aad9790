//! Kernels, and launching them.
//!
//! `launch` gathers the arguments, `check` holds them to the shader, and `route` decides which
//! version runs. `dispatch` runs a version on the device, and `fallback` runs the host's.

mod argument;
mod check;
mod compare;
mod definition;
mod dispatch;
mod fallback;
mod launch;
mod route;

pub use definition::Kernel;
pub use launch::{Grid, LaunchBuilder};
