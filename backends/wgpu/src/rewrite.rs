//! Changes to a shader that let it run on pooled memory, on any grid and on any driver.

use naga::{
    AddressSpace, ArraySize, BinaryOperator, Binding, BuiltIn, Expression, Function,
    GlobalVariable, Handle, Module, ResourceBinding, Scalar, Span, Statement, StorageAccess, Type,
    TypeInner, VectorSize,
};

/// Where one dispatch lies in its grid: its first workgroup, its first invocation, and the
/// workgroups of the whole grid. Each is a `vec3u` and its padding.
pub(crate) type Origin = [[u32; 4]; 3];

/// `source` with a function that hides the built-in `pack4xI8Clamp`, if it may call that. naga clamps
/// through an unsigned type, and SwiftShader then takes constants to be unsigned.
///
/// The result does not parse if the shader has such a function itself, or calls it in a `const`.
pub(crate) fn with_own_clamped_pack(source: &str) -> Option<String> {
    const OWN: &str = "
        fn pack4xI8Clamp(v: vec4i) -> u32 { return pack4xI8(clamp(v, vec4(-128), vec4(127))); }";
    source.contains("pack4xI8Clamp").then(|| format!("{source}{OWN}"))
}

/// Moves every buffer to group 0 and numbers them from 0, so that a launch needs one bind group.
/// Returns where each was.
pub(crate) fn gather_bindings(module: &mut Module) -> Vec<ResourceBinding> {
    let bindings = module.global_variables.iter_mut().filter_map(|(_, v)| v.binding.as_mut());
    (bindings.zip(0..))
        .map(|(slot, binding)| std::mem::replace(slot, ResourceBinding { group: 0, binding }))
        .collect()
}

/// wgpu refuses a dispatch that binds one buffer both read-only and read-write, whatever the
/// ranges, and a launch's arguments often come from one of the pool's buffers.
pub(crate) fn make_storage_writable(module: &mut Module) {
    for (_, variable) in module.global_variables.iter_mut() {
        if let AddressSpace::Storage { access } = &mut variable.space {
            *access |= StorageAccess::STORE;
        }
    }
}

/// Makes the entry point run as one part of a grid, whose [`Origin`] is the uniform at `binding`.
///
/// It becomes a plain function, which a new entry point calls with corrected built-ins.
pub(crate) fn offset_by_origin(module: &mut Module, binding: u32) {
    let origin = declare_origin(module, binding);
    let mut original = std::mem::take(&mut module.entry_points[0].function);
    let mut entry = Function {
        name: original.name.replace("whole_grid".into()),
        arguments: original.arguments.clone(),
        ..Function::default()
    };
    original.arguments.iter_mut().for_each(|argument| argument.binding = None);
    let function = module.functions.append(original, Span::UNDEFINED);

    let mut add = |expression| entry.expressions.append(expression, Span::UNDEFINED);
    let origin = add(Expression::GlobalVariable(origin));
    let given: Vec<_> = (0..entry.arguments.len() as u32)
        .map(|index| add(Expression::FunctionArgument(index)))
        .collect();
    let origin = add(Expression::Load { pointer: origin });
    let mut arguments = Vec::new();
    for (argument, &value) in entry.arguments.iter().zip(&given) {
        arguments.push(match &module.types[argument.ty].inner {
            TypeInner::Struct { members, .. } => {
                let mut components = Vec::new();
                for (member, index) in members.iter().zip(0..) {
                    let value = add(Expression::AccessIndex { base: value, index });
                    components.push(correct(&mut add, origin, member.binding.as_ref(), value));
                }
                add(Expression::Compose { ty: argument.ty, components })
            }
            _ => correct(&mut add, origin, argument.binding.as_ref(), value),
        });
    }
    // The variable and the arguments are not computed, so they must not be emitted.
    entry
        .body
        .push(Statement::Emit(entry.expressions.range_from(1 + given.len())), Span::UNDEFINED);
    entry.body.push(Statement::Call { function, arguments, result: None }, Span::UNDEFINED);
    module.entry_points[0].function = entry;
}

fn declare_origin(module: &mut Module, binding: u32) -> Handle<GlobalVariable> {
    let mut add = |inner| module.types.insert(Type { name: None, inner }, Span::UNDEFINED);
    let base = add(TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 });
    let size = ArraySize::Constant(const { std::num::NonZero::new(3).unwrap() });
    let variable = GlobalVariable {
        name: Some("origin".into()),
        space: AddressSpace::Uniform,
        binding: Some(ResourceBinding { group: 0, binding }),
        ty: add(TypeInner::Array { base, size, stride: 16 }),
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    module.global_variables.append(variable, Span::UNDEFINED)
}

/// What the built-in `value` would be if the grid ran as one dispatch.
fn correct(
    add: &mut impl FnMut(Expression) -> Handle<Expression>,
    origin: Handle<Expression>,
    binding: Option<&Binding>,
    value: Handle<Expression>,
) -> Handle<Expression> {
    let row = |index| Expression::AccessIndex { base: origin, index };
    let first = match binding {
        Some(Binding::BuiltIn(BuiltIn::WorkGroupId)) => add(row(0)),
        Some(Binding::BuiltIn(BuiltIn::GlobalInvocationId)) => add(row(1)),
        Some(Binding::BuiltIn(BuiltIn::NumWorkGroups)) => return add(row(2)),
        _ => return value,
    };
    add(Expression::Binary { op: BinaryOperator::Add, left: first, right: value })
}
