//! Drivers whose own report cannot be taken at its word.

use crate::{Capability, DeviceInfo};

/// One correction to what a driver reports.
struct Quirk {
    backend: &'static str,
    /// Part of the driver's name, in lower case.
    driver: &'static str,
    /// Capabilities that it claims and that must not be used.
    lacks: &'static [Capability],
    /// Sets [`DeviceInfo::overcommits`].
    overcommits: bool,
    /// See [`DeviceInfo::max_branch_depth`].
    max_branch_depth: u32,
    /// See [`DeviceInfo::max_loop_turns`].
    max_loop_turns: u64,
    /// See [`DeviceInfo::takes_returns_before_barrier_loops`].
    returns_before_barrier_loops: bool,
    reason: &'static str,
    source: &'static str,
}

/// A row that changes nothing, for the others to start from.
const SOUND: Quirk = Quirk {
    backend: "",
    driver: "",
    lacks: &[],
    overcommits: false,
    max_branch_depth: u32::MAX,
    max_loop_turns: u64::MAX,
    returns_before_barrier_loops: true,
    reason: "",
    source: "",
};

const QUIRKS: &[Quirk] = &[
    Quirk {
        backend: "opencl",
        driver: "portable computing language",
        overcommits: true,
        reason: "PoCL accepts allocations beyond its reported memory, and aborts when one is first used",
        source: "seen on PoCL 3.1: the assertion at pocl_util.c:789",
        ..SOUND
    },
    Quirk {
        backend: "opencl",
        driver: "amd accelerated parallel processing",
        overcommits: true,
        reason: "AMD's OpenCL accepts allocations beyond the card's memory, and keeps them on the host",
        source: "https://github.com/ROCm/legacy-rocm-build/issues/673",
        ..SOUND
    },
    Quirk {
        backend: "opencl",
        driver: "portable computing language 7.",
        returns_before_barrier_loops: false,
        reason: "PoCL aborts on a kernel that can return before a loop with a barrier",
        source: "seen on PoCL 7.1, and not on 3.1",
        ..SOUND
    },
    Quirk {
        backend: "opencl",
        driver: "apple",
        lacks: &[Capability::Timestamps],
        reason: "Apple's OpenCL can report zero for the time of work on a GPU",
        source: "https://github.com/gprMax/gprMax/issues/382",
        ..SOUND
    },
    Quirk {
        backend: "opencl",
        driver: "apple",
        lacks: &[Capability::DeviceFill],
        reason: "Apple's OpenCL has left buffers unfilled after clEnqueueFillBuffer",
        source: "https://github.com/clEsperanto/CLIc/issues/213",
        ..SOUND
    },
    Quirk {
        backend: "wgpu",
        driver: "llvmpipe",
        max_branch_depth: 79,
        reason: "lavapipe ignores the conditions of branches that nest 80 deep, as in a long `else if`",
        source: "seen on Mesa 22.3.6 and 26.2.3",
        ..SOUND
    },
    Quirk {
        backend: "wgpu",
        driver: "llvmpipe mesa 22.",
        max_loop_turns: 65_535,
        reason: "lavapipe cuts an invocation's loops short once they have made 65,535 turns in all",
        source: "seen on Mesa 22.3.6, and not on 26.2.3",
        ..SOUND
    },
];

impl DeviceInfo {
    /// Applies the quirk table, and returns each capability that it took away with the reason.
    pub fn apply_quirks(&mut self) -> Vec<(Capability, String)> {
        apply(QUIRKS, self)
    }

    /// The deepest nesting of a shader's branches that its driver compiles correctly.
    #[doc(hidden)]
    pub fn max_branch_depth(&self) -> u32 {
        rows_for(QUIRKS, self).into_iter().map(|it| it.max_branch_depth).fold(u32::MAX, u32::min)
    }

    /// How many turns one invocation's loops may make in all, before its driver cuts them short.
    #[doc(hidden)]
    pub fn max_loop_turns(&self) -> u64 {
        rows_for(QUIRKS, self).into_iter().map(|it| it.max_loop_turns).fold(u64::MAX, u64::min)
    }

    /// Whether its driver can compile a `return` before a loop that has a barrier.
    #[doc(hidden)]
    pub fn takes_returns_before_barrier_loops(&self) -> bool {
        rows_for(QUIRKS, self).into_iter().all(|it| it.returns_before_barrier_loops)
    }
}

fn rows_for<'a>(table: &'a [Quirk], info: &DeviceInfo) -> Vec<&'a Quirk> {
    let driver = info.driver.to_lowercase();
    table.iter().filter(|it| it.backend == info.backend && driver.contains(it.driver)).collect()
}

fn apply(table: &[Quirk], info: &mut DeviceInfo) -> Vec<(Capability, String)> {
    let mut removed = Vec::new();
    for quirk in rows_for(table, info) {
        info.overcommits |= quirk.overcommits;
        for &capability in quirk.lacks {
            if info.capabilities.has(capability) {
                info.capabilities.set(capability, false);
                removed.push((capability, format!("{} ({})", quirk.reason, quirk.source)));
            }
        }
    }
    removed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DeviceKind;

    fn device(backend: &str, driver: &str) -> DeviceInfo {
        let mut info = DeviceInfo::new(backend, "card", DeviceKind::Discrete);
        info.driver = driver.into();
        info.capabilities = [Capability::Streams, Capability::F64].into();
        info
    }

    #[test]
    fn a_row_narrows_only_the_driver_that_it_names() {
        let table = [Quirk {
            backend: "acme",
            driver: "flaky",
            lacks: &[Capability::F64, Capability::F16],
            reason: "rounds wrongly",
            source: "its errata",
            ..SOUND
        }];
        let mut named = device("acme", "Flaky 1.0");
        let removed = apply(&table, &mut named);
        assert_eq!(removed, [(Capability::F64, "rounds wrongly (its errata)".to_owned())]);
        assert_eq!(named.capabilities, [Capability::Streams].into());
        assert_eq!(apply(&table, &mut device("acme", "Sound 2.0")), []);
        assert_eq!(apply(&table, &mut device("other", "Flaky 1.0")), []);
    }

    #[test]
    fn drivers_that_overcommit_are_held_to_their_reported_memory() {
        for (driver, overcommits) in [
            ("Portable Computing Language 3.1", true),
            ("AMD Accelerated Parallel Processing 3581.0 (HSA1.1,LC) (OpenCL 2.1)", true),
            ("NVIDIA CUDA 580.65 (OpenCL 3.0)", false),
        ] {
            let mut info = device("opencl", driver);
            info.apply_quirks();
            assert_eq!(info.overcommits, overcommits, "{driver}");
        }
    }
}
