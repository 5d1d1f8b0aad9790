//! What polydev's own tests share: the rigs that they run on, child processes, and captured logs.
//!
//! A rig whose driver is missing is skipped, and says so. `scripts/test` sets `POLYDEV_TEST_REQUIRE`,
//! which makes that a failure, and puts the simulated CUDA driver on the library path.

mod logs;
#[cfg(doctest)]
mod manual;
mod nvrtc;
mod rigs;

pub use logs::warnings;
pub use nvrtc::Nvrtc;
pub use polydev_test_child::{Child, is_child};
pub use rigs::{BACKENDS, for_each_backend, open, skip};
