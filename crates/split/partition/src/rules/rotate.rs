//! The rule that *a condition without control flow may move to the end of the body*, to share its exchange.
//!
//! The first test then stands before the loop, where it may need no message at all, and the predicate is loop state.

use tandem_ir::{OpId, RegionId, Side, ValueId, ValueMap};

use super::Plan;
use crate::contents::Order;
use crate::flow::Flow;

pub fn rotate(plan: &mut Plan) {
    plan.bodies().into_iter().for_each(|body| visit(plan, body));
}

fn visit(plan: &mut Plan, region: RegionId) {
    // What takes the place of the first `replaced` ops.
    let (mut ops, mut replaced) = (Vec::new(), 0);
    for at in 0..plan.module[region].ops.len() {
        let op = plan.module[region].ops[at];
        let Some(flow) = plan.shared(op) else { continue };
        plan.module[op].regions.clone().into_iter().for_each(|inner| visit(plan, inner));
        if let Flow::Loop { condition, body } = flow
            && pays(plan, condition, body)
        {
            ops.extend(&plan.module[region].ops[replaced..at]);
            replaced = at;
            turn(plan, op, condition, body, &mut ops);
        }
    }
    plan.module[region].ops.splice(..replaced, ops);
}

fn pays(plan: &Plan, condition: RegionId, body: RegionId) -> bool {
    let Plan { module, placement, demand, nest, .. } = plan;
    let receivers = |region: RegionId| {
        let results = module[region].ops.iter().flat_map(|&op| &module[op].results).chain(&module[region].arguments);
        results.filter_map(|&result| Some(demand.transfers[result]?.to))
    };
    let copyable = |&op: &OpId| {
        placement.order[op] == Order::Free && Flow::of(module, op).is_none() && !placement.captures.contains_key(&op)
    };
    let first_test_joins_launch = || nest.blocks[body].depth == 1 && receivers(condition).any(|to| to == Side::Device);
    receivers(condition).next().is_some()
        && module[condition].ops.iter().all(copyable)
        && (receivers(body).next().is_some() || first_test_joins_launch())
}

/// Adds the first test to `before`.
fn turn(plan: &mut Plan, op: OpId, condition: RegionId, body: RegionId, before: &mut Vec<OpId>) {
    let (initial, next) = (plan.module[op].operands.clone(), plan.module[body].results.clone());
    let first = copy_test(plan, condition, &initial, plan.nest.block_of[op], before);
    let mut body_ops = std::mem::take(&mut plan.module[body].ops);
    let again = copy_test(plan, condition, &next, body, &mut body_ops);

    let module = &mut plan.module;
    let ty = module.ty(module[condition].results[0]).clone();
    let predicate = module.add_loop_state(op, first, ty);
    module[body].ops = body_ops;
    module[body].results.push(again);
    module[condition].ops.clear();
    module[condition].results = vec![predicate.in_condition];
    plan.demand.ports[predicate.result] = plan.demand.runs[op];
}

/// Copies a condition's ops, with all that was decided about them, and returns the predicate for `state`.
fn copy_test(plan: &mut Plan, condition: RegionId, state: &[ValueId], into: RegionId, ops: &mut Vec<OpId>) -> ValueId {
    let Plan { module, nest, placement, homes, demand, .. } = plan;
    let mut map = ValueMap::default();
    map.bind(&module[condition].arguments, state);
    for old in module[condition].ops.clone() {
        let new = module.copy_op(None, old, &mut map);
        nest.block_of[new] = into;
        placement.roles[new] = placement.roles[old];
        if let Some(reason) = placement.reasons.get(&old).cloned() {
            placement.reasons.insert(new, reason);
        }
        demand.runs[new] = demand.runs[old];
        for (&old, &new) in module[old].results.iter().zip(&module[new].results) {
            (homes[new], demand.has[new], demand.transfers[new]) = (homes[old], demand.has[old], demand.transfers[old]);
            if let Some(&purpose) = demand.predicates.get(&old) {
                demand.predicates.insert(new, purpose);
            }
        }
        ops.push(new);
    }
    map.get(module[condition].results[0])
}
