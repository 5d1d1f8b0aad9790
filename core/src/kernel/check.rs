//! Holding a launch's arguments to the shader's bindings. This is done on every backend, so that a
//! launch which works on one works on all.

use polydev_wgsl::{Binding, BindingKind, Scalar};

use super::argument::{Argument, Kind, Number};
use crate::synced::Access;

/// Checks each argument. `runs` says whether the grid has any invocations. The error is the
/// complaint.
#[inline]
pub(super) fn check(
    bindings: &[Binding],
    arguments: &mut [Argument<'_>],
    runs: bool,
) -> Result<(), String> {
    if bindings.len() != arguments.len() {
        let names: Vec<_> = bindings.iter().map(|binding| binding.name.as_str()).collect();
        let (wanted, given) = (bindings.len(), arguments.len());
        let (plural, names) = (if wanted == 1 { "" } else { "s" }, names.join(", "));
        return Err(format!("it takes {wanted} argument{plural} ({names}), and got {given}"));
    }
    for (index, (binding, argument)) in bindings.iter().zip(arguments).enumerate() {
        check_one(binding, argument, runs)
            .map_err(|complaint| format!("argument {index} (`{}`) {complaint}", binding.name))?;
    }
    Ok(())
}

#[inline]
fn check_one(binding: &Binding, argument: &mut Argument<'_>, runs: bool) -> Result<(), String> {
    let least = binding.min_bytes;
    match &mut argument.kind {
        Kind::Value(_) if binding.kind == BindingKind::ReadWrite => {
            Err("is a scalar, but the shader declares it `read_write`; pass memory".into())
        }
        Kind::Value(value) => {
            let bytes = value.len();
            if bytes < least
                || binding.kind == BindingKind::Uniform && bytes > least.next_multiple_of(16)
            {
                return Err(format!("has {bytes} bytes, but the shader's type has {least}"));
            }
            if let (Some(given), Some(scalar)) = (argument.number, binding.scalar)
                && let Some(wanted) = Number::of_wgsl(scalar)
                && (given.bytes(), given.is_float()) != (wanted.bytes(), wanted.is_float())
            {
                return Err(other_kind(given, scalar));
            }
            Ok(())
        }
        Kind::Memory(_, Access::Read) if binding.written => {
            Err("is written by the shader; pass it with `read_write` or `write`".into())
        }
        Kind::Memory(_, Access::Overwrite | Access::Replace)
            if binding.kind != BindingKind::ReadWrite =>
        {
            Err("is only read by the shader; pass it with `read`".into())
        }
        // Rust makes `f64` of a float with no suffix. Other mismatches may be deliberate.
        Kind::Memory(..)
            if argument.number == Some(Number::Float(8)) && binding.scalar == Some(Scalar::F32) =>
        {
            Err(other_kind(Number::Float(8), Scalar::F32))
        }
        Kind::Memory(view, _) if runs && visible(binding, view.bytes) < least => {
            Err(format!("has {} bytes, but the shader needs at least {least}", view.bytes))
        }
        Kind::Memory(_, access) => {
            // The shader shows that this is not always written whole, so its contents are needed.
            if !binding.written && !access.reads() {
                *access = Access::ReadWrite;
            }
            Ok(())
        }
    }
}

#[cold]
fn other_kind(given: Number, wanted: Scalar) -> String {
    format!("holds `{given}`, another kind of number than the shader's `{wanted}`")
}

/// Storage is bound in whole words.
fn visible(binding: &Binding, bytes: usize) -> usize {
    if binding.kind == BindingKind::Uniform { bytes } else { bytes.next_multiple_of(4) }
}
