//! Constant upper bounds on indices. An index into a fixed-size array needs no check when its
//! ceiling is in range.

use naga::{BinaryOperator, Binding, BuiltIn, Expression, Handle, MathFunction, Scalar, TypeInner};

use super::Body;
use crate::analysis::counters::Counter;
use crate::analysis::termination::integer;

/// How many operations deep a ceiling is looked for.
const DEPTH: u32 = 8;

impl Body<'_, '_> {
    pub(super) fn is_always_below(&self, index: Handle<Expression>, length: u32) -> bool {
        self.ceiling(index, DEPTH).is_some_and(|ceiling| ceiling < length)
    }

    /// A number that a 32-bit integer, read as unsigned, never exceeds. A sum or a product stops at
    /// the greatest `u32`, which bounds one that has wrapped too.
    fn ceiling(&self, value: Handle<Expression>, depth: u32) -> Option<u32> {
        use BinaryOperator::{Add, And, Divide, Modulo, Multiply, ShiftRight};

        let depth = depth.checked_sub(1)?;
        let &TypeInner::Scalar(scalar @ (Scalar::U32 | Scalar::I32)) = self.type_of(value) else {
            return None;
        };
        let (unsigned, of) = (scalar == Scalar::U32, |operand| self.ceiling(operand, depth));
        let constant = |operand| integer(self.module, self.function, operand).map(|it| it as u32);
        constant(value).or_else(|| match self.function.expressions[value] {
            Expression::As { expr, .. } => of(expr),
            Expression::Binary { op: Add, left, right } => {
                Some(of(left)?.saturating_add(of(right)?))
            }
            Expression::Binary { op: Multiply, left, right } => {
                Some(of(left)?.saturating_mul(of(right)?))
            }
            Expression::Binary { op: And, left, right }
            | Expression::Math { fun: MathFunction::Min, arg: left, arg1: Some(right), .. }
                if unsigned =>
            {
                of(right).into_iter().chain(of(left)).min()
            }
            Expression::Binary { op: Modulo, right, .. } if unsigned => {
                constant(right)?.checked_sub(1)
            }
            Expression::Binary { op: Divide, left, right } if unsigned => {
                of(left)?.checked_div(constant(right)?)
            }
            Expression::Binary { op: ShiftRight, left, right } if unsigned => {
                of(left).unwrap_or(u32::MAX).checked_shr(constant(right)?)
            }
            Expression::Load { .. } => {
                self.ceiling_of_counter(self.counters.get(&value)?, unsigned, depth)
            }
            _ => self.ceiling_of_input(value),
        })
    }

    fn ceiling_of_counter(&self, counter: &Counter, unsigned: bool, depth: u32) -> Option<u32> {
        let last = self.ceiling(counter.end, depth)?.checked_sub((!counter.is_inclusive).into())?;
        if unsigned {
            return Some(last);
        }
        let constant = |operand| integer(self.module, self.function, operand);
        let (start, step) = (constant(counter.start?)?, constant(counter.step)?);
        (start >= 0 && (0..=i64::from(i32::MAX) - i64::from(last)).contains(&step)).then_some(last)
    }

    fn ceiling_of_input(&self, value: Handle<Expression>) -> Option<u32> {
        match self.input_of(value)? {
            (BuiltIn::LocalInvocationIndex | BuiltIn::SubgroupId, _) => {
                u32::try_from(self.program.shader.invocations() - 1).ok()
            }
            (BuiltIn::LocalInvocationId, axis) => Some(self.size()[axis] - 1),
            _ => None,
        }
    }

    /// The built-in input that the scalar `value` is, or is a component of, with that component.
    pub(super) fn input_of(&self, value: Handle<Expression>) -> Option<(BuiltIn, usize)> {
        self.built_in(value).map(|input| (input, 0)).or_else(|| {
            match self.function.expressions[value] {
                Expression::AccessIndex { base, index } => {
                    Some((self.built_in(base)?, index as usize))
                }
                _ => None,
            }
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
