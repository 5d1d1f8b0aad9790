//! How much private memory a shader takes.
//!
//! An OpenCL driver for CPUs inlines every call, keeps the variables of a whole workgroup on one
//! thread's stack, and crashes when they do not fit. So that is refused beforehand.

use naga::valid::FunctionInfo;
use naga::{AddressSpace, Block, Expression, Function, Module, Span, Statement, TypeInner};

use super::{children, functions};
use crate::{Dialect, Error, Shader};

/// CUDA's limit for one thread.
const MAX_PER_INVOCATION: u64 = 512 << 10;
/// Three quarters of a thread's usual stack. WGSL promises 16 KiB each to 256 invocations.
const MAX_PER_OPENCL_WORKGROUP: u64 = 6 << 20;
/// Anything smaller is taken to live in registers.
const SMALLEST_COUNTED: u32 = 256;

/// Refuses a shader whose variables and values may not fit.
pub(crate) fn check(shader: &Shader, dialect: Dialect) -> Result<(), Error> {
    let module = &shader.module;
    let mut census = Census { module, of_function: Vec::new(), largest: (0, Span::UNDEFINED) };
    for (function, info) in functions(shader) {
        let bytes = census.function(function, info);
        census.of_function.push(bytes);
    }
    let mut bytes = census.of_function.last().copied().unwrap_or(0);
    for (handle, variable) in module.global_variables.iter() {
        if variable.space == AddressSpace::Private {
            let span = module.global_variables.get_span(handle);
            bytes = bytes.saturating_add(census.count(&module.types[variable.ty].inner, span));
        }
    }

    let share = MAX_PER_OPENCL_WORKGROUP / shader.invocations();
    let limit = dialect.pick(MAX_PER_INVOCATION, MAX_PER_INVOCATION.min(share));
    if bytes <= limit {
        return Ok(());
    }
    let message = format!(
        "each invocation needs {bytes} bytes for its variables and values, and the limit is \
         {limit}; keep large arrays in a buffer, or use a smaller workgroup"
    );
    Err(Error::at(message, census.largest.1, &shader.source))
}

struct Census<'a> {
    module: &'a Module,
    /// The bytes of each function seen so far, with those of its calls.
    of_function: Vec<u64>,
    largest: (u32, Span),
}

impl Census<'_> {
    fn function(&mut self, function: &Function, info: &FunctionInfo) -> u64 {
        let (types, mut bytes) = (&self.module.types, 0);
        for (handle, local) in function.local_variables.iter() {
            bytes += self.count(&types[local.ty].inner, function.local_variables.get_span(handle));
        }
        for (handle, expression) in function.expressions.iter() {
            if !matches!(expression, Expression::Constant(_) | Expression::ZeroValue(_)) {
                let span = function.expressions.get_span(handle);
                bytes += self.count(info[handle].ty.inner_with(types), span);
            }
        }
        self.calls(&function.body).saturating_add(bytes)
    }

    fn calls(&self, block: &Block) -> u64 {
        let of_statement = |statement: &Statement| match statement {
            Statement::Call { function, .. } => self.of_function[function.index()],
            _ => {
                children(statement).into_iter().map(|b| self.calls(b)).fold(0, u64::saturating_add)
            }
        };
        block.iter().map(of_statement).fold(0, u64::saturating_add)
    }

    fn count(&mut self, ty: &TypeInner, span: Span) -> u64 {
        let bytes = ty.try_size(self.module.to_ctx()).unwrap_or(u32::MAX);
        if bytes > self.largest.0 {
            self.largest = (bytes, span);
        }
        if bytes < SMALLEST_COUNTED { 0 } else { bytes.into() }
    }
}
