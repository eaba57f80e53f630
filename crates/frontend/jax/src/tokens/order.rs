//! Checks that one chain of tokens orders the transfers of a half as they are written.
//!
//! XLA may reorder transfers that no token orders, so without the chain a proof about the written order says nothing.

use rustc_hash::FxHashSet;
use tandem_ir::{EntitySet, Module, Op, OpId, OpKind, RegionId, Result, SecondaryMap, Symbol, ValueId};

use super::holders;
use crate::split::form::{self, Part};

/// The ops at which the chain breaks, each with what is wrong.
pub fn check_order(module: &Module) -> Result<Vec<(OpId, String)>> {
    let holders = holders(module, |op| transfer_name(op).is_some());
    let (follows, called, faults) = Default::default();
    let mut chain = Chain { module, holders, follows, now: 0, message_start: 0, called, faults };
    chain.region(module.entry()?.body);
    Ok(chain.faults)
}

fn transfer_name(op: &Op) -> Option<&str> {
    match &op.kind {
        OpKind::CustomCall(call) if form::is_driver(&call.target) && *call.target != *form::CHANNEL => call
            .backend_config
            .as_ref()
            .and_then(|key| key.as_str())
            .filter(|key| !key.is_empty())
            .or(Some(&call.target)),
        _ => form::rendezvous(op),
    }
}

struct Chain<'m> {
    module: &'m Module,
    holders: EntitySet<OpId>,
    /// For each token, the latest moment that it is known to follow.
    follows: SecondaryMap<ValueId, u32>,
    /// Moves on at each transfer, and at each loop and branch that holds one.
    now: u32,
    message_start: u32,
    called: FxHashSet<Symbol>,
    faults: Vec<(OpId, String)>,
}

impl Chain<'_> {
    fn latest(&self, values: &[ValueId]) -> u32 {
        values.iter().map(|&value| self.follows[value]).max().unwrap_or(0)
    }

    fn pass(&mut self, from: &[ValueId], to: &[ValueId]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.follows[to] = self.follows[from]);
    }

    fn set(&mut self, values: &[ValueId], moment: u32) {
        let tokens = values.iter().filter(|&&value| self.module.ty(value).is_token());
        tokens.for_each(|&token| self.follows[token] = moment);
    }

    fn region(&mut self, region: RegionId) {
        let module = self.module;
        for &id in &module[region].ops {
            let op = &module[id];
            let callee = op.kind.callee().and_then(|name| module.function(name));
            match (&op.kind, transfer_name(op), callee) {
                (_, Some(name), _) => self.transfer(id, name),
                (OpKind::If | OpKind::Case, ..) => self.branch(id),
                _ if !self.holders.contains(id) => self.set(&op.results, self.latest(&op.operands)),
                (OpKind::While, ..) => self.repeat(id),
                (OpKind::ManualComputation(_), ..) => self.enter(id, op.regions[0]),
                (_, _, Some(callee)) if self.called.insert(callee.name.clone()) => self.enter(id, callee.body),
                (_, _, Some(callee)) => {
                    self.faults
                        .push((id, format!("@{} holds a transfer, and has more than one call site", callee.name)));
                }
                _ => self.faults.push((id, format!("{} holds a transfer, which no token can order", op.kind.name()))),
            }
        }
    }

    fn transfer(&mut self, id: OpId, name: &str) {
        let op = &self.module[id];
        // The tensors of one message need no order among themselves.
        if Part::of(op).is_none_or(|part| part.index == 0) {
            self.message_start = self.now;
        }
        if self.latest(&op.operands) < self.message_start {
            self.faults.push((id, format!("no token orders {name} after the transfer before it")));
        }
        self.now += 1;
        self.set(&op.results, self.now);
    }

    fn enter(&mut self, id: OpId, body: RegionId) {
        let module = self.module;
        self.pass(&module[id].operands, &module[body].arguments);
        self.region(body);
        self.pass(&module[body].results, &module[id].results);
    }

    fn branch(&mut self, id: OpId) {
        let (module, start) = (self.module, self.now);
        let results = &module[id].results;
        let (mut current, mut end) = (vec![true; results.len()], start);
        for &branch in &module[id].regions {
            self.now = start;
            self.region(branch);
            current.iter_mut().zip(&module[branch].results).for_each(|(all, &it)| *all &= self.follows[it] >= self.now);
            end = end.max(self.now);
        }
        self.now = end;
        results.iter().zip(current).for_each(|(&result, current)| self.set(&[result], if current { end } else { 0 }));
    }

    fn repeat(&mut self, id: OpId) {
        let (module, op) = (self.module, &self.module[id]);
        let body = &module[op.regions[1]];
        let changes = |&index: &usize| body.results[index] != body.arguments[index];
        let in_body = body.ops.iter().any(|&inner| self.holders.contains(inner));
        let is_current =
            |&index: &usize| module.ty(op.operands[index]).is_token() && self.follows[op.operands[index]] >= self.now;
        let chains: Vec<usize> =
            (0..op.operands.len()).filter(is_current).filter(|it| !in_body || changes(it)).collect();
        // A token from before the loop follows no earlier trip. A condition drops its token, but the body waits for it.
        for &region in &op.regions {
            self.now += 1;
            chains.iter().for_each(|&index| self.follows[module[region].arguments[index]] = self.now);
            self.region(region);
        }
        if chains.iter().any(|&index| self.follows[body.results[index]] < self.now) {
            self.faults.push((id, "no token orders the transfers of this loop after those of the trip before".into()));
        }
        chains.iter().for_each(|&index| self.follows[op.results[index]] = self.now);
    }
}
