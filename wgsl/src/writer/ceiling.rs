//! Upper bounds on indices, which make a bounds check needless or cheap.
//!
//! An index into a fixed-size array needs no check when its ceiling is in range. A buffer's length
//! is known only at run time, but a ceiling that holds for the whole workgroup can be compared once.
//! An OpenCL driver for CPUs then vectorises the workgroup without a mask for each access.

use naga::{
    AddressSpace, BinaryOperator, Binding, BuiltIn, Expression, Handle, MathFunction, ScalarKind,
    TypeInner,
};

use super::Body;
use crate::Dialect;
use crate::analysis::termination::integer;

/// How many operations deep a ceiling is looked for.
const DEPTH: u32 = 6;

/// A number that a 32-bit integer, read as unsigned, exceeds in no invocation of the workgroup.
enum Ceiling {
    Known(u32),
    /// In OpenCL C that is valid from the kernel's start.
    Computed(String),
}

impl Ceiling {
    fn code(&self) -> String {
        match self {
            Self::Known(value) => format!("{value}u"),
            Self::Computed(code) => code.clone(),
        }
    }
}

impl Body<'_, '_> {
    /// The condition for `index`, written `code`, to be below a fixed `length`, if it may not be.
    pub(super) fn check_fixed(
        &mut self,
        index: Handle<Expression>,
        code: &str,
        length: u32,
    ) -> Option<String> {
        // An unchecked address is computed once, above the barriers, and an OpenCL driver for CPUs
        // then saves it for each invocation and cannot vectorise. That costs more than the check.
        let keep = self.library.dialect == Dialect::OpenClC
            && self.program.barriers.exist
            && integer(self.module, self.function, index).is_none();
        (keep || !self.is_always_below(index, length)).then(|| format!("{code} < {length}u"))
    }

    pub(super) fn is_always_below(&mut self, index: Handle<Expression>, length: u32) -> bool {
        matches!(self.ceiling(index, DEPTH), Some(Ceiling::Known(ceiling)) if ceiling < length)
    }

    /// The same for a buffer's `length`.
    pub(super) fn check_buffer(
        &mut self,
        index: Handle<Expression>,
        code: &str,
        length: &str,
    ) -> String {
        // A driver cuts a kernel at its barriers, and would carry the flag across for each invocation.
        let pays = self.library.dialect == Dialect::OpenClC
            && self.is_kernel
            && !self.program.barriers.exist
            && self.program.shader.workgroup_bytes() == 0;
        match self.ceiling(index, DEPTH) {
            Some(Ceiling::Computed(ceiling)) if pays => {
                self.workgroup_checks.insert(format!("{ceiling} < {length}"));
                format!("(all_in_range || {code} < {length})")
            }
            _ => format!("{code} < {length}"),
        }
    }

    /// The declaration of the flag that [`Self::check_buffer`] relies on, if it was used.
    pub(super) fn all_in_range(&self) -> Option<String> {
        let checks: Vec<_> = self.workgroup_checks.iter().map(String::as_str).collect();
        let all = checks.join("\n    && ");
        (!checks.is_empty()).then(|| format!("const bool all_in_range = {all};"))
    }

    fn ceiling(&mut self, value: Handle<Expression>, depth: u32) -> Option<Ceiling> {
        let depth = depth.checked_sub(1)?;
        let scalar = match *self.type_of(value) {
            TypeInner::Scalar(scalar) if scalar.width == 4 && scalar.kind != ScalarKind::Float => {
                scalar
            }
            _ => return None,
        };
        if let Some(constant) = integer(self.module, self.function, value) {
            return Some(Ceiling::Known(constant as u32));
        }
        let unsigned = scalar.kind == ScalarKind::Uint;
        match self.function.expressions[value] {
            Expression::As { expr, .. } => self.ceiling(expr, depth),
            Expression::Binary {
                op: op @ (BinaryOperator::Add | BinaryOperator::Multiply),
                left,
                right,
            } => Some(saturating(op, &self.ceiling(left, depth)?, &self.ceiling(right, depth)?)),
            Expression::Binary { op: BinaryOperator::And, left, right }
            | Expression::Math { fun: MathFunction::Min, arg: left, arg1: Some(right), .. }
                if unsigned =>
            {
                self.ceiling(right, depth).or_else(|| self.ceiling(left, depth))
            }
            Expression::Binary { op, left, right } if unsigned => {
                let constant = integer(self.module, self.function, right)? as u32;
                match (op, self.ceiling(left, depth)) {
                    (BinaryOperator::Modulo, _) => constant.checked_sub(1).map(Ceiling::Known),
                    (BinaryOperator::Divide, Some(Ceiling::Known(left))) => {
                        left.checked_div(constant).map(Ceiling::Known)
                    }
                    _ => None,
                }
            }
            Expression::Load { .. } if let Some(&counter) = self.counters.get(&value) => {
                let constant = |it| integer(self.module, self.function, it);
                let Some(Ceiling::Known(end)) = self.ceiling(counter.end, depth) else {
                    return None;
                };
                let last = end.checked_sub((!counter.is_inclusive).into())?;
                let stays_natural = || {
                    let (start, step) = (constant(counter.start?)?, constant(counter.step)?);
                    (start >= 0 && (0..=i64::from(i32::MAX) - i64::from(last)).contains(&step))
                        .then_some(())
                };
                (unsigned || stays_natural().is_some()).then_some(Ceiling::Known(last))
            }
            Expression::Load { pointer } if self.is_part_of_uniform(pointer) => {
                Some(Ceiling::Computed(format!("(u32){}", self.place(pointer).lvalue)))
            }
            _ => self.ceiling_of_input(value),
        }
    }

    fn is_part_of_uniform(&self, pointer: Handle<Expression>) -> bool {
        match self.function.expressions[pointer] {
            Expression::AccessIndex { base, .. } => {
                !matches!(self.pointee(base), TypeInner::Array { .. })
                    && self.is_part_of_uniform(base)
            }
            _ => {
                matches!(self.function.expressions[pointer], Expression::GlobalVariable(_))
                    && self.type_of(pointer).pointer_space() == Some(AddressSpace::Uniform)
            }
        }
    }

    fn ceiling_of_input(&self, value: Handle<Expression>) -> Option<Ceiling> {
        use BuiltIn::{LocalInvocationIndex, SubgroupId, SubgroupInvocationId};
        if let Some(LocalInvocationIndex | SubgroupId | SubgroupInvocationId) = self.built_in(value)
        {
            return u32::try_from(self.program.shader.invocations() - 1).ok().map(Ceiling::Known);
        }
        let Expression::AccessIndex { base, index } = self.function.expressions[value] else {
            return None;
        };
        let (input, axis) = (self.built_in(base)?, index as usize);
        let size = self.size()[axis];
        Some(match input {
            BuiltIn::LocalInvocationId => Ceiling::Known(size - 1),
            BuiltIn::GlobalInvocationId => Ceiling::Computed(format!(
                "mad_sat({}, {size}u, {}u)",
                self.group_id(axis),
                size - 1
            )),
            _ => Ceiling::Computed(self.input_component(input, axis)),
        })
    }

    /// The built-in input that `value` is, as an argument or as a member of one.
    fn built_in(&self, value: Handle<Expression>) -> Option<BuiltIn> {
        let expressions = &self.function.expressions;
        let binding = match expressions[value] {
            Expression::FunctionArgument(index) => &self.function.arguments[index as usize].binding,
            Expression::AccessIndex { base, index } => {
                match (&expressions[base], self.type_of(base)) {
                    (Expression::FunctionArgument(_), TypeInner::Struct { members, .. }) => {
                        &members[index as usize].binding
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        // Another function may be given the same struct with any values in it.
        match *binding {
            Some(Binding::BuiltIn(input)) if self.is_kernel => Some(input),
            _ => None,
        }
    }
}

/// A sum or a product that stops at the greatest `u32`, which bounds one that has wrapped too.
fn saturating(op: BinaryOperator, left: &Ceiling, right: &Ceiling) -> Ceiling {
    match (op == BinaryOperator::Add, left, right) {
        (true, Ceiling::Known(a), Ceiling::Known(b)) => Ceiling::Known(a.saturating_add(*b)),
        (false, Ceiling::Known(a), Ceiling::Known(b)) => Ceiling::Known(a.saturating_mul(*b)),
        (true, ..) => Ceiling::Computed(format!("add_sat({}, {})", left.code(), right.code())),
        (false, ..) => Ceiling::Computed(format!("mad_sat({}, {}, 0u)", left.code(), right.code())),
    }
}
