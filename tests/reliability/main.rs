//! No lost data under any driver fault, on mock devices and on every backend.
//!
//! Start at `workload`: random steps, checked against a model. `faults`, `threads` and `soak` run it.

mod alignment;
mod conformance;
mod faults;
mod identity;
mod ordering;
mod rigs;
mod shortage;
#[cfg(target_os = "linux")]
mod soak;
mod threads;
mod workload;
