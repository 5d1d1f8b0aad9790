//! The wgpu backend: alone, beside a program's own wgpu calls, and with no driver or a failing one.

#![cfg(all(feature = "wgpu", feature = "host"))]

mod adoption;
mod backend;
mod branches;
mod faults;
mod framework;
mod handles;
mod start_up;
mod work;
