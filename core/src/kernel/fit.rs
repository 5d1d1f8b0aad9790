//! Whether a kernel, and a launch of it, are within what the device can do.

use polydev_wgsl::Shader;

use super::Kernel;
use super::argument::{Call, Kind};
use super::route::{Convention, Obstacle, Version};
use crate::error::size;
use crate::{DeviceInfo, Limits};

/// Why the device cannot take such a workgroup, if it cannot.
pub(super) fn misfit(workgroup: [u32; 3], shared_bytes: usize, limits: &Limits) -> Option<String> {
    let invocations: u128 = workgroup.iter().map(|&size| u128::from(size)).product();
    let (most, largest) = (limits.max_workgroup_invocations, limits.max_workgroup_size);
    if invocations == 0
        || invocations > most.into()
        || (0..3).any(|axis| workgroup[axis] > largest[axis])
    {
        return Some(format!(
            "its workgroup is {workgroup:?}, and the device takes 1 to {most} invocations within {largest:?}"
        ));
    }
    (shared_bytes > limits.max_workgroup_bytes).then(|| {
        let (needed, most) = (size(shared_bytes), size(limits.max_workgroup_bytes));
        format!("it needs {needed} of workgroup memory, and the device has {most}")
    })
}

/// Why the driver is known to give wrong results for a shader, if it is.
pub(super) fn miscompiled(shader: &Shader, info: &DeviceInfo) -> Option<String> {
    let (depth, deepest) = (shader.branch_depth(), info.max_branch_depth());
    let (turns, most) = (shader.loop_turns(), info.max_loop_turns());
    if depth > deepest {
        Some(format!(
            "its branches nest {depth} deep, and this driver gives wrong results beyond {deepest}; \
             each `else if`, `case` and early exit counts as a level, so use a table or split them"
        ))
    } else if turns > most {
        Some(format!(
            "its loops make {turns} turns, and this driver gives wrong results beyond {most}; \
             spread them over more invocations"
        ))
    } else {
        None
    }
}

impl Version {
    /// What keeps the device from this one launch.
    #[inline]
    pub(super) fn obstacle(&self, kernel: &Kernel, call: &Call<'_>) -> Option<Obstacle> {
        let Self::Compiled { convention, workgroup, .. } = self else { return None };
        let limits = &call.context.info().limits;
        let largest = limits.max_binding_bytes.min(call.context.pool().settings.largest);
        let fits_axis = |axis: usize| {
            let Some(size) = workgroup.map(|size| u64::from(size[axis])) else { return true };
            let count = (call.grid[axis] as u64).div_ceil(size);
            // Only a translation can be split. A shader's ids have 32 bits.
            let is_split = matches!(convention, Convention::Translated { .. });
            let most = if is_split { u32::MAX } else { limits.max_workgroups[axis] };
            count <= most.into() && (*convention == Convention::Native || count * size <= 1 << 32)
        };
        let needs_shared = call.shared_bytes > 0 && *convention == Convention::Native;
        let reason = if call.memory().any(|(view, _)| view.bytes > largest) {
            too_large(kernel, call, largest)
        } else if call.memory().count() > limits.max_bindings {
            format!("it has more than the device's {} buffer arguments", limits.max_bindings)
        } else if !(0..3).all(fits_axis) {
            "its grid is larger than the device can number".into()
        } else if needs_shared && !call.context.info().has_dynamic_shared_memory {
            "it needs dynamic shared memory, which the device does not have".into()
        } else {
            return None;
        };
        Some(Obstacle::new(reason))
    }
}

#[cold]
fn too_large(kernel: &Kernel, call: &Call<'_>, largest: usize) -> String {
    let sizes = call.arguments.iter().map(|argument| match &argument.kind {
        Kind::Memory(view, _) => view.bytes,
        Kind::Value(_) => 0,
    });
    let (index, bytes) = sizes.enumerate().max_by_key(|&(_, bytes)| bytes).unwrap_or_default();
    let shader = kernel.shader().ok().flatten();
    let name = shader.map(|it| format!(" (`{}`)", it.bindings()[index].name)).unwrap_or_default();
    format!(
        "argument {index}{name} has {}, which is above the device's binding limit of {}",
        size(bytes),
        size(largest)
    )
}
