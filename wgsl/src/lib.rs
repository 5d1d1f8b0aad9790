//! Translates WGSL compute shaders to CUDA C and OpenCL C.
