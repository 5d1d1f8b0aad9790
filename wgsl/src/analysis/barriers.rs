//! Where the barriers are, and whether they call for lockstep (see `writer/lockstep.rs`).
//!
//! A subgroup operation counts as a barrier, since C also needs every invocation to reach it.

use std::collections::HashMap;

use naga::{Block, Function, Handle, Module, Statement};

use super::{children, contains, is_subgroup_operation, may_return, uniformity};
use crate::{Dialect, Target};

/// An OpenCL driver for CPUs copies the rest of a kernel at each branch that can bypass a barrier,
/// so its compile time doubles with each one. Lockstep has no such branches.
const MOST_OPENCL_FORKS: u32 = 2;

/// The barriers of a module.
#[derive(Default)]
pub(crate) struct Barriers {
    /// For each function that reaches a barrier, how many branches in it can bypass one.
    forks_in: HashMap<Handle<Function>, u32>,
    /// Whether the entry point reaches any barrier.
    pub(crate) exist: bool,
    pub(crate) need_lockstep: bool,
}

impl Barriers {
    pub(crate) fn of(module: &Module, target: Target) -> Self {
        let mut barriers = Self::default();
        for (handle, function) in module.functions.iter() {
            if barriers.in_block(&function.body) {
                barriers.forks_in.insert(handle, barriers.forks(&function.body, false));
            }
        }

        let entry = &module.entry_points[0].function.body;
        barriers.exist = barriers.in_block(entry);
        let forks_too_often =
            target.dialect == Dialect::OpenClC && barriers.forks(entry, false) > MOST_OPENCL_FORKS;
        let bodies = module.functions.iter().map(|(_, function)| &function.body).chain([entry]);
        let trips_driver =
            !target.returns_before_barrier_loops && barriers.return_meets_loop(bodies.collect());
        barriers.need_lockstep = barriers.exist
            && (forks_too_often || trips_driver || uniformity::may_diverge(module, &barriers));
        barriers
    }

    /// Whether some loop has a barrier, and some `return` can bypass one.
    fn return_meets_loop(&self, bodies: Vec<&Block>) -> bool {
        let is_barrier_loop =
            |it: &Statement| matches!(it, Statement::Loop { .. }) && self.in_statement(it);
        let returns_early = |body: &&Block| {
            let last = body.iter().rposition(|statement| self.in_statement(statement));
            last.is_some_and(|last| may_return(&body[..=last]))
        };
        bodies.iter().copied().flatten().any(|it| contains(it, &is_barrier_loop))
            && bodies.iter().any(returns_early)
    }

    pub(crate) fn in_function(&self, function: Handle<Function>) -> bool {
        self.forks_in.contains_key(&function)
    }

    pub(crate) fn in_statement(&self, statement: &Statement) -> bool {
        contains(statement, &|inner| match *inner {
            Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. } => true,
            Statement::Call { function, .. } => self.in_function(function),
            _ => is_subgroup_operation(inner),
        })
    }

    fn in_block(&self, block: &[Statement]) -> bool {
        block.iter().any(|statement| self.in_statement(statement))
    }

    /// Counts the branches that can bypass a barrier in `block`, or one that follows it.
    fn forks(&self, block: &[Statement], mut barrier_follows: bool) -> u32 {
        let mut total = 0_u32;
        for statement in block.iter().rev() {
            let waits = self.in_statement(statement);
            let inside = |barrier_follows| {
                let blocks = children(statement).into_iter();
                blocks.map(|block| self.forks(block, barrier_follows)).fold(0, u32::saturating_add)
            };
            total = total.saturating_add(match *statement {
                _ if !waits => (barrier_follows && jumps_out(statement, false, false)).into(),
                Statement::Call { function, .. } => self.forks_in[&function],
                // Every loop has one exit.
                Statement::Loop { break_if, .. } => {
                    inside(true).saturating_sub(break_if.is_none().into())
                }
                Statement::If { .. } => inside(barrier_follows).saturating_add(1),
                Statement::Switch { ref cases, .. } => {
                    inside(barrier_follows).saturating_add(cases.len() as u32)
                }
                _ => inside(barrier_follows),
            });
            barrier_follows |= waits;
        }
        total
    }
}

fn jumps_out(statement: &Statement, in_loop: bool, in_switch: bool) -> bool {
    let in_loop = in_loop || matches!(statement, Statement::Loop { .. });
    let in_switch = in_switch || matches!(statement, Statement::Switch { .. });
    match statement {
        Statement::Return { .. } => true,
        Statement::Continue => !in_loop,
        Statement::Break => !in_loop && !in_switch,
        _ => children(statement).into_iter().flatten().any(|s| jumps_out(s, in_loop, in_switch)),
    }
}
