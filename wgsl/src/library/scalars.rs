//! Operations on scalars, defined wherever WGSL defines them and C does not.

use naga::proc::min_max_float_representable_by;
use naga::{BinaryOperator as B, Literal, MathFunction as M, Scalar, ScalarKind, UnaryOperator};

use super::{Library, Op, Value};
use crate::syntax::operand;

/// How an operation is written.
pub(super) enum Rule {
    /// In place, where C means the same as WGSL.
    Inline(String),
    /// As a helper that returns this expression of its parameters `a` to `d`.
    Returns(String),
    /// As a helper with these statements.
    Body(String),
}

impl Library<'_> {
    pub(super) fn on_scalars(&mut self, op: Op, args: &[&Value], result: Scalar) -> Value {
        let scalar = args[0].ty.scalar;
        let codes: Vec<_> = args.iter().map(|arg| operand(&arg.code)).collect();
        let rule = match op {
            Op::Unary(op) => self.unary(op, scalar, &codes[0]),
            Op::Binary(op) => self.binary(op, scalar, &codes[0], &codes[1]),
            Op::Select => Rule::Inline(format!("{} ? {} : {}", codes[2], codes[1], codes[0])),
            Op::Convert(to) => self.conversion(args[0], to),
            Op::Exponent => {
                let frexp = self.c_math("frexp", scalar);
                Rule::Body(format!("int exponent;\n{frexp}(a, &exponent);\nreturn exponent;"))
            }
            Op::Math(function) if scalar.kind == ScalarKind::Float => self.real(function, args),
            Op::Math(function) => self.integer(function, scalar),
            Op::All | Op::Any => unreachable!("{op:?} of a scalar is that scalar"),
        };
        match rule {
            Rule::Inline(code) => Value::new(code, result),
            Rule::Returns(code) => self.helper(op, args, result, |_, _| format!("return {code};")),
            Rule::Body(body) => self.helper(op, args, result, |_, _| body),
        }
    }

    fn unary(&mut self, op: UnaryOperator, scalar: Scalar, a: &str) -> Rule {
        match op {
            UnaryOperator::Negate if scalar.kind == ScalarKind::Sint => {
                Rule::Returns(format!("({})-({})a", self.numeric(scalar), self.unsigned(scalar)))
            }
            UnaryOperator::Negate => Rule::Inline(format!("-{a}")),
            UnaryOperator::LogicalNot => Rule::Inline(format!("!{a}")),
            UnaryOperator::BitwiseNot => Rule::Inline(format!("~{a}")),
        }
    }

    fn binary(&mut self, op: B, scalar: Scalar, a: &str, b: &str) -> Rule {
        use ScalarKind::{Bool, Float, Sint, Uint};
        let (sign, ty, bits) = (symbol(op, scalar), self.numeric(scalar), 8 * scalar.width);
        let literal = b.trim_end_matches(['u', 'U', 'L']).parse::<u64>().ok();
        let plain = Rule::Inline(format!("{a} {sign} {b}"));
        match (op, scalar.kind) {
            (B::Modulo, Float) => {
                Rule::Returns(format!("a - b * {}(a / b)", self.c_math("trunc", scalar)))
            }
            (_, Float | Bool) => plain,
            (B::Add | B::Subtract | B::Multiply, Sint) => {
                Rule::Returns(format!("({ty})(({0})a {sign} ({0})b)", self.unsigned(scalar)))
            }
            (B::Divide | B::Modulo, _) if literal.is_some_and(|b| b > 0) => plain,
            // Dividing by one gives what WGSL asks for: the dividend, and no remainder.
            (B::Divide | B::Modulo, Uint) => Rule::Returns(format!("a {sign} (b == 0 ? 1 : b)")),
            (B::Divide | B::Modulo, _) => {
                let min = if bits == 32 { Literal::I32(i32::MIN) } else { Literal::I64(i64::MIN) };
                let min = self.literal(min);
                Rule::Returns(format!("a {sign} (b == 0 || (a == {min} && b == -1) ? 1 : b)"))
            }
            (B::ShiftLeft, Sint) => {
                Rule::Returns(format!("({ty})(({})a << (b % {bits}u))", self.unsigned(scalar)))
            }
            (B::ShiftLeft | B::ShiftRight, _) if literal.is_none_or(|b| b >= bits.into()) => {
                Rule::Inline(format!("{a} {sign} ({b} % {bits}u)"))
            }
            _ => plain,
        }
    }

    fn conversion(&mut self, value: &Value, to: Scalar) -> Rule {
        use ScalarKind::{Bool, Float, Sint, Uint};
        let (from, ty, a) = (value.ty.scalar, self.numeric(to), operand(&value.code));
        match (from, to) {
            (Scalar::F16, Scalar::F32) => Rule::Body(self.dialect.pick(WIDEN_CUDA, WIDEN).into()),
            (Scalar::F32, Scalar::F16) => Rule::Body(self.dialect.pick(NARROW_CUDA, NARROW).into()),
            _ if from.kind == Float && matches!(to.kind, Sint | Uint) => self.saturating(from, to),
            (Scalar::F16, _) | (_, Scalar::F16) => {
                let wide = self.convert(value, Scalar::F32);
                Rule::Inline(self.convert(&wide, to).code)
            }
            _ if to.kind == Bool => Rule::Inline(format!("{a} != 0")),
            _ => Rule::Inline(format!("({ty}){a}")),
        }
    }

    /// WGSL clamps to the integers that both types hold exactly. NaN gives zero here.
    fn saturating(&mut self, from: Scalar, to: Scalar) -> Rule {
        let wide = if from == Scalar::F16 { Scalar::F32 } else { from };
        let (low, high) = min_max_float_representable_by(from, to);
        let [a, low, high] = ["a".to_owned(), self.literal(low), self.literal(high)]
            .map(|code| self.convert(&Value::new(code, from), wide));
        let clamped = self.apply(M::Clamp, &[&a, &low, &high]).code;
        Rule::Returns(format!("{0} == {0} ? ({1}){clamped} : 0", a.code, self.numeric(to)))
    }

    fn real(&mut self, function: M, args: &[&Value]) -> Rule {
        let scalar = args[0].ty.scalar;
        let [zero, one] = [0.0, 1.0].map(|value| self.float(value, scalar).code);
        let [min, max, floor, trunc, frexp] =
            ["fmin", "fmax", "floor", "trunc", "frexp"].map(|name| self.c_math(name, scalar));
        let degree = std::f64::consts::PI / 180.0;
        match function {
            M::Clamp => Rule::Returns(format!("{min}({max}(a, b), c)")),
            M::Saturate => Rule::Returns(format!("{min}({max}(a, {zero}), {one})")),
            M::Radians => Rule::Returns(format!("a * {}", self.float(degree, scalar).code)),
            M::Degrees => Rule::Returns(format!("a * {}", self.float(1.0 / degree, scalar).code)),
            M::Fract => Rule::Returns(format!("a - {floor}(a)")),
            M::Modf => Rule::Returns(format!("a - {trunc}(a)")),
            M::Frexp => Rule::Body(format!("int exponent;\nreturn {frexp}(a, &exponent);")),
            M::Sign => Rule::Returns(format!("a > 0 ? {one} : a < 0 ? -{one} : {zero}")),
            M::Mix => Rule::Returns("a * (1 - c) + b * c".into()),
            M::Step => Rule::Returns(format!("a <= b ? {one} : {zero}")),
            M::SmoothStep => Rule::Body(format!(
                "c = {min}({max}((c - a) / (b - a), {zero}), {one});\nreturn c * c * (3 - 2 * c);"
            )),
            M::QuantizeToF16 => {
                let narrow = self.convert(args[0], Scalar::F16);
                Rule::Inline(self.convert(&narrow, Scalar::F32).code)
            }
            _ => {
                let codes: Vec<_> = args.iter().map(|arg| arg.code.as_str()).collect();
                let name = self.c_math(&c_name(function), scalar);
                Rule::Inline(format!("{name}({})", codes.join(", ")))
            }
        }
    }

    /// The name of C's math function for `scalar`. OpenCL overloads one name.
    fn c_math(&self, name: &str, scalar: Scalar) -> String {
        format!("{name}{}", if scalar == Scalar::F32 { self.dialect.pick("f", "") } else { "" })
    }
}

/// The function of C that does the same.
pub(super) fn c_name(function: M) -> String {
    match function {
        M::Abs => "fabs".into(),
        M::Min => "fmin".into(),
        M::Max => "fmax".into(),
        // WGSL rounds halves to even.
        M::Round => "rint".into(),
        M::InverseSqrt => "rsqrt".into(),
        _ => format!("{function:?}").to_lowercase(),
    }
}

pub(super) fn symbol(op: B, scalar: Scalar) -> &'static str {
    // The bitwise operators would turn a `bool` into an `int`.
    let is_bool = scalar == Scalar::BOOL;
    match op {
        B::And if is_bool => "&&",
        B::InclusiveOr if is_bool => "||",
        B::ExclusiveOr if is_bool => "!=",
        B::Add => "+",
        B::Subtract => "-",
        B::Multiply => "*",
        B::Divide => "/",
        B::Modulo => "%",
        B::Equal => "==",
        B::NotEqual => "!=",
        B::Less => "<",
        B::LessEqual => "<=",
        B::Greater => ">",
        B::GreaterEqual => ">=",
        B::And => "&",
        B::ExclusiveOr => "^",
        B::InclusiveOr => "|",
        B::LogicalAnd => "&&",
        B::LogicalOr => "||",
        B::ShiftLeft => "<<",
        B::ShiftRight => ">>",
    }
}

// Loading and storing halves is part of core OpenCL; only arithmetic on them is an extension.
const WIDEN: &str = "return vload_half(0, (const half*)&a);";
const NARROW: &str = "f16 bits;\nvstore_half_rte(a, 0, (half*)&bits);\nreturn bits;";

const WIDEN_CUDA: &str = r#"#ifdef __CUDA_ARCH__
f32 wide;
asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(a));
return wide;
#else
union { f16 bits; _Float16 value; } narrow = {a};
return (f32)narrow.value;
#endif"#;
const NARROW_CUDA: &str = r#"#ifdef __CUDA_ARCH__
f16 bits;
asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(a));
return bits;
#else
union { _Float16 value; f16 bits; } narrow = {(_Float16)a};
return narrow.bits;
#endif"#;
