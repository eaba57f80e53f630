//! Drops the ops, loop state and branch results that no effect and no result depends on.

use crate::{Definition, EntityRef, EntitySet, Module, OpId, OpKind, RegionId, Result, SecondaryMap, ValueId};

impl Module {
    /// Prunes some regions, which keep their arguments and results.
    ///
    /// `has_effect` says whether an op, or a function that it calls, must run even if nothing reads its results.
    /// An op whose regions hold such an op stays too.
    pub fn prune(
        &mut self,
        regions: &[RegionId],
        mut has_effect: impl FnMut(&Module, OpId) -> Result<bool>,
    ) -> Result<()> {
        let mut live = Liveness {
            ops: EntitySet::with_capacity(self.op_count()),
            values: EntitySet::with_capacity(self.value_count()),
            unvisited: self.value_count(),
            late: Vec::new(),
            holders: EntitySet::new(),
            loops: SecondaryMap::new(),
        };
        for &region in regions {
            live.keep_effects(self, region, &mut has_effect)?;
            live.need(&self[region].results);
        }
        // Most values are made from older ones. Going by age reads the arenas in order, and so seldom waits for memory.
        for index in (0..self.value_count()).rev() {
            live.unvisited = index;
            let mut next = Some(ValueId::new(index)).filter(|&value| live.values.contains(value));
            while let Some(value) = next {
                live.follow(self, value);
                next = live.late.pop();
            }
        }
        regions.iter().for_each(|&region| live.sweep(self, region));
        Ok(())
    }
}

struct Liveness {
    ops: EntitySet<OpId>,
    values: EntitySet<ValueId>,
    /// The values below this index are still to be visited.
    unvisited: usize,
    /// Found to be live after their visit, and not yet followed to what they are made from.
    late: Vec<ValueId>,
    /// The ops with regions. Asking this is quicker than reading an op, which is seldom in the cache.
    holders: EntitySet<OpId>,
    /// The loop that a region is the condition or the body of.
    loops: SecondaryMap<RegionId, Option<OpId>>,
}

impl Liveness {
    #[inline]
    fn need(&mut self, values: &[ValueId]) {
        for &value in values {
            if self.values.insert(value) && value.index() >= self.unvisited {
                self.late.push(value);
            }
        }
    }

    /// Returns whether the region has an effect.
    fn keep_effects(
        &mut self,
        module: &Module,
        region: RegionId,
        has_effect: &mut impl FnMut(&Module, OpId) -> Result<bool>,
    ) -> Result<bool> {
        let mut any = false;
        for &op in &module[region].ops {
            let mut must_run = has_effect(module, op)?;
            for &inner in &module[op].regions {
                self.holders.insert(op);
                if matches!(module[op].kind, OpKind::While) {
                    self.loops[inner] = Some(op);
                }
                must_run |= self.keep_effects(module, inner, has_effect)?;
            }
            if must_run {
                self.keep_op(module, op);
                any = true;
            }
        }
        Ok(any)
    }

    /// A loop or a branch needs only its predicate, until one of its results is needed. Any other op is kept whole.
    fn keep_op(&mut self, module: &Module, id: OpId) {
        if !self.ops.insert(id) {
            return;
        }
        let op = &module[id];
        match op.kind {
            OpKind::While => self.need(&module[op.regions[0]].results),
            OpKind::If | OpKind::Case => self.need(&op.operands),
            _ => {
                self.need(&op.operands);
                op.regions.iter().for_each(|&inner| self.need(&module[inner].results));
            }
        }
    }

    fn follow(&mut self, module: &Module, value: ValueId) {
        let (id, index) = match module[value].definition {
            Definition::Result(op, index) => (op, index as usize),
            Definition::Argument(region, index) => match self.loops[region] {
                Some(op) => (op, index as usize),
                None => return,
            },
        };
        self.keep_op(module, id);
        let op = &module[id];
        if matches!(op.kind, OpKind::While) {
            let next = module[op.regions[1]].results[index];
            self.need(&[op.operands[index], next, op.results[index]]);
        } else if matches!(op.kind, OpKind::If | OpKind::Case) {
            op.regions.iter().for_each(|&branch| self.need(&[module[branch].results[index]]));
        }
    }

    fn sweep(&self, module: &mut Module, region: RegionId) {
        module[region].ops.retain(|&op| self.ops.contains(op));
        for at in 0..module[region].ops.len() {
            let op = module[region].ops[at];
            if !self.holders.contains(op) {
                continue;
            }
            module[op].regions.clone().into_iter().for_each(|inner| self.sweep(module, inner));
            if !module[op].results.iter().all(|&result| self.values.contains(result)) {
                self.drop_dead_results(module, op);
            }
        }
    }

    fn drop_dead_results(&self, module: &mut Module, op: OpId) {
        let (results, regions) = (module[op].results.clone(), module[op].regions.clone());
        let kept = |values: &[ValueId]| -> Vec<ValueId> {
            let pairs = values.iter().zip(&results);
            pairs.filter(|&(_, &result)| self.values.contains(result)).map(|(&value, _)| value).collect()
        };
        match module[op].kind {
            OpKind::While => {
                let body = regions[1];
                module[op].operands = kept(&module[op].operands).into();
                module[body].results = kept(&module[body].results);
                for region in regions {
                    module.set_arguments(region, kept(&module[region].arguments));
                }
            }
            OpKind::If | OpKind::Case => {
                for branch in regions {
                    module[branch].results = kept(&module[branch].results);
                }
            }
            _ => return,
        }
        module.set_results(op, &kept(&results));
    }
}
