//! Finds what cannot be translated, so that the writer never meets it.

use naga::{Barrier, Block, Expression, Handle, Module, Scalar, Span, Statement, Type, TypeInner};

use super::{children, functions, is_subgroup_operation};
use crate::{Error, Shader};

/// A feature's name, and where it is used.
type Refusal = (String, Span);

/// Refuses the first thing in `shader` that cannot be `used` as that says.
pub(crate) fn check(shader: &Shader, used: &str) -> Result<(), Error> {
    let checker = Checker { module: &shader.module, source: &shader.source };
    checker
        .all(shader)
        .map_err(|(what, span)| Error::at(format!("{what} cannot be {used}"), span, &shader.source))
}

struct Checker<'a> {
    module: &'a Module,
    source: &'a str,
}

impl Checker<'_> {
    fn all(&self, shader: &Shader) -> Result<(), Refusal> {
        self.variables()?;
        for (function, info) in functions(shader) {
            self.block(&function.body)?;
            for (handle, expression) in function.expressions.iter() {
                let span = function.expressions.get_span(handle);
                if !is_supported(expression) {
                    return Err(self.called_at(span));
                }
                self.type_inner(info[handle].ty.inner_with(&self.module.types), span)?;
            }
        }
        Ok(())
    }

    fn variables(&self) -> Result<(), Refusal> {
        for (handle, variable) in self.module.global_variables.iter() {
            let span = self.module.global_variables.get_span(handle);
            if !variable.memory_decorations.is_empty() {
                return Err(("`@coherent` or `@volatile`".into(), span));
            }
            self.type_inner(&self.module.types[variable.ty].inner, span)?;
        }
        Ok(())
    }

    fn type_inner(&self, ty: &TypeInner, span: Span) -> Result<(), Refusal> {
        let inside = |ty: Handle<Type>| self.type_inner(&self.module.types[ty].inner, span);
        let what = match *ty {
            TypeInner::Pointer { base, .. } | TypeInner::Array { base, .. } => return inside(base),
            TypeInner::Struct { ref members, .. } => {
                return members.iter().try_for_each(|member| inside(member.ty));
            }
            TypeInner::Scalar(scalar)
            | TypeInner::Atomic(scalar)
            | TypeInner::Vector { scalar, .. }
            | TypeInner::Matrix { scalar, .. }
            | TypeInner::ValuePointer { scalar, .. } => match scalar {
                Scalar::I16 => "`i16`",
                Scalar::U16 => "`u16`",
                _ => return Ok(()),
            },
            TypeInner::CooperativeMatrix { .. } => "a cooperative matrix",
            TypeInner::Image { .. } => "a texture",
            TypeInner::Sampler { .. } => "a sampler",
            TypeInner::BindingArray { .. } => "a binding array",
            TypeInner::AccelerationStructure { .. }
            | TypeInner::RayQuery { .. }
            | TypeInner::HitObject => "a ray query",
        };
        Err((what.into(), span))
    }

    fn block(&self, block: &Block) -> Result<(), Refusal> {
        for (statement, &span) in block.span_iter() {
            match statement {
                Statement::ControlBarrier(barrier) if !barrier.contains(Barrier::TEXTURE) => {}
                _ if is_subgroup_operation(statement) => {}
                Statement::Emit(_)
                | Statement::Block(_)
                | Statement::If { .. }
                | Statement::Switch { .. }
                | Statement::Loop { .. }
                | Statement::Break
                | Statement::Continue
                | Statement::Return { .. }
                | Statement::Store { .. }
                | Statement::Atomic { .. }
                | Statement::WorkGroupUniformLoad { .. }
                | Statement::Call { .. } => {}
                _ => return Err(self.called_at(span)),
            }
            children(statement).into_iter().try_for_each(|inner| self.block(inner))?;
        }
        Ok(())
    }

    /// Names the built-in function whose call starts at `span`.
    fn called_at(&self, span: Span) -> Refusal {
        let text = span.to_range().and_then(|range| self.source.get(range)).unwrap_or_default();
        match text.split(|c: char| !c.is_alphanumeric() && c != '_').next() {
            None | Some("") => ("this operation".into(), span),
            Some(name) => (format!("`{name}`"), span),
        }
    }
}

fn is_supported(expression: &Expression) -> bool {
    matches!(
        expression,
        Expression::Literal(_)
            | Expression::Constant(_)
            | Expression::ZeroValue(_)
            | Expression::Compose { .. }
            | Expression::Access { .. }
            | Expression::AccessIndex { .. }
            | Expression::Splat { .. }
            | Expression::Swizzle { .. }
            | Expression::FunctionArgument(_)
            | Expression::GlobalVariable(_)
            | Expression::LocalVariable(_)
            | Expression::Load { .. }
            | Expression::Unary { .. }
            | Expression::Binary { .. }
            | Expression::Select { .. }
            | Expression::Relational { .. }
            | Expression::Math { .. }
            | Expression::As { .. }
            | Expression::Bitcast { .. }
            | Expression::CallResult(_)
            | Expression::AtomicResult { .. }
            | Expression::WorkGroupUniformLoadResult { .. }
            | Expression::SubgroupBallotResult
            | Expression::SubgroupOperationResult { .. }
            | Expression::ArrayLength(_)
    )
}
