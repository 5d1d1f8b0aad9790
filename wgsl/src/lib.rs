//! Reads WGSL compute shaders, and translates them to CUDA C and OpenCL C 1.2.
//!
//! Start at [`Shader`]: it says what a shader must be given, and [`Shader::translate`] writes
//! the C. The output keeps WGSL's semantics, so it cannot reach outside its bindings unless
//! it is asked to be [unchecked](Target::checked).
//! This crate knows no device.
//!
//! Inside, `writer` walks naga's IR and asks `library` for each type and operation that it meets,
//! and `analysis` decides what is refused and where a safeguard is needed.
//!
//! ```
//! use polydev_wgsl::{Dialect, Shader};
//!
//! let source = "
//!     @group(0) @binding(0) var<storage, read_write> x: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn twice(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2.0; }";
//! let shader = Shader::parse(source, None, &[])?;
//! assert!(shader.bindings()[0].written);
//! println!("{}", shader.translate(Dialect::OpenClC)?.source);
//! # Ok::<(), polydev_wgsl::Error>(())
//! ```

mod analysis;
mod binding;
mod error;
mod extensions;
mod grid;
#[doc(hidden)]
pub mod internals;
mod library;
mod limits;
mod needs;
mod shader;
mod syntax;
mod threads;
mod tokens;
mod translation;
mod writer;

pub use binding::{Binding, BindingKind, Scalar};
pub use error::Error;
pub use needs::Needs;
pub use shader::Shader;
pub use translation::{Dialect, Target, Translation};
