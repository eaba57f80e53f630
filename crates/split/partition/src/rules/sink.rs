//! The rule that *a value which only a branch on the host needs is sent inside that branch*. Nothing sinks into a loop.

use std::collections::BTreeMap;

use tandem_ir::{EntitySet, OpId, RegionId, Result, Side, ValueId};

use super::{Plan, demand};
use crate::Sides;
use crate::flow::{Flow, Nest};

pub fn sink(plan: &mut Plan) -> Result<()> {
    let mut reads = Reads::default();
    plan.bodies().into_iter().for_each(|body| reads.visit(plan, body));
    let mut entered = Vec::new();
    for (value, blocks) in reads.in_branches.into_iter().filter(|&(value, _)| !reads.in_place.contains(value)) {
        let made_in = plan.nest.region_of(&plan.module, value);
        for block in choose(plan, &blocks).into_iter().filter(|&block| block != made_in) {
            plan.sunk.entry(block).or_default().push(value);
            plan.demand.transfers[value].iter_mut().for_each(|transfer| transfer.is_sunk = true);
            entered.push(plan.nest.blocks[block].owner);
        }
    }
    demand::run_on_device(plan, &entered)
}

/// Where the host reads the values that it is sent.
#[derive(Default)]
struct Reads {
    /// The blocks around the op being visited, outermost first.
    path: Vec<RegionId>,
    /// For each read, the innermost branch that the value could be sent in.
    in_branches: BTreeMap<ValueId, Vec<RegionId>>,
    /// Values with a read that is in no such branch.
    in_place: EntitySet<ValueId>,
}

impl Reads {
    fn visit(&mut self, plan: &Plan, region: RegionId) {
        let module = &plan.module;
        self.path.push(region);
        for &op in module[region].ops.iter().filter(|&&op| plan.demand.runs[op].has(Side::Host)) {
            match plan.shared(op) {
                Some(flow) => {
                    plan.operands(op, flow, Side::Host).into_iter().for_each(|value| self.read(plan, value));
                    module[op].regions.iter().for_each(|&inner| self.visit(plan, inner));
                }
                None => plan.placement.inputs(module, op).iter().for_each(|&value| self.read(plan, value)),
            }
        }
        let block = plan.nest.blocks[region];
        if block.depth > 0 {
            plan.yielded(block.owner, region, Side::Host).into_iter().for_each(|value| self.read(plan, value));
        }
        self.path.pop();
    }

    fn read(&mut self, plan: &Plan, value: ValueId) {
        if plan.demand.transfers[value].is_none_or(|transfer| transfer.to != Side::Host)
            || self.in_place.contains(value)
        {
            return;
        }
        let depth = plan.nest.around(&plan.module, value).depth as usize;
        let inside = self.path[depth + 1..].iter();
        match inside.take_while(|&&block| admits(plan, plan.nest.blocks[block].owner, depth == 0)).last() {
            Some(&block) => self.in_branches.entry(value).or_default().push(block),
            None => _ = self.in_place.insert(value),
        }
    }
}

/// Whether the device takes a branch too, or can do so for nothing. It is not made to for a value of the cluster's own
/// block, which is sent once at most and may well travel with the results.
fn admits(plan: &Plan, op: OpId, outermost: bool) -> bool {
    let knows =
        |predicate: ValueId| plan.demand.has[predicate].has(Side::Device) || plan.homes[predicate] == Sides::BOTH;
    plan.shared(op) == Some(Flow::Branch)
        && (plan.demand.runs[op].has(Side::Device) || (!outermost && knows(plan.module[op].operands[0])))
}

/// Blocks that cover all the readers, and of which at most one runs.
fn choose(plan: &Plan, readers: &[RegionId]) -> Vec<RegionId> {
    let nest = &plan.nest;
    let common = readers.iter().fold(readers[0], |common, &block| common_ancestor(nest, common, block));
    if readers.contains(&common) {
        return vec![common];
    }
    let mut arms: Vec<_> = readers.iter().map(|&block| ancestor(nest, block, nest.blocks[common].depth + 1)).collect();
    arms.sort_unstable();
    arms.dedup();
    let owner = nest.blocks[arms[0]].owner;
    let exclusive = arms.iter().all(|&arm| nest.blocks[arm].owner == owner);
    if exclusive && arms.len() < plan.module[owner].regions.len() { arms } else { vec![common] }
}

fn ancestor(nest: &Nest, mut block: RegionId, depth: u32) -> RegionId {
    while nest.blocks[block].depth > depth {
        block = nest.parent(block);
    }
    block
}

fn common_ancestor(nest: &Nest, a: RegionId, b: RegionId) -> RegionId {
    let (mut a, mut b) = (ancestor(nest, a, nest.blocks[b].depth), ancestor(nest, b, nest.blocks[a].depth));
    while a != b {
        (a, b) = (nest.parent(a), nest.parent(b));
    }
    a
}
