//! The wgpu backend of polydev.
