//! The dialect's own vector types, and OpenCL's operations on them.

use naga::{BinaryOperator as B, MathFunction as M, Scalar, ScalarKind, UnaryOperator};

use super::scalars::{c_name, symbol};
use super::{Library, Numeric, Op, Value};
use crate::Dialect;
use crate::syntax::operand;

impl Library<'_> {
    /// The dialect's name for a vector that it lays out as WGSL does.
    pub(super) fn own_vector(&self, ty: Numeric) -> Option<String> {
        let stem = match ty.scalar {
            _ if ty.is_matrix() || !matches!(ty.rows, 2 | 4) => return None,
            // CUDA 13 deprecates these.
            Scalar { width: 8, .. } if ty.rows == 4 && self.dialect == Dialect::CudaC => {
                return None;
            }
            Scalar::F32 => "float",
            Scalar::F64 => "double",
            Scalar::I32 => "int",
            Scalar::U32 => "uint",
            Scalar::F16 => "ushort",
            Scalar::I64 => self.dialect.pick("longlong", "long"),
            Scalar::U64 => self.dialect.pick("ulonglong", "ulong"),
            _ => return None,
        };
        Some(format!("{stem}{}", ty.rows))
    }

    /// Whether it has operators, and is written in parentheses and not braces.
    pub(super) fn is_opencl_vector(&self, ty: Numeric) -> bool {
        self.dialect == Dialect::OpenClC && self.own_vector(ty).is_some()
    }

    /// Applies `op` to whole vectors, if OpenCL means the same by it as WGSL.
    pub(super) fn on_vectors(&mut self, op: Op, args: &[&Value]) -> Option<Value> {
        let ty = args.iter().map(|arg| arg.ty).find(|ty| !ty.is_scalar())?;
        let is_like = |arg: &&Value| arg.ty == ty || arg.ty == ty.scalar.into();
        if !self.is_opencl_vector(ty) || !args.iter().all(is_like) {
            return None;
        }
        let codes: Vec<_> = args.iter().map(|arg| operand(&arg.code)).collect();
        let call = |name: &str| format!("{name}({})", codes.join(", "));
        let is_all_vectors = args.iter().all(|arg| arg.ty == ty);
        let code = match (op, ty.scalar.kind) {
            (Op::Convert(to), _) => return self.convert_vector(args[0], to),
            (
                Op::Binary(op @ (B::Add | B::Subtract | B::Multiply)),
                ScalarKind::Float | ScalarKind::Uint,
            )
            | (Op::Binary(op @ B::Divide), ScalarKind::Float)
            | (
                Op::Binary(
                    op @ (B::And | B::InclusiveOr | B::ExclusiveOr | B::ShiftLeft | B::ShiftRight),
                ),
                _,
            ) => {
                format!("{} {} {}", codes[0], symbol(op, ty.scalar), codes[1])
            }
            (Op::Unary(UnaryOperator::Negate), ScalarKind::Float) => format!("-{}", codes[0]),
            (Op::Math(M::Dot), ScalarKind::Float) => {
                return Some(Value::new(call("dot"), ty.scalar));
            }
            (
                Op::Math(
                    function @ (M::Abs
                    | M::Min
                    | M::Max
                    | M::Fma
                    | M::Sqrt
                    | M::InverseSqrt
                    | M::Floor
                    | M::Ceil
                    | M::Round
                    | M::Trunc
                    | M::Exp
                    | M::Exp2
                    | M::Log
                    | M::Log2
                    | M::Pow
                    | M::Sin
                    | M::Cos
                    | M::Tanh),
                ),
                ScalarKind::Float,
            ) if is_all_vectors => call(&c_name(function)),
            _ => return None,
        };
        Some(Value::new(code, ty))
    }

    fn convert_vector(&mut self, value: &Value, to: Scalar) -> Option<Value> {
        use ScalarKind::{Sint, Uint};

        let (result, rows) = (value.ty.with(to), value.ty.rows);
        let body = match (value.ty.scalar, to) {
            (Scalar::F16, Scalar::F32) => format!("return vload_half{rows}(0, (const half*)&a);"),
            (Scalar::F32, Scalar::F16) => {
                format!(
                    "{} bits;\nvstore_half{rows}_rte(a, 0, (half*)&bits);\nreturn bits;",
                    self.numeric(result)
                )
            }
            (Scalar { kind: Sint | Uint, .. }, Scalar::F32) => {
                format!("return convert_float{rows}(a);")
            }
            _ => return None,
        };
        Some(self.helper(Op::Convert(to), &[value], result, |_, _| body))
    }
}
