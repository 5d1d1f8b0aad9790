//! Expressions, and when they get a variable.

use naga::{
    AddressSpace, Expression, Handle, MathFunction, RelationalFunction, Scalar, ScalarKind, Type,
    TypeInner,
};

use super::Body;
use crate::library::{Op, Value};
use crate::syntax::operand;

/// An expression longer than this gets a variable, which keeps lines short and nesting shallow.
const LONGEST_INLINE: usize = 60;

impl Body<'_, '_> {
    /// Evaluates an expression at the point that naga chose for it.
    pub(super) fn emit(&mut self, expression: Handle<Expression>) {
        if self.is_pointer(expression) {
            // A loop may be written twice.
            self.places.remove(&expression);
            let place = self.place(expression);
            self.places.insert(expression, place);
            return;
        }
        let never_changes = self.never_changes(expression);
        let code = self.compute(expression);
        if self.function.named_expressions.contains_key(&expression) {
            self.bind(expression, &code);
        } else if never_changes && !code.contains(' ') {
            self.values.insert(expression, code);
        } else if self.info[expression].ref_count > 1 || self.is_atomic_load(expression) {
            self.bind(expression, &code);
        } else {
            self.values.insert(expression, code);
            self.pending.insert(expression);
        }
    }

    /// Gives an expression a variable that holds `code`.
    pub(super) fn bind(&mut self, expression: Handle<Expression>, code: &str) {
        let name = match self.function.named_expressions.get(&expression) {
            Some(name) => self.names.fresh(Some(name)),
            None => format!("t{}", self.next_number()),
        };
        let ty = self.library.resolved(&self.info[expression].ty);
        self.line(format!("const {ty} {name} = {code};"));
        self.values.insert(expression, name);
    }

    /// The code of an expression, to be written once and before any other statement.
    pub(super) fn value(&mut self, expression: Handle<Expression>) -> String {
        self.pending.remove(&expression);
        match self.values.get(&expression) {
            Some(code) => code.clone(),
            None => self.compute(expression),
        }
    }

    /// The code of an expression, to be written any number of times at any later point.
    pub(super) fn settled(&mut self, expression: Handle<Expression>) -> String {
        if self.pending.contains(&expression) {
            let code = self.value(expression);
            self.bind(expression, &code);
        }
        self.value(expression)
    }

    pub(super) fn settle_pending(&mut self) {
        while let Some(&expression) = self.pending.first() {
            self.settled(expression);
        }
    }

    /// Whether it only selects a part of something that keeps its value.
    fn never_changes(&self, expression: Handle<Expression>) -> bool {
        match self.function.expressions[expression] {
            Expression::AccessIndex { base, .. } => !self.pending.contains(&base),
            Expression::ArrayLength(_) => true,
            // A read-only buffer may overlap one that is written, and so can change.
            Expression::Load { pointer } => {
                self.type_of(pointer).pointer_space() == Some(AddressSpace::Uniform)
            }
            _ => false,
        }
    }

    /// These must keep their order, which C does not promise within one expression.
    fn is_atomic_load(&self, expression: Handle<Expression>) -> bool {
        matches!(self.function.expressions[expression], Expression::Load { pointer }
            if self.type_of(pointer).is_atomic_pointer(&self.module.types))
    }

    /// An operand of another expression.
    fn inner(&mut self, expression: Handle<Expression>) -> String {
        let is_long = self.values.get(&expression).is_some_and(|code| code.len() > LONGEST_INLINE);
        if is_long { self.settled(expression) } else { self.value(expression) }
    }

    fn number(&mut self, expression: Handle<Expression>) -> Value {
        Value::new(self.inner(expression), self.numeric_type(expression))
    }

    pub(super) fn settled_number(&mut self, expression: Handle<Expression>) -> Value {
        Value::new(self.settled(expression), self.numeric_type(expression))
    }

    fn apply(&mut self, op: impl Into<Op>, operands: &[Handle<Expression>]) -> String {
        let values: Vec<_> = operands.iter().map(|&operand| self.number(operand)).collect();
        self.library.apply(op, &values.iter().collect::<Vec<_>>()).code
    }

    fn compute(&mut self, expression: Handle<Expression>) -> String {
        let ty = &self.info[expression].ty;
        match self.function.expressions[expression] {
            Expression::Literal(literal) => self.library.literal(literal),
            Expression::Constant(constant) => self.library.constant(constant),
            Expression::ZeroValue(_) => self.library.zero(ty),
            Expression::FunctionArgument(index) => self.arguments[index as usize].clone(),
            Expression::Compose { ty, ref components } => self.compose(ty, components),
            Expression::Splat { size, value } => {
                let parts = vec![self.settled_number(value); size as usize];
                self.library.assemble(self.numeric_type(expression), &parts).code
            }
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.settled_number(vector);
                let parts = pattern.map(|component| vector.part(component as usize));
                self.library.assemble(self.numeric_type(expression), &parts[..size as usize]).code
            }
            Expression::AccessIndex { base, index } => {
                let code = self.inner(base);
                self.library.part(&code, self.type_of(base), index)
            }
            Expression::Access { base, index } => self.index_value(expression, base, index),
            Expression::Load { pointer } => self.load(pointer, ty),
            Expression::ArrayLength(array) => self.tail_of(array).length.clone(),
            Expression::Unary { op, expr } => self.apply(Op::Unary(op), &[expr]),
            Expression::Binary { op, left, right } => self.apply(op, &[left, right]),
            Expression::Select { condition, accept, reject } => {
                self.apply(Op::Select, &[reject, accept, condition])
            }
            Expression::Relational { fun, argument } => self
                .apply(if fun == RelationalFunction::All { Op::All } else { Op::Any }, &[argument]),
            Expression::Math {
                fun: fun @ (MathFunction::Modf | MathFunction::Frexp), arg, ..
            } => self.split(fun, arg, ty.handle().expect("the result is a struct")),
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let operands: Vec<_> =
                    [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                self.apply(fun, &operands)
            }
            Expression::As { expr, target } => self.apply(Op::Convert(target), &[expr]),
            Expression::Bitcast { expr, .. } => {
                let value = self.number(expr);
                self.library.bitcast(&value, self.numeric_type(expression)).code
            }
            ref other => unreachable!("{other:?} is refused, or set by a statement"),
        }
    }

    fn compose(&mut self, ty: Handle<Type>, components: &[Handle<Expression>]) -> String {
        let is_vector = |ty: &TypeInner| matches!(ty, TypeInner::Vector { .. });
        let mut parts = Vec::new();
        for &component in components {
            if is_vector(&self.module.types[ty].inner) && is_vector(self.type_of(component)) {
                parts.extend(self.settled_number(component).parts().into_iter().map(|p| p.code));
            } else {
                parts.push(self.inner(component));
            }
        }
        self.struct_value(ty, parts)
    }

    pub(super) fn struct_value(&mut self, ty: Handle<Type>, parts: Vec<String>) -> String {
        let name = self.library.ty(ty);
        self.library.dialect.struct_value(&name, &self.library.braces(ty, parts))
    }

    /// `modf` and `frexp`, which give a struct of two members.
    fn split(&mut self, fun: MathFunction, arg: Handle<Expression>, ty: Handle<Type>) -> String {
        let value = self.settled_number(arg);
        let fract = self.library.apply(fun, &[&value]);
        let second = match fun {
            MathFunction::Modf => self.library.apply(MathFunction::Trunc, &[&value]),
            _ => {
                // naga makes the exponent as wide as the number.
                let integer = Scalar { kind: ScalarKind::Sint, ..value.ty.scalar };
                let exponent = self.library.apply(Op::Exponent, &[&value]);
                self.library.apply(Op::Convert(integer), &[&exponent])
            }
        };
        self.struct_value(ty, vec![fract.code, second.code])
    }

    /// Indexes a value, as opposed to memory.
    fn index_value(
        &mut self,
        access: Handle<Expression>,
        base: Handle<Expression>,
        index: Handle<Expression>,
    ) -> String {
        let (ty, zero) = (self.type_of(base), self.library.zero(&self.info[access].ty));
        let (index, check) = self.checked_index(access, index, base, ty);
        if let TypeInner::Vector { .. } = ty {
            let parts = self.settled_number(base).parts().into_iter().enumerate();
            let choices = parts.map(|(n, part)| format!("{index} == {n}u ? {} : ", part.code));
            return choices.collect::<String>() + &zero;
        }
        let code = self.settled(base);
        let element = self.library.index(&code, ty, &index);
        check.map_or(element.clone(), |check| format!("{check} ? {} : {zero}", operand(&element)))
    }
}
