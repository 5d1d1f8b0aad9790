//! The sizes and alignments that a device can take.

use serde::Serialize;

/// The sizes and alignments that a device can take. The default restricts nothing.
///
/// The core keeps every call within these, so a backend need not check them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// The largest allocation.
    pub max_buffer_bytes: usize,
    /// The largest range that one kernel argument can cover.
    pub max_binding_bytes: usize,
    /// The most buffer arguments of one kernel.
    pub max_bindings: usize,
    /// A power of two. The device offset and the length of every copy are multiples of it.
    pub copy_alignment: usize,
    /// A power of two. The offset of every kernel argument is a multiple of it.
    pub binding_alignment: usize,
    /// The most workgroups of one launch, along each axis.
    pub max_workgroups: [u32; 3],
    /// The largest workgroup, along each axis.
    pub max_workgroup_size: [u32; 3],
    /// The most invocations in one workgroup.
    pub max_workgroup_invocations: u32,
    /// The most memory that one workgroup shares.
    pub max_workgroup_bytes: usize,
    /// The smallest `subgroup_size` that a shader may see. It is 0 without `subgroups`.
    pub min_subgroup_size: u32,
    /// The largest. Where the two are equal, every shader sees that size.
    pub max_subgroup_size: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_buffer_bytes: isize::MAX as usize,
            max_binding_bytes: isize::MAX as usize,
            max_bindings: u32::MAX as usize,
            copy_alignment: 1,
            binding_alignment: 1,
            max_workgroups: [u32::MAX; 3],
            max_workgroup_size: [u32::MAX; 3],
            max_workgroup_invocations: u32::MAX,
            max_workgroup_bytes: u32::MAX as usize,
            min_subgroup_size: 0,
            max_subgroup_size: 0,
        }
    }
}
