//! Threads one chain of tokens through every op that takes one, and through the loops, branches and calls around it.

use std::sync::Arc;

use tandem_ir::op::Sharding;
use tandem_ir::{Attributes, Builder, EntitySet, Function, Module, OpId, OpKind, RegionId, Type, ValueId};

use super::{Gap, Gaps, POSITIONS, holders};

/// The entry function gets back the signature that it had. Any other that holds such an op takes a token last.
pub fn thread(module: &mut Module, entry: &str) {
    let chained = holders(module, |op| op.attributes.get(POSITIONS).is_some());
    for mut function in module.functions().to_vec() {
        let mut gaps = Gaps::take(&mut function.attributes).unwrap_or_default();
        let body = &module[function.body];
        if *function.name != *entry && body.ops.iter().any(|&op| chained.contains(op)) {
            gaps.inputs = vec![(body.arguments.len(), Attributes::default())];
            gaps.outputs = vec![(body.results.len(), Attributes::default())];
        }
        Threader { builder: Builder::new(module, function.location), chained: &chained }.function(&mut function, &gaps);
        module.add_function(function);
    }
}

/// Puts an item at each of the gaps.
fn fill<T>(items: &mut Vec<T>, gaps: &[Gap], mut item: impl FnMut(&Gap) -> T) {
    gaps.iter().for_each(|gap| items.insert(gap.0.min(items.len()), item(gap)));
}

fn fill_attributes(attributes: &mut Vec<Attributes>, count: usize, gaps: &[Gap]) {
    if !attributes.is_empty() || gaps.iter().any(|(_, own)| !own.is_empty()) {
        attributes.resize(count, Attributes::default());
        fill(attributes, gaps, |(_, own)| own.clone());
    }
}

struct Threader<'a> {
    builder: Builder<'a>,
    chained: &'a EntitySet<OpId>,
}

impl Threader<'_> {
    fn function(&mut self, function: &mut Function, gaps: &Gaps) {
        let (module, body) = (&mut *self.builder.module, function.body);
        let (mut arguments, mut given) = (module[body].arguments.clone(), Vec::new());
        fill_attributes(&mut function.argument_attributes, arguments.len(), &gaps.inputs);
        fill_attributes(&mut function.result_attributes, function.result_types.len(), &gaps.outputs);
        fill(&mut function.result_types, &gaps.outputs, |_| Type::token());
        fill(&mut arguments, &gaps.inputs, |_| {
            given.push(module.add_argument(body, Type::token()));
            given[given.len() - 1]
        });
        module.set_arguments(body, arguments);
        if gaps.outputs.is_empty() && !module[body].ops.iter().any(|&op| self.chained.contains(op)) {
            return;
        }
        let first = self.join(&given);
        let last = self.ops(body, first);
        fill(&mut self.builder.module[body].results, &gaps.outputs, |_| last);
    }

    /// A token that follows all of these.
    fn join(&mut self, tokens: &[ValueId]) -> ValueId {
        match tokens {
            [] => self.builder.value(OpKind::CreateToken, &[], Type::token()),
            &[token] => token,
            _ => self.builder.value(OpKind::AfterAll, tokens, Type::token()),
        }
    }

    /// Rewrites a region after the ops that the builder holds, and returns its last token.
    fn ops(&mut self, region: RegionId, mut token: ValueId) -> ValueId {
        for op in std::mem::take(&mut self.builder.module[region].ops) {
            self.builder.ops.push(op);
            if self.chained.contains(op) {
                self.builder.location = self.builder.module[op].location;
                token = self.op(op, token);
            }
        }
        self.builder.module[region].ops = std::mem::take(&mut self.builder.ops);
        token
    }

    /// Like [`Self::ops`] for an inner region, which starts a chain of its own if it is given no token.
    fn inner(&mut self, region: RegionId, token: Option<ValueId>) -> ValueId {
        let outer = std::mem::take(&mut self.builder.ops);
        let first = self.join(token.as_slice());
        let last = self.ops(region, first);
        self.builder.ops = outer;
        last
    }

    fn op(&mut self, op: OpId, token: ValueId) -> ValueId {
        let module = &mut *self.builder.module;
        let (regions, gaps) = (module[op].regions.clone(), Gaps::take(&mut module[op].attributes));
        match &mut module[op].kind {
            OpKind::If | OpKind::Case => {
                for branch in regions {
                    let last = self.inner(branch, Some(token));
                    self.builder.module[branch].results.push(last);
                }
                return self.builder.module.add_result(op, Type::token());
            }
            OpKind::While => {
                let argument = module.add_argument(regions[0], Type::token());
                self.inner(regions[0], Some(argument));
                self.pass_through(regions[1]);
            }
            OpKind::ManualComputation(manual) => {
                let (sharding, manual) = (manual.mesh().map(Sharding::of_scalar), Arc::make_mut(manual));
                manual.in_shardings.extend(sharding.clone());
                manual.out_shardings.extend(sharding);
                self.pass_through(regions[0]);
            }
            OpKind::Call { .. } | OpKind::Composite(_) => {}
            _ => {
                regions.into_iter().for_each(|region| _ = self.inner(region, None));
                return gaps.map_or(token, |gaps| self.restore(op, &gaps, token));
            }
        }
        self.builder.module[op].operands.push(token);
        self.builder.module.add_result(op, Type::token())
    }

    fn pass_through(&mut self, region: RegionId) {
        let argument = self.builder.module.add_argument(region, Type::token());
        let last = self.inner(region, Some(argument));
        self.builder.module[region].results.push(last);
    }

    fn restore(&mut self, op: OpId, gaps: &Gaps, token: ValueId) -> ValueId {
        let module = &mut *self.builder.module;
        let (mut operands, mut results) = (module[op].operands.to_vec(), module[op].results.to_vec());
        let mut following = Vec::new();
        fill(&mut operands, &gaps.inputs, |_| token);
        fill(&mut results, &gaps.outputs, |_| {
            following.push(module.add_result(op, Type::token()));
            following[following.len() - 1]
        });
        module[op].operands = operands.into();
        module.set_results(op, &results);
        if gaps.inputs.is_empty() || following.is_empty() {
            following.push(token);
        }
        self.join(&following)
    }
}
