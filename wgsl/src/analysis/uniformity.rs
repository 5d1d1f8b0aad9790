//! Whether all invocations of a workgroup reach each barrier together.
//!
//! WGSL forbids a barrier that only some invocations reach, but naga does not check that, and
//! shaders that return early before a barrier are common. This analysis errs towards "may diverge",
//! which only costs speed.

use std::collections::{HashMap, HashSet};

use naga::{
    AddressSpace, Binding, Block, BuiltIn, Expression, Function, Handle, LocalVariable, Module,
    Statement, StorageAccess,
};

use super::barriers::Barriers;

/// Whether some barrier may be reached by only a part of a workgroup.
pub(super) fn may_diverge(module: &Module, barriers: &Barriers) -> bool {
    let entry = &module.entry_points[0].function;
    let varying = entry.arguments.iter().map(|argument| {
        use BuiltIn::{NumSubgroups, NumWorkGroups, SubgroupSize, WorkGroupId};
        !matches!(
            argument.binding,
            Some(Binding::BuiltIn(WorkGroupId | NumWorkGroups | SubgroupSize | NumSubgroups))
        )
    });
    let mut calls = Calls { module, barriers, known: HashMap::new() };
    calls.analyse(entry, varying.collect()).barrier_diverges
}

/// What happens in a function that a whole workgroup enters together.
#[derive(Clone, Copy, Default)]
struct Outcome {
    result_varies: bool,
    barrier_diverges: bool,
}

/// Analyses a function once for each pattern of varying arguments that it is called with.
struct Calls<'a> {
    module: &'a Module,
    barriers: &'a Barriers,
    known: HashMap<(Handle<Function>, Vec<bool>), Outcome>,
}

impl<'a> Calls<'a> {
    fn outcome(&mut self, function: Handle<Function>, arguments: Vec<bool>) -> Outcome {
        let key = (function, arguments);
        if !self.known.contains_key(&key) {
            let outcome = self.analyse(&self.module.functions[function], key.1.clone());
            self.known.insert(key.clone(), outcome);
        }
        self.known[&key]
    }

    fn analyse(&mut self, function: &'a Function, arguments: Vec<bool>) -> Outcome {
        let (varying, outcome) = Default::default();
        let mut walk = Walk { calls: self, function, arguments, varying, outcome };
        loop {
            let before = walk.varying.len();
            walk.block(&function.body, false);
            if walk.varying.len() == before {
                return walk.outcome;
            }
        }
    }
}

/// Something that may differ between the invocations of a workgroup.
#[derive(PartialEq, Eq, Hash)]
enum Varying {
    Value(Handle<Expression>),
    Variable(Handle<LocalVariable>),
    /// How often the loop with this body turns.
    Turns(*const Block),
}

/// The jumps out of a statement that only some invocations may take.
#[derive(Clone, Copy, Default)]
struct Jumps {
    breaks: bool,
    continues: bool,
    returns: bool,
}

impl Jumps {
    fn any(self) -> bool {
        self.breaks || self.continues || self.returns
    }

    fn or(self, other: Self) -> Self {
        Self {
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
            returns: self.returns || other.returns,
        }
    }
}

/// One pass over a function. Passes are repeated until `varying` stops growing.
struct Walk<'a, 'b> {
    calls: &'b mut Calls<'a>,
    function: &'a Function,
    arguments: Vec<bool>,
    varying: HashSet<Varying>,
    outcome: Outcome,
}

impl Walk<'_, '_> {
    /// `diverged` says that only some invocations may be here.
    fn block(&mut self, block: &Block, diverged: bool) -> Jumps {
        block.iter().fold(Jumps::default(), |jumps, statement| {
            jumps.or(self.statement(statement, diverged || jumps.any()))
        })
    }

    fn statement(&mut self, statement: &Statement, diverged: bool) -> Jumps {
        let mut jumps = Jumps::default();
        match *statement {
            Statement::Emit(ref range) => {
                range.clone().for_each(|value| self.mark(value, self.operands_vary(value)));
            }
            Statement::Block(ref block) => jumps = self.block(block, diverged),
            Statement::If { condition, ref accept, ref reject } => {
                let diverged = diverged || self.varies(condition);
                jumps = self.block(accept, diverged).or(self.block(reject, diverged));
            }
            Statement::Switch { selector, ref cases } => {
                let diverged = diverged || self.varies(selector);
                jumps = cases.iter().fold(jumps, |j, case| j.or(self.block(&case.body, diverged)));
                jumps.breaks = false;
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let diverged = diverged || self.varying.contains(&Varying::Turns(body));
                let inner = self.block(body, diverged).or(self.block(continuing, diverged));
                if inner.any() || break_if.is_some_and(|condition| self.varies(condition)) {
                    self.varying.insert(Varying::Turns(body));
                }
                jumps.returns = inner.returns;
            }
            Statement::Break => jumps.breaks = diverged,
            Statement::Continue => jumps.continues = diverged,
            Statement::Return { value } => {
                jumps.returns = diverged;
                self.outcome.result_varies |= diverged || value.is_some_and(|v| self.varies(v));
            }
            Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. } => {
                self.outcome.barrier_diverges |= diverged;
            }
            Statement::Store { pointer, value }
                if diverged || self.varies(pointer) || self.varies(value) =>
            {
                self.mark_variable(pointer);
            }
            Statement::SubgroupBallot { result, .. }
            | Statement::SubgroupGather { result, .. }
            | Statement::SubgroupCollectiveOperation { result, .. } => {
                self.mark(result, true);
                self.outcome.barrier_diverges |= diverged;
            }
            Statement::Atomic { result: Some(result), .. } => self.mark(result, true),
            Statement::Call { function, ref arguments, result } => {
                arguments.iter().for_each(|&argument| self.mark_variable(argument));
                let varying = arguments.iter().map(|&argument| self.varies(argument)).collect();
                let callee = self.calls.outcome(function, varying);
                result.into_iter().for_each(|result| self.mark(result, callee.result_varies));
                self.outcome.barrier_diverges |= callee.barrier_diverges
                    || (diverged && self.calls.barriers.in_function(function));
            }
            _ => {}
        }
        jumps
    }

    fn mark(&mut self, value: Handle<Expression>, varies: bool) {
        if varies {
            self.varying.insert(Varying::Value(value));
        }
    }

    /// Marks the local variable that `pointer` points into, if it does.
    fn mark_variable(&mut self, pointer: Handle<Expression>) {
        match self.function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                self.mark_variable(base);
            }
            Expression::LocalVariable(variable) => {
                self.varying.insert(Varying::Variable(variable));
            }
            _ => {}
        }
    }

    /// For a pointer, whether what it points to may vary.
    fn varies(&self, value: Handle<Expression>) -> bool {
        match self.function.expressions[value] {
            Expression::FunctionArgument(index) => self.arguments[index as usize],
            Expression::LocalVariable(local) => self.varying.contains(&Varying::Variable(local)),
            Expression::GlobalVariable(global) => !matches!(
                self.calls.module.global_variables[global].space,
                AddressSpace::Uniform | AddressSpace::Storage { access: StorageAccess::LOAD }
            ),
            _ => self.varying.contains(&Varying::Value(value)),
        }
    }

    fn operands_vary(&self, value: Handle<Expression>) -> bool {
        let any = |operands: &[Handle<Expression>]| operands.iter().any(|&e| self.varies(e));
        match self.function.expressions[value] {
            Expression::ArrayLength(_) => false,
            Expression::Compose { ref components, .. } => any(components),
            Expression::AccessIndex { base: only, .. }
            | Expression::Splat { value: only, .. }
            | Expression::Swizzle { vector: only, .. }
            | Expression::Load { pointer: only }
            | Expression::Unary { expr: only, .. }
            | Expression::Relational { argument: only, .. }
            | Expression::As { expr: only, .. }
            | Expression::Bitcast { expr: only, .. } => self.varies(only),
            Expression::Access { base: left, index: right }
            | Expression::Binary { left, right, .. } => any(&[left, right]),
            Expression::Select { condition, accept, reject } => any(&[condition, accept, reject]),
            Expression::Math { arg, arg1, arg2, arg3, .. } => {
                [Some(arg), arg1, arg2, arg3].into_iter().flatten().any(|e| self.varies(e))
            }
            _ => true,
        }
    }
}
