//! The traffic rules: which side computes each value, and which values cross.
//!
//! The plain split has the same homes, forms and hoisted ops, sends all that the optimised one sends to the device, and
//! sends each op's results alone. That is why it never has fewer round trips.

mod demand;
mod hoist;
mod homes;
mod read_ahead;
mod rotate;
mod sink;
mod smallest_form;

use rustc_hash::FxHashMap;
use tandem_ir::{EntitySet, Module, OpId, RegionId, Result, SecondaryMap, Side, ValueId, Values, verify_after};

use self::demand::Demand;
use crate::flow::{Flow, Nest};
use crate::place::{Placement, Role};
use crate::prepare::Prepared;
use crate::{Options, Sides, Sizes};

/// A program with everything decided but the order of its ops.
pub struct Plan {
    pub module: Module,
    pub clusters: Vec<OpId>,
    pub nest: Nest,
    pub placement: Placement,
    pub optimize: bool,
    pub sizes: Sizes,
    /// Who can compute each value without being sent it.
    pub homes: SecondaryMap<ValueId, Sides>,
    /// Values that the other side computes from their operands, which are no dearer to send.
    pub rebuilt: EntitySet<ValueId>,
    pub demand: Demand,
    /// For a branch: values from outside it that go to the host only if it is taken.
    pub sunk: FxHashMap<RegionId, Vec<ValueId>>,
}

pub fn apply(module: Module, prepared: Prepared, placement: Placement, options: &Options) -> Result<Plan> {
    let Prepared { clusters, nest, resident, .. } = prepared;
    let &Options { optimize, sizes, .. } = options;
    let (homes, derived) = homes::find(&module, &clusters, &nest, &placement, &resident);
    let rebuilt = smallest_form::find(&module, &nest, &placement, &homes, &derived, &resident);
    let (demand, sunk) = Default::default();
    let mut plan = Plan { module, clusters, nest, placement, optimize: true, sizes, homes, rebuilt, demand, sunk };
    demand::spread(&mut plan)?;
    if hoist::hoist(&mut plan) || !optimize {
        verify_after("partition: hoist", &plan.module)?;
        plan.optimize = optimize;
        demand::spread(&mut plan)?;
    }
    if optimize {
        rotate::rotate(&mut plan);
        verify_after("partition: rotate", &plan.module)?;
        sink::sink(&mut plan)?;
    }
    Ok(plan)
}

impl Plan {
    pub fn bodies(&self) -> Vec<RegionId> {
        self.clusters.iter().map(|&cluster| self.module[cluster].regions[0]).collect()
    }

    /// The control flow of an op that is shared.
    #[inline]
    pub fn shared(&self, op: OpId) -> Option<Flow> {
        if self.placement.roles[op] == Role::Shared { Flow::of(&self.module, op) } else { None }
    }

    /// The side that returns one of a cluster's results.
    pub fn returned_by(&self, value: ValueId) -> Side {
        let common =
            || self.module.producer(value).map_or(Side::Host, |op| self.module[op].mark.unwrap_or(Side::Device));
        self.homes[value].only().or_else(|| self.placement.confined.get(&value).copied()).unwrap_or_else(common)
    }

    /// Whether the host's copy of a shared op gets its predicate in a message of its own, whatever the host knows.
    pub fn sends_predicate(&self, op: OpId) -> bool {
        !self.optimize && self.demand.runs[op].has(Side::Host) && !matches!(self.shared(op), Some(Flow::Shards { .. }))
    }

    /// Those of `values` that stand beside a result or argument, among `ports`, which this side's copy has.
    pub fn kept(&self, values: &[ValueId], ports: &[ValueId], side: Side) -> Values {
        let pairs = values.iter().zip(ports);
        pairs.filter(|&(_, &port)| self.demand.ports[port].has(side)).map(|(&value, _)| value).collect()
    }

    /// The operands of one side's copy of a shared op, apart from a predicate that is sent.
    pub fn operands(&self, id: OpId, flow: Flow, side: Side) -> Values {
        let op = &self.module[id];
        match flow {
            Flow::Loop { .. } => self.kept(&op.operands, &op.results, side),
            Flow::Branch if side == Side::Host && self.sends_predicate(id) => Values::new(),
            Flow::Branch => op.operands.clone(),
            Flow::Shards { body } => self.kept(&op.operands, &self.module[body].arguments, side),
        }
    }

    /// What one side's copy of a shared op's region gives, apart from a predicate that is sent.
    pub fn yielded(&self, op: OpId, region: RegionId, side: Side) -> Values {
        let results = &self.module[region].results;
        match self.shared(op) {
            Some(Flow::Loop { condition, .. }) if region == condition => {
                let sent = side == Side::Host && self.sends_predicate(op);
                Values::from_slice(if sent { &[] } else { results })
            }
            _ => self.kept(results, &self.module[op].results, side),
        }
    }
}
