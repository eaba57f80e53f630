//! Chooses the calls to inline: those that placement must see into, and those that cost little.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{InlinedSizes, Inlining, Module, OpId, OpKind, RegionId, Result, Side, Symbol};

use crate::Sides;
use crate::contents::{Survey, for_each_function};
use crate::flow::Flow;
use crate::place::can_cross;

/// A function of up to this many ops is inlined wherever it is called, since it may compute a counter or an index.
const SMALL_FUNCTION: usize = 64;

pub struct Calls {
    uses: FxHashMap<Symbol, usize>,
    sizes: InlinedSizes,
    /// The bodies whose ops have gone to their only caller.
    moved: FxHashSet<RegionId>,
}

impl Calls {
    pub fn new(module: &Module) -> Result<Self> {
        let mut uses = FxHashMap::from_iter([(module.entry()?.name.clone(), 1)]);
        if module.functions().len() > 1 {
            for op in module.all_ops() {
                for_each_function(module, op, &mut |name| *uses.entry(name.clone()).or_default() += 1);
            }
        }
        Ok(Self { uses, sizes: InlinedSizes::default(), moved: FxHashSet::default() })
    }

    /// For an op of a cluster that holds more than device work.
    #[inline]
    pub fn choose(&mut self, module: &Module, id: OpId, is_copy: bool, survey: &mut Survey) -> Result<Inlining> {
        let op = &module[id];
        if matches!(op.kind, OpKind::Cluster { .. }) {
            return Ok(Inlining::Move(op.regions[0]));
        }
        let Some(function) = op.kind.callee().and_then(|name| module.function(name)) else {
            return Ok(if Flow::of(module, id).is_some() { Inlining::Enter } else { Inlining::Keep });
        };
        let contents = survey.inside(module, id)?;
        let movable = !is_copy && self.uses[&function.name] == 1;
        let needed = contents.departs_from(op.mark.unwrap_or(Side::Device))
            || contents.has_cluster
            || contents.moves_to != Sides::NEITHER
            || op.operands.iter().chain(&op.results).any(|&value| !can_cross(module.ty(value)));
        // A composite is kept where it can be, since a compiler may have a kernel for it.
        let is_call = matches!(op.kind, OpKind::Call { .. });
        if !(needed || (is_call && (movable || self.sizes.of(module, function.body)? <= SMALL_FUNCTION))) {
            return Ok(Inlining::Keep);
        }
        if !movable {
            return Ok(Inlining::Copy(function.body));
        }
        self.moved.insert(function.body);
        Ok(Inlining::Move(function.body))
    }

    pub fn remove_emptied_functions(self, module: &mut Module) {
        if !self.moved.is_empty() {
            module.retain_functions(|function| !self.moved.contains(&function.body));
        }
    }
}
