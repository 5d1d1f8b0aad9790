//! Branches, loops and jumps.

use naga::{Block, Expression, Handle, Statement, SwitchCase, SwitchValue};

use super::Body;
use super::lockstep::Mode;
use crate::analysis::may_continue;
use crate::analysis::termination::needs_guard;
use crate::syntax::operand;

/// How a `break` or a `continue` is made.
#[derive(Clone, Copy)]
pub(super) enum Jump {
    /// By C's own statement.
    Native,
    /// By `goto` to the label with this number, before the `continuing` block.
    Goto(u32),
    /// In lockstep: by sleeping until the point with this number.
    Sleep(u32),
}

/// A loop or a switch around the statement being written.
pub(super) struct Enclosing {
    pub(super) on_break: Jump,
    /// `None` for a switch.
    pub(super) on_continue: Option<Jump>,
}

impl Body<'_, '_> {
    pub(super) fn control(&mut self, statement: &Statement) {
        match *statement {
            Statement::If { condition, ref accept, ref reject } => {
                self.branch(condition, accept, reject);
            }
            Statement::Switch { selector, ref cases } => self.switch(selector, cases),
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.loop_with_checks_hoisted(statement, |this| {
                    this.repeat(body, continuing, break_if)
                });
            }
            Statement::Break => self.jump("break;", self.enclosing.last().map(|e| e.on_break)),
            Statement::Continue => {
                self.jump("continue;", self.enclosing.iter().rev().find_map(|e| e.on_continue));
            }
            Statement::Return { value } => {
                let value = value.map(|value| self.value(value));
                match value {
                    _ if self.mode != Mode::Free => self.return_in_lockstep(value),
                    Some(value) => self.effect(format!("return {value};")),
                    None => self.effect("return;"),
                }
            }
            ref other => unreachable!("{other:?} is refused before translation"),
        }
    }

    fn jump(&mut self, native: &str, how: Option<Jump>) {
        match how.expect("naga checks that a jump has a target") {
            Jump::Native => self.effect(native),
            Jump::Goto(label) => self.effect(format!("goto continuing{label};")),
            Jump::Sleep(until) => self.fall_asleep(until),
        }
    }

    fn branch(&mut self, condition: Handle<Expression>, accept: &Block, reject: &Block) {
        let condition = self.value(condition);
        if accept.is_empty() {
            self.effect(format!("if (!{}) {{", operand(&condition)));
            self.block(reject);
            return self.line("}");
        }
        self.effect(format!("if ({condition}) {{"));
        self.block(accept);
        if reject.is_empty() {
            return self.line("}");
        }

        let start = self.lines.len();
        self.block(reject);
        let mut effects =
            reject.iter().filter(|statement| !matches!(statement, Statement::Emit(_)));
        let is_chain =
            matches!((effects.next(), effects.next()), (Some(Statement::If { .. }), None))
                && self.lines[start].starts_with("if (")
                && self.lines.last().is_some_and(|last| last == "}");
        if is_chain {
            self.lines[start].insert_str(0, "} else ");
        } else {
            self.lines.insert(start, "} else {".into());
            self.line("}");
        }
    }

    fn switch(&mut self, selector: Handle<Expression>, cases: &[SwitchCase]) {
        let selector = self.value(selector);
        self.effect(format!("switch ({selector}) {{"));
        self.enclosing.push(Enclosing { on_break: Jump::Native, on_continue: None });
        for case in cases {
            let label = self.case_value(case).map_or("default:".into(), |v| format!("case {v}:"));
            // WGSL has no fall-through: this is how naga writes several values for one body.
            if case.fall_through {
                self.line(label);
                continue;
            }
            self.line(label + " {");
            self.block(&case.body);
            if !case.body.last().is_some_and(Statement::is_terminator) {
                self.line("break;");
            }
            self.line("}");
        }
        self.enclosing.pop();
        self.line("}");
    }

    /// The value that a case matches, unless it is the default.
    pub(super) fn case_value(&mut self, case: &SwitchCase) -> Option<String> {
        match case.value {
            SwitchValue::I32(value) => Some(self.library.literal(naga::Literal::I32(value))),
            SwitchValue::U32(value) => Some(self.library.literal(naga::Literal::U32(value))),
            SwitchValue::Default => None,
        }
    }

    fn repeat(&mut self, body: &Block, continuing: &Block, break_if: Option<Handle<Expression>>) {
        let checked = self.program.target.checked;
        self.effect(if checked && needs_guard(self.module, self.function, body, continuing) {
            "for (u64 turns_left = ~(u64)0; turns_left != 0; turns_left--) {"
        } else {
            "for (;;) {"
        });

        let has_continuing = !continuing.is_empty() || break_if.is_some();
        let first_continue = body.iter().position(may_continue).filter(|_| has_continuing);
        let label = self.next_number();
        let on_continue = Some(first_continue.map_or(Jump::Native, |_| Jump::Goto(label)));
        self.enclosing.push(Enclosing { on_break: Jump::Native, on_continue });

        // C++ forbids a jump past a declaration, so those after the first `goto` get a scope of
        // their own. WGSL forbids the `continuing` block to use them.
        let (before, after) = body.split_at(first_continue.unwrap_or(body.len()));
        self.block(before);
        if !after.is_empty() {
            self.line("{");
            self.block(after);
            self.line("}");
            self.line(format!("continuing{label}:;"));
        }
        self.statements(continuing);
        if let Some(condition) = break_if {
            let condition = self.value(condition);
            self.effect(format!("if ({condition}) break;"));
        }
        self.enclosing.pop();
        self.effect("}");
    }
}
