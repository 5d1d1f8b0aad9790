//! What a translation is asked for, and what it gives.

/// A language that a shader can be translated to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// CUDA C for NVRTC. It includes no header.
    CudaC,
    /// OpenCL C 1.2.
    OpenClC,
}

/// What to translate a shader to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Target {
    /// The language.
    pub dialect: Dialect,
    /// Whether indices are checked, workgroup memory is zeroed, and endless loops are made safe.
    /// Without that, the kernel can reach any memory, as one written in C can.
    pub checked: bool,
    /// Whether a grid may be split into several launches. If not, the first workgroup is taken to be 0.
    pub is_split: bool,
    /// Whether the driver can compile a `return` before a loop that has a barrier.
    pub returns_before_barrier_loops: bool,
    /// In OpenCL C, the size of subgroup to ask for, on a device that has
    /// `cl_intel_required_subgroup_size`.
    pub subgroup_size: Option<u32>,
}

impl Target {
    /// A checked translation to `dialect`.
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            checked: true,
            is_split: true,
            returns_before_barrier_loops: true,
            subgroup_size: None,
        }
    }
}

/// A shader as the source of one kernel.
///
/// The kernel's parameters follow [`Shader::bindings`](crate::Shader::bindings):
///
/// - A binding that is passed [by value](crate::Binding::by_value) is one parameter of exactly
///   `min_bytes` bytes.
/// - Any other binding is a global pointer, aligned to `alignment`, and then, if it `has_lengths`,
///   the length of the bound slice in bytes as a `u64`, at least `min_bytes`. Bindings may overlap.
/// - One value of eight `u32` comes last, since some drivers pay for each parameter: x, y and z of
///   this launch's first workgroup and a zero, then x, y and z of the number of workgroups in the
///   whole grid and a zero. A large grid can so be split into several launches.
///
/// The local size of a launch must be [`Shader::workgroup_size`](crate::Shader::workgroup_size).
/// OpenCL C that uses subgroups must be built as version 2.0 or later.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Translation {
    /// The whole program.
    pub source: String,
    /// The kernel's name in `source`. It differs from the name in WGSL.
    pub entry_point: String,
    /// It is false only for an unchecked translation of a shader that has no `arrayLength`.
    #[doc(hidden)]
    pub has_lengths: bool,
}
