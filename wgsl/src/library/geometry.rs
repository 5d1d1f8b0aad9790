//! Operations that combine the components of vectors and matrices.

use naga::BinaryOperator::{Add, Divide, LogicalAnd, LogicalOr, Multiply, Subtract};
use naga::{MathFunction as M, UnaryOperator};

use super::{Library, Numeric, Op, Value};

impl Library<'_> {
    /// Applies `op` if it is such an operation.
    pub(super) fn geometry(&mut self, op: Op, args: &[&Value]) -> Option<Value> {
        let ty = args[0].ty;
        Some(match op {
            Op::All | Op::Any => self.formula(op, args, ty.scalar, |library, args| {
                library.fold(if op == Op::All { LogicalAnd } else { LogicalOr }, args[0].parts())
            }),
            Op::Binary(Multiply) => return self.linear_product(args[0], args[1]),
            Op::Math(M::Dot) => self.formula(op, args, ty.scalar, |library, args| {
                library.weighted_sum(&args[0], &args[1])
            }),
            Op::Math(M::Length) if ty.is_scalar() => self.apply(M::Abs, args),
            Op::Math(M::Length) => self.formula(op, args, ty.scalar, |library, args| {
                let square = library.apply(M::Dot, &[&args[0], &args[0]]);
                library.apply(M::Sqrt, &[&square])
            }),
            Op::Math(M::Distance) => {
                let difference = self.apply(Subtract, args);
                self.apply(M::Length, &[&difference])
            }
            Op::Math(M::Normalize) => self.formula(op, args, ty, |library, args| {
                let length = library.apply(M::Length, &[&args[0]]);
                library.apply(Divide, &[&args[0], &length])
            }),
            Op::Math(M::Cross) => self.formula(op, args, ty, Self::cross),
            Op::Math(M::FaceForward) => self.helper(op, args, ty, Self::face_forward),
            Op::Math(M::Reflect) => self.formula(op, args, ty, Self::reflect),
            Op::Math(M::Refract) => self.helper(op, args, ty, Self::refract),
            Op::Math(M::Transpose) => {
                let result = Numeric { rows: ty.columns, columns: ty.rows, ..ty };
                self.formula(op, args, result, |library, args| library.transpose(&args[0], result))
            }
            Op::Math(M::Determinant) => self.formula(op, args, ty.scalar, |library, args| {
                library.determinant(&args[0], &(0..ty.rows).collect::<Vec<_>>())
            }),
            _ => return None,
        })
    }

    /// A matrix times a vector or a matrix, or a vector times a matrix.
    fn linear_product(&mut self, left: &Value, right: &Value) -> Option<Value> {
        let (op, args) = (Op::Binary(Multiply), &[left, right]);
        let (result, each_column) = match (left.ty.is_matrix(), right.ty.is_matrix()) {
            _ if left.ty.is_scalar() || right.ty.is_scalar() => return None,
            (false, false) => return None,
            (true, false) => {
                return Some(self.formula(op, args, left.ty.part(), |library, args| {
                    library.weighted_sum(&args[0], &args[1])
                }));
            }
            (false, true) => (Numeric::vector(left.ty.scalar, right.ty.columns), M::Dot.into()),
            (true, true) => (Numeric { columns: right.ty.columns, ..left.ty }, op),
        };
        Some(self.formula(op, args, result, |library, args| {
            let columns = args[1].parts();
            let parts: Vec<_> = columns
                .iter()
                .map(|column| library.apply(each_column, &[&args[0], column]))
                .collect();
            library.assemble(result, &parts)
        }))
    }

    /// Adds up the parts of `values`, each times its component of `weights`.
    pub(super) fn weighted_sum(&mut self, values: &Value, weights: &Value) -> Value {
        let pairs = values.parts().into_iter().zip(weights.parts());
        let products = pairs.map(|(value, weight)| self.apply(Multiply, &[&value, &weight]));
        let products = products.collect();
        self.fold(Add, products)
    }

    fn cross(&mut self, args: &[Value]) -> Value {
        let (a, b) = (args[0].parts(), args[1].parts());
        let parts = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| {
            let code = format!("{} * {} - {} * {}", a[i].code, b[j].code, a[j].code, b[i].code);
            Value::new(code, a[0].ty)
        });
        self.assemble(args[0].ty, &parts)
    }

    fn face_forward(&mut self, args: &[Value]) -> String {
        let facing = self.apply(M::Dot, &[&args[1], &args[2]]).code;
        let flipped = self.apply(Op::Unary(UnaryOperator::Negate), &[&args[0]]).code;
        format!("return {facing} < 0 ? a : {flipped};")
    }

    fn reflect(&mut self, args: &[Value]) -> Value {
        let dot = self.apply(M::Dot, &[&args[1], &args[0]]);
        let twice = Value::new(format!("2 * {}", dot.code), dot.ty);
        let change = self.apply(Multiply, &[&twice, &args[1]]);
        self.apply(Subtract, &[&args[0], &change])
    }

    fn refract(&mut self, args: &[Value]) -> String {
        let [incident, normal, ratio] = args else { unreachable!("`refract` has three arguments") };
        let scalar = self.numeric(ratio.ty);
        let cosine = self.apply(M::Dot, &[normal, incident]).code;
        let root = self.apply(M::Sqrt, &[&Value::new("k", ratio.ty)]).code;
        let along = self.apply(Multiply, &[ratio, incident]);
        let across = Value::new(format!("c * cosine + {root}"), ratio.ty);
        let across = self.apply(Multiply, &[&across, normal]);
        let refracted = self.apply(Subtract, &[&along, &across]).code;
        let zero =
            self.dialect.struct_value(&incident.ty.name(), &self.zero_braces(Some(incident.ty)));
        format!(
            "{scalar} cosine = {cosine};\n{scalar} k = 1 - c * c * (1 - cosine * cosine);\n\
             return k < 0 ? {zero} : {refracted};"
        )
    }

    fn transpose(&mut self, matrix: &Value, result: Numeric) -> Value {
        let columns = (0..result.columns).map(|row| {
            let parts: Vec<_> = matrix.parts().iter().map(|column| column.part(row)).collect();
            self.assemble(result.part(), &parts)
        });
        let columns: Vec<_> = columns.collect();
        self.assemble(result, &columns)
    }

    /// The determinant of `rows` of the last columns, expanded along the first of those.
    fn determinant(&mut self, matrix: &Value, rows: &[usize]) -> Value {
        let column = matrix.part(matrix.ty.columns - rows.len());
        if let [row] = *rows {
            return column.part(row);
        }
        let mut sum: Option<Value> = None;
        for (position, &row) in rows.iter().enumerate() {
            let others: Vec<_> = rows.iter().copied().filter(|&other| other != row).collect();
            let minor = self.determinant(matrix, &others);
            let term = self.apply(Multiply, &[&column.part(row), &minor]);
            sum = Some(match sum {
                Some(sum) => self.apply([Add, Subtract][position % 2], &[&sum, &term]),
                None => term,
            });
        }
        sum.expect("a matrix has rows")
    }
}
