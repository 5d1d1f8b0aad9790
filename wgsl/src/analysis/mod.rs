//! Questions about a shader that decide how it is written. Nothing here produces C.

pub(crate) mod barriers;
pub(crate) mod support;
pub(crate) mod termination;

use naga::{Block, Function, Module, Statement};

/// The functions of a module, callees before their callers, and the entry point last.
fn functions(module: &Module) -> impl Iterator<Item = &Function> {
    let called = module.functions.iter().map(|(_, function)| function);
    called.chain([&module.entry_points[0].function])
}

/// The blocks directly inside a statement.
fn children(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::Block(block) => vec![block],
        Statement::If { accept, reject, .. } => vec![accept, reject],
        Statement::Switch { cases, .. } => cases.iter().map(|case| &case.body).collect(),
        Statement::Loop { body, continuing, .. } => vec![body, continuing],
        _ => Vec::new(),
    }
}

/// Whether `test` holds for a statement or for any statement inside it.
fn contains(statement: &Statement, test: &impl Fn(&Statement) -> bool) -> bool {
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
