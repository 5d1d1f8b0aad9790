//! C as text: parentheses, indentation, identifiers, and where the two dialects differ.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use naga::{AddressSpace, Barrier, StorageAccess};

use crate::Dialect;

/// Makes an expression safe to put next to any operator.
///
/// Binary operators are always written between spaces, so a space outside all brackets shows one.
pub(crate) fn operand(code: &str) -> String {
    let mut depth = 0;
    let has_operator = code.chars().any(|c| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        c == ' ' && depth == 0
    });
    if has_operator || code.starts_with(['-', '*']) { format!("({code})") } else { code.to_owned() }
}

/// `base.name`, or `pointer->name` where `base` is `*pointer`.
pub(crate) fn member(base: &str, name: &str) -> String {
    match base.strip_prefix('*').filter(|pointer| !pointer.contains(' ')) {
        Some(pointer) => format!("{pointer}->{name}"),
        None => format!("{}.{name}", operand(base)),
    }
}

/// The address of an lvalue.
pub(crate) fn address(lvalue: &str) -> String {
    lvalue.strip_prefix('*').map_or_else(|| format!("&{lvalue}"), str::to_owned)
}

/// Indents each line by the brackets that earlier lines left open at their end.
pub(crate) fn indent(code: &str) -> String {
    let mut depth = 0_usize;
    let mut indented = String::new();
    for line in code.lines() {
        depth -= usize::from(line.starts_with(['}', ')']));
        let width = if line.is_empty() || line.starts_with('#') { 0 } else { 4 * depth };
        let _ = writeln!(indented, "{:width$}{line}", "");
        depth += usize::from(line.ends_with(['{', '(']));
    }
    indented
}

/// Hands out the C names of one scope.
///
/// Every name from the shader ends with an underscore and starts with a letter. No keyword,
/// built-in or macro of C, C++, CUDA or OpenCL does, and neither does any name of ours.
#[derive(Clone, Default)]
pub(crate) struct Names {
    taken: HashSet<String>,
    repeats: HashMap<String, u32>,
}

impl Names {
    pub(crate) fn fresh(&mut self, wanted: Option<&str>) -> String {
        let mut stem = String::new();
        for c in wanted.unwrap_or_default().trim_matches('_').chars() {
            if c.is_ascii_alphanumeric() || c == '_' {
                stem.push(c);
            } else {
                let _ = write!(stem, "u{:04x}", u32::from(c));
            }
        }
        if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
            stem.insert(0, 'v');
        }
        let repeats = self.repeats.entry(stem.clone()).or_default();
        loop {
            *repeats += 1;
            let name =
                if *repeats == 1 { format!("{stem}_") } else { format!("{stem}_{repeats}_") };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

impl Dialect {
    /// Chooses between two spellings.
    pub(crate) fn pick<T>(self, cuda: T, opencl: T) -> T {
        match self {
            Self::CudaC => cuda,
            Self::OpenClC => opencl,
        }
    }

    /// What precedes the return type of a function that is not a kernel.
    pub(crate) fn function_prefix(self) -> &'static str {
        self.pick("static __device__ inline", "static inline")
    }

    /// A value of the struct type `ty`, from its initializer. That of an OpenCL vector is one already.
    pub(crate) fn struct_value(self, ty: &str, braces: &str) -> String {
        if !braces.starts_with('{') {
            return braces.to_owned();
        }
        self.pick(format!("{ty}{braces}"), format!("({ty}){braces}"))
    }

    /// The initializer that zeroes any struct.
    pub(crate) fn zero_braces(self) -> &'static str {
        self.pick("{}", "{0}")
    }

    /// The type of a pointer to `pointee` in `space`.
    pub(crate) fn pointer(self, space: AddressSpace, pointee: &str) -> String {
        let qualifier = match space {
            AddressSpace::Uniform | AddressSpace::Storage { access: StorageAccess::LOAD } => {
                self.pick("const ", "__global const ")
            }
            AddressSpace::Storage { .. } => self.pick("", "__global "),
            AddressSpace::WorkGroup => self.pick("", "__local "),
            _ => "",
        };
        format!("{qualifier}{pointee}*")
    }

    pub(crate) fn barrier(self, barrier: Barrier) -> &'static str {
        let opencl = match barrier {
            Barrier::WORK_GROUP => "barrier(CLK_LOCAL_MEM_FENCE);",
            Barrier::STORAGE => "barrier(CLK_GLOBAL_MEM_FENCE);",
            _ => "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
        };
        self.pick("__syncthreads();", opencl)
    }
}
