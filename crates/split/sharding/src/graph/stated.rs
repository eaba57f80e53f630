//! Reads the shardings and rules that a program has, and refuses those that do not fit their values.

use tandem_ir::op::{Sharding, ShardingRule};
use tandem_ir::{Attribute, Attributes, Diagnostic, Function, Location, OpId, OpKind, Result, ValueId};

use super::build::Builder;
use crate::rules;
use crate::tiling::Tiling;

impl Builder<'_> {
    fn invalid(&self, problem: String, location: Location) -> Diagnostic {
        Diagnostic::invalid(problem).at(self.module.source.place(location))
    }

    pub fn resolve(&self, sharding: &Sharding, value: ValueId, location: Location) -> Result<Tiling> {
        self.graph.meshes.tiling(sharding, self.module.ty(value)).map_err(|problem| self.invalid(problem, location))
    }

    /// For shardings that a pass may have made stale, by giving their op other results. Those are passed over.
    fn if_fitting(&self, shardings: &[Sharding], values: &[ValueId]) -> Option<Vec<Option<Tiling>>> {
        let tiling = |(sharding, &value)| self.graph.meshes.tiling(sharding, self.module.ty(value)).ok().map(Some);
        (shardings.len() == values.len()).then(|| shardings.iter().zip(values).map(tiling).collect())?
    }

    fn shardings<'a>(&self, attributes: &'a Attributes, name: &str, at: Location) -> Result<Option<&'a [Sharding]>> {
        let wrong = || self.invalid(format!("expected one of Shardy's shardings for `{name}`"), at);
        attributes.get(name).map(|attribute| attribute.as_shardings().ok_or_else(wrong)).transpose()
    }

    /// Of an argument or a result of a function.
    pub fn stated_for_port(
        &self,
        function: &Function,
        ports: &[Attributes],
        index: usize,
        value: ValueId,
    ) -> Result<Option<Tiling>> {
        let Some(attributes) = ports.get(index) else { return Ok(None) };
        let found = self.shardings(attributes, Sharding::FOUND, function.location)?;
        match found.or(self.shardings(attributes, Sharding::STATED, function.location)?) {
            None => Ok(None),
            Some([sharding]) => self.resolve(sharding, value, function.location).map(Some),
            Some(_) => Err(self.invalid("expected one sharding for each argument or result".into(), function.location)),
        }
    }

    pub fn stated_for_results(&self, id: OpId) -> Result<Vec<Option<Tiling>>> {
        let op = &self.module[id];
        let (count, at) = (op.results.len(), op.location);
        let found = self.shardings(&op.attributes, Sharding::FOUND, at)?;
        if let Some(found) = found.and_then(|found| self.if_fitting(found, &op.results)) {
            return Ok(found);
        }
        let stated = match &op.kind {
            OpKind::Sharding(own) => own.sharding().map(|sharding| std::slice::from_ref(&**sharding)),
            _ => self.shardings(&op.attributes, Sharding::STATED, at)?,
        };
        let Some(stated) = stated else { return Ok(vec![None; count]) };
        if op.kind.is_control_flow() {
            return Ok(self.if_fitting(stated, &op.results).unwrap_or_else(|| vec![None; count]));
        }
        // The op may have lost its tokens, which are the last results of a receive and the first of any other.
        let missing = || self.invalid(format!("expected shardings for {count} results, found {}", stated.len()), at);
        let tokens = stated.len().checked_sub(count).ok_or_else(missing)?;
        let first = if matches!(op.kind, OpKind::Infeed { .. } | OpKind::ChannelRecv(_)) { 0 } else { tokens };
        stated[first..].iter().zip(&op.results).map(|(it, &result)| self.resolve(it, result, at).map(Some)).collect()
    }

    pub fn stated_rule(&self, id: OpId) -> Result<Option<ShardingRule>> {
        let op = &self.module[id];
        match op.attributes.get(ShardingRule::ATTRIBUTE) {
            None => Ok(None),
            Some(Attribute::ShardingRule(rule)) => {
                rules::check(rule, self.module, id).map_err(|problem| self.invalid(problem, op.location))?;
                Ok(Some(ShardingRule::clone(rule)))
            }
            Some(_) => Err(self.invalid("expected `#sdy.op_sharding_rule` for the rule".into(), op.location)),
        }
    }
}
