//! What a kernel's parameters take.
//!
//! A driver cannot tell eight bytes of value from a `cl_mem`, and would follow them as a pointer.

use cl3::kernel::{
    CL_KERNEL_ARG_ACCESS_NONE, CL_KERNEL_ARG_ACCESS_QUALIFIER, CL_KERNEL_ARG_ADDRESS_LOCAL,
    CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_ARG_ADDRESS_QUALIFIER, CL_KERNEL_ARG_NAME,
    CL_KERNEL_ARG_TYPE_NAME, get_kernel_arg_info,
};
use cl3::types::{cl_int, cl_kernel};
use polydev_core::vendor::Arg;

pub(crate) struct Parameter {
    /// Its type and name, for messages.
    pub(crate) declaration: String,
    takes: Takes,
}

enum Takes {
    Buffer,
    /// Of this size, for a built-in type.
    Value(Option<usize>),
    /// The size of dynamic shared memory.
    Local,
    /// An image or a sampler.
    Nothing,
    /// The driver does not say.
    Anything,
}

impl Parameter {
    pub(crate) fn of(kernel: cl_kernel, index: u32) -> Self {
        Self::ask(kernel, index)
            .unwrap_or_else(|_| Self { declaration: "unnamed".into(), takes: Takes::Anything })
    }

    fn ask(kernel: cl_kernel, index: u32) -> Result<Self, cl_int> {
        let ask = |name| get_kernel_arg_info(kernel, index, name);
        let type_name = String::from(ask(CL_KERNEL_ARG_TYPE_NAME)?);
        let is_image = ask(CL_KERNEL_ARG_ACCESS_QUALIFIER)?.to_uint() != CL_KERNEL_ARG_ACCESS_NONE;
        let takes = match ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.to_uint() {
            _ if is_image || type_name == "sampler_t" => Takes::Nothing,
            CL_KERNEL_ARG_ADDRESS_LOCAL => Takes::Local,
            CL_KERNEL_ARG_ADDRESS_PRIVATE => Takes::Value(size_of_built_in(&type_name)),
            _ => Takes::Buffer,
        };
        let name = String::from(ask(CL_KERNEL_ARG_NAME)?);
        Ok(Self { declaration: format!("{type_name} {name}"), takes })
    }

    pub(crate) fn is_local(&self) -> bool {
        matches!(self.takes, Takes::Local)
    }

    /// Says what is wrong with passing `arg`, as the end of a sentence about the parameter.
    pub(crate) fn check(&self, arg: &Arg<'_>) -> Result<(), String> {
        match (&self.takes, arg) {
            (Takes::Nothing | Takes::Local, _) => {
                Err("is neither a global or constant pointer nor a \
                 value, so nothing can be passed to it; declare local memory inside the kernel, or \
                 make it the last parameter and give the launch its size"
                    .into())
            }
            (Takes::Buffer, Arg::Value(_)) => Err("takes a buffer, and was given a value".into()),
            (Takes::Value(_), Arg::Read(_) | Arg::Write(_) | Arg::Empty) => {
                Err("takes a value, and was given a buffer".into())
            }
            (&Takes::Value(Some(size)), Arg::Value(bytes)) if bytes.len() != size => {
                Err(format!("takes {size} bytes, and was given {}", bytes.len()))
            }
            (_, Arg::Value([])) => Err("was given a value of no bytes".into()),
            _ => Ok(()),
        }
    }
}

/// The size of a scalar or vector type.
fn size_of_built_in(type_name: &str) -> Option<usize> {
    let scalar = type_name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let size = match scalar {
        "char" | "uchar" => 1,
        "short" | "ushort" | "half" => 2,
        "int" | "uint" | "float" => 4,
        "long" | "ulong" | "double" => 8,
        _ => return None,
    };
    match &type_name[scalar.len()..] {
        "" => Some(size),
        "2" => Some(size * 2),
        "3" | "4" => Some(size * 4),
        "8" => Some(size * 8),
        "16" => Some(size * 16),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::size_of_built_in;

    #[test]
    fn only_built_in_types_have_a_known_size() {
        let sizes = ["uchar", "float3", "long16", "int32", "Params"].map(size_of_built_in);
        assert_eq!(sizes, [Some(1), Some(16), Some(128), None, None]);
    }
}
