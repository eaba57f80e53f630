//! Works back from the effects and the results to what each side runs and what crosses.
//!
//! Two rules live here: *a value crosses once*, and *only a side that reads loop state carries it*. The device carries
//! all the state that it reads, so that a host result travels with the exchange that made it.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tandem_ir::{Definition, Diagnostic, OpId, RegionId, Result, SecondaryMap, Side, ValueId};

use super::Plan;
use super::read_ahead::ReadAhead;
use crate::contents::Order;
use crate::flow::{Flow, Slot, predicate, yields};
use crate::place::{Exact, Role, can_cross};
use crate::{Purpose, Sides};

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Side,
    /// An op that needs it there.
    pub reader: OpId,
    /// It is sent in the branches that need it, and not where it is made.
    pub is_sunk: bool,
}

#[derive(Default)]
pub struct Demand {
    pub runs: SecondaryMap<OpId, Sides>,
    /// Who has each value, by whatever means.
    pub has: SecondaryMap<ValueId, Sides>,
    /// Whose copy of a shared op has this result, or this argument of a manual computation.
    pub ports: SecondaryMap<ValueId, Sides>,
    pub transfers: SecondaryMap<ValueId, Option<Transfer>>,
    /// The values that steer the host's copies of loops and branches.
    pub predicates: FxHashMap<ValueId, Purpose>,
}

/// Works out the demand afresh.
pub fn spread(plan: &mut Plan) -> Result<()> {
    let mut demand = Demand::default();
    demand.runs.resize(plan.module.op_count());
    demand.has.resize(plan.module.value_count());
    demand.transfers.resize(plan.module.value_count());
    let mut spreader = Spreader::new(plan, demand);
    for &cluster in &plan.clusters {
        let body = plan.module[cluster].regions[0];
        spreader.seed(body);
        plan.module[body].results.iter().for_each(|&result| spreader.want(result, plan.returned_by(result), cluster));
    }
    plan.demand = spreader.finish()?;
    Ok(())
}

/// Adds that the device runs these shared ops.
pub fn run_on_device(plan: &mut Plan, ops: &[OpId]) -> Result<()> {
    let demand = std::mem::take(&mut plan.demand);
    let mut spreader = Spreader::new(plan, demand);
    ops.iter().for_each(|&op| spreader.run(op, Side::Device));
    plan.demand = spreader.finish()?;
    Ok(())
}

#[derive(Clone, Copy)]
struct Want {
    value: ValueId,
    side: Side,
    reader: OpId,
}

struct Spreader<'a> {
    plan: &'a Plan,
    demand: Demand,
    pending: Vec<Want>,
    /// Values that need not cross if the side turns out to have what they are made of. They wait until all else is
    /// known. Loop state waits twice.
    undecided: VecDeque<(Want, bool)>,
    read_ahead: ReadAhead,
}

impl<'a> Spreader<'a> {
    fn new(plan: &'a Plan, demand: Demand) -> Self {
        Self { plan, demand, pending: Vec::new(), undecided: VecDeque::new(), read_ahead: ReadAhead::new(&plan.module) }
    }

    fn seed(&mut self, region: RegionId) {
        let Plan { module, placement, homes, .. } = self.plan;
        for &op in &module[region].ops {
            match placement.roles[op] {
                Role::Shared => module[op].regions.iter().for_each(|&inner| self.seed(inner)),
                Role::Bound(side) if placement.order[op] == Order::Sequenced => self.run(op, side),
                // A marked op runs where it is marked, even if the other side repeats it.
                Role::Free(Exact::Movement | Exact::Arithmetic) => {
                    let is_common = || module[op].results.iter().all(|&result| homes[result] == Sides::BOTH);
                    module[op].mark.filter(|_| is_common()).into_iter().for_each(|side| self.run(op, side));
                }
                _ => {}
            }
        }
    }

    fn finish(mut self) -> Result<Demand> {
        loop {
            while let Some(want) = self.pending.pop() {
                self.provide(want)?;
            }
            match self.undecided.pop_front() {
                Some((want, is_last_chance)) => self.decide(want, is_last_chance)?,
                None => return Ok(self.demand),
            }
        }
    }

    #[inline]
    fn want(&mut self, value: ValueId, side: Side, reader: OpId) {
        if self.demand.has[value].insert(side) {
            self.pending.push(Want { value, side, reader });
        }
    }

    fn run(&mut self, op: OpId, side: Side) {
        let Plan { module, nest, placement, optimize, .. } = self.plan;
        if !self.demand.runs[op].insert(side) {
            return;
        }
        let block = nest.blocks[nest.block_of[op]];
        if block.depth > 0 && !self.demand.runs[block.owner].has(side) {
            self.run(block.owner, side);
        }
        let Some(flow) = self.plan.shared(op) else {
            return placement.inputs(module, op).iter().for_each(|&input| self.want(input, side, op));
        };
        let Some(predicate) = predicate(module, op) else { return };
        if side == Side::Host {
            let purpose = if flow == Flow::Branch { Purpose::BranchPredicate } else { Purpose::LoopPredicate };
            self.demand.predicates.insert(predicate, purpose);
        }
        if *optimize || side == Side::Device { self.want(predicate, side, op) } else { self.run(op, Side::Device) }
    }

    fn provide(&mut self, want @ Want { value, side, .. }: Want) -> Result<()> {
        let Plan { module, placement, homes, rebuilt, optimize, .. } = self.plan;
        let (op, index) = match module[value].definition {
            Definition::Result(op, index) => (op, index as usize),
            Definition::Argument(region, index) => return self.provide_argument(want, region, index as usize),
        };
        self.read_ahead.around(module, op);
        let at_home = match placement.roles[op] {
            Role::Free(Exact::Arithmetic) if !optimize && homes[value] == Sides::BOTH => {
                side == module[op].mark.unwrap_or(Side::Device)
            }
            _ => homes[value].has(side),
        };
        match (placement.roles[op], self.plan.shared(op)) {
            (_, Some(Flow::Loop { .. })) if at_home => self.carry(op, index, side),
            (_, Some(Flow::Loop { body, .. })) if *optimize && homes[module[body].arguments[index]] != Sides::BOTH => {
                self.undecided.push_back((want, false));
            }
            (_, Some(flow @ (Flow::Branch | Flow::Shards { .. })))
                if at_home || self.crosses_inside(want, op, flow, index) =>
            {
                self.demand.ports[value].insert(side);
                self.run(op, side);
                yields(module, op, index).for_each(|given| self.want(given, side, op));
            }
            (_, None) if at_home || rebuilt.contains(value) => self.run(op, side),
            (Role::Free(_), _) if *optimize && module[op].mark.is_none() => self.undecided.push_back((want, false)),
            _ => self.cross(want)?,
        }
        Ok(())
    }

    fn provide_argument(
        &mut self,
        want @ Want { value, side, .. }: Want,
        region: RegionId,
        index: usize,
    ) -> Result<()> {
        let Plan { module, nest, homes, rebuilt, optimize, .. } = self.plan;
        let owner = nest.blocks[region].owner;
        match self.plan.shared(owner) {
            // The device's state can leave with the body's first message, or in the one branch that reads it.
            Some(Flow::Loop { body, .. })
                if region == body
                    && side == Side::Host
                    && homes[value] == Sides::DEVICE
                    && !rebuilt.contains(value) =>
            {
                if !optimize {
                    return self.cross(want);
                }
                self.undecided.push_back((want, false));
            }
            Some(Flow::Loop { .. }) => {
                self.carry(owner, index, side);
                // In the plain split the device has all the state that the optimised one could give it.
                if !optimize && homes[value] == Sides::BOTH {
                    self.carry(owner, index, Side::Device);
                }
            }
            Some(_) => {
                self.demand.ports[value].insert(side);
                self.want(module[owner].operands[index], side, owner);
            }
            None => {}
        }
        Ok(())
    }

    /// Whether a result should cross inside its branch or shard: with the exchange that made it, and only if it did.
    fn crosses_inside(&self, Want { side, .. }: Want, op: OpId, flow: Flow, index: usize) -> bool {
        let Plan { module, homes, .. } = self.plan;
        match side {
            Side::Device => flow != Flow::Branch || homes[module[op].operands[0]] != Sides::HOST,
            Side::Host => yields(module, op, index).any(|given| homes[given] == Sides::HOST),
        }
    }

    fn carry(&mut self, op: OpId, index: usize, side: Side) {
        let slot = Slot::of(&self.plan.module, op, index);
        self.demand.ports[slot.result].insert(side);
        self.run(op, side);
        self.want(slot.initial, side, op);
        self.want(slot.next, side, op);
    }

    fn decide(&mut self, want @ Want { value, side, .. }: Want, is_last_chance: bool) -> Result<()> {
        let Plan { module, nest, homes, .. } = self.plan;
        let (op, index) = match module[value].definition {
            Definition::Result(op, index) => (op, index as usize),
            Definition::Argument(region, index) => (nest.blocks[region].owner, index as usize),
        };
        if self.plan.shared(op).is_none() {
            let at_hand = |&operand: &ValueId| self.demand.has[operand].has(side) || homes[operand] == Sides::BOTH;
            if !module[op].operands.iter().all(at_hand) {
                return self.cross(want);
            }
            self.run(op, side);
            return Ok(());
        }
        let slot = Slot::of(module, op, index);
        let has_next = homes[slot.next].has(side) || (value == slot.in_body && self.demand.has[slot.next].has(side));
        if has_next || self.demand.ports[slot.result].has(side) {
            self.carry(op, index, side);
        } else if is_last_chance {
            self.cross(want)?;
        } else {
            // The next value is needed either way, and computing it may show that this side has it too.
            self.want(slot.next, side.other(), op);
            self.undecided.push_back((want, true));
        }
        Ok(())
    }

    fn cross(&mut self, Want { value, side, reader }: Want) -> Result<()> {
        let module = &self.plan.module;
        if !can_cross(module.ty(value)) {
            return Err(Diagnostic::unsupported(format!("a {} cannot cross to the {side}", module.ty(value)))
                .label(module.place(reader), "this needs it there")
                .help("compute a plain tensor from it first"));
        }
        self.demand.transfers[value] = Some(Transfer { to: side, reader, is_sunk: false });
        self.want(value, side.other(), reader);
        Ok(())
    }
}
