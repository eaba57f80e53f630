//! The rule that a value crosses *at the outermost level where it is invariant*.
//!
//! A pure op whose result crosses in a loop, but is the same in every trip, moves before the loop with the ops that it
//! needs. Nothing leaves a branch or a manual computation.

use tandem_ir::{EntitySet, OpId, OpKind, RegionId, SecondaryMap};

use super::Plan;
use super::smallest_form::size;
use crate::contents::Order;
use crate::flow::Flow;
use crate::prepare::destination;

/// Returns whether anything moved.
pub fn hoist(plan: &mut Plan) -> bool {
    let mut hoister = Hoister::default();
    plan.bodies().into_iter().for_each(|body| hoister.measure(plan, body, 0));
    if hoister.pending.is_empty() {
        return false;
    }
    while let Some(op) = hoister.pending.pop() {
        if hoister.moving.insert(op) {
            let Plan { module, nest, .. } = &*plan;
            let target = hoister.outermost[op];
            let deeper = module[op].operands.iter().filter(|&&value| Some(nest.around(module, value).depth) > target);
            hoister.pending.extend(deeper.filter_map(|&value| module.producer(value)));
        }
    }
    plan.bodies().into_iter().for_each(|body| hoister.rebuild(plan, body, &mut Vec::new()));
    true
}

#[derive(Default)]
struct Hoister {
    /// The least depth that an op could stand at, if that is less than its own.
    outermost: SecondaryMap<OpId, Option<u32>>,
    pending: Vec<OpId>,
    moving: EntitySet<OpId>,
}

impl Hoister {
    /// `floor` is the depth of the nearest block that ops cannot leave.
    fn measure(&mut self, plan: &Plan, region: RegionId, floor: u32) {
        let Plan { module, nest, demand, .. } = plan;
        let depth = nest.blocks[region].depth;
        for &op in &module[region].ops {
            if let Some(flow) = plan.shared(op) {
                let floor = if matches!(flow, Flow::Loop { .. }) { floor } else { depth + 1 };
                module[op].regions.iter().for_each(|&inner| self.measure(plan, inner, floor));
            } else if floor < depth && may_run_unasked(plan, op) {
                let level = |&value| {
                    let moved = module.producer(value).and_then(|producer| self.outermost[producer]);
                    moved.unwrap_or_else(|| nest.around(module, value).depth)
                };
                let outermost = module[op].operands.iter().map(level).fold(floor, u32::max);
                if outermost < depth {
                    self.outermost[op] = Some(outermost);
                    let crosses = module[op].results.iter().any(|&result| demand.transfers[result].is_some());
                    self.pending.extend(crosses.then_some(op));
                }
            }
        }
    }

    /// `around` holds each block around this one, with its ops so far.
    fn rebuild(&self, plan: &mut Plan, region: RegionId, around: &mut Vec<(RegionId, Vec<OpId>)>) {
        let depth = around.len();
        around.push((region, Vec::new()));
        for op in std::mem::take(&mut plan.module[region].ops) {
            if plan.shared(op).is_some() {
                plan.module[op].regions.clone().into_iter().for_each(|inner| self.rebuild(plan, inner, around));
            }
            let target = self.outermost[op].filter(|_| self.moving.contains(op));
            let (block, ops) = &mut around[target.map_or(depth, |target| target as usize)];
            plan.nest.block_of[op] = *block;
            ops.push(op);
        }
        plan.module[region].ops = around.pop().map(|(_, ops)| ops).unwrap_or_default();
    }
}

/// Whether it does no harm to run an op for a loop that makes no trip. One that holds a loop might never end.
fn may_run_unasked(plan: &Plan, id: OpId) -> bool {
    let (module, op) = (&plan.module, &plan.module[id]);
    let mut holds_loop = matches!(op.kind, OpKind::While) || op.kind.callee().is_some();
    if plan.placement.order[id] != Order::Free || holds_loop {
        return false;
    }
    // A large value is fetched in the loop so that it is off the chip for the rest of each trip.
    if destination(module, id).is_some() && size(module, op.results[0]) >= plan.sizes.large_bytes {
        return false;
    }
    for &region in &op.regions {
        module.walk(region, &mut |inner| {
            holds_loop |= matches!(module[inner].kind, OpKind::While) || module[inner].kind.callee().is_some();
        });
    }
    !holds_loop && (op.regions.is_empty() || !plan.placement.captures.contains_key(&id))
}
