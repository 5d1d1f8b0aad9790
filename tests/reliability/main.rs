//! No lost data under any driver fault, on mock devices and on every backend.
//!
//! Start at `workload`: random steps, checked against a model. `faults`, `threads` and `soak` run it.

mod alignment;
mod bounds;
mod conformance;
mod faults;
mod identity;
mod native;
mod ordering;
mod rigs;
mod shortage;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod soak;
mod soundness;
mod threads;
mod workload;
