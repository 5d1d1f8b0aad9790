//! Statements and calls. Each branch and jump parks some lanes, and resumes them where they go on.

use naga::valid::FunctionInfo;
use naga::{
    AtomicFunction, BinaryOperator, Expression, Function, Handle, Statement, SwitchCase,
    SwitchValue,
};
use polydev_wgsl::internals;

use super::number::Number;
use super::place::Place;
use super::{Frame, Lowering, Operand, Value};
use crate::code::{Bay, Instruction};

/// Where each kind of jump parks its lanes.
#[derive(Clone)]
pub(super) struct Exits {
    on_break: Bay,
    on_continue: Bay,
    on_return: Bay,
    /// What `return` stores to.
    result: Option<Place>,
}

impl Exits {
    /// The bay of a block that only jumps.
    fn of(&self, block: &[Statement]) -> Option<Bay> {
        match block {
            [Statement::Break] => Some(self.on_break),
            [Statement::Continue] => Some(self.on_continue),
            [Statement::Return { value: None }] => Some(self.on_return),
            [Statement::Block(inner)] => self.of(inner),
            _ => None,
        }
    }
}

impl<'a> Lowering<'a> {
    /// Runs `inside` with a bay of its own, whose lanes go on after it.
    fn with_bay<R>(&mut self, inside: impl FnOnce(&mut Self, Bay) -> R) -> R {
        let bay = self.next_bay;
        self.next_bay += 1;
        self.code.bays = self.code.bays.max(self.next_bay);
        let result = inside(self, bay);
        self.next_bay = bay;
        self.add(Instruction::Resume(bay));
        result
    }

    fn park(&mut self, bay: Bay) {
        self.add(Instruction::Park { only: None, bay });
    }

    fn park_if(&mut self, condition: Number, value: bool, bay: Bay) {
        self.add(Instruction::Park { only: Some((condition.words[0], value)), bay });
    }

    /// Inlines a function, and gives its result.
    pub(super) fn call(
        &mut self,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Vec<Operand>,
    ) -> Value {
        let exits = Exits { on_break: 0, on_continue: 0, on_return: 0, result: None };
        let (locals, operands) = Default::default();
        let mut frame = Frame { function, info, arguments, locals, operands, exits };
        for (_, local) in function.local_variables.iter() {
            let is_not_zero =
                |&init: &_| !matches!(function.expressions[init], Expression::ZeroValue(_));
            let initial = local.init.filter(is_not_zero).map(|init| self.value(&mut frame, init));
            frame.locals.push(self.variable(local.ty, initial));
        }
        // A function that returns only at its end needs neither a bay nor a variable.
        if let Some((&Statement::Return { value }, body)) = function.body.split_last()
            && !internals::may_return(body)
        {
            self.block(&mut frame, body);
            return value.map(|value| self.value(&mut frame, value)).unwrap_or_default();
        }
        let ty = function.result.as_ref().map(|result| result.ty);
        let result = ty.map(|ty| self.variable(ty, None));
        self.with_bay(|this, bay| {
            (frame.exits.on_return, frame.exits.result) = (bay, result.clone());
            this.block(&mut frame, &function.body);
        });
        let returned =
            result.zip(ty).map(|(place, ty)| self.load(&place, &self.module.types[ty].inner));
        returned.unwrap_or_default()
    }

    /// A pointer that may be out of range is passed as a copy, which is stored back afterwards.
    fn call_from(
        &mut self,
        frame: &mut Frame<'a>,
        function: Handle<Function>,
        arguments: &[Handle<Expression>],
    ) -> Value {
        let (mut operands, mut copies) = (Vec::new(), Vec::new());
        for &argument in arguments {
            let mut operand = self.operand(frame, argument);
            if let Operand::Pointer(place) = &mut operand
                && place.index.is_some()
            {
                let ty = self.pointee(frame, argument);
                let value = self.load(place, &ty);
                let original = std::mem::replace(place, self.variable_of(&value));
                copies.push((original, place.clone(), ty));
            }
            operands.push(operand);
        }
        let info = &internals::info(self.shader)[function];
        let result = self.call(&self.module.functions[function], info, operands);
        for (original, copy, ty) in copies {
            let value = self.load(&copy, &ty);
            self.store(&original, &ty, &value);
        }
        result
    }

    fn block(&mut self, frame: &mut Frame<'a>, block: &'a [Statement]) {
        block.iter().for_each(|statement| self.statement(frame, statement));
    }

    fn statement(&mut self, frame: &mut Frame<'a>, statement: &'a Statement) {
        match *statement {
            Statement::Emit(ref range) => range.clone().for_each(|it| self.emit(frame, it)),
            Statement::Block(ref block) => self.block(frame, block),
            Statement::If { condition, ref accept, ref reject } => {
                let condition = self.value(frame, condition)[0];
                self.branch(frame, condition, accept, reject);
            }
            Statement::Switch { selector, ref cases } => {
                let selector = self.value(frame, selector)[0];
                self.switch(frame, selector, cases);
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.repeat(frame, body, continuing, break_if)
            }
            Statement::Break => self.park(frame.exits.on_break),
            Statement::Continue => self.park(frame.exits.on_continue),
            Statement::Return { value } => {
                if let Some((value, place)) = value.zip(frame.exits.result.clone()) {
                    let numbers = self.value(frame, value);
                    self.store(&place, frame.type_of(self.module, value), &numbers);
                }
                self.park(frame.exits.on_return);
            }
            // The lanes of a workgroup are always at the same instruction.
            Statement::ControlBarrier(_) => {}
            Statement::Store { pointer, value } => {
                let (place, value) = (self.place(frame, pointer), self.value(frame, value));
                self.store(&place, &self.pointee(frame, pointer), &value);
            }
            _ => {
                let (result, value) = self.effect(frame, statement);
                frame.operands.extend(result.map(|result| (result, Operand::Value(value))));
            }
        }
    }

    /// A statement that may give an expression its value.
    fn effect(
        &mut self,
        frame: &mut Frame<'a>,
        statement: &Statement,
    ) -> (Option<Handle<Expression>>, Value) {
        match *statement {
            Statement::Call { function, ref arguments, result } => {
                (result, self.call_from(frame, function, arguments))
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let place = self.place(frame, pointer);
                (Some(result), self.load(&place, &self.pointee(frame, pointer)))
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let (place, value) = (self.place(frame, pointer), self.value(frame, value)[0]);
                let AtomicFunction::Exchange { compare: Some(expected) } = fun else {
                    return (result, vec![self.atomic(&place, fun, [value; 2])]);
                };
                let expected = self.value(frame, expected)[0];
                let old = self.atomic(&place, fun, [value, expected]);
                (result, vec![old, self.binary(BinaryOperator::Equal, old, expected)])
            }
            Statement::SubgroupBallot { result, predicate } => {
                let predicate = predicate.map_or(true.into(), |it| self.value(frame, it)[0]);
                (Some(result), vec![self.ballot(predicate), 0u32.into(), 0u32.into(), 0u32.into()])
            }
            Statement::SubgroupGather { mode, argument, result } => {
                let (source, value) = (self.source_lane(frame, mode), self.value(frame, argument));
                (Some(result), value.into_iter().map(|it| self.shuffle(it, source)).collect())
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                let value = self.value(frame, argument).into_iter();
                (Some(result), value.map(|it| self.collective(op, collective_op, it)).collect())
            }
            ref other => unreachable!("{other:?} is refused"),
        }
    }

    fn branch(
        &mut self,
        frame: &mut Frame<'a>,
        condition: Number,
        accept: &'a [Statement],
        reject: &'a [Statement],
    ) {
        for (value, taken, other) in [(true, accept, reject), (false, reject, accept)] {
            if other.is_empty() {
                return match frame.exits.of(taken) {
                    Some(bay) => self.park_if(condition, value, bay),
                    None => self.only_if(frame, condition, value, taken),
                };
            }
        }
        self.with_bay(|this, done| {
            this.with_bay(|this, waiting| {
                this.park_if(condition, false, waiting);
                this.block(frame, accept);
                this.park(done);
            });
            this.block(frame, reject);
        });
    }

    fn only_if(
        &mut self,
        frame: &mut Frame<'a>,
        condition: Number,
        value: bool,
        block: &'a [Statement],
    ) {
        self.with_bay(|this, waiting| {
            this.park_if(condition, !value, waiting);
            this.block(frame, block);
        });
    }

    fn switch(&mut self, frame: &mut Frame<'a>, selector: Number, cases: &'a [SwitchCase]) {
        let bits = |case: &SwitchCase| match case.value {
            SwitchValue::I32(value) => Some(value as u32),
            SwitchValue::U32(value) => Some(value),
            SwitchValue::Default => None,
        };
        let outer = frame.exits.on_break;
        self.with_bay(|this, done| {
            frame.exits.on_break = done;
            // WGSL has no fall-through: this is how naga writes several values for one body.
            for group in cases.split_inclusive(|case| !case.fall_through) {
                let own: Vec<_> = group.iter().filter_map(bits).collect();
                let is_default = own.len() < group.len();
                let others =
                    || cases.iter().filter_map(bits).filter(|it| !own.contains(it)).collect();
                let listed = if is_default { others() } else { own };
                let is_listed = this.map([selector], move |[it]: [u32; 1]| listed.contains(&it));
                this.only_if(frame, is_listed, !is_default, &group[group.len() - 1].body);
            }
        });
        frame.exits.on_break = outer;
    }

    fn repeat(
        &mut self,
        frame: &mut Frame<'a>,
        body: &'a [Statement],
        continuing: &'a [Statement],
        break_if: Option<Handle<Expression>>,
    ) {
        let outer = frame.exits.clone();
        self.with_bay(|this, done| {
            this.add(Instruction::Loop);
            this.with_bay(|this, next| {
                (frame.exits.on_break, frame.exits.on_continue) = (done, next);
                this.block(frame, body);
            });
            this.block(frame, continuing);
            if let Some(condition) = break_if {
                let condition = this.value(frame, condition)[0];
                this.park_if(condition, true, done);
            }
            this.add(Instruction::Repeat);
        });
        frame.exits = outer;
    }
}
