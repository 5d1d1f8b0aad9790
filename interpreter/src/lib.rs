//! Runs WGSL compute shaders on the CPU, with the same results as `polydev-wgsl`'s translations.
//!
//! It is a part of `polydev-core`'s workings, and its interface may change in any release.
//!
//! Each instruction works on a *wave*: one or more whole workgroups, with a lane for each
//! invocation. That spreads the cost of interpreting over hundreds of lanes, lets the CPU's vector
//! units do the arithmetic, and makes a barrier free. A branch parks the lanes that do not take it.
//!
//! `lower` turns naga's IR into `code`, which `optimise` tidies and `registers` gives rows to.
//! `grid` shares the waves among threads, and `wave` runs one, with steps from `lanes` and `memory`.
//!
//! ```
//! use std::time::Duration;
//!
//! use polydev_interpreter::{Argument, Program};
//!
//! let source = "
//!     @group(0) @binding(0) var<storage, read_write> x: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn twice(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2.0; }";
//! let program = Program::new(&polydev_wgsl::Shader::parse(source, None, &[])?)?;
//! let mut x = [1.0f32, 2.0, 3.0];
//! let arguments = &mut [Argument::Write(bytemuck::cast_slice_mut(&mut x))];
//! program.run(arguments, [3, 1, 1], Duration::from_secs(60))?;
//! assert_eq!(x, [2.0, 4.0, 6.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod code;
mod grid;
mod lanes;
mod lower;
mod memory;
mod optimise;
mod program;
mod registers;
mod wave;

pub use program::{Argument, Error, Program};

/// The number of invocations in a subgroup.
pub const SUBGROUP_SIZE: u32 = wave::LANES as u32;
