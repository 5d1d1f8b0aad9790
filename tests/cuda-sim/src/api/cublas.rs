//! cuBLAS's general matrix product.
//!
//! It takes every liberty that the real one may: TF32 wherever that is allowed, partial sums in
//! the output's type unless that is forbidden, and the whole workspace overwritten.

use half::{bf16, f16};

use crate::driver::{Driver, Handle, call};
use crate::ffi::{Array, Out};
use crate::memory::Span;
use crate::queue::Work;
use crate::status::{Code, Outcome, misuse, require};

const NOT_INITIALIZED: Code = 1;
const INVALID_VALUE: Code = 7;
const NOT_SUPPORTED: Code = 15;

const R_32F: u32 = 0;
const R_64F: u32 = 1;
const R_16F: u32 = 2;
const R_16BF: u32 = 14;

const COMPUTE_32F: u32 = 68;
const COMPUTE_64F: u32 = 70;
const COMPUTE_32F_FAST_TF32: u32 = 77;

const TF32_TENSOR_OP_MATH: u32 = 3;
const DISALLOW_REDUCED_PRECISION_REDUCTION: u32 = 16;

/// What a `cublasHandle_t` holds.
#[derive(Clone, Copy)]
pub(crate) struct Blas {
    context: Handle,
    stream: Handle,
    math_mode: u32,
    workspace: Option<(usize, usize)>,
}

/// A batch of matrices whose columns are contiguous.
struct Matrices {
    span: Span,
    kind: u32,
    is_transposed: bool,
    leading: usize,
    stride: usize,
}

pub(crate) struct Product {
    matrices: [Matrices; 3],
    /// The batch, and m, n and k.
    sizes: [usize; 4],
    factors: [f64; 2],
    rounds_to_tf32: bool,
    sums_narrowly: bool,
    workspace: Option<(Span, usize)>,
}

fn size_of_kind(kind: u32) -> usize {
    match kind {
        R_64F => 8,
        R_32F => 4,
        _ => 2,
    }
}

impl Matrices {
    fn address(&self, batch: usize, row: usize, column: usize) -> usize {
        let (row, column) = if self.is_transposed { (column, row) } else { (row, column) };
        self.span.bytes
            + (batch * self.stride + column * self.leading + row) * size_of_kind(self.kind)
    }

    fn get(&self, batch: usize, row: usize, column: usize) -> f64 {
        let at = self.address(batch, row, column);
        // SAFETY: the span was checked against its block, and keeps it alive.
        unsafe {
            match self.kind {
                R_64F => *(at as *const f64),
                R_32F => (*(at as *const f32)).into(),
                R_16F => (*(at as *const f16)).into(),
                _ => (*(at as *const bf16)).into(),
            }
        }
    }

    fn set(&self, batch: usize, row: usize, column: usize, value: f64) {
        let at = self.address(batch, row, column);
        // SAFETY: as in `get`.
        unsafe {
            match self.kind {
                R_64F => *(at as *mut f64) = value,
                R_32F => *(at as *mut f32) = value as f32,
                R_16F => *(at as *mut f16) = f16::from_f64(value),
                _ => *(at as *mut bf16) = bf16::from_f64(value),
            }
        }
    }
}

impl Product {
    pub(crate) fn run(&self) {
        let ([a, b, c], [batches, m, n, k], [alpha, beta]) =
            (&self.matrices, self.sizes, self.factors);
        if let Some((span, len)) = &self.workspace {
            // SAFETY: the span was checked against its block, and keeps it alive.
            unsafe { (span.bytes as *mut u8).write_bytes(0xA5, *len) };
        }
        let input = |value: f64| match self.rounds_to_tf32 {
            true => f32::from_bits((value as f32).to_bits() & !0x1fff).into(),
            false => value,
        };
        for index in 0..batches * m * n {
            let (batch, row, column) = (index / (m * n), index % m, index / m % n);
            let old = if beta == 0.0 { 0.0 } else { beta * c.get(batch, row, column) };
            let mut sum = 0.0;
            for step in 0..k {
                sum += input(a.get(batch, row, step)) * input(b.get(batch, step, column));
                if self.sums_narrowly {
                    c.set(batch, row, column, sum);
                    sum = c.get(batch, row, column);
                }
            }
            c.set(batch, row, column, alpha * sum + old);
        }
    }
}

impl Driver {
    /// A handle may be used only while the context that it was made in is current.
    fn blas(&mut self, handle: Handle) -> Outcome<&mut Blas> {
        let blas = self
            .blas_handles
            .get(&handle)
            .ok_or_else(|| misuse(NOT_INITIALIZED, "no such handle"))?;
        self.require_current(blas.context)?;
        Ok(self.blas_handles.get_mut(&handle).expect("it was there above"))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetProperty(property: u32, value: Out<i32>) -> Code {
    value
        .set(if property == 0 { crate::driver::lock().settings.cublas_version } else { 0 })
        .map_or(INVALID_VALUE, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn cublasCreate_v2(out: Out<Handle>) -> Code {
    call("cublasCreate", format_args!(""), |driver| {
        let (context, handle) = (driver.current()?, driver.new_handle());
        driver
            .blas_handles
            .insert(handle, Blas { context, stream: 0, math_mode: 0, workspace: None });
        out.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasDestroy_v2(handle: Handle) -> Code {
    call("cublasDestroy", format_args!(""), |driver| {
        driver.blas(handle)?;
        driver.blas_handles.remove(&handle);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetMathMode(handle: Handle, mode: u32) -> Code {
    call("cublasSetMathMode", format_args!("mode={mode}"), |driver| {
        driver.blas(handle).map(|blas| blas.math_mode = mode)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetStream_v2(handle: Handle, stream: Handle) -> Code {
    call("cublasSetStream", format_args!("stream={stream}"), |driver| {
        driver.blas(handle).map(|blas| (blas.stream, blas.workspace) = (stream, None))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cublasSetWorkspace_v2(handle: Handle, address: usize, len: usize) -> Code {
    call("cublasSetWorkspace", format_args!("bytes={len}"), |driver| {
        require(address.is_multiple_of(256), INVALID_VALUE, "the workspace is misaligned")?;
        driver.blas(handle).map(|blas| blas.workspace = Some((address, len)))
    })
}

#[unsafe(no_mangle)]
#[rustfmt::skip]
extern "C" fn cublasGemmStridedBatchedEx(
    handle: Handle, a_order: u32, b_order: u32, m: i32, n: i32, k: i32, alpha: Array<u8>,
    a: usize, a_kind: u32, a_leading: i32, a_stride: i64,
    b: usize, b_kind: u32, b_leading: i32, b_stride: i64, beta: Array<u8>,
    c: usize, c_kind: u32, c_leading: i32, c_stride: i64,
    batches: i32, compute: u32, _algorithm: i32,
) -> Code {
    let details = format_args!("m={m}, n={n}, k={k}, batches={batches}, compute={compute}");
    call("cublasGemmStridedBatchedEx", details, |driver| {
        let blas = *driver.blas(handle)?;
        let has_types = match (compute, [a_kind, b_kind, c_kind]) {
            (COMPUTE_32F | COMPUTE_32F_FAST_TF32, [R_32F, R_32F, R_32F]) => true,
            (COMPUTE_32F, [R_16F, R_16F, R_16F | R_32F]) | (COMPUTE_64F, [R_64F, R_64F, R_64F]) => true,
            (COMPUTE_32F, [R_16BF, R_16BF, R_16BF | R_32F]) => driver.settings.architecture >= 80,
            _ => false,
        };
        require(has_types, NOT_SUPPORTED, "these types cannot be combined")?;
        require([batches, m, n, k].iter().all(|&size| size > 0), INVALID_VALUE, "a size is not positive")?;
        let sizes @ [batches, m, n, k] = [batches, m, n, k].map(|size| size as usize);

        let matrices = |address: usize, kind, order, leading: i32, stride: i64, [rows, columns]: [usize; 2]| {
            let (rows, columns) = if order == 0 { (rows, columns) } else { (columns, rows) };
            require(leading >= rows as i32 && stride >= 0, INVALID_VALUE, "a stride is too small")?;
            require(address.is_multiple_of(size_of_kind(kind)), INVALID_VALUE, "a matrix is misaligned")?;
            let (leading, stride) = (leading as usize, stride as usize);
            let len = ((batches - 1) * stride + (columns - 1) * leading + rows) * size_of_kind(kind);
            let span = driver.memory.device_span(blas.context, address, len)?;
            Outcome::Ok(Matrices { span, kind, is_transposed: order != 0, leading, stride })
        };
        let factor = |bytes: &Array<u8>| Outcome::Ok(match compute {
            COMPUTE_64F => f64::from_ne_bytes(bytes.first(8)?.try_into().expect("there are eight")),
            _ => f32::from_ne_bytes(bytes.first(4)?.try_into().expect("there are four")).into(),
        });
        let workspace = |(address, len)| Outcome::Ok((driver.memory.device_span(blas.context, address, len)?, len));
        let allows_tf32 = compute == COMPUTE_32F_FAST_TF32 || blas.math_mode & 15 == TF32_TENSOR_OP_MATH;
        let product = Product {
            matrices: [
                matrices(a, a_kind, a_order, a_leading, a_stride, [m, k])?,
                matrices(b, b_kind, b_order, b_leading, b_stride, [k, n])?,
                matrices(c, c_kind, 0, c_leading, c_stride, [m, n])?,
            ],
            sizes,
            factors: [factor(&alpha)?, factor(&beta)?],
            rounds_to_tf32: a_kind == R_32F && allows_tf32,
            sums_narrowly: size_of_kind(c_kind) == 2 && blas.math_mode & DISALLOW_REDUCED_PRECISION_REDUCTION == 0,
            workspace: blas.workspace.map(workspace).transpose()?,
        };
        driver.enqueue(blas.stream, Work::Product(product.into())).map(drop)
    })
}
