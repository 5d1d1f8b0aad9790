//! Operations that combine the components of vectors and matrices.

use naga::BinaryOperator::{Add, Divide, Less, Multiply, Subtract};
use naga::{MathFunction as M, TypeInner, UnaryOperator};

use super::number::Number;
use super::{Lowering, Value};

/// The numbers of a matrix with `rows` rows, a row after another.
fn transposed(matrix: &[Number], rows: usize) -> Value {
    (0..rows).flat_map(|row| matrix[row..].iter().step_by(rows).copied()).collect()
}

impl Lowering<'_> {
    /// Applies `function` if it is such an operation.
    pub(super) fn geometry(
        &mut self,
        function: M,
        first: &TypeInner,
        arguments: &[Value],
    ) -> Option<Value> {
        let a = &arguments[0][..];
        let rows = if let TypeInner::Matrix { rows, .. } = *first { rows as usize } else { 1 };
        Some(match (function, &arguments[1..]) {
            (M::Dot, [b]) => vec![self.dot(a, b)],
            (M::Length, _) => vec![self.length(a)],
            (M::Distance, [b]) => {
                let difference = self.pairwise(Subtract, a, b);
                vec![self.length(&difference)]
            }
            (M::Normalize, _) => {
                let length = self.length(a);
                self.pairwise(Divide, a, &[length])
            }
            (M::Cross, [b]) => {
                let ahead = self.pairwise(Multiply, &[a[1], a[2], a[0]], &[b[2], b[0], b[1]]);
                let behind = self.pairwise(Multiply, &[a[2], a[0], a[1]], &[b[1], b[2], b[0]]);
                self.pairwise(Subtract, &ahead, &behind)
            }
            (M::FaceForward, [b, c]) => {
                let facing = self.dot(b, c);
                let is_kept = self.is_negative(facing);
                self.each(&[a], |this, it| {
                    let flipped = this.unary(UnaryOperator::Negate, it[0]);
                    this.select(is_kept, it[0], flipped)
                })
            }
            (M::Reflect, [normal]) => {
                let dot = self.dot(normal, a);
                let twice = self.binary(Add, dot, dot);
                let change = self.pairwise(Multiply, &[twice], normal);
                self.pairwise(Subtract, a, &change)
            }
            (M::Refract, [normal, ratio]) => self.refract(a, normal, ratio[0]),
            (M::Transpose, _) => transposed(a, rows),
            (M::Determinant, _) => vec![self.determinant(a, rows, &(0..rows).collect::<Vec<_>>())],
            _ => return None,
        })
    }

    /// A matrix times a vector or a matrix, or a vector times a matrix.
    pub(super) fn linear_product(
        &mut self,
        types: [&TypeInner; 2],
        arguments: &[Value],
    ) -> Option<Value> {
        use TypeInner::{Matrix, Vector};
        let rows = match types {
            [&Matrix { rows, .. }, Matrix { .. } | Vector { .. }] => rows as usize,
            [Vector { .. }, Matrix { .. }] => 1,
            _ => return None,
        };
        let (left, depth) = (transposed(&arguments[0], rows), arguments[0].len() / rows);
        let pairs = arguments[1]
            .chunks(depth)
            .flat_map(|column| left.chunks(depth).map(move |row| (row, column)));
        Some(pairs.map(|(row, column)| self.dot(row, column)).collect())
    }

    pub(super) fn dot(&mut self, a: &[Number], b: &[Number]) -> Number {
        let products = self.pairwise(Multiply, a, b);
        self.fold(Add, &products)
    }

    fn length(&mut self, a: &[Number]) -> Number {
        if a.len() == 1 {
            return self.math(M::Abs, a);
        }
        let square = self.dot(a, a);
        self.math(M::Sqrt, &[square])
    }

    fn is_negative(&mut self, a: Number) -> Number {
        self.binary(Less, a, Number::constant(a.ty, 0))
    }

    fn refract(&mut self, incident: &[Number], normal: &[Number], ratio: Number) -> Value {
        let (cosine, one) = (self.dot(normal, incident), Number::float(ratio.ty, 1.0));
        let square = self.binary(Multiply, cosine, cosine);
        let sine_squared = self.binary(Subtract, one, square);
        let bent = self.fold(Multiply, &[ratio, ratio, sine_squared]);
        let k = self.binary(Subtract, one, bent);
        let (root, is_reflected) = (self.math(M::Sqrt, &[k]), self.is_negative(k));
        let across = self.dot(&[ratio, root], &[cosine, one]);
        let along = self.pairwise(Multiply, &[ratio], incident);
        let across = self.pairwise(Multiply, &[across], normal);
        let refracted = self.pairwise(Subtract, &along, &across);
        self.each(&[refracted], |this, it| {
            this.select(is_reflected, Number::constant(ratio.ty, 0), it[0])
        })
    }

    /// The determinant of `rows` of the last columns, expanded along the first of those.
    fn determinant(&mut self, matrix: &[Number], side: usize, rows: &[usize]) -> Number {
        let column = &matrix[(side - rows.len()) * side..];
        if let [row] = *rows {
            return column[row];
        }
        let mut sum = Number::constant(matrix[0].ty, 0);
        for (&row, op) in rows.iter().zip([Add, Subtract].into_iter().cycle()) {
            let others: Vec<_> = rows.iter().copied().filter(|&other| other != row).collect();
            let minor = self.determinant(matrix, side, &others);
            let term = self.binary(Multiply, column[row], minor);
            sum = self.binary(op, sum, term);
        }
        sum
    }
}
