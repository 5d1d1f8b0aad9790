//! Which loops need a guard.
//!
//! A C compiler may assume that a loop without side effects ends, conclude that its exit condition
//! holds afterwards, and drop a bounds check on the strength of that. A guard makes the assumption
//! true by counting the turns. It is left out where the assumption cannot do harm.

use naga::{
    BinaryOperator, Block, Expression, Function, Handle, Literal, LocalVariable, Module, Statement,
};

use super::{contains, may_continue};

/// Whether the loop with this `body` and `continuing` block could spin without side effects.
pub(crate) fn needs_guard(
    module: &Module,
    function: &Function,
    body: &Block,
    continuing: &Block,
) -> bool {
    let counted = Loop { function, body, continuing }.counts_to_its_end(module);
    !waits_on_every_turn(body) && counted != Some(true)
}

/// The variable of a loop that counts up to a constant, with that end and its step.
pub(super) fn counter(
    module: &Module,
    function: &Function,
    body: &Block,
    continuing: &Block,
) -> Option<(Handle<LocalVariable>, i64, i64)> {
    let it = Loop { function, body, continuing };
    let (test, update) = it.counts_to_its_end(module)?.then(|| it.test_and_update())??;
    let constant = |it: &Operation| integer(module, function, it.operand);
    let end = constant(&test)? + i64::from(test.op == BinaryOperator::LessEqual);
    (update.op == BinaryOperator::Add).then_some((test.variable, end, constant(&update)?))
}

/// The value of an integer literal or constant.
pub(crate) fn integer(
    module: &Module,
    function: &Function,
    expression: Handle<Expression>,
) -> Option<i64> {
    let mut expression = &function.expressions[expression];
    while let Expression::Constant(constant) = *expression {
        expression = &module.global_expressions[module.constants[constant].init];
    }
    match *expression {
        Expression::Literal(Literal::U32(value)) => Some(value.into()),
        Expression::Literal(Literal::I32(value)) => Some(value.into()),
        _ => None,
    }
}

/// A barrier is a side effect, so a loop that always reaches one cannot be assumed to end.
fn waits_on_every_turn(body: &Block) -> bool {
    for statement in body {
        match statement {
            Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. } => return true,
            Statement::Block(inner) if waits_on_every_turn(inner) => return true,
            _ if may_continue(statement) => return false,
            _ => {}
        }
    }
    false
}

pub(super) struct Loop<'a> {
    pub(super) function: &'a Function,
    pub(super) body: &'a Block,
    pub(super) continuing: &'a Block,
}

/// `variable op operand`, where the variable is read afresh on each turn.
pub(super) struct Operation {
    pub(super) variable: Handle<LocalVariable>,
    pub(super) op: BinaryOperator,
    pub(super) operand: Handle<Expression>,
}

impl Loop<'_> {
    /// The loop's test and update, if they are of one variable that nothing else in it changes.
    pub(super) fn test_and_update(&self) -> Option<(Operation, Operation)> {
        let (test, update) = (self.test()?, self.update()?);
        (test.variable == update.variable && !self.body_may_change(test.variable))
            .then_some((test, update))
    }

    /// Recognises `for (; i < n; i += step)` and its mirror image, where `i` cannot wrap.
    fn counts_to_its_end(&self, module: &Module) -> Option<bool> {
        let (test, update) = self.test_and_update()?;
        let constant = |it: &Operation| integer(module, self.function, it.operand);
        let step = constant(&update).filter(|&step| step > 0)?;
        Some(match (test.op, update.op, constant(&test)) {
            (BinaryOperator::Less, BinaryOperator::Add, _)
            | (BinaryOperator::Greater, BinaryOperator::Subtract, _)
                if step == 1 =>
            {
                true
            }
            (BinaryOperator::Less | BinaryOperator::LessEqual, BinaryOperator::Add, Some(end)) => {
                end + step <= i32::MAX.into()
            }
            _ => false,
        })
    }

    /// naga starts the body of a `for` or `while` with `if condition {} else { break; }`.
    fn test(&self) -> Option<Operation> {
        match self.body.iter().find(|statement| !matches!(statement, Statement::Emit(_)))? {
            Statement::If { condition, reject, .. } if matches!(reject[..], [Statement::Break]) => {
                self.operation(*condition, self.body)
            }
            _ => None,
        }
    }

    fn update(&self) -> Option<Operation> {
        let mut effects = self.continuing.iter().filter(|s| !matches!(s, Statement::Emit(_)));
        let (&Statement::Store { pointer, value }, None) = (effects.next()?, effects.next()) else {
            return None;
        };
        self.operation(value, self.continuing).filter(|op| self.local(pointer) == Some(op.variable))
    }

    fn operation(&self, expression: Handle<Expression>, block: &Block) -> Option<Operation> {
        let Expression::Binary { op, left, right } = self.function.expressions[expression] else {
            return None;
        };
        let Expression::Load { pointer } = self.function.expressions[left] else { return None };
        let is_fresh = block.iter().any(|statement| {
            matches!(statement, Statement::Emit(range) if range.clone().any(|e| e == left))
        });
        is_fresh.then_some(Operation { variable: self.local(pointer)?, op, operand: right })
    }

    fn body_may_change(&self, variable: Handle<LocalVariable>) -> bool {
        let is_it = |pointer: &Handle<Expression>| self.local(*pointer) == Some(variable);
        let changes = |statement: &Statement| match statement {
            Statement::Store { pointer, .. } => is_it(pointer),
            Statement::Call { arguments, .. } => arguments.iter().any(is_it),
            _ => false,
        };
        self.body.iter().any(|statement| contains(statement, &changes))
    }

    fn local(&self, pointer: Handle<Expression>) -> Option<Handle<LocalVariable>> {
        match self.function.expressions[pointer] {
            Expression::LocalVariable(variable) => Some(variable),
            _ => None,
        }
    }
}
