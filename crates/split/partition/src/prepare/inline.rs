//! Inlines the calls that placement must see into, and hands marks down to the ops that they cover.

use std::mem::take;

use rustc_hash::FxHashMap;
use tandem_ir::{Module, OpId, OpKind, RegionId, Result, Side, Symbol, ValueMap};

use super::aliases::Aliases;
use crate::contents::Survey;
use crate::flow::Flow;
use crate::place::can_cross;

/// A function of up to this many ops is inlined wherever it is called, since it may compute a counter or an index.
const SMALL_FUNCTION: usize = 64;

/// Calls are left alone unless the cluster is `mixed`: unless it holds more than device work.
pub fn inline(
    module: &mut Module,
    cluster: OpId,
    mixed: bool,
    uses: &FxHashMap<Symbol, usize>,
    survey: &mut Survey,
    aliases: &mut Aliases,
) -> Result<()> {
    let body = module[cluster].regions[0];
    if !mixed {
        aliases.apply(module, body);
        return Ok(());
    }
    Inliner { module, uses, survey, aliases }.region(body, Context { mark: None, is_copy: false })
}

#[derive(Clone, Copy)]
struct Context {
    mark: Option<Side>,
    /// These ops were copied, so the originals still need the functions that they call.
    is_copy: bool,
}

struct Inliner<'a> {
    module: &'a mut Module,
    uses: &'a FxHashMap<Symbol, usize>,
    survey: &'a mut Survey,
    aliases: &'a mut Aliases,
}

impl Inliner<'_> {
    fn region(&mut self, region: RegionId, context: Context) -> Result<()> {
        let mut ops = Vec::with_capacity(self.module[region].ops.len());
        self.drain(region, context, &mut ops)?;
        self.module[region].ops = ops;
        Ok(())
    }

    /// Moves a region's ops to the end of `out`.
    fn drain(&mut self, region: RegionId, outer: Context, out: &mut Vec<OpId>) -> Result<()> {
        for op in take(&mut self.module[region].ops) {
            let context = Context { mark: self.module[op].mark.or(outer.mark), ..outer };
            self.module[op].mark = context.mark;
            if let Some((body, context)) = self.body_to_inline(op, context)? {
                self.aliases.bind(&self.module[body].arguments, &self.module[op].operands);
                self.drain(body, context, out)?;
                self.aliases.bind(&self.module[op].results, &self.module[body].results);
                continue;
            }
            if Flow::of(self.module, op).is_some() {
                self.aliases.rename(&mut self.module[op].operands);
                self.module[op].regions.clone().into_iter().try_for_each(|inner| self.region(inner, context))?;
            } else {
                self.aliases.apply_to_op(self.module, op);
            }
            out.push(op);
        }
        self.aliases.rename(&mut self.module[region].results);
        Ok(())
    }

    /// The region whose ops take this op's place, which nothing else needs.
    fn body_to_inline(&mut self, id: OpId, context: Context) -> Result<Option<(RegionId, Context)>> {
        let op = &self.module[id];
        if matches!(op.kind, OpKind::Cluster { .. }) {
            return Ok(Some((op.regions[0], context)));
        }
        let Some(function) = op.kind.callee().and_then(|name| self.module.function(name)) else {
            return Ok(None);
        };
        let contents = self.survey.inside(self.module, id)?;
        let movable = !context.is_copy && self.uses[&function.name] == 1;
        let needed = contents.departs_from(context.mark.unwrap_or(Side::Device))
            || contents.has_cluster
            || op.operands.iter().chain(&op.results).any(|&value| !can_cross(self.module.ty(value)));
        // A composite is kept where it can be, since a compiler may have a kernel for it.
        let cheap = matches!(op.kind, OpKind::Call { .. }) && (movable || contents.size <= SMALL_FUNCTION);
        let body = function.body;
        Ok(match (needed || cheap, movable) {
            (false, _) => None,
            (true, true) => Some((body, context)),
            (true, false) => {
                let copy = self.module.copy_region(None, body, &mut ValueMap::default());
                Some((copy, Context { is_copy: true, ..context }))
            }
        })
    }
}
