//! How many turns an invocation's loops are sure to make, where their bounds are constants.

use naga::{Block, Expression, Function, Module, Span, Statement};

use super::termination::{counter, integer};
use super::{children, contains};

/// A compiler may unroll a loop of so few turns, which then makes none.
const MOST_UNROLLED: u64 = 32;

/// A lower bound, for an invocation that does not return early.
pub(crate) fn of(module: &Module) -> u64 {
    let mut callees = Vec::new();
    let called = module.functions.iter().map(|(_, function)| function);
    for function in called.chain([&module.entry_points[0].function]) {
        callees.push(Count { module, function, callees: &callees }.block(&function.body));
    }
    callees[callees.len() - 1]
}

struct Count<'a> {
    module: &'a Module,
    function: &'a Function,
    callees: &'a [u64],
}

impl Count<'_> {
    fn block(&self, block: &Block) -> u64 {
        let turns = block.span_iter().enumerate().map(|(at, (statement, &span))| match statement {
            Statement::Block(inner) => self.block(inner),
            Statement::Call { function, .. } => self.callees[function.index()],
            _ => self.for_loop(block[..at].last(), statement, span).unwrap_or(0),
        });
        turns.fold(0, u64::saturating_add)
    }

    /// The turns of `statement`, if it is a `for` with constant bounds.
    fn for_loop(
        &self,
        before: Option<&Statement>,
        statement: &Statement,
        span: Span,
    ) -> Option<u64> {
        let Statement::Loop { body, continuing, .. } = statement else { return None };
        let (variable, end, step) = counter(self.module, self.function, body, continuing)?;
        let locals = &self.function.local_variables;
        let is_declared_here =
            span.to_range()?.contains(&locals.get_span(variable).to_range()?.start);
        // Within another loop, naga stores the first value each time.
        let first = match before {
            Some(&Statement::Store { pointer, value })
                if self.function.expressions[pointer] == Expression::LocalVariable(variable) =>
            {
                value
            }
            _ => locals[variable].init.filter(|_| is_declared_here)?,
        };
        let distance = u64::try_from(end - integer(self.module, self.function, first)?).ok()?;
        let turns = distance.div_ceil(step as u64);
        // The one jump that is allowed is the loop's own test.
        let is_whole = body.iter().filter(|statement| jumps(statement)).count() == 1;
        let each = self.block(body).saturating_add((turns > MOST_UNROLLED).into());
        is_whole.then(|| turns.saturating_mul(each))
    }
}

/// Whether a statement may skip the rest of a turn of the loop around it.
fn jumps(statement: &Statement) -> bool {
    match statement {
        Statement::Break | Statement::Continue | Statement::Return { .. } => true,
        Statement::Loop { .. } => contains(statement, &|it| matches!(it, Statement::Return { .. })),
        _ => children(statement).into_iter().flatten().any(jumps),
    }
}
