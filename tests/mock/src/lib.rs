//! A device for polydev's own tests, with any capabilities and limits.
//!
//! Its work runs only when, and only as far as, someone waits for it, so a missing fence shows as
//! wrong data. It panics when it is misused: a range beyond its allocation or off its alignment, a
//! capability that it did not report, or memory freed under queued work.

mod device;
mod machine;
mod memory;

pub use device::Mock;
