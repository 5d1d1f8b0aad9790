//! A matmul in the terms of BLAS, for vendors who have such a library.

use crate::{Activation, Call, Element, Layout, Matmul, Operator, Support};

/// A batch of products `y = alpha * a @ b`, in which `a` is `m` by `k` and `b` is `k` by `n`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are BLAS's")]
pub struct Gemm {
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub alpha: f64,
    pub allow_tf32: bool,
    pub a: Matrix,
    pub b: Matrix,
    pub y: Matrix,
}

/// One operand of a [`Gemm`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Matrix {
    /// The type of its elements.
    pub element: Element,
    /// Its columns are contiguous, and not its rows.
    pub column_major: bool,
    /// The elements from the start of one contiguous line to the next. It is at least their length.
    pub leading: usize,
    /// The elements from one matrix of the batch to the next, which may be 0.
    pub batch_stride: usize,
}

impl Gemm {
    /// The element types of `a`, `b` and `y`.
    pub fn elements(&self) -> [Element; 3] {
        [self.a.element, self.b.element, self.y.element]
    }

    /// `None` unless `call` is a matmul of two inputs, with no activation, that BLAS's strides can
    /// describe. If a vendor takes only such calls, polydev adds a bias and an activation afterwards.
    pub fn of(call: &Call<'_>) -> Option<Self> {
        let (Matmul { alpha, allow_tf32, .. }, [a, b, y]) = bare(call)?;
        let (batches, &[m, n]) = y.shape().split_last_chunk()?;
        let (batch, k) = (batches.iter().product(), *a.shape().last()?);
        let [a, b, y] = [a, b, y].map(|layout| Matrix::of(layout, batches));
        Some(Self { batch, m, n, k, alpha, allow_tf32, a: a?, b: b?, y: y? })
    }

    /// The answer of a library that takes the products for which `takes` holds, on the terms `support`.
    ///
    /// For another product of floats, with at least `least` rows and columns to pay for the copies,
    /// it asks for dense operands, or else for `f32`.
    #[doc(hidden)]
    pub fn answer(
        call: &Call<'_>,
        least: usize,
        mut support: Support,
        takes: impl Fn(&Self) -> bool,
    ) -> Option<Support> {
        let gemm = Self::of(call);
        if gemm.as_ref().is_some_and(takes) {
            return Some(support);
        }
        let (_, [a, b, y]) = bare(call)?;
        let fits_f32 = |it: &&Layout| {
            it.element() != Element::F64 && (it.element().is_float() || it.element().is_quantised())
        };
        let is_large = y.shape().iter().rev().take(2).all(|&size| size >= least);
        let all = [a, b, y];
        support.dense = gemm.is_none() && !all.iter().all(|it| it.is_dense());
        let has_other_type = all.iter().any(|it| it.element() != Element::F32);
        support.element =
            (gemm.is_some() && has_other_type && all.iter().all(fits_f32)).then_some(Element::F32);
        (is_large && (support.dense || support.element.is_some())).then_some(support)
    }

    /// The same work with a column-major `y`. If it says `true`, it computes the transposed product,
    /// so its `a` is the call's second input and its `b` the first.
    pub fn with_column_major_output(self) -> (Self, bool) {
        if self.y.column_major {
            return (self, false);
        }
        let [a, b, y] =
            [self.b, self.a, self.y].map(|it| Matrix { column_major: !it.column_major, ..it });
        (Self { m: self.n, n: self.m, a, b, y, ..self }, true)
    }
}

/// The parts of a matmul that has no bias, choices or activation.
fn bare<'a>(call: &Call<'a>) -> Option<(Matmul, [&'a Layout; 3])> {
    match (call.operator, call.inputs, call.outputs) {
        (Operator::Matmul(it), [Some(a), Some(b)], [Some(y)])
            if it.activation == Activation::None =>
        {
            Some((it, [a, b, y]))
        }
        _ => None,
    }
}

impl Matrix {
    fn of(layout: &Layout, batches: &[usize]) -> Option<Self> {
        let (&[rows, columns], (outer, &[down, across])) =
            (layout.shape().last_chunk()?, layout.strides().split_last_chunk()?);
        let leading = |(length, step): (usize, usize), (lines, gap): (usize, usize)| {
            let gap = if lines == 1 { length } else { gap };
            ((length == 1 || step == 1) && gap >= length).then_some(gap)
        };
        let by_rows = leading((columns, across), (rows, down));
        let leading = by_rows.or(leading((rows, down), (columns, across)))?;

        let axes = batches.iter().zip(outer).rev().filter(|&(&size, _)| size > 1);
        let (mut batch_stride, mut inner) = (None, 1);
        for (size, &stride) in axes {
            if *batch_stride.get_or_insert(stride) * inner != stride {
                return None;
            }
            inner *= size;
        }
        let (element, batch_stride) = (layout.element(), batch_stride.unwrap_or(0));
        Some(Self { element, column_major: by_rows.is_none(), leading, batch_stride })
    }
}
