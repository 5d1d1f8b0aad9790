//! How deeply branches nest in the form that a driver compiles: with every call inlined, each
//! `case` tested in the `else` of the last, and whatever follows an early exit under a test too.

use naga::{Block, Module, Statement};

use super::children;

/// An upper bound on the depth of the entry point's branches.
pub(crate) fn of(module: &Module) -> u32 {
    let mut callees = Vec::new();
    for (_, function) in module.functions.iter() {
        callees.push(nesting(&function.body, &callees).depth);
    }
    nesting(&module.entry_points[0].function.body, &callees).depth
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: u32,
    /// How much deeper the code after it lies, because it may jump past that code.
    added: u32,
    returns: bool,
    continues: bool,
    breaks: bool,
}

impl Nesting {
    fn or(self, other: Self) -> Self {
        Self {
            depth: self.depth.max(other.depth),
            added: self.added.max(other.added),
            returns: self.returns || other.returns,
            continues: self.continues || other.continues,
            breaks: self.breaks || other.breaks,
        }
    }

    /// The same code under `levels` more tests.
    fn under(self, levels: u32) -> Self {
        let jumps = self.returns || self.continues || self.breaks;
        let added = if jumps { self.added.saturating_add(levels) } else { 0 };
        Self { depth: self.depth.saturating_add(levels), added, ..self }
    }
}

fn nesting(block: &Block, callees: &[u32]) -> Nesting {
    block.iter().fold(Nesting::default(), |before, statement| {
        let next = of_statement(statement, callees);
        let depth = before.added.saturating_add(next.depth);
        before.or(Nesting { depth, added: before.added.saturating_add(next.added), ..next })
    })
}

fn of_statement(statement: &Statement, callees: &[u32]) -> Nesting {
    let blocks = children(statement).into_iter().map(|block| nesting(block, callees));
    let inner = blocks.fold(Nesting::default(), Nesting::or);
    match statement {
        Statement::Call { function, .. } => Nesting { depth: callees[function.index()], ..inner },
        Statement::Return { .. } => Nesting { returns: true, ..inner },
        Statement::Continue => Nesting { continues: true, ..inner },
        Statement::Break => Nesting { breaks: true, ..inner },
        Statement::If { .. } => inner.under(1),
        Statement::Switch { cases, .. } => {
            let arms = cases.iter().filter(|case| !case.fall_through).count();
            Nesting { breaks: false, ..inner }.under(arms as u32)
        }
        Statement::Loop { .. } => {
            Nesting { continues: false, breaks: false, added: 0, ..inner }.under(1)
        }
        _ => inner,
    }
}
