//! Atomic operations, and the vote that the invocations of a workgroup take.

use naga::{AddressSpace, AtomicFunction, Barrier, Scalar, ScalarKind};

use super::{Library, Section};
use crate::Dialect;

/// An atomic operation. Each returns the value from before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AtomicOp {
    Load,
    Add,
    Sub,
    And,
    Or,
    Xor,
    Min,
    Max,
    Exchange,
    /// Takes the expected value, then the new one.
    CompareExchange,
}

impl From<AtomicFunction> for AtomicOp {
    fn from(function: AtomicFunction) -> Self {
        match function {
            AtomicFunction::Add => Self::Add,
            AtomicFunction::Subtract => Self::Sub,
            AtomicFunction::And => Self::And,
            AtomicFunction::InclusiveOr => Self::Or,
            AtomicFunction::ExclusiveOr => Self::Xor,
            AtomicFunction::Min => Self::Min,
            AtomicFunction::Max => Self::Max,
            AtomicFunction::Exchange { compare: None } => Self::Exchange,
            AtomicFunction::Exchange { compare: Some(_) } => Self::CompareExchange,
        }
    }
}

impl AtomicOp {
    fn operands(self) -> &'static [&'static str] {
        match self {
            Self::Load => &[],
            Self::CompareExchange => &["a", "b"],
            _ => &["a"],
        }
    }
}

impl Library<'_> {
    /// Defines the function that does `op` through a pointer into `space`, and gives its name.
    pub(crate) fn atomic(&mut self, op: AtomicOp, scalar: Scalar, space: AddressSpace) -> String {
        let ty = self.numeric(scalar);
        let place = if space == AddressSpace::WorkGroup { "workgroup" } else { "storage" };
        let name = format!("{place}_{op:?}_{ty}").to_lowercase();
        self.function(name, &ty, |library| {
            let operands: String = op.operands().iter().map(|n| format!(", {ty} {n}")).collect();
            let body = match library.dialect {
                Dialect::CudaC => library.cuda_atomic(op, scalar),
                Dialect::OpenClC if scalar == Scalar::F32 => library.opencl_float_atomic(op, space),
                Dialect::OpenClC => library.opencl_atomic(op, scalar),
            };
            (format!("{} p{operands}", library.dialect.pointer(space, &ty)), body)
        })
    }

    /// The call that tells every invocation whether `condition` holds for any of them.
    /// In OpenCL it needs the pointer `ballot` to a `u32` in workgroup memory.
    pub(crate) fn workgroup_any(&mut self, condition: &str) -> String {
        if self.dialect == Dialect::CudaC {
            return format!("__syncthreads_or({condition})");
        }
        let name = self.function("workgroup_any".into(), "bool", |library| {
            let wait = library.dialect.barrier(Barrier::WORK_GROUP);
            let body = format!(
                "{wait}\natomic_xchg(ballot, 0u);\n{wait}\nif (yes) atomic_xchg(ballot, 1u);\n\
                 {wait}\nreturn *ballot != 0u;"
            );
            (format!("__local {}* ballot, bool yes", library.numeric(Scalar::U32)), body)
        });
        format!("{name}(ballot, {condition})")
    }

    fn cuda_atomic(&mut self, op: AtomicOp, scalar: Scalar) -> String {
        let ty = self.numeric(scalar);
        let name = match op {
            AtomicOp::Load => return format!("return *(volatile {ty}*)p;"),
            AtomicOp::Sub => "Add".to_owned(),
            AtomicOp::Exchange => "Exch".to_owned(),
            AtomicOp::CompareExchange => "CAS".to_owned(),
            _ => format!("{op:?}"),
        };
        // CUDA has only `min` and `max` for signed 64-bit integers, and only they need the sign.
        let needs_sign = matches!(op, AtomicOp::Min | AtomicOp::Max);
        let as_unsigned = scalar.kind == ScalarKind::Sint && !needs_sign;
        let word = if as_unsigned { self.unsigned(scalar) } else { ty.clone() };
        let sign = if op == AtomicOp::Sub { "-" } else { "" };
        let operands: String =
            op.operands().iter().map(|n| format!(", {sign}({word}){n}")).collect();
        format!("return ({ty})atomic{name}(({word}*)p{operands});")
    }

    fn opencl_atomic(&mut self, op: AtomicOp, scalar: Scalar) -> String {
        let prefix = if scalar.width == 8 {
            use AtomicOp::{And, Max, Min, Or, Xor};
            let set = if matches!(op, And | Or | Xor | Min | Max) { "extended" } else { "base" };
            let extension = format!("cl_khr_int64_{set}_atomics");
            // Without it, a compiler only says that a call is ambiguous.
            self.define(Section::Pragmas, format!("needs {extension}"), |_, _| {
                format!("#ifndef {extension}\n#error the device lacks {extension}\n#endif")
            });
            self.enable_opencl_extension(&extension);
            "atom"
        } else {
            "atomic"
        };
        let name = match op {
            // OpenCL 1.2 has no atomic load.
            AtomicOp::Load => {
                return format!("return {prefix}_add(p, ({})0);", self.numeric(scalar));
            }
            AtomicOp::Exchange => "xchg".to_owned(),
            AtomicOp::CompareExchange => "cmpxchg".to_owned(),
            _ => format!("{op:?}").to_lowercase(),
        };
        format!("return {prefix}_{name}(p, {});", op.operands().join(", "))
    }

    fn opencl_float_atomic(&mut self, op: AtomicOp, space: AddressSpace) -> String {
        let word = self.numeric(Scalar::U32);
        let bits = format!("({})p", self.dialect.pointer(space, &word));
        let sign = match op {
            AtomicOp::Load => return format!("return as_float(atomic_add({bits}, 0u));"),
            AtomicOp::Exchange => return "return atomic_xchg(p, a);".into(),
            AtomicOp::Sub => "-",
            _ => "+",
        };
        format!(
            "u32 seen = atomic_add({bits}, 0u), expected;\ndo {{\nexpected = seen;\n\
             seen = atomic_cmpxchg({bits}, expected, as_uint(as_float(expected) {sign} a));\n\
             }} while (seen != expected);\nreturn as_float(seen);"
        )
    }
}
