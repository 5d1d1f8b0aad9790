//! The CUDA backend of polydev.
