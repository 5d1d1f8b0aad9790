//! Memory with a copy on the host and one on a device.
//!
//! Read `coherence` first: it has the rules. An access then goes one way, from `memory` and
//! `slice` (types and borrows) through `view` (locking) to `state` (transfers).

mod adopt;
mod cell;
mod coherence;
mod copy;
mod exposure;
mod guard;
mod host_copy;
mod memory;
mod ranges;
mod slice;
mod state;
mod view;
mod weights;

pub use coherence::Head;
pub use guard::{DeviceGuard, HostGuard, HostGuardMut, NativeMemory};
pub use memory::SyncedMemory;
pub(crate) use memory::bytes_of;
pub use slice::{Slice, SliceMut};
pub(crate) use state::Access;
pub(crate) use view::{DeviceUse, View};
