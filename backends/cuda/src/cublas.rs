//! Matmul by cuBLAS, which comes with the toolkit and not with the driver.

use std::ffi::{c_int, c_longlong, c_void};
use std::ptr::{from_ref, null_mut, without_provenance_mut};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::cublas::sys::{self, *};
use polydev_core::vendor::opset::{Element, Gemm, Matrix};
use polydev_core::vendor::{
    Call, DeviceError, DeviceErrorKind, DeviceResult, Operation, Region, Support,
};

use crate::context::Context;
use crate::driver::Raw;
use crate::library::{self, function_table};
use crate::memory::start;
use crate::queue::Stream;
use crate::search;

function_table! {
    Functions from sys -> cublasStatus_t {
        cublasGetProperty(libraryPropertyType, *mut c_int);
        cublasCreate_v2(*mut cublasHandle_t);
        cublasDestroy_v2(cublasHandle_t);
        cublasSetMathMode(cublasHandle_t, cublasMath_t);
        cublasSetStream_v2(cublasHandle_t, cudaStream_t);
        cublasSetWorkspace_v2(cublasHandle_t, *mut c_void, usize);
        cublasGemmStridedBatchedEx(
            cublasHandle_t, cublasOperation_t, cublasOperation_t, c_int, c_int, c_int, *const c_void,
            *const c_void, cudaDataType, c_int, c_longlong,
            *const c_void, cudaDataType, c_int, c_longlong, *const c_void,
            *mut c_void, cudaDataType, c_int, c_longlong,
            c_int, cublasComputeType_t, cublasGemmAlgo_t
        );
    }
}

/// The name with no version comes last: a second cuBLAS could bind to the cuBLASLt of a framework's own.
const NAMES: &[&str] = if cfg!(windows) {
    &["cublas64_13.dll", "cublas64_12.dll", "cublas64_11.dll"]
} else {
    &["libcublas.so.13", "libcublas.so.12", "libcublas.so.11", "libcublas.so"]
};

const WORKSPACE_ALIGNMENT: usize = 256;
/// With fewer rows or columns, converting an operand costs as much as the portable kernel's product.
const LEAST_TO_CONVERT: usize = 32;

/// The first cuBLAS that both the driver and the card can run.
fn find(driver_major: i32, card: u32) -> Option<Functions> {
    search::candidates(NAMES).find_map(|path| {
        let mut major = 0;
        // SAFETY: a library of this name is cuBLAS, it stays loaded, and the result has room.
        let functions = unsafe {
            let functions = Functions::load(library::open(&path).ok()??).ok()?;
            let property = libraryPropertyType::MAJOR_VERSION;
            check((functions.cublasGetProperty)(property, &mut major)).ok().and(Some(functions))?
        };
        let cards = match major {
            ..11 => return None,
            11 => 50..=90,
            12 => 50..=u32::MAX,
            _ => 75..=u32::MAX,
        };
        log::debug!("{} is release {major} of cuBLAS", path.display());
        (major <= driver_major && cards.contains(&card)).then_some(functions)
    })
}

/// A handle of cuBLAS in one context.
pub(crate) struct Cublas {
    functions: Functions,
    /// It holds the stream and the workspace, so it is locked for the whole of a call.
    handle: Mutex<Raw<cublasHandle_t>>,
    architecture: u32,
    context: Arc<Context>,
}

impl Cublas {
    /// The error says why not.
    pub(crate) fn start(context: &Arc<Context>) -> Result<Self, String> {
        let text = |error: DeviceError| error.to_string();
        let (driver_major, _) = context.driver.version().map_err(text)?;
        let architecture = context.driver.architecture(context.device).map_err(text)?;
        let functions = find(driver_major, architecture).ok_or(
            "none that suits this card and driver was found; run `pip install nvidia-cublas-cu12`",
        )?;
        let (_current, mut handle) = (context.enter().map_err(text)?, null_mut());
        // SAFETY: the context is current, and the result has room.
        check(unsafe { (functions.cublasCreate_v2)(&mut handle) }).map_err(text)?;
        let cublas =
            Self { functions, handle: Raw(handle).into(), architecture, context: context.clone() };
        // By default, cuBLAS may add the parts of a sum in the output's narrow type.
        let mode = cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the handle is new.
        check(unsafe { (cublas.functions.cublasSetMathMode)(handle, mode) }).map_err(text)?;
        Ok(cublas)
    }

    pub(crate) fn supports(&self, call: &Call<'_>) -> Option<Support> {
        let mut support = Support::new("cuBLAS", 1);
        // These are the sizes that NVIDIA recommends.
        support.workspace_bytes =
            WORKSPACE_ALIGNMENT + if self.architecture >= 90 { 32 << 20 } else { 4 << 20 };
        Gemm::answer(call, LEAST_TO_CONVERT, support, |gemm| {
            use Element::*;
            let sizes = [
                gemm.batch,
                gemm.m,
                gemm.n,
                gemm.k,
                gemm.a.leading,
                gemm.b.leading,
                gemm.y.leading,
            ];
            let has_types = match gemm.elements() {
                [F32, F32, F32] | [F64, F64, F64] | [F16, F16, F16 | F32] => true,
                [BF16, BF16, BF16 | F32] => self.architecture >= 80,
                _ => false,
            };
            has_types && sizes.into_iter().all(|size| c_int::try_from(size).is_ok())
        })
    }

    /// # Safety
    /// As for `Device::run_operator`.
    pub(crate) unsafe fn run(
        &self,
        stream: &Stream,
        operation: &Operation<'_>,
    ) -> DeviceResult<()> {
        use cublasComputeType_t::*;
        let (gemm @ Gemm { a, b, y, .. }, regions) = operation.gemm()?;
        let workspace = operation.workspace.ok_or_else(DeviceError::unsupported)?;
        let address = |region: Region<'_>| {
            start(region).map(|it| without_provenance_mut::<c_void>(it as usize))
        };
        let [a_at, b_at, y_at] = [address(regions[0])?, address(regions[1])?, address(regions[2])?];
        let aligned = address(workspace)?.map_addr(|it| it.next_multiple_of(WORKSPACE_ALIGNMENT));

        // The factors have the type that the products are added in.
        let (single, double) = ([gemm.alpha as f32, 0.0], [gemm.alpha, 0.0]);
        let (compute, [alpha, beta]) = match a.element {
            Element::F64 => (CUBLAS_COMPUTE_64F, double.each_ref().map(|it| from_ref(it).cast())),
            element => {
                let is_fast = element == Element::F32 && gemm.allow_tf32;
                let compute =
                    if is_fast { CUBLAS_COMPUTE_32F_FAST_TF32 } else { CUBLAS_COMPUTE_32F };
                (compute, single.each_ref().map(|it| from_ref(it).cast()))
            }
        };
        let (functions, _current) = (&self.functions, self.context.enter()?);
        let handle = self.handle.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller vouches for the operands, whose sizes `supports` has seen to fit.
        #[rustfmt::skip]
        unsafe {
            // Setting the stream takes any workspace away, so it comes first.
            check((functions.cublasSetStream_v2)(handle.0, stream.raw.0.cast()))?;
            check((functions.cublasSetWorkspace_v2)(handle.0, aligned, workspace.bytes - WORKSPACE_ALIGNMENT))?;
            check((functions.cublasGemmStridedBatchedEx)(
                handle.0, order(a), order(b), gemm.m as _, gemm.n as _, gemm.k as _, alpha,
                a_at, data_type(a), a.leading as _, a.batch_stride as _,
                b_at, data_type(b), b.leading as _, b.batch_stride as _, beta,
                y_at, data_type(y), y.leading as _, y.batch_stride as _,
                gemm.batch as _, compute, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            ))?;
        };
        Ok(())
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        let handle = self.handle.get_mut().unwrap_or_else(PoisonError::into_inner).0;
        // SAFETY: nobody else has the handle, and its context is current.
        self.context.release(|_| check(unsafe { (self.functions.cublasDestroy_v2)(handle) }));
    }
}

/// cuBLAS reads every matrix by columns, and so sees the transpose of one that lies in rows.
fn order(matrix: Matrix) -> cublasOperation_t {
    if matrix.column_major {
        cublasOperation_t::CUBLAS_OP_N
    } else {
        cublasOperation_t::CUBLAS_OP_T
    }
}

fn data_type(matrix: Matrix) -> cudaDataType {
    match matrix.element {
        Element::F16 => cudaDataType::CUDA_R_16F,
        Element::BF16 => cudaDataType::CUDA_R_16BF,
        Element::F64 => cudaDataType::CUDA_R_64F,
        _ => cudaDataType::CUDA_R_32F,
    }
}

fn check(status: u32) -> DeviceResult<()> {
    let kind = match status {
        0 => return Ok(()),
        _ if status == cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED as u32 => {
            DeviceErrorKind::OutOfMemory
        }
        _ => DeviceErrorKind::Other,
    };
    let advice = "cuBLAS refused a call; `operators = \"portable\"` does without it";
    Err(DeviceError::new(kind, advice).with_code(status))
}
