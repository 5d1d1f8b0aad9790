//! The languages that kernels are written in.

use std::borrow::Cow;
use std::fmt;

use serde::Serialize;

/// A language that a device compiles. A vendor can [name](Self::named) its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Language(Cow<'static, str>);

impl Language {
    /// A Rust closure, run on the CPU.
    pub const HOST: Self = Self(Cow::Borrowed("host"));
    /// The WebGPU shading language.
    pub const WGSL: Self = Self(Cow::Borrowed("wgsl"));
    /// CUDA C. A device that takes it also runs WGSL, by translation.
    pub const CUDA_C: Self = Self(Cow::Borrowed("cuda-c"));
    /// NVIDIA's PTX assembly.
    pub const PTX: Self = Self(Cow::Borrowed("ptx"));
    /// OpenCL C. A device that takes it also runs WGSL, by translation.
    pub const OPENCL_C: Self = Self(Cow::Borrowed("opencl-c"));
    /// A cubin or a fatbin, which is a kernel's binary for CUDA.
    pub const CUBIN: Self = Self(Cow::Borrowed("cubin"));
    /// What `CL_PROGRAM_BINARIES` gives, which is a kernel's binary for one OpenCL driver.
    pub const OPENCL_BINARY: Self = Self(Cow::Borrowed("opencl-binary"));

    /// The language of that name, in any letter case.
    pub fn named(name: &str) -> Self {
        Self(name.trim().to_lowercase().into())
    }

    /// The name, in lower case.
    pub fn name(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
