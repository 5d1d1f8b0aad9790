//! The OpenCL backend of polydev.
