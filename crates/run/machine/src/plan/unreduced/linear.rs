//! Refuses a manual computation whose results could depend on how an unreduced argument is cut into terms.
//!
//! The terms that shards get here add up to the right sum, but are not the ones that a TPU would hold. That is harmless
//! as long as each shard applies the same linear function to its term, and the terms are then summed or stay unreduced.
//! JAX's types ensure this, unless `check_vma` is off.

use rustc_hash::FxHashMap;
use tandem_ir::op::{Binary, CollectiveKind, ManualComputation, Mesh, Sharding, Unary};
use tandem_ir::{Diagnostic, Module, OpId, OpKind, RegionId, Result, ValueId};

/// How a value differs between the shards along the unreduced axes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    #[default]
    Same,
    Varies,
    Term,
}

pub(super) fn require_linear(module: &Module, id: OpId, manual: &ManualComputation, mesh: &Mesh) -> Result<()> {
    let is_unreduced = |sharding: &Sharding| !manual.spans(mesh, &sharding.unreduced).is_empty();
    let axes: Vec<_> = manual.in_shardings.iter().flat_map(|it| manual.spans(mesh, &it.unreduced)).collect();
    if axes.is_empty() {
        return Ok(());
    }
    let spread = |sharding: &Sharding| {
        let mut cuts = sharding.dimensions.iter().flat_map(|dimension| manual.spans(mesh, &dimension.axes));
        match is_unreduced(sharding) {
            true => Spread::Term,
            false if cuts.any(|cut| axes.iter().any(|axis| axis.overlaps(cut))) => Spread::Varies,
            false => Spread::Same,
        }
    };
    let arguments: Vec<_> = manual.in_shardings.iter().map(spread).collect();
    let results = Flow { module, spreads: FxHashMap::default() }.region(module[id].regions[0], &arguments)?;
    let is_misread = |(&spread, sharding)| spread == Spread::Term && !is_unreduced(sharding);
    if results.iter().zip(&manual.out_shardings).any(is_misread) {
        return Err(refusal(module, id, "returns one term of an unreduced value as if it were no sum"));
    }
    Ok(())
}

fn refusal(module: &Module, id: OpId, how: &str) -> Diagnostic {
    Diagnostic::unsupported(format!("{} {how}", module[id].kind.name()))
        .at(module.place(id))
        .note("tandem keeps the sum of an unreduced value, and not its terms")
        .help("take the `psum` first, or keep the terms along a sharded axis of their own")
}

struct Flow<'m> {
    module: &'m Module,
    spreads: FxHashMap<ValueId, Spread>,
}

impl Flow<'_> {
    fn of(&self, values: &[ValueId]) -> Vec<Spread> {
        values.iter().map(|value| self.spreads.get(value).copied().unwrap_or_default()).collect()
    }

    fn region(&mut self, region: RegionId, arguments: &[Spread]) -> Result<Vec<Spread>> {
        let module = self.module;
        self.spreads.extend(module[region].arguments.iter().copied().zip(arguments.iter().copied()));
        for &op in &module[region].ops {
            let results = self.op(op)?;
            self.spreads.extend(module[op].results.iter().copied().zip(results));
        }
        Ok(self.of(&module[region].results))
    }

    fn op(&mut self, id: OpId) -> Result<Vec<Spread>> {
        let (module, op) = (self.module, &self.module[id]);
        let operands = self.of(&op.operands);
        if let Some(callee) = op.kind.callee().and_then(|name| module.function(name)) {
            return self.region(callee.body, &operands);
        }
        let widest = self.of(&module.inputs(id)).into_iter().max().unwrap_or_default();
        let all = |spread| Ok(vec![spread; op.results.len()]);
        match &op.kind {
            OpKind::While => self.while_loop(id, operands),
            OpKind::If | OpKind::Case => self.branches(id, operands[0]),
            OpKind::ManualComputation(_) => self.region(op.regions[0], &operands),
            OpKind::OptimizationBarrier => Ok(operands),
            OpKind::PartitionId | OpKind::ReplicaId => all(Spread::Varies),
            OpKind::Collective(collective) => match collective.kind {
                CollectiveKind::AllReduce if widest < Spread::Term || self.adds(id) => all(Spread::Same),
                CollectiveKind::ReduceScatter { .. } if self.adds(id) => all(widest.min(Spread::Varies)),
                _ if widest < Spread::Term => all(widest),
                _ => Err(refusal(module, id, "moves the terms of an unreduced value")),
            },
            _ if widest < Spread::Term || self.is_linear(id, &operands) => all(widest),
            _ => Err(refusal(module, id, "reads one term of an unreduced value")),
        }
    }

    fn adds(&self, id: OpId) -> bool {
        let body = &self.module[self.module[id].regions[0]];
        matches!(body.ops[..], [only] if self.module[only].kind == OpKind::Binary(Binary::Add))
    }

    /// An op that is not listed is refused, which is the safe side.
    fn is_linear(&self, id: OpId, operands: &[Spread]) -> bool {
        use {OpKind as K, Spread::*};
        let are_same = |others: &[Spread]| others.iter().all(|&spread| spread == Same);
        let is_float = |value: &ValueId| self.module.ty(*value).element().is_some_and(|it| it.real().is_float());
        let op = &self.module[id];
        match &op.kind {
            K::Binary(Binary::Add | Binary::Subtract) | K::Unary(Unary::Negate | Unary::Real | Unary::Imag) => true,
            K::Reshape | K::Transpose { .. } | K::BroadcastInDim { .. } | K::Reverse { .. } | K::Slice(_) => true,
            K::Pad(_) | K::Concatenate { .. } => true,
            K::Convert => is_float(&op.results[0]) || !is_float(&op.operands[0]),
            K::Binary(Binary::Multiply) | K::DotGeneral(_) | K::Convolution(_) => operands.contains(&Same),
            K::Binary(Binary::Divide) => is_float(&op.results[0]) && are_same(&operands[1..]),
            K::DynamicSlice { .. } | K::Gather(_) => are_same(&operands[1..]),
            K::DynamicUpdateSlice => are_same(&operands[2..]),
            K::Select => operands[0] == Same,
            K::Reduce { .. } => self.adds(id),
            K::Scatter(_) => self.adds(id) && operands[1] == Same,
            _ => false,
        }
    }

    fn while_loop(&mut self, id: OpId, mut state: Vec<Spread>) -> Result<Vec<Spread>> {
        let (condition, body) = (self.module[id].regions[0], self.module[id].regions[1]);
        loop {
            let decider = self.region(condition, &state)?[0];
            let next = widened(&state, &self.region(body, &state)?);
            if next == state {
                return self.decided_by(id, decider, state);
            }
            state = next;
        }
    }

    fn branches(&mut self, id: OpId, decider: Spread) -> Result<Vec<Spread>> {
        let mut results = vec![Spread::Same; self.module[id].results.len()];
        for &branch in &self.module[id].regions {
            results = widened(&results, &self.region(branch, &[])?);
        }
        self.decided_by(id, decider, results)
    }

    /// Shards that take different paths apply different functions.
    fn decided_by(&self, id: OpId, decider: Spread, results: Vec<Spread>) -> Result<Vec<Spread>> {
        if decider == Spread::Term || (decider == Spread::Varies && results.contains(&Spread::Term)) {
            return Err(refusal(self.module, id, "treats the terms of an unreduced value differently"));
        }
        Ok(results.into_iter().map(|spread| spread.max(decider)).collect())
    }
}

fn widened(a: &[Spread], b: &[Spread]) -> Vec<Spread> {
    a.iter().zip(b).map(|(&a, &b)| a.max(b)).collect()
}
