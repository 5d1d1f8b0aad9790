//! Replaces many bounds checks with one test before them.
//!
//! Where the indices in a loop follow from its counters, one test can show that all of them are in
//! range. The loop is then written twice: with no such checks, and as usual for when the test fails.
//! In OpenCL the same is done for a whole workgroup, which a driver for CPUs can then vectorise
//! without a mask for each access.

use naga::{Expression, Handle, Statement};

use super::Body;
use super::interval::{Prover, Scope};
use crate::Dialect;
use crate::analysis::children;
use crate::analysis::counters::Contents;

/// Each level of such loops adds a copy of the innermost.
pub(super) const MOST_VERSIONS: u32 = 2;
/// Code with more expressions than this costs more to compile twice than its checks do.
const LONGEST: usize = 2048;

/// An access that needs a check, with its index and the length.
type Check = (Handle<Expression>, Handle<Expression>, String);

impl Body<'_, '_> {
    pub(super) fn kernel_with_checks_hoisted(&mut self) {
        let body = &self.function.body;
        // Such a driver copies the code after each branch that holds a barrier.
        if self.library.dialect == Dialect::CudaC || self.program.barriers.exist {
            return self.block(body);
        }
        self.hoist(&Contents::of(self.function, [body]), Scope::Workgroup, |this, _| {
            this.block(body)
        });
    }

    /// Calls `write` for each version of `the_loop`.
    pub(super) fn loop_with_checks_hoisted(
        &mut self,
        the_loop: &Statement,
        write: impl Fn(&mut Self),
    ) {
        let (Statement::Loop { body, .. }, before) = (the_loop, self.versions_left) else {
            unreachable!("it is a loop")
        };
        // The invocations of a workgroup may take different versions, and must meet at one barrier.
        if before == 0 || self.program.barriers.in_statement(the_loop) {
            return write(self);
        }
        self.hoist(
            &Contents::of(self.function, children(the_loop)),
            Scope::Loop(body),
            |this, passed| {
                this.versions_left = match passed {
                    Some(true) => before - 1,
                    Some(false) => 0,
                    None => before,
                };
                write(this);
            },
        );
        self.versions_left = before;
    }

    /// `write` is told whether the test has passed, if there is one.
    fn hoist(
        &mut self,
        contents: &Contents,
        scope: Scope,
        write: impl Fn(&mut Self, Option<bool>),
    ) {
        let open: Vec<_> = contents.emitted.iter().filter_map(|&it| self.open_check(it)).collect();
        if open.is_empty() || contents.emitted.len() > LONGEST {
            return write(self, None);
        }
        self.settle_pending();
        let mut prover = Prover::new(self, contents, scope);
        let proved =
            open.into_iter().filter(|(_, index, length)| prover.require_below(*index, length));
        let proved: Vec<_> = proved.map(|(access, ..)| access).collect();
        let (declarations, conditions) = prover.finish();
        if proved.is_empty() {
            return write(self, None);
        }

        self.line("{");
        self.lines.extend(declarations);
        // One branch is easier to move out of a driver's own loops than many.
        self.line(format!("if (\n({})\n) {{", conditions.join(")\n& (")));
        self.in_range.extend(&proved);
        write(self, Some(true));
        proved.iter().for_each(|access| _ = self.in_range.remove(access));
        self.line("} else {");
        write(self, Some(false));
        self.line("}");
        self.line("}");
    }

    fn open_check(&self, access: Handle<Expression>) -> Option<Check> {
        let Expression::Access { base, index } = self.function.expressions[access] else {
            return None;
        };
        let ty =
            if self.is_pointer(base) { self.pointee(base) } else { self.type_of(base).clone() };
        let length = self.library.length(&ty);
        self.needs_check(access, index, length)
            .then(|| (access, index, self.length_of(base, length)))
    }
}
