//! Blocks, and the statements that do not jump.

use naga::{AtomicFunction, Barrier, Expression, Function, Handle, Statement, TypeInner};

use super::Body;
use super::lockstep::Mode;
use crate::analysis::is_subgroup_operation;
use crate::syntax::{address, operand};

impl Body<'_, '_> {
    pub(super) fn block(&mut self, block: &[Statement]) {
        self.statements(block);
        self.settle_pending();
    }

    /// Writes statements, and leaves the expressions at their end pending.
    pub(super) fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    /// Writes a line that may change memory or jump, once its operands are taken.
    pub(super) fn effect(&mut self, line: impl Into<String>) {
        self.settle_pending();
        self.line(line);
    }

    fn statement(&mut self, statement: &Statement) {
        match *statement {
            Statement::Emit(ref range) => range.clone().for_each(|value| self.emit(value)),
            // Every name is unique, so a block needs no braces.
            Statement::Block(ref block) => self.statements(block),
            Statement::Store { pointer, value } => self.store(pointer, value),
            Statement::Atomic { pointer, fun, value, result } => {
                self.atomic(pointer, fun, value, result);
            }
            Statement::Call { function, ref arguments, result } => {
                self.call(function, arguments, result);
            }
            Statement::ControlBarrier(barrier) => {
                self.effect(self.library.dialect.barrier(barrier))
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let barrier = self.library.dialect.barrier(Barrier::WORK_GROUP);
                self.effect(barrier);
                let code = self.load(pointer, &self.info[result].ty);
                self.bind(result, &code);
                self.line(barrier);
            }
            _ if is_subgroup_operation(statement) => self.subgroup_operation(statement),
            _ if self.mode == Mode::Lockstep => self.control_in_lockstep(statement),
            _ => self.control(statement),
        }
    }

    fn atomic(
        &mut self,
        pointer: Handle<Expression>,
        function: AtomicFunction,
        value: Handle<Expression>,
        result: Option<Handle<Expression>>,
    ) {
        let TypeInner::Atomic(scalar) = self.pointee(pointer) else {
            unreachable!("naga checks the operand of an atomic")
        };
        let place = self.target(pointer);
        let expected = match function {
            AtomicFunction::Exchange { compare: Some(compare) } => Some(self.settled(compare)),
            _ => None,
        };
        let operands = [Some(address(&place.lvalue)), expected.clone(), Some(self.value(value))];
        let operands: Vec<_> = operands.into_iter().flatten().collect();
        let name = self.library.atomic(function.into(), scalar, place.space);
        let call = format!("{name}({})", operands.join(", "));

        let Some(result) = result.filter(|&result| self.is_wanted(result)) else {
            return self.effect(place.only(call + ";"));
        };
        self.settle_pending();
        let mut code = place.or(call, &self.library.scalar_zero(scalar));
        if let (Some(expected), Some(ty)) = (expected, self.info[result].ty.handle()) {
            let (old, scalar) =
                (format!("old{}", self.next_number()), self.library.numeric(scalar));
            self.line(format!("const {scalar} {old} = {code};"));
            let exchanged = format!("{old} == {}", operand(&expected));
            code = self.struct_value(ty, vec![old, exchanged]);
        }
        self.bind(result, &code);
    }

    fn call(
        &mut self,
        function: Handle<Function>,
        arguments: &[Handle<Expression>],
        result: Option<Handle<Expression>>,
    ) {
        let mut codes = Vec::new();
        for &argument in arguments {
            codes.push(if self.is_pointer(argument) {
                self.pointer_argument(argument)
            } else {
                self.value(argument)
            });
        }
        codes.extend(self.implicit_parameters(function).into_iter().map(|p| p.argument));
        let call = format!("{}({})", self.program.functions[function.index()], codes.join(", "));

        self.settle_pending();
        let only_if_awake = self.mode == Mode::Lockstep && !self.runs_in_lockstep(function);
        match result.filter(|&result| self.is_wanted(result)) {
            Some(result) if only_if_awake => {
                let zero = self.library.zero(&self.info[result].ty);
                self.bind(result, &format!("!asleep ? {call} : {zero}"));
            }
            Some(result) => self.bind(result, &call),
            None if only_if_awake => self.line(format!("if (!asleep) {call};")),
            None => self.line(call + ";"),
        }
    }

    fn is_wanted(&self, result: Handle<Expression>) -> bool {
        self.info[result].ref_count > 0
    }
}
