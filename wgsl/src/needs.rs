//! The optional types and operations that a shader uses.

use naga::valid::ModuleInfo;
use naga::{Barrier, Binding, BuiltIn, Module, Scalar, Statement, TypeInner};

use crate::analysis::{contains, is_subgroup_operation};

/// What a device must have to run a shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// The `f16` type. `pack2x16float`, `unpack2x16float` and `quantizeToF16` do not need it.
    pub f16: bool,
    /// The `f64` type.
    pub f64: bool,
    /// The `i64` or `u64` type.
    pub int64: bool,
    /// `atomic<i64>` or `atomic<u64>`.
    pub int64_atomics: bool,
    /// A subgroup or quad operation, or a built-in input that describes subgroups.
    pub subgroups: bool,
}

impl Needs {
    /// `module` holds one entry point and nothing that it does not use.
    pub(crate) fn of(module: &Module, info: &ModuleInfo) -> Self {
        let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
        let entry = (&module.entry_points[0].function, info.get_entry_point(0));
        let of_expressions = functions.chain([entry]).flat_map(|(function, info)| {
            function.expressions.iter().map(|(handle, _)| info[handle].ty.inner_with(&module.types))
        });

        let mut needs = Self { subgroups: uses_subgroups(module), ..Self::default() };
        for ty in module.types.iter().map(|(_, ty)| &ty.inner).chain(of_expressions) {
            match *ty {
                TypeInner::Atomic(scalar) => {
                    needs.int64_atomics |= scalar.width == 8;
                    needs.add(scalar);
                }
                _ => ty.scalar().into_iter().for_each(|scalar| needs.add(scalar)),
            }
        }
        needs
    }

    fn add(&mut self, scalar: Scalar) {
        self.f16 |= scalar == Scalar::F16;
        self.f64 |= scalar == Scalar::F64;
        self.int64 |= scalar == Scalar::I64 || scalar == Scalar::U64;
    }
}

fn uses_subgroups(module: &Module) -> bool {
    use BuiltIn::{NumSubgroups, SubgroupId, SubgroupInvocationId, SubgroupSize};

    let is_input = |binding: &Option<Binding>| {
        matches!(
            binding,
            Some(Binding::BuiltIn(NumSubgroups | SubgroupId | SubgroupSize | SubgroupInvocationId))
        )
    };
    let entry = &module.entry_points[0].function;
    let has_input = entry.arguments.iter().any(|argument| match &module.types[argument.ty].inner {
        TypeInner::Struct { members, .. } => members.iter().any(|it| is_input(&it.binding)),
        _ => is_input(&argument.binding),
    });
    let is_operation = |statement: &Statement| {
        is_subgroup_operation(statement)
            || matches!(statement, Statement::ControlBarrier(it) if it.contains(Barrier::SUB_GROUP))
    };
    let functions = module.functions.iter().map(|(_, function)| function).chain([entry]);
    has_input || functions.flat_map(|it| &it.body).any(|it| contains(it, &is_operation))
}
