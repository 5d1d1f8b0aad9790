//! The Device trait, synced memory, pools and kernel launch of polydev.
