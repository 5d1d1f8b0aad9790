//! Subgroup operations. Every invocation takes part in each, and one that is asleep adds nothing.

use naga::{Expression, GatherMode, Handle, Statement};

use super::Body;
use super::lockstep::Mode;
use crate::library::{Library, Value};
use crate::syntax::operand;

impl Body<'_, '_> {
    pub(super) fn subgroup_operation(&mut self, statement: &Statement) {
        let awake = (self.mode == Mode::Lockstep).then_some("!asleep");
        self.settle_pending();
        match *statement {
            Statement::SubgroupBallot { result, predicate } => {
                let predicate = predicate.map_or("true".into(), |it| operand(&self.settled(it)));
                let vote =
                    awake.map_or(predicate.clone(), |awake| format!("{awake} && {predicate}"));
                let code = self.library.ballot(&vote);
                self.bind(result, &code);
            }
            Statement::SubgroupGather { mode, argument, result } => {
                let (code, source) =
                    (self.source_lane(mode, awake), format!("source{}", self.next_number()));
                self.line(format!("const u32 {source} = {code};"));
                self.each_component(argument, result, |library, part| {
                    library.shuffle(part, &source)
                });
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                self.each_component(argument, result, |library, part| {
                    library.collective(op, collective_op, part, awake)
                });
            }
            ref other => unreachable!("{other:?} is no subgroup operation"),
        }
    }

    fn each_component(
        &mut self,
        argument: Handle<Expression>,
        result: Handle<Expression>,
        mut work: impl FnMut(&mut Library<'_>, &Value) -> Value,
    ) {
        let value = self.settled_number(argument);
        let mut parts: Vec<_> = value.parts().iter().map(|part| work(self.library, part)).collect();
        let whole = if value.ty.is_scalar() {
            parts.remove(0)
        } else {
            self.library.assemble(value.ty, &parts)
        };
        self.bind(result, &whole.code);
    }

    fn source_lane(&mut self, mode: GatherMode, awake: Option<&str>) -> String {
        let lane = self.library.lane();
        let (before, id) = match mode {
            GatherMode::BroadcastFirst => {
                return awake.map_or("0u".into(), |it| self.library.first_lane(it));
            }
            GatherMode::QuadSwap(direction) => {
                return format!("{lane} ^ {}u", direction as u32 + 1);
            }
            GatherMode::Broadcast(id) | GatherMode::Shuffle(id) => (String::new(), id),
            GatherMode::QuadBroadcast(id) => (format!("({lane} & ~3u) | "), id),
            GatherMode::ShuffleDown(delta) => (format!("{lane} + "), delta),
            GatherMode::ShuffleUp(delta) => (format!("{lane} - "), delta),
            GatherMode::ShuffleXor(mask) => (format!("{lane} ^ "), mask),
        };
        format!("{before}(u32){}", operand(&self.settled(id)))
    }
}
