//! What polydev's other crates share with the translator. It changes with naga's version.

use naga::valid::ModuleInfo;
use naga::{BinaryOperator, Literal, MathFunction, Scalar, SubgroupOperation};

pub use crate::analysis::may_return;
use crate::analysis::{stack, support};
pub use crate::grid::parts;
pub use crate::library::{Encoding, Packing};
pub use crate::threads::{on_large_stack, together};
use crate::{Dialect, Error, Shader};

/// The most invocations in a workgroup on the host, and the most memory that they share.
const MOST_ON_HOST: (u64, usize) = (4096, 16 << 20);

/// What validation found out about [`Shader::naga_module`].
pub fn info(shader: &Shader) -> &ModuleInfo {
    &shader.info
}

/// Refuses what the translations refuse, and a workgroup that no device would take.
pub fn check_for_host(shader: &Shader) -> Result<(), Error> {
    support::check(shader, "run on the host")?;
    stack::check(shader, Dialect::CudaC)?;
    let (invocations, bytes) = (shader.invocations(), shader.workgroup_bytes());
    let (most_invocations, most_bytes) = MOST_ON_HOST;
    if invocations <= most_invocations && bytes <= most_bytes {
        return Ok(());
    }
    Err(Error::new(format!(
        "its workgroup has {invocations} invocations and {bytes} bytes of memory, and the host \
         takes {most_invocations} and {most_bytes}"
    )))
}

/// How a subgroup operation combines two values.
pub enum Combine {
    /// With an operator.
    Operator(BinaryOperator),
    /// With a built-in function.
    Function(MathFunction),
}

impl Combine {
    /// The way for `op`.
    pub fn of(op: SubgroupOperation) -> Self {
        use SubgroupOperation::*;
        Self::Operator(match op {
            Min => return Self::Function(MathFunction::Min),
            Max => return Self::Function(MathFunction::Max),
            Add => BinaryOperator::Add,
            Mul => BinaryOperator::Multiply,
            All | And => BinaryOperator::And,
            Any | Or => BinaryOperator::InclusiveOr,
            Xor => BinaryOperator::ExclusiveOr,
        })
    }
}

/// The value that changes no result of `op`. Where this is `None`, any of the operands does not.
pub fn neutral(op: SubgroupOperation, scalar: Scalar) -> Option<Literal> {
    use SubgroupOperation::*;
    match op {
        Add | Or | Xor | Any => Literal::zero(scalar),
        Mul | All => Literal::one(scalar),
        Min | Max | And => None,
    }
}
