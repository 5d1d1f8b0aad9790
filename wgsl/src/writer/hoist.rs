//! Moves bounds checks out of loops.
//!
//! Where the indices in a loop follow from its counters, one test before it can show that all of
//! them are in range. The loop is then written twice: with no such checks, and as usual for when
//! the test fails.

use naga::{Expression, Handle, Statement};

use super::Body;
use super::interval::Prover;
use crate::analysis::children;
use crate::analysis::counters::Contents;

/// Each level of such loops adds a copy of the innermost.
pub(super) const MOST_VERSIONS: u32 = 2;
/// A loop with more expressions than this costs more to compile twice than its checks do.
const LONGEST: usize = 4096;

impl Body<'_, '_> {
    /// Calls `write` for each version of `the_loop`.
    pub(super) fn with_checks_hoisted(&mut self, the_loop: &Statement, write: impl Fn(&mut Self)) {
        // The invocations of a workgroup may take different versions, and must meet at one barrier.
        if !self.program.target.checked
            || self.versions_left == 0
            || self.program.barriers.in_statement(the_loop)
        {
            return write(self);
        }
        let contents = Contents::of(self.function, children(the_loop));
        let Statement::Loop { body, .. } = the_loop else { unreachable!("it is a loop") };
        if contents.emitted.len() > LONGEST {
            return write(self);
        }
        self.settle_pending();
        let open: Vec<_> = contents.emitted.iter().filter_map(|&it| self.open_check(it)).collect();
        let mut prover = Prover::new(self, &contents, body);
        let proved =
            open.into_iter().filter(|(_, index, length)| prover.require_below(*index, length));
        let proved: Vec<_> = proved.map(|(access, ..)| access).collect();
        let (declarations, conditions) = prover.finish();
        if proved.is_empty() {
            return write(self);
        }

        let versions_left = self.versions_left;
        self.line("{");
        self.lines.extend(declarations);
        self.line(format!("if (\n{}\n) {{", conditions.join("\n&& ")));
        self.in_range.extend(&proved);
        self.versions_left -= 1;
        write(self);
        proved.iter().for_each(|access| _ = self.in_range.remove(access));
        self.line("} else {");
        self.versions_left = 0;
        write(self);
        self.versions_left = versions_left;
        self.line("}");
        self.line("}");
    }

    /// If `access` is one that still needs a check: itself, its index and the length.
    fn open_check(
        &mut self,
        access: Handle<Expression>,
    ) -> Option<(Handle<Expression>, Handle<Expression>, String)> {
        let Expression::Access { base, index } = self.function.expressions[access] else {
            return None;
        };
        let ty =
            if self.is_pointer(base) { self.pointee(base) } else { self.type_of(base).clone() };
        let length = self.library.length(&ty);
        let is_settled = self.in_range.contains(&access)
            || length.is_some_and(|it| self.is_always_below(index, it));
        (!is_settled).then(|| (access, index, self.length_of(base, length)))
    }
}
