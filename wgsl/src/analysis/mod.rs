//! Questions about a shader that decide how it is written. Nothing here produces C.

pub(crate) mod barriers;
pub(crate) mod counters;
pub(crate) mod depth;
pub(crate) mod stack;
pub(crate) mod support;
pub(crate) mod termination;
pub(crate) mod turns;
mod uniformity;

use naga::valid::FunctionInfo;
use naga::{Block, Function, Statement};

use crate::Shader;

/// The functions of a shader, callees before their callers, and the entry point last.
fn functions(shader: &Shader) -> impl Iterator<Item = (&Function, &FunctionInfo)> {
    let Shader { module, info, .. } = shader;
    let called = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    called.chain([(&module.entry_points[0].function, info.get_entry_point(0))])
}

/// The blocks directly inside a statement.
pub(crate) fn children(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::Block(block) => vec![block],
        Statement::If { accept, reject, .. } => vec![accept, reject],
        Statement::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        Statement::Loop { body, continuing, .. } => vec![body, continuing],
        _ => Vec::new(),
    }
}

/// Whether `test` holds for a statement or for any statement inside it.
pub(crate) fn contains(statement: &Statement, test: &impl Fn(&Statement) -> bool) -> bool {
    test(statement) || children(statement).into_iter().flatten().any(|inner| contains(inner, test))
}

/// Whether a statement holds a `continue` of the loop around it.
pub(crate) fn may_continue(statement: &Statement) -> bool {
    match statement {
        Statement::Continue => true,
        Statement::Loop { .. } => false,
        _ => children(statement).into_iter().flatten().any(may_continue),
    }
}

/// Whether a statement passes values between the invocations of a subgroup.
pub(crate) fn is_subgroup_operation(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::SubgroupBallot { .. }
            | Statement::SubgroupGather { .. }
            | Statement::SubgroupCollectiveOperation { .. }
    )
}

/// Whether any of `statements` holds a `return`.
pub fn may_return(statements: &[Statement]) -> bool {
    statements.iter().any(|it| contains(it, &|inner| matches!(inner, Statement::Return { .. })))
}
