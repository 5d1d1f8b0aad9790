//! Expressions.

use naga::{
    Arena, BinaryOperator, Expression, Handle, MathFunction, RelationalFunction, Scalar, TypeInner,
};

use super::layout::Measure;
use super::number::Number;
use super::place::Place;
use super::{Frame, Lowering, Operand, Value};

impl<'a> Lowering<'a> {
    /// Evaluates an expression at the point that naga chose for it.
    pub(super) fn emit(&mut self, frame: &mut Frame<'a>, expression: Handle<Expression>) {
        let operand = self.evaluate(frame, expression);
        frame.operands.insert(expression, operand);
    }

    pub(super) fn operand(
        &mut self,
        frame: &mut Frame<'a>,
        expression: Handle<Expression>,
    ) -> Operand {
        frame.operands.get(&expression).cloned().unwrap_or_else(|| self.evaluate(frame, expression))
    }

    pub(super) fn value(&mut self, frame: &mut Frame<'a>, expression: Handle<Expression>) -> Value {
        let Operand::Value(value) = self.operand(frame, expression) else {
            unreachable!("it is a pointer")
        };
        value
    }

    pub(super) fn place(&mut self, frame: &mut Frame<'a>, pointer: Handle<Expression>) -> Place {
        let Operand::Pointer(place) = self.operand(frame, pointer) else {
            unreachable!("it is no pointer")
        };
        place
    }

    pub(super) fn pointee(&self, frame: &Frame<'a>, pointer: Handle<Expression>) -> TypeInner {
        let pointee = frame.type_of(self.module, pointer).pointer_base_type().expect("a pointer");
        pointee.inner_with(&self.module.types).clone()
    }

    /// A module-scope expression, which naga has evaluated.
    pub(super) fn constant(&self, expression: Handle<Expression>) -> Value {
        let expressions: &Arena<_> = &self.module.global_expressions;
        match expressions[expression] {
            Expression::Literal(literal) => vec![Number::literal(literal)],
            Expression::Constant(constant) => self.constant(self.module.constants[constant].init),
            Expression::ZeroValue(ty) => self.zero(&self.module.types[ty].inner),
            Expression::Splat { size, value } => self.constant(value).repeat(size as usize),
            Expression::Compose { ref components, .. } => {
                components.iter().flat_map(|&it| self.constant(it)).collect()
            }
            ref other => unreachable!("naga evaluates {other:?} at module scope"),
        }
    }

    fn evaluate(&mut self, frame: &mut Frame<'a>, expression: Handle<Expression>) -> Operand {
        match frame.function.expressions[expression] {
            Expression::FunctionArgument(index) => frame.arguments[index as usize].clone(),
            Expression::LocalVariable(local) => {
                Operand::Pointer(frame.locals[local.index()].clone())
            }
            Expression::GlobalVariable(global) => Operand::Pointer(self.globals[&global].clone()),
            Expression::AccessIndex { base, index } => {
                self.access(frame, expression, base, index.into())
            }
            Expression::Access { base, index } => {
                let index = self.value(frame, index)[0];
                self.access(frame, expression, base, index)
            }
            _ => Operand::Value(self.compute_value(frame, expression)),
        }
    }

    fn access(
        &mut self,
        frame: &mut Frame<'a>,
        result: Handle<Expression>,
        base: Handle<Expression>,
        index: Number,
    ) -> Operand {
        let value = match self.operand(frame, base) {
            Operand::Pointer(place) => {
                return Operand::Pointer(self.part(place, &self.pointee(frame, base), index));
            }
            Operand::Value(value) => value,
        };
        let [whole, part] = [base, result].map(|it| frame.type_of(self.module, it));
        let is_within =
            |index: &u64| self.layout.length(whole).is_none_or(|length| *index < length.into());
        Operand::Value(match index.bits().filter(is_within) {
            Some(index) => {
                let start = self.layout.offset(whole, index as u32, Measure::Numbers) as usize;
                value[start..][..self.layout.size(part, Measure::Numbers) as usize].to_vec()
            }
            None => {
                let place = self.place_of(&value);
                let place = self.part(place, whole, index);
                self.load(&place, part)
            }
        })
    }

    fn compute_value(&mut self, frame: &mut Frame<'a>, expression: Handle<Expression>) -> Value {
        let (module, function) = (self.module, frame.function);
        let ty = frame.type_of(module, expression);
        match function.expressions[expression] {
            Expression::Literal(literal) => vec![Number::literal(literal)],
            Expression::Constant(constant) => self.constant(module.constants[constant].init),
            Expression::ZeroValue(_) => self.zero(ty),
            Expression::Compose { ref components, .. } => {
                components.iter().flat_map(|&it| self.value(frame, it)).collect()
            }
            Expression::Splat { size, value } => self.value(frame, value).repeat(size as usize),
            Expression::Swizzle { size, vector, pattern } => {
                let vector = self.value(frame, vector);
                pattern[..size as usize].iter().map(|&it| vector[it as usize]).collect()
            }
            Expression::Load { pointer } => {
                let place = self.place(frame, pointer);
                self.load(&place, &self.pointee(frame, pointer))
            }
            Expression::ArrayLength(array) => {
                let stride = self.layout.stride(&self.pointee(frame, array), Measure::Bytes);
                vec![Number::word(self.place(frame, array).array_length(stride))]
            }
            Expression::As { expr, target } => {
                self.value(frame, expr).into_iter().map(|it| self.convert(it, target)).collect()
            }
            Expression::Bitcast { expr, .. } => {
                let value = self.value(frame, expr);
                self.bitcast(&value, ty.scalar().expect("it is a scalar or a vector"))
            }
            Expression::Select { condition, accept, reject } => {
                let arguments = [condition, accept, reject].map(|it| self.value(frame, it));
                self.each(&arguments, |this, it| this.select(it[0], it[1], it[2]))
            }
            Expression::Relational { fun, argument } => {
                let op = if fun == RelationalFunction::All {
                    BinaryOperator::And
                } else {
                    BinaryOperator::InclusiveOr
                };
                let value = self.value(frame, argument);
                vec![self.fold(op, &value)]
            }
            Expression::Unary { op, expr } => self.in_f32(frame, &[expr], |this, arguments| {
                this.each(arguments, |this, it| this.unary(op, it[0]))
            }),
            Expression::Binary { op, left, right } => {
                let types = [left, right].map(|it| frame.type_of(module, it));
                self.in_f32(frame, &[left, right], |this, arguments| {
                    let product = (op == BinaryOperator::Multiply)
                        .then(|| this.linear_product(types, arguments));
                    product
                        .flatten()
                        .unwrap_or_else(|| this.pairwise(op, &arguments[0], &arguments[1]))
                })
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let operands: Vec<_> =
                    [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                let first = frame.type_of(module, arg);
                self.in_f32(frame, &operands, |this, arguments| {
                    this.built_in(fun, first, arguments)
                })
            }
            ref other => unreachable!("{other:?} is refused, or set by a statement"),
        }
    }

    fn built_in(
        &mut self,
        function: MathFunction,
        first: &TypeInner,
        arguments: &[Value],
    ) -> Value {
        let whole =
            self.geometry(function, first, arguments).or_else(|| self.packing(function, arguments));
        whole.unwrap_or_else(|| {
            let mut result = self.each(arguments, |this, it| this.math(function, it));
            for &number in &arguments[0] {
                result.extend(self.second_result(function, number));
            }
            result
        })
    }

    /// Computes with `f16` operands in `f32`, and rounds the result.
    fn in_f32(
        &mut self,
        frame: &mut Frame<'a>,
        operands: &[Handle<Expression>],
        work: impl FnOnce(&mut Self, &[Value]) -> Value,
    ) -> Value {
        let arguments: Vec<_> = operands.iter().map(|&it| self.value(frame, it)).collect();
        if arguments[0][0].ty != Scalar::F16 {
            return work(self, &arguments);
        }
        let change = |this: &mut Self, value: Value, from, to| -> Value {
            value
                .into_iter()
                .map(|it| if it.ty == from { this.convert(it, to) } else { it })
                .collect()
        };
        let wide: Vec<_> =
            arguments.into_iter().map(|it| change(self, it, Scalar::F16, Scalar::F32)).collect();
        let result = work(self, &wide);
        change(self, result, Scalar::F32, Scalar::F16)
    }

    /// Applies `work` to each component. A scalar among the arguments stands for all of them.
    pub(super) fn each(
        &mut self,
        arguments: &[impl AsRef<[Number]>],
        mut work: impl FnMut(&mut Self, &[Number]) -> Number,
    ) -> Value {
        let arguments: Vec<_> = arguments.iter().map(AsRef::as_ref).collect();
        let count = arguments.iter().map(|it| it.len()).max().unwrap_or(0);
        let at = |index: usize| arguments.iter().map(|it| it[index % it.len()]).collect::<Vec<_>>();
        (0..count).map(|index| work(self, &at(index))).collect()
    }

    pub(super) fn pairwise(
        &mut self,
        op: BinaryOperator,
        left: &[Number],
        right: &[Number],
    ) -> Value {
        self.each(&[left, right], |this, it| this.binary(op, it[0], it[1]))
    }

    /// Combines numbers from left to right.
    pub(super) fn fold(&mut self, op: BinaryOperator, numbers: &[Number]) -> Number {
        numbers[1..].iter().fold(numbers[0], |left, &right| self.binary(op, left, right))
    }
}
