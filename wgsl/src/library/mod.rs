//! The types and helper functions of a translation, each defined when it is first asked for.
//!
//! A vector of two or four numbers is the dialect's own. Other vectors, matrices and arrays are plain
//! structs, since OpenCL's `float3` has 16 bytes where WGSL's has 12.

mod atomics;
mod bits;
mod constants;
mod geometry;
mod invocation;
mod numbers;
mod operations;
mod packing;
mod scalars;
mod subgroups;
mod types;
mod vectors;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use naga::{Constant, Handle, Module, Type};

pub(crate) use atomics::AtomicOp;
pub(crate) use invocation::AXES;
pub(crate) use numbers::{Numeric, Value};
pub(crate) use operations::Op;
pub use packing::{Encoding, Packing};

use crate::syntax::Names;
use crate::{Dialect, Shader, Target};

/// The definitions that the code written so far relies on.
pub(crate) struct Library<'a> {
    module: &'a Module,
    pub(crate) dialect: Dialect,
    workgroup_size: [u32; 3],
    /// Where it is known.
    subgroup_size: Option<u32>,
    struct_names: HashMap<Handle<Type>, String>,
    constant_names: HashMap<Handle<Constant>, String>,
    defined: HashSet<String>,
    sections: [String; 4],
}

/// A part of the output. Within one, a definition follows those that it uses.
#[derive(Clone, Copy)]
enum Section {
    Pragmas,
    Types,
    Constants,
    Functions,
}

impl<'a> Library<'a> {
    pub(crate) fn new(shader: &'a Shader, target: Target, names: &mut Names) -> Self {
        let (module, dialect, workgroup_size) =
            (&shader.module, target.dialect, shader.workgroup_size());
        let subgroup_size = dialect.pick(Some(subgroups::WARP), target.subgroup_size);
        let structs = module.types.iter().filter(|(_, ty)| types::is_struct(ty));
        let struct_names = structs.map(|(h, ty)| (h, names.fresh(ty.name.as_deref()))).collect();
        let constant_names =
            module.constants.iter().map(|(h, c)| (h, names.fresh(c.name.as_deref()))).collect();
        let (defined, sections) = Default::default();
        Self {
            module,
            dialect,
            workgroup_size,
            subgroup_size,
            struct_names,
            constant_names,
            defined,
            sections,
        }
    }

    /// All definitions, as C.
    pub(crate) fn finish(self) -> String {
        let sections = self.sections.iter().filter(|section| !section.is_empty());
        sections.map(|section| section.trim_end().to_owned() + "\n\n").collect()
    }

    /// Adds the definition of `name` unless it is there, and gives the name back.
    fn define(
        &mut self,
        section: Section,
        name: String,
        definition: impl FnOnce(&mut Self, &str) -> String,
    ) -> String {
        if self.defined.insert(name.clone()) {
            let text = definition(self, &name);
            let _ = writeln!(self.sections[section as usize], "{text}");
        }
        name
    }

    /// Defines a function. `parts` gives its parameter list and its body.
    fn function(
        &mut self,
        name: String,
        result: &str,
        parts: impl FnOnce(&mut Self) -> (String, String),
    ) -> String {
        self.define(Section::Functions, name, |library, name| {
            let (parameters, body) = parts(library);
            let prefix = library.dialect.function_prefix();
            format!("{prefix} {result} {name}({parameters}) {{\n{body}\n}}\n")
        })
    }

    fn enable_opencl_extension(&mut self, extension: &str) {
        if self.dialect == Dialect::OpenClC {
            self.define(Section::Pragmas, extension.to_owned(), |_, name| {
                format!("#pragma OPENCL EXTENSION {name} : enable")
            });
        }
    }
}
