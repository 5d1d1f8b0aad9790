//! Module-scope variables. C has no such thing for each launch or invocation, so the kernel
//! declares them and passes them to the functions that use them.

use std::collections::HashMap;

use naga::{AddressSpace, Function, GlobalVariable, Handle, Module, Type, TypeInner};

use super::Body;
use crate::Shader;
use crate::syntax::{Names, address};

/// Every module-scope variable of a shader.
pub(super) type Variables = HashMap<Handle<GlobalVariable>, Global>;

/// The module-scope variables, and the C names of the kernel's bindings.
pub(super) struct Globals {
    pub(super) variables: Variables,
    /// For each of the shader's bindings: its name, and its variable if the entry point uses it.
    pub(super) bindings: Vec<(String, Option<Handle<GlobalVariable>>)>,
}

/// A module-scope variable.
pub(super) struct Global {
    pub(super) name: String,
    /// Where it is in C. A uniform that is passed by value is private there.
    pub(super) space: AddressSpace,
    /// Its type, unless it is nothing but a runtime-sized array.
    pub(super) head: Option<Handle<Type>>,
    pub(super) tail: Option<Tail>,
}

/// The runtime-sized array that a binding is, or that it ends with.
pub(super) struct Tail {
    /// The name of the pointer to its first element.
    pub(super) items: String,
    /// The name of its number of elements.
    pub(super) length: String,
    pub(super) element: Handle<Type>,
    pub(super) offset: u32,
    pub(super) stride: u32,
}

/// A parameter that a function has in C but not in WGSL.
pub(super) struct Implicit {
    pub(super) declaration: String,
    /// What the function being written passes for it.
    pub(super) argument: String,
}

impl Globals {
    pub(super) fn new(shader: &Shader, names: &mut Names) -> Self {
        let (module, usage) = (&shader.module, shader.info.get_entry_point(0));
        let mut variables: Variables = (module.global_variables.iter())
            .map(|(handle, variable)| (handle, Global::new(module, variable, names)))
            .collect();

        let bindings = shader.bindings().iter().map(|binding| {
            let used = module.global_variables.iter().find(|&(handle, variable)| {
                variable.name.as_ref() == Some(&binding.name) && !usage[handle].is_empty()
            });
            let Some((handle, _)) = used else { return (names.fresh(Some(&binding.name)), None) };
            let global = variables.get_mut(&handle).expect("every variable was entered");
            if binding.by_value() {
                global.space = AddressSpace::Private;
            }
            (global.name.clone(), Some(handle))
        });
        let bindings = bindings.collect();
        Self { variables, bindings }
    }
}

impl Global {
    fn new(module: &Module, variable: &GlobalVariable, names: &mut Names) -> Self {
        let name = names.fresh(variable.name.as_deref());
        let (last, offset) = match &module.types[variable.ty].inner {
            TypeInner::Struct { members, .. } => {
                members.last().map_or((variable.ty, 0), |member| (member.ty, member.offset))
            }
            _ => (variable.ty, 0),
        };
        let tail = match module.types[last].inner {
            TypeInner::Array { base, size: naga::ArraySize::Dynamic, stride } => Some(Tail {
                items: if offset == 0 { name.clone() } else { format!("{name}items") },
                length: format!("{name}length"),
                element: base,
                offset,
                stride,
            }),
            _ => None,
        };
        let head = (tail.is_none() || offset > 0).then_some(variable.ty);
        Self { name, space: variable.space, head, tail }
    }
}

impl Body<'_, '_> {
    /// A variable as an lvalue. The kernel owns all but the buffers; functions get pointers.
    pub(super) fn lvalue_of(&self, global: &Global) -> String {
        let owned = matches!(global.space, AddressSpace::Private | AddressSpace::WorkGroup);
        if global.head.is_none() || (owned && self.is_kernel) {
            global.name.clone()
        } else {
            format!("*{}", global.name)
        }
    }

    /// The parameters of `function` that follow those that it has in WGSL.
    pub(super) fn implicit_parameters(&mut self, function: Handle<Function>) -> Vec<Implicit> {
        let (dialect, usage) = (self.library.dialect, &self.program.shader.info[function]);
        let mut parameters = Vec::new();
        let mut add = |ty: &str, name: &str, argument: &str| {
            let declaration = format!("{ty} {name}");
            parameters.push(Implicit { declaration, argument: argument.to_owned() });
        };

        for (handle, _) in self.module.global_variables.iter() {
            if usage[handle].is_empty() {
                continue;
            }
            let global = &self.program.globals.variables[&handle];
            if let Some(head) = global.head {
                let pointer = dialect.pointer(global.space, &self.library.ty(head));
                add(&pointer, &global.name, &address(&self.lvalue_of(global)));
            }
            if let Some(tail) = &global.tail {
                let pointer = dialect.pointer(global.space, &self.library.element(tail.element));
                add(&pointer, &tail.items, &tail.items);
                add("u32", &tail.length, &tail.length);
            }
        }
        if self.runs_in_lockstep(function) {
            add("u32", "asleep", "asleep != 0");
            if self.needs_ballot() {
                add("__local u32*", "ballot", "ballot");
            }
        }
        parameters
    }
}
