//! Drops the ops, loop state and branch results that no effect and no result depends on.

use tandem_ir::{Definition, EntitySet, Module, OpId, RegionId, Result, ValueId};

use crate::contents::Survey;
use crate::flow::{Flow, Nest, Slot, predicate, yields};

pub fn prune(module: &mut Module, clusters: &[OpId], nest: &Nest, survey: &mut Survey) -> Result<()> {
    let (ops, values) = (EntitySet::with_capacity(module.op_count()), EntitySet::with_capacity(module.value_count()));
    let mut live = Liveness { ops, values, pending: Vec::new() };
    for &cluster in clusters {
        let body = module[cluster].regions[0];
        live.keep_effects(module, body, survey)?;
        live.pending.extend(&module[body].results);
    }
    while let Some(value) = live.pending.pop() {
        live.keep_value(module, nest, value);
    }
    clusters.iter().for_each(|&cluster| live.sweep(module, nest, module[cluster].regions[0]));
    Ok(())
}

struct Liveness {
    ops: EntitySet<OpId>,
    values: EntitySet<ValueId>,
    pending: Vec<ValueId>,
}

impl Liveness {
    /// Returns whether the region has an effect.
    fn keep_effects(&mut self, module: &Module, region: RegionId, survey: &mut Survey) -> Result<bool> {
        let mut any = false;
        for &op in &module[region].ops {
            let mut has_effect = false;
            if Flow::of(module, op).is_some() {
                for &inner in &module[op].regions {
                    has_effect |= self.keep_effects(module, inner, survey)?;
                }
            } else {
                has_effect = module.traits(op).has_effect || survey.inside(module, op)?.has_effect;
            }
            if has_effect {
                self.keep_op(module, op);
                any = true;
            }
        }
        Ok(any)
    }

    fn keep_op(&mut self, module: &Module, op: OpId) {
        if !self.ops.insert(op) {
            return;
        }
        match Flow::of(module, op) {
            Some(Flow::Shards { body }) => self.pending.extend(module[op].operands.iter().chain(&module[body].results)),
            Some(_) => self.pending.extend(predicate(module, op)),
            None if module[op].regions.is_empty() => self.pending.extend_from_slice(&module[op].operands),
            None => self.pending.extend(module.inputs(op)),
        }
    }

    fn keep_value(&mut self, module: &Module, nest: &Nest, value: ValueId) {
        if !self.values.insert(value) {
            return;
        }
        let (op, index) = match module[value].definition {
            Definition::Result(op, index) => (op, index as usize),
            Definition::Argument(region, _) if nest.blocks[region].depth == 0 => return,
            Definition::Argument(region, index) => (nest.blocks[region].owner, index as usize),
        };
        self.keep_op(module, op);
        match Flow::of(module, op) {
            Some(Flow::Loop { .. }) => {
                let slot = Slot::of(module, op, index);
                self.pending.extend([slot.initial, slot.next, slot.result]);
            }
            Some(Flow::Branch) => self.pending.extend(yields(module, op, index)),
            Some(Flow::Shards { .. }) | None => {}
        }
    }

    fn sweep(&self, module: &mut Module, nest: &Nest, region: RegionId) {
        module[region].ops.retain(|&op| self.ops.contains(op));
        for at in 0..module[region].ops.len() {
            let op = module[region].ops[at];
            let Some(flow) = nest.flow(module, op) else { continue };
            module[op].regions.clone().into_iter().for_each(|inner| self.sweep(module, nest, inner));
            if !module[op].results.iter().all(|&result| self.values.contains(result)) {
                self.drop_dead_results(module, op, flow);
            }
        }
    }

    fn drop_dead_results(&self, module: &mut Module, op: OpId, flow: Flow) {
        let results = module[op].results.clone();
        let kept = |values: &[ValueId]| -> Vec<ValueId> {
            let pairs = values.iter().zip(&results);
            pairs.filter(|&(_, &result)| self.values.contains(result)).map(|(&value, _)| value).collect()
        };
        match flow {
            Flow::Loop { condition, body } => {
                module[op].operands = kept(&module[op].operands).into();
                module[body].results = kept(&module[body].results);
                for region in [condition, body] {
                    module.set_arguments(region, kept(&module[region].arguments));
                }
            }
            Flow::Branch => {
                for branch in module[op].regions.clone() {
                    module[branch].results = kept(&module[branch].results);
                }
            }
            Flow::Shards { .. } => return,
        }
        module.set_results(op, &kept(&results));
    }
}
