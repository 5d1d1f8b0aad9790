//! The core of polydev: everything that is written once for all vendors. It names no backend.
//! Programs depend on the `polydev` crate, which re-exports this one; backends depend on this.
//!
//! Start at [`SyncedMemory`] for the user's side, and at [`vendor::Device`] for the vendor's.
//! From the top down, the layers are `kernel` and `arena`, `synced`, `buffer`, `transfer`,
//! `context`, `pool`, `queue`, `driver` and `vendor`.

mod arena;
mod buffer;
mod context;
mod degrade;
mod driver;
mod error;
mod heap;
mod kernel;
mod options;
mod pageable;
mod pool;
mod process;
mod queue;
mod stats;
mod sync;
mod synced;
mod trace;
mod transfer;
pub mod vendor;

pub use arena::Arena;
pub use buffer::DeviceBuffer;
pub use context::{Comparison, Context, Event, Lifetime, Recording, Stream};
pub use error::{Error, Result};
pub use kernel::{Grid, Kernel, LaunchBuilder};
pub use options::{MemoryLimit, Options, PoolMode};
pub use polydev_capabilities::{
    Capabilities, Capability, Degradation, DeviceInfo, DeviceKind, Language, Limits, OnUnsupported,
    UnknownName,
};
pub use stats::Stats;
pub use synced::{
    DeviceGuard, Head, HostGuard, HostGuardMut, NativeMemory, Slice, SliceMut, SyncedMemory,
};
pub use vendor::Native;
pub use vendor::host_function::HostCall;
