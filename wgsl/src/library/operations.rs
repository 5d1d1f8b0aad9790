//! Operators and built-in functions: reduces each to operations on scalars other than `f16`.

use naga::{BinaryOperator, MathFunction, Scalar, UnaryOperator};

use super::{Library, Numeric, Value};

/// The names of a helper's parameters.
const PARAMETERS: [&str; 4] = ["a", "b", "c", "d"];

/// A pure operation on numeric values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Op {
    Unary(UnaryOperator),
    Binary(BinaryOperator),
    /// `Modf` and `Frexp` give only their `fract` member.
    Math(MathFunction),
    /// The `exp` member of `frexp`.
    Exponent,
    /// The arguments are in WGSL's order: if false, if true, condition.
    Select,
    All,
    Any,
    Convert(Scalar),
}

impl From<BinaryOperator> for Op {
    fn from(op: BinaryOperator) -> Self {
        Self::Binary(op)
    }
}

impl From<MathFunction> for Op {
    fn from(function: MathFunction) -> Self {
        Self::Math(function)
    }
}

impl Op {
    /// The first part of a helper's name, such as `count_one_bits`.
    fn name(self) -> String {
        let camel_case = match self {
            Self::Unary(op) => format!("{op:?}"),
            Self::Binary(op) => format!("{op:?}"),
            Self::Math(function) => format!("{function:?}"),
            Self::Convert(to) => return format!("{}_from", Numeric::from(to).name()),
            _ => format!("{self:?}"),
        };
        let mut name = String::new();
        for c in camel_case.chars() {
            if c.is_ascii_uppercase() && !name.is_empty() {
                name.push('_');
            }
            name.push(c.to_ascii_lowercase());
        }
        name
    }

    /// The scalar that it gives, where it works on each component by itself.
    fn result(self, first: Scalar) -> Scalar {
        use BinaryOperator::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
        match self {
            Self::Binary(Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual) => {
                Scalar::BOOL
            }
            Self::Exponent => Scalar::I32,
            Self::Convert(to) => to,
            _ => first,
        }
    }
}

impl Library<'_> {
    /// Applies `op`. The code of each argument appears at most once in the result.
    pub(crate) fn apply(&mut self, op: impl Into<Op>, args: &[&Value]) -> Value {
        let op = op.into();
        let first = args[0];
        match op {
            Op::Convert(to) if to == first.ty.scalar => return first.clone(),
            Op::All | Op::Any if first.ty.is_scalar() => return first.clone(),
            Op::Convert(_) | Op::Select => {}
            _ if first.ty.scalar == Scalar::F16 => return self.in_f32(op, args),
            _ => {}
        }
        let whole = self.on_vectors(op, args).or_else(|| self.geometry(op, args));
        if let Some(value) = whole.or_else(|| self.packing(op, args)) {
            return value;
        }

        let shape = args.iter().map(|arg| arg.ty).find(|ty| !ty.is_scalar()).unwrap_or(first.ty);
        let result = shape.with(op.result(first.ty.scalar));
        if result.is_scalar() {
            return self.on_scalars(op, args, result.scalar);
        }
        self.formula(op, args, result, |library, args| {
            let parts = (0..result.parts()).map(|index| {
                let parts: Vec<_> = args.iter().map(|arg| arg.part(index)).collect();
                library.apply(op, &parts.iter().collect::<Vec<_>>())
            });
            let parts: Vec<_> = parts.collect();
            library.assemble(result, &parts)
        })
    }

    pub(super) fn convert(&mut self, value: &Value, to: Scalar) -> Value {
        self.apply(Op::Convert(to), &[value])
    }

    /// Combines `values` from left to right.
    pub(super) fn fold(&mut self, op: BinaryOperator, values: Vec<Value>) -> Value {
        let folded = values.into_iter().reduce(|left, right| self.apply(op, &[&left, &right]));
        folded.expect("a vector has components")
    }

    /// The same bits as another type of the same size.
    pub(crate) fn bitcast(&mut self, value: &Value, to: Numeric) -> Value {
        if value.ty == to {
            return value.clone();
        }
        let (from_name, to_name) = (self.numeric(value.ty), self.numeric(to));
        self.call(&format!("{to_name}_from_bits_of"), &[value], to, |_, _| {
            format!("union {{ {from_name} from; {to_name} to; }} bits = {{a}};\nreturn bits.to;")
        })
    }

    /// Calls the helper for `op`, whose statements `body` gives from its parameters.
    pub(super) fn helper(
        &mut self,
        op: Op,
        args: &[&Value],
        result: impl Into<Numeric>,
        body: impl FnOnce(&mut Self, &[Value]) -> String,
    ) -> Value {
        self.call(&op.name(), args, result.into(), body)
    }

    /// The same for a helper that is one expression.
    pub(super) fn formula(
        &mut self,
        op: Op,
        args: &[&Value],
        result: impl Into<Numeric>,
        value: impl FnOnce(&mut Self, &[Value]) -> Value,
    ) -> Value {
        self.helper(op, args, result, |library, args| {
            format!("return {};", value(library, args).code)
        })
    }

    fn call(
        &mut self,
        stem: &str,
        args: &[&Value],
        result: Numeric,
        body: impl FnOnce(&mut Self, &[Value]) -> String,
    ) -> Value {
        let types: Vec<_> = args.iter().map(|arg| self.numeric(arg.ty)).collect();
        let mut distinct = types.clone();
        distinct.dedup();
        let result_name = self.numeric(result);
        let name =
            self.function(format!("{stem}_{}", distinct.join("_")), &result_name, |library| {
                let values: Vec<_> = args
                    .iter()
                    .zip(PARAMETERS)
                    .map(|(arg, name)| Value::new(name, arg.ty))
                    .collect();
                let parameters: Vec<_> =
                    types.iter().zip(PARAMETERS).map(|(ty, name)| format!("{ty} {name}")).collect();
                (parameters.join(", "), body(library, &values))
            });
        let codes: Vec<_> = args.iter().map(|arg| arg.code.as_str()).collect();
        Value::new(format!("{name}({})", codes.join(", ")), result)
    }

    /// Computes with `f16` values in `f32`, and rounds the result.
    fn in_f32(&mut self, op: Op, args: &[&Value]) -> Value {
        let widened = args.iter().map(|&arg| match arg.ty.scalar {
            Scalar::F16 => self.convert(arg, Scalar::F32),
            _ => arg.clone(),
        });
        let widened: Vec<_> = widened.collect();
        let result = self.apply(op, &widened.iter().collect::<Vec<_>>());
        if result.ty.scalar == Scalar::F32 { self.convert(&result, Scalar::F16) } else { result }
    }
}
