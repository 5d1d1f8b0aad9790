//! What can be checked with no device. `tests/shaders` in the workspace runs the translations.

mod errors;
mod limits;
mod output;
mod reflection;

use polydev_wgsl::Shader;

/// A module of `declarations` and an entry point that runs `body`, with `i` as its lane.
fn module(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}\n@compute @workgroup_size(8) \
         fn main(@builtin(local_invocation_index) i: u32) {{\n{body}\n}}"
    )
}

#[track_caller]
fn shader(declarations: &str, body: &str) -> Shader {
    Shader::parse(&module(declarations, body), None, &[]).unwrap_or_else(|error| panic!("{error}"))
}
