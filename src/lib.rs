//! polydev.
