//! The least and the greatest value that an index takes in a loop or a workgroup, as C to put before it.
//!
//! Bounds are `u64`, and a negative one is held modulo 2^64. WGSL's sums and differences wrap, so
//! only their final result must be in range. Every other operation comes with a condition that its
//! operands are below 2^31, where signed, unsigned and exact arithmetic all agree.

use std::collections::{HashMap, HashSet};

use naga::{
    AddressSpace, BinaryOperator, Block, BuiltIn, Expression, Handle, MathFunction, Scalar,
    TypeInner,
};

use super::Body;
use crate::analysis::counters::{Contents, Counter};
use crate::analysis::termination::integer;
use crate::library::{Op, Value};
use crate::syntax::operand;

/// How many operations deep an index is followed, and how many sums may pass with no test.
const DEPTH: u32 = 12;
const SIGN: &str = "0x80000000u";

#[derive(Clone)]
struct Interval {
    low: String,
    high: String,
    /// `low` cannot be negative, and so needs no test.
    is_natural: bool,
    /// How many sums deep it is since it was last known to fit 32 bits. Each may double it.
    sums: u32,
    /// What must hold for the bounds to be right.
    conditions: Vec<String>,
}

impl Interval {
    fn is_exact(&self) -> bool {
        self.low == self.high
    }

    /// The conditions for it to lie within `0..end`.
    fn below(&self, end: &str) -> Vec<String> {
        let low = (!self.is_natural && !self.is_exact()).then_some(&self.low);
        let tests = low.into_iter().chain([&self.high]).map(|bound| format!("{bound} < {end}"));
        self.conditions.iter().cloned().chain(tests).collect()
    }

    fn small(self) -> Self {
        Self { conditions: self.below(SIGN), is_natural: true, sums: 0, ..self }
    }
}

/// What the bounds must hold throughout.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// All turns of the loop with this body, in one invocation.
    Loop(*const Block),
    /// The whole kernel, in every invocation of a workgroup.
    Workgroup,
}

pub(super) struct Prover<'p, 'a, 'm> {
    body: &'p mut Body<'a, 'm>,
    contents: &'p Contents,
    scope: Scope,
    intervals: HashMap<Handle<Expression>, Option<Interval>>,
    invariants: HashMap<Handle<Expression>, Option<String>>,
    /// The name of each piece of code that has been declared.
    names: HashMap<String, String>,
    /// Each name, and its declaration.
    declarations: Vec<(String, String)>,
    conditions: Vec<String>,
}

impl<'p, 'a, 'm> Prover<'p, 'a, 'm> {
    pub(super) fn new(body: &'p mut Body<'a, 'm>, contents: &'p Contents, scope: Scope) -> Self {
        let (intervals, invariants, names, declarations, conditions) = Default::default();
        Self { body, contents, scope, intervals, invariants, names, declarations, conditions }
    }

    /// Adds the conditions for `index` to be below `length` throughout, if it can tell them.
    pub(super) fn require_below(&mut self, index: Handle<Expression>, length: &str) -> bool {
        let Some(interval) = self.interval(index, DEPTH) else { return false };
        for condition in interval.below(length) {
            if !self.conditions.contains(&condition) {
                self.conditions.push(condition);
            }
        }
        true
    }

    /// The declarations that the conditions use, and those conditions.
    pub(super) fn finish(self) -> (Vec<String>, Vec<String>) {
        let words = |code: &str| -> Vec<String> {
            code.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect()
        };
        let mut used: HashSet<_> = self.conditions.iter().flat_map(|it| words(it)).collect();
        let mut lines = Vec::new();
        for (name, line) in self.declarations.into_iter().rev() {
            if used.contains(&name) {
                used.extend(words(&line));
                lines.push(line);
            }
        }
        lines.reverse();
        (lines, self.conditions)
    }

    fn declare(&mut self, ty: &str, code: String) -> String {
        let name = self.names.entry(format!("{ty} {code}")).or_insert_with(|| {
            let name = format!("bound{}", self.body.next_number());
            self.declarations.push((name.clone(), format!("const {ty} {name} = {code};")));
            name
        });
        name.clone()
    }

    fn exactly(&mut self, code: &str, scalar: Scalar) -> Interval {
        let name = self.declare("u64", format!("(u64){}", operand(code)));
        Interval {
            low: name.clone(),
            high: name,
            is_natural: scalar == Scalar::U32,
            sums: 0,
            conditions: Vec::new(),
        }
    }

    fn interval(&mut self, value: Handle<Expression>, depth: u32) -> Option<Interval> {
        if !self.intervals.contains_key(&value) {
            let interval = self.find(value, depth.checked_sub(1)?).map(|mut interval| {
                interval.conditions.sort();
                interval.conditions.dedup();
                interval
            });
            self.intervals.insert(value, interval);
        }
        self.intervals[&value].clone()
    }

    fn find(&mut self, value: Handle<Expression>, depth: u32) -> Option<Interval> {
        let &TypeInner::Scalar(scalar @ (Scalar::U32 | Scalar::I32)) = self.body.type_of(value)
        else {
            return None;
        };
        if let Some(code) = self.invariant(value, DEPTH) {
            return Some(self.exactly(&code, scalar));
        } else if let Some((input, axis)) = self.body.input_of(value) {
            return self.input(input, axis);
        }
        match self.body.function.expressions[value] {
            Expression::Load { .. } => {
                self.counter(*self.body.counters.get(&value)?, scalar, depth)
            }
            Expression::As { expr, .. } | Expression::Bitcast { expr, .. } => {
                self.interval(expr, depth)
            }
            Expression::Binary { op, left, right } => self.binary(op, [left, right], scalar, depth),
            Expression::Math {
                fun: fun @ (MathFunction::Min | MathFunction::Max),
                arg,
                arg1,
                ..
            } => {
                let (a, b) =
                    (self.interval(arg, depth)?.small(), self.interval(arg1?, depth)?.small());
                let sign = if fun == MathFunction::Min { '<' } else { '>' };
                Some(self.combine(&a, &b, |a, b| format!("{a} {sign} {b} ? {a} : {b}")))
            }
            _ => None,
        }
    }

    fn input(&mut self, input: BuiltIn, axis: usize) -> Option<Interval> {
        let size = self.body.size()[axis];
        let (first, count) = match input {
            BuiltIn::LocalInvocationIndex => ("0u".into(), self.body.program.shader.invocations()),
            BuiltIn::LocalInvocationId => ("0u".into(), size.into()),
            BuiltIn::GlobalInvocationId => {
                (format!("({}) * {size}u", self.body.group_id(axis)), size.into())
            }
            BuiltIn::WorkGroupId | BuiltIn::NumWorkGroups => {
                (self.body.input_component(input, axis), 1)
            }
            _ => return None,
        };
        let first = self.exactly(&first, Scalar::U32);
        Some(Interval {
            high: self.declare("u64", format!("{} + {}u", first.low, count - 1)),
            ..first
        })
    }

    /// For an operation that grows with both of its operands.
    fn combine(
        &mut self,
        a: &Interval,
        b: &Interval,
        code: impl Fn(&str, &str) -> String,
    ) -> Interval {
        let result = Interval {
            sums: a.sums.max(b.sums) + 1,
            low: self.declare("u64", code(&a.low, &b.low)),
            high: self.declare("u64", code(&a.high, &b.high)),
            is_natural: a.is_natural && b.is_natural,
            conditions: [&a.conditions[..], &b.conditions].concat(),
        };
        if result.sums > DEPTH { result.small() } else { result }
    }

    fn binary(
        &mut self,
        op: BinaryOperator,
        [left, right]: [Handle<Expression>; 2],
        scalar: Scalar,
        depth: u32,
    ) -> Option<Interval> {
        use BinaryOperator::{Add, And, Divide, Modulo, Multiply, ShiftLeft, ShiftRight, Subtract};

        let constant = integer(self.body.module, self.body.function, right).filter(|&it| it > 0);
        if let (Modulo | And, Some(constant), Scalar::U32) = (op, constant, scalar) {
            let high = self.declare("u64", format!("{}u", constant - i64::from(op == Modulo)));
            return Some(Interval { high, ..self.exactly("0u", scalar) });
        }
        let (a, b) = (self.interval(left, depth)?, self.interval(right, depth)?);
        let sign = match (op, constant) {
            (Add, _) => return Some(self.combine(&a, &b, |a, b| format!("{a} + {b}"))),
            (Subtract, _) => {
                let reversed = Interval { low: b.high, high: b.low, is_natural: false, ..b };
                return Some(self.combine(&a, &reversed, |a, b| format!("{a} - {b}")));
            }
            (Multiply, _) => "*",
            (Divide, Some(_)) => "/",
            (ShiftLeft, Some(..32)) => "<<",
            (ShiftRight, Some(..32)) => ">>",
            _ => return None,
        };
        Some(self.combine(&a.small(), &b.small(), |a, b| format!("{a} {sign} {b}")).small())
    }

    fn counter(&mut self, counter: Counter, scalar: Scalar, depth: u32) -> Option<Interval> {
        let start = if self.scope == Scope::Loop(counter.body) {
            self.exactly(&self.body.locals[&counter.variable].clone(), scalar)
        } else {
            self.interval(
                counter.start.filter(|_| self.contents.loops.contains(&counter.body))?,
                depth,
            )?
            .small()
        };
        let (end, step) = (
            self.interval(counter.end, depth)?.small(),
            self.interval(counter.step, depth)?.small(),
        );
        // The step after the last turn must not wrap, or there would be more turns.
        let mut conditions = self.combine(&end, &step, |a, b| format!("{a} + {b}")).below(SIGN);
        let mut high = end.high;
        if !counter.is_inclusive {
            high = self.declare("u64", format!("{high} - 1"));
        }
        if let Some(step @ 2..) = integer(self.body.module, self.body.function, counter.step)
            && start.is_exact()
        {
            high = self.declare("u64", format!("{high} - ({high} - {}) % {step}u", start.low));
        }
        conditions.extend(start.conditions);
        Some(Interval { high, conditions, ..start })
    }

    /// Code for a value that is the same throughout.
    fn invariant(&mut self, value: Handle<Expression>, depth: u32) -> Option<String> {
        let is_input =
            matches!(self.body.function.expressions[value], Expression::FunctionArgument(_));
        if is_input && self.scope == Scope::Workgroup {
            return None;
        } else if !self.contents.defined.contains(&value) {
            return Some(self.body.settled(value));
        } else if !self.invariants.contains_key(&value) {
            let code = self.compute_invariant(value, depth.checked_sub(1)?);
            self.invariants.insert(value, code);
        }
        self.invariants[&value].clone()
    }

    fn compute_invariant(&mut self, value: Handle<Expression>, depth: u32) -> Option<String> {
        let (op, operands) = match self.body.function.expressions[value] {
            Expression::ArrayLength(array) => return Some(self.body.length_of(array, None)),
            Expression::Load { pointer } => {
                return self.keeps_its_value(pointer).then(|| self.body.place(pointer).lvalue);
            }
            Expression::AccessIndex { base, index } => {
                let code = self.invariant(base, depth)?;
                return Some(self.body.library.part(&code, self.body.type_of(base), index));
            }
            Expression::As { expr, target } => (Op::Convert(target), vec![expr]),
            Expression::Binary { op, left, right } => (op.into(), vec![left, right]),
            Expression::Math {
                fun: fun @ (MathFunction::Min | MathFunction::Max),
                arg,
                arg1,
                ..
            } => (fun.into(), vec![arg, arg1?]),
            _ => return None,
        };
        let operands = operands
            .into_iter()
            .map(|it| Some(Value::new(self.invariant(it, depth)?, self.body.numeric_type(it))));
        let operands = operands.collect::<Option<Vec<_>>>()?;
        let result = self.body.library.apply(op, &operands.iter().collect::<Vec<_>>());
        let ty = self.body.library.numeric(result.ty);
        Some(self.declare(&ty, result.code))
    }

    /// Whether it points to a fixed part of a uniform, or of a variable that is left alone.
    fn keeps_its_value(&self, pointer: Handle<Expression>) -> bool {
        match self.body.function.expressions[pointer] {
            Expression::AccessIndex { base, .. } => self.keeps_its_value(base),
            Expression::LocalVariable(variable) => !self.contents.stores.contains_key(&variable),
            Expression::GlobalVariable(global) => {
                self.body.module.global_variables[global].space == AddressSpace::Uniform
            }
            _ => false,
        }
    }
}
