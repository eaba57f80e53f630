//! Reads the [`Explanation`] off the schedule.

use rustc_hash::FxHashSet;
use tandem_ir::{Module, OpId, RegionId, Side, Symbol, ValueId};

use crate::flow::{Flow, Slot};
use crate::place::{Exact, Role};
use crate::project::function_names;
use crate::rules::Plan;
use crate::schedule::{Message, Schedule, Step};
use crate::{Crossing, Explanation, HostOp, Key, Loop, Note, Reason, Sides, Site, Stage, State};

pub fn site(module: &Module, op: OpId) -> Site {
    Site { name: module[op].kind.name().into(), location: module[op].location }
}

pub fn explain(plan: &Plan, schedule: &Schedule, notes: Vec<Note>) -> Explanation {
    let explanation = Explanation { notes, ..Explanation::default() };
    let mut explainer =
        Explainer { plan, schedule, explanation, function: Symbol::default(), names: Default::default() };
    for (body, function) in plan.bodies().into_iter().zip(function_names(plan)) {
        explainer.function = function;
        explainer.block(body, Stage::BeforeLaunch);
    }
    explainer.explanation
}

struct Explainer<'a> {
    plan: &'a Plan,
    schedule: &'a Schedule,
    explanation: Explanation,
    function: Symbol,
    /// The names of ops, so that sites share them.
    names: FxHashSet<Symbol>,
}

impl Explainer<'_> {
    fn site(&mut self, op: OpId) -> Site {
        let op = &self.plan.module[op];
        let name = self.names.get(op.kind.name()).cloned().unwrap_or_else(|| {
            let name = Symbol::from(op.kind.name());
            self.names.insert(name.clone());
            name
        });
        Site { name, location: op.location }
    }

    fn maker(&self, value: ValueId) -> OpId {
        let Plan { module, nest, .. } = self.plan;
        module.producer(value).unwrap_or_else(|| nest.around(module, value).owner)
    }

    fn block(&mut self, region: RegionId, mut stage: Stage) {
        let (plan, schedule) = (self.plan, self.schedule);
        for step in schedule[region].iter() {
            match step {
                Step::Launch(_) => stage = Stage::BesideDevice,
                Step::Join(_) => stage = Stage::AfterJoin,
                Step::Message(message) => self.key(message, region),
                // An op with a step on each side is explained at the host's.
                &Step::Run(op, sides) if sides.has(Side::Host) || !plan.demand.runs[op].has(Side::Host) => {
                    self.op(op, stage);
                }
                Step::Run(..) | Step::Receive(_) => {}
            }
        }
    }

    fn op(&mut self, op: OpId, stage: Stage) {
        let plan @ Plan { module, placement, demand, homes, .. } = self.plan;
        let (role, sides, mark) = (placement.roles[op], demand.runs[op], module[op].mark);
        if role == Role::Free(Exact::Constant) {
            return;
        }
        if let (Role::Free(_), Some(side)) = (role, mark.filter(|&side| !sides.has(side))) {
            let text =
                format!("it is marked for the {side}, but its operands are smaller than its result, so they cross");
            let site = self.site(op);
            self.explanation.notes.push(Note { site, text });
        }
        if sides.has(Side::Host) {
            let at_home = || module[op].results.iter().all(|&result| homes[result] == Sides::HOST);
            let reason = match role {
                Role::Shared => Reason::Surrounds,
                Role::Bound(_) => placement.reasons.get(&op).cloned().unwrap_or(Reason::Marked),
                Role::Free(_) if mark == Some(Side::Host) => Reason::Marked,
                Role::Free(_) if at_home() => Reason::FollowsOperands,
                Role::Free(_) => Reason::Repeated,
            };
            let site = self.site(op);
            self.explanation.host_ops.push(HostOp { site, reason, stage });
        }
        let Some(flow) = plan.shared(op) else { return };
        if let Flow::Loop { .. } = flow {
            let state = Slot::all(module, op).map(|slot| State {
                ty: module.ty(slot.result).clone(),
                updated_at: module[self.maker(slot.next)].location,
                carried_by: demand.ports[slot.result],
            });
            let state = state.collect();
            self.explanation.loops.push(Loop { location: module[op].location, sides, state });
        }
        module[op].regions.iter().for_each(|&inner| self.block(inner, stage));
    }

    fn key(&mut self, message: &Message, region: RegionId) {
        let Plan { module, demand, nest, .. } = self.plan;
        let values = message.values.iter().map(|&value| {
            let reader = demand.transfers[value].filter(|_| !message.steers).map_or(message.cause, |it| it.reader);
            Crossing {
                ty: module.ty(value).clone(),
                made_by: self.site(self.maker(value)),
                needed_by: self.site(reader),
            }
        });
        let values = values.collect();
        self.explanation.keys.push(Key {
            name: message.key.clone(),
            function: self.function.clone(),
            to: message.to,
            location: module[message.cause].location,
            loop_depth: nest.blocks[region].loops as usize,
            purpose: message.purpose,
            values,
        });
    }
}
