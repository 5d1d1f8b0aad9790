//! The counters of `for` loops, and what a loop reads and writes.

use std::collections::{HashMap, HashSet};

use naga::{BinaryOperator, Block, Expression, Function, Handle, LocalVariable, Statement};

use super::children;
use super::termination::Loop;

/// The variable of `for (variable = start; variable < end; variable += step)`, which nothing else
/// in the loop changes.
#[derive(Clone, Copy)]
pub(crate) struct Counter {
    pub(crate) variable: Handle<LocalVariable>,
    /// What the statement before the loop stores to it, if it does.
    pub(crate) start: Option<Handle<Expression>>,
    pub(crate) end: Handle<Expression>,
    /// The test is `<=`.
    pub(crate) is_inclusive: bool,
    pub(crate) step: Handle<Expression>,
    /// Tells its loop from others.
    pub(crate) body: *const Block,
}

/// Each read of a counter that comes after its loop's test has passed.
pub(crate) type Counters = HashMap<Handle<Expression>, Counter>;

pub(crate) fn of(function: &Function) -> Counters {
    let stores = Contents::of(function, [&function.body]).stores;
    let mut walk = Walk { function, stores, around: Vec::new(), found: Counters::new() };
    walk.block(&function.body, true);
    walk.found
}

struct Walk<'a> {
    function: &'a Function,
    stores: HashMap<Handle<LocalVariable>, usize>,
    around: Vec<Counter>,
    found: Counters,
}

impl Walk<'_> {
    /// `is_once` says that no loop is around these statements.
    fn block(&mut self, block: &[Statement], is_once: bool) {
        for (index, statement) in block.iter().enumerate() {
            match statement {
                Statement::Emit(range) => range.clone().for_each(|it| self.note(it)),
                Statement::Loop { body, continuing, .. } => {
                    let counter = self.counter(body, continuing, &block[..index], is_once);
                    let test = body.iter().position(|it| !matches!(it, Statement::Emit(_)));
                    let (before, after) = body.split_at(test.unwrap_or(0));
                    self.block(before, false);
                    self.around.extend(counter);
                    self.block(after, false);
                    self.around.pop_if(|_| counter.is_some());
                    self.block(continuing, false);
                }
                _ => children(statement).into_iter().for_each(|inner| self.block(inner, is_once)),
            }
        }
    }

    fn note(&mut self, expression: Handle<Expression>) {
        if let Expression::Load { pointer } = self.function.expressions[expression]
            && let Expression::LocalVariable(variable) = self.function.expressions[pointer]
            && let Some(&counter) = self.around.iter().find(|it| it.variable == variable)
        {
            self.found.insert(expression, counter);
        }
    }

    fn counter(
        &self,
        body: &Block,
        continuing: &Block,
        before: &[Statement],
        is_once: bool,
    ) -> Option<Counter> {
        let (test, update) =
            Loop { function: self.function, body, continuing }.test_and_update()?;
        let (variable, is_inclusive) = (test.variable, test.op == BinaryOperator::LessEqual);
        let is_it = |pointer: Handle<Expression>| {
            self.function.expressions[pointer] == Expression::LocalVariable(variable)
        };
        let start = match before.last() {
            Some(&Statement::Store { pointer, value }) if is_it(pointer) => Some(value),
            // Outside a loop, naga makes a constant start the variable's initial value.
            _ => self.function.local_variables[variable]
                .init
                .filter(|_| is_once && self.stores[&variable] == 1),
        };
        let counts_up =
            (is_inclusive || test.op == BinaryOperator::Less) && update.op == BinaryOperator::Add;
        counts_up.then_some(Counter {
            variable,
            start,
            end: test.operand,
            is_inclusive,
            step: update.operand,
            body,
        })
    }
}

/// What is inside some blocks.
#[derive(Default)]
pub(crate) struct Contents {
    /// The expressions that are evaluated there, in order.
    pub(crate) emitted: Vec<Handle<Expression>>,
    /// Those, and the results of statements.
    pub(crate) defined: HashSet<Handle<Expression>>,
    /// For each variable that may be changed there, in how many places.
    pub(crate) stores: HashMap<Handle<LocalVariable>, usize>,
    pub(crate) loops: HashSet<*const Block>,
}

impl Contents {
    pub(crate) fn of<'a>(function: &Function, blocks: impl IntoIterator<Item = &'a Block>) -> Self {
        let mut contents = Self::default();
        blocks.into_iter().flatten().for_each(|statement| contents.add(function, statement));
        contents.defined.extend(&contents.emitted);
        contents
    }

    fn add(&mut self, function: &Function, statement: &Statement) {
        match *statement {
            Statement::Emit(ref range) => self.emitted.extend(range.clone()),
            Statement::Store { pointer, .. } => self.store(function, pointer),
            Statement::Call { ref arguments, result, .. } => {
                arguments.iter().for_each(|&argument| self.store(function, argument));
                self.defined.extend(result);
            }
            Statement::Atomic { result, .. } => self.defined.extend(result),
            Statement::WorkGroupUniformLoad { result, .. }
            | Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupGather { result, .. }
            | Statement::SubgroupCollectiveOperation { result, .. } => {
                self.defined.extend([result])
            }
            Statement::Loop { ref body, .. } => self.loops.extend([std::ptr::from_ref(body)]),
            _ => {}
        }
        children(statement).into_iter().flatten().for_each(|inner| self.add(function, inner));
    }

    fn store(&mut self, function: &Function, pointer: Handle<Expression>) {
        match function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                self.store(function, base)
            }
            Expression::LocalVariable(variable) => *self.stores.entry(variable).or_default() += 1,
            _ => {}
        }
    }
}
