//! Control flow for a shader with a barrier that only some invocations may reach.
//!
//! Such a barrier is undefined in C: it can hang a GPU, and a CPU driver runs the missing
//! invocations anyway, past their bounds checks. So here every invocation passes every barrier.
//! One that would not be there is *asleep*: the variable `asleep` holds the number of the point
//! where it wakes, and until then it touches no memory. A loop turns while any invocation is awake.

use naga::proc::TypeResolution;
use naga::{Block, Expression, Function, Handle, Statement, SwitchCase};

use super::Body;
use super::control::{Enclosing, Jump};
use crate::Dialect;
use crate::syntax::operand;

/// The number of the point after the function's end.
pub(super) const RETURNED: u32 = 1;

/// Which invocations run the statement being written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// The function does not run in lockstep.
    Free,
    /// All of them, asleep or not.
    Lockstep,
    /// Those awake, inside a statement without barriers that ends at the label with this number.
    Awake(u32),
}

impl Body<'_, '_> {
    pub(super) fn runs_in_lockstep(&self, function: Handle<Function>) -> bool {
        self.program.barriers.need_lockstep && self.program.barriers.in_function(function)
    }

    pub(super) fn needs_ballot(&self) -> bool {
        self.library.dialect == Dialect::OpenClC
    }

    pub(super) fn body_in_lockstep(&mut self) {
        if self.is_kernel {
            self.line("// Every invocation passes every barrier. Those that would not, sleep.");
            self.line("u32 asleep = 0;");
            if self.needs_ballot() {
                self.line("__local u32 ballot[1];");
            }
        }
        let result = self.function.result.as_ref().map(|result| result.ty);
        if let Some(ty) = result {
            let (name, zero) =
                (self.library.ty(ty), self.library.zero(&TypeResolution::Handle(ty)));
            self.line(format!("{name} result = {zero};"));
        }
        self.mode = Mode::Lockstep;
        self.block(&self.function.body);
        if result.is_some() {
            self.line("return result;");
        }
    }

    pub(super) fn control_in_lockstep(&mut self, statement: &Statement) {
        self.settle_pending();
        match *statement {
            _ if !self.program.barriers.in_statement(statement) => self.if_awake(statement),
            Statement::If { condition, ref accept, ref reject } => {
                let condition = operand(&self.value(condition));
                self.sleep_through(accept, &format!("!{condition}"));
                self.sleep_through(reject, &condition);
            }
            Statement::Switch { selector, ref cases } => self.switch_in_lockstep(selector, cases),
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.loop_in_lockstep(body, continuing, break_if);
            }
            ref other => unreachable!("{other:?} holds no barrier"),
        }
    }

    pub(super) fn return_in_lockstep(&mut self, value: Option<String>) {
        if let Some(value) = value {
            self.effect(format!("result = {value};"));
        }
        self.fall_asleep(RETURNED);
    }

    pub(super) fn fall_asleep(&mut self, until: u32) {
        let Mode::Awake(label) = self.mode else { unreachable!("a jump holds no barrier") };
        self.effect(format!("asleep = {until};"));
        self.line(format!("goto rejoin{label};"));
    }

    /// Writes a statement without barriers as usual, for the invocations that are awake.
    fn if_awake(&mut self, statement: &Statement) {
        let (label, start) = (self.next_number(), self.lines.len());
        self.line("if (!asleep) {");
        self.mode = Mode::Awake(label);
        self.control(statement);
        self.mode = Mode::Lockstep;
        let jump = format!("goto rejoin{label};");
        self.lines.pop_if(|last| *last == jump);
        self.line("}");
        if self.lines[start..].contains(&jump) {
            self.line(format!("rejoin{label}:;"));
        }
    }

    /// Writes a block that the invocations for which `condition` holds sleep through.
    fn sleep_through(&mut self, block: &Block, condition: &str) {
        if !block.is_empty() {
            let end = self.next_number();
            self.sleep_if(condition, end);
            self.block(block);
            self.wake(end);
        }
    }

    fn sleep_if(&mut self, condition: &str, until: u32) {
        self.effect(format!("if (!asleep && {}) asleep = {until};", operand(condition)));
    }

    fn wake(&mut self, point: u32) {
        self.effect(format!("if (asleep == {point}) asleep = 0;"));
    }

    fn switch_in_lockstep(&mut self, selector: Handle<Expression>, cases: &[SwitchCase]) {
        let (selector, end) = (operand(&self.value(selector)), self.next_number());
        let tests =
            cases.iter().map(|case| Some(format!("{selector} == {}", self.case_value(case)?)));
        let tests: Vec<_> = tests.collect();
        let listed: Vec<_> = tests.iter().flatten().map(String::as_str).chain(["false"]).collect();
        let is_default = format!("!({})", listed.join(" || "));

        self.enclosing.push(Enclosing { on_break: Jump::Sleep(end), on_continue: None });
        let mut matches = Vec::new();
        for (case, test) in cases.iter().zip(&tests) {
            matches.push(test.as_deref().unwrap_or(&is_default));
            if !case.fall_through {
                self.sleep_through(&case.body, &format!("!({})", matches.join(" || ")));
                matches.clear();
            }
        }
        self.enclosing.pop();
        self.wake(end);
    }

    fn loop_in_lockstep(
        &mut self,
        body: &Block,
        continuing: &Block,
        break_if: Option<Handle<Expression>>,
    ) {
        let (next, end) = (self.next_number(), self.next_number());
        let anyone_awake = self.library.workgroup_any("!asleep");
        self.line(format!("while ({anyone_awake}) {{"));
        let on_continue = Some(Jump::Sleep(next));
        self.enclosing.push(Enclosing { on_break: Jump::Sleep(end), on_continue });
        self.block(body);
        self.wake(next);
        self.statements(continuing);
        if let Some(condition) = break_if {
            let condition = self.value(condition);
            self.sleep_if(&condition, end);
        }
        self.enclosing.pop();
        self.effect("}");
        self.wake(end);
    }
}
