//! What spans ops: the scope of values, functions' results, and the graph of calls.

use super::site::{Site, compatible};
use super::verify_op;
use crate::{
    Diagnostic, EntityRef, Function, InlinedSizes, Location, Module, OpId, OpKind, RegionId, Result, ValueId, limits,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// As it was written.
    Input,
    /// A pass has rewritten it. It may nest a little deeper, its control flow may be as loosely typed as TensorFlow's,
    /// a cluster may take what it reads as operands, and a transfer may have lost its tokens.
    Rewritten,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Undefined,
    Visible,
    Ended,
}

struct Verifier<'m> {
    module: &'m Module,
    scopes: Vec<Scope>,
    stage: Stage,
    has_calls: bool,
}

pub fn verify(module: &Module, stage: Stage) -> Result<()> {
    let scopes = vec![Scope::Undefined; module.value_count()];
    let mut verifier = Verifier { module, scopes, stage, has_calls: false };
    for &global in &module.globals {
        let op = &module[global];
        if !matches!(op.kind, OpKind::Mesh(_) | OpKind::Opaque(_)) {
            return Err(
                Diagnostic::invalid(format!("{} must be inside a function", op.kind.name())).at(module.place(global))
            );
        }
        verifier.op(global, 0)?;
        verifier.mark(&op.results, Scope::Ended);
    }
    module.functions().iter().try_for_each(|function| verifier.function(function))?;
    if verifier.has_calls || module.op_count() > limits::INLINED_OPS {
        let mut sizes = if stage == Stage::Input { InlinedSizes::of_input() } else { InlinedSizes::default() };
        module.functions().iter().try_for_each(|function| sizes.of(module, function.body).map(drop))?;
    }
    Ok(())
}

impl Verifier<'_> {
    fn error(&self, location: Location, message: String) -> Diagnostic {
        Diagnostic::invalid(message).at(self.module.source.place(location))
    }

    fn function(&mut self, function: &Function) -> Result<()> {
        self.region(function.body, 1)?;
        let (body, declared) = (&self.module[function.body], &function.result_types);
        let mut pairs = body.results.iter().zip(declared);
        if body.results.len() == declared.len() && pairs.all(|(&value, ty)| compatible(self.module.ty(value), ty)) {
            return Ok(());
        }
        let (name, found) = (function.name.escape_debug(), self.module.types(&body.results));
        Err(self.error(body.location, format!("expected @{name} to return {declared:?}, found {found:?}")))
    }

    fn mark(&mut self, values: &[ValueId], scope: Scope) {
        values.iter().for_each(|value| self.scopes[value.index()] = scope);
    }

    fn expect(&self, values: &[ValueId], scope: Scope, location: Location) -> Result<()> {
        let Some(index) = values.iter().position(|value| self.scopes[value.index()] != scope) else { return Ok(()) };
        let fault = if scope == Scope::Visible { "is not defined before its use here" } else { "is defined twice" };
        Err(self.error(location, format!("value {index}, a {}, {fault}", self.module.ty(values[index]))))
    }

    fn region(&mut self, id: RegionId, depth: usize) -> Result<()> {
        let module = self.module;
        let region = &module[id];
        let added = if self.stage == Stage::Input { 0 } else { limits::ADDED_NESTING };
        if depth > limits::NESTING + added {
            let message = format!("regions are nested more than {} deep", limits::NESTING);
            return Err(Diagnostic::limit(message).at(module.source.place(region.location)));
        }
        self.expect(&region.arguments, Scope::Undefined, region.location)?;
        self.mark(&region.arguments, Scope::Visible);
        region.ops.iter().try_for_each(|&op| self.op(op, depth))?;
        self.expect(&region.results, Scope::Visible, region.location)?;
        self.mark(&region.arguments, Scope::Ended);
        region.ops.iter().for_each(|&op| self.mark(&module[op].results, Scope::Ended));
        Ok(())
    }

    fn op(&mut self, id: OpId, depth: usize) -> Result<()> {
        let op = &self.module[id];
        self.expect(&op.operands, Scope::Visible, op.location)?;
        op.regions.iter().try_for_each(|&region| self.region(region, depth + 1))?;
        self.expect(&op.results, Scope::Undefined, op.location)?;
        self.mark(&op.results, Scope::Visible);
        if depth > 0 && matches!(op.kind, OpKind::Mesh(_)) {
            return Err(self.error(op.location, "a mesh must be outside every function".into()));
        }
        self.has_calls |= op.kind.functions().next().is_some();
        let site = Site { module: self.module, id, op };
        let has_token = || op.operands.iter().any(|&operand| self.module.ty(operand).is_token());
        match op.kind {
            _ if self.stage == Stage::Input => verify_op(self.module, id),
            OpKind::While => site.loop_of_declared_state(),
            OpKind::If | OpKind::Case => site.branch_of_declared_results(),
            OpKind::Cluster { .. } => site.cluster_with_operands(),
            OpKind::Infeed { .. } | OpKind::ChannelRecv(_) if !has_token() => site.takes(0, 0),
            OpKind::Outfeed { .. } | OpKind::ChannelSend(_) if !has_token() => {
                site.have_types("", "results", &op.results, &[])
            }
            _ => verify_op(self.module, id),
        }
    }
}
