//! Puts several uniforms in one buffer, for a shader with more than a device can bind.

use std::ops::Range;

use naga::{
    AddressSpace, Block, Expression, GlobalVariable, Module, ResourceBinding, Span, Statement,
    StructMember, Type, TypeInner,
};

/// Where the new uniform is bound. No device has such a group, so no shader uses it.
pub(crate) const MERGED: ResourceBinding = ResourceBinding { group: u32::MAX, binding: u32::MAX };
/// Suits every type.
pub(crate) const ALIGNMENT: usize = 32;

/// Where a uniform was bound, and which bytes of the new one it has.
pub(crate) type Member = (ResourceBinding, Range<usize>);

/// Leaves at most `most` uniforms. The smallest become private variables, which the entry point
/// first fills from the members of a new one.
pub(crate) fn merge(module: &mut Module, most: usize) -> Vec<Member> {
    let uniforms =
        module.global_variables.iter().filter(|(_, it)| it.space == AddressSpace::Uniform);
    let size =
        |variable: &GlobalVariable| module.types[variable.ty].inner.size(module.to_ctx()) as usize;
    let mut uniforms: Vec<_> =
        uniforms.map(|(handle, variable)| (size(variable), handle)).collect();
    if uniforms.len() <= most {
        return Vec::new();
    }
    uniforms.sort();
    uniforms.truncate(uniforms.len() + 1 - most.max(1));

    let (mut members, mut fields, mut offset) = (Vec::new(), Vec::new(), 0);
    for &(bytes, handle) in &uniforms {
        let variable = &mut module.global_variables[handle];
        variable.space = AddressSpace::Private;
        members.extend(variable.binding.take().map(|slot| (slot, offset..offset + bytes)));
        let name = variable.name.clone();
        fields.push(StructMember { name, ty: variable.ty, binding: None, offset: offset as u32 });
        offset = (offset + bytes).next_multiple_of(ALIGNMENT);
    }
    let inner = TypeInner::Struct { members: fields, span: offset as u32 };
    let merged = GlobalVariable {
        name: Some("scalars".into()),
        space: AddressSpace::Uniform,
        binding: Some(MERGED),
        ty: module.types.insert(Type { name: Some("Scalars".into()), inner }, Span::UNDEFINED),
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    let merged = module.global_variables.append(merged, Span::UNDEFINED);

    let (entry, mut body) = (&mut module.entry_points[0].function, Block::new());
    let mut add = |expression| entry.expressions.append(expression, Span::UNDEFINED);
    let base = add(Expression::GlobalVariable(merged));
    for (index, (_, variable)) in (0..).zip(uniforms) {
        let pointer = add(Expression::GlobalVariable(variable));
        let member = add(Expression::AccessIndex { base, index });
        let value = add(Expression::Load { pointer: member });
        body.push(Statement::Emit(naga::Range::new_from_bounds(member, value)), Span::UNDEFINED);
        body.push(Statement::Store { pointer, value }, Span::UNDEFINED);
    }
    body.append(&mut entry.body);
    entry.body = body;
    members
}
