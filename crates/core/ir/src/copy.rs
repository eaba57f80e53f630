//! Copying ops, within a module or from another, and renaming the values they read.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Module, OpId, RegionId, ValueId, Values};

/// What each value has become. A value that is not in the map stands for itself.
#[derive(Clone, Debug, Default)]
pub struct ValueMap(FxHashMap<ValueId, ValueId>);

impl ValueMap {
    pub fn get(&self, value: ValueId) -> ValueId {
        self.0.get(&value).copied().unwrap_or(value)
    }

    pub fn all(&self, values: &[ValueId]) -> Values {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn insert(&mut self, old: ValueId, new: ValueId) {
        self.0.insert(old, new);
    }

    pub fn bind(&mut self, old: &[ValueId], new: &[ValueId]) {
        self.0.extend(old.iter().copied().zip(new.iter().copied()));
    }
}

impl Module {
    /// Copies an op of `from`, or of this module, with its regions, and enters what it defines in the map.
    pub fn copy_op(&mut self, from: Option<&Module>, op: OpId, map: &mut ValueMap) -> OpId {
        let old = from.unwrap_or(self)[op].clone();
        let types = from.unwrap_or(self).types(&old.results);
        let regions: SmallVec<[_; 2]> = old.regions.iter().map(|&inner| self.copy_region(from, inner, map)).collect();
        let new = self.new_op(old.kind, &map.all(&old.operands), types, &regions, old.location);
        (self[new].attributes, self[new].mark) = (old.attributes, old.mark);
        map.bind(&old.results, &self[new].results);
        new
    }

    /// Like [`Module::copy_op`].
    pub fn copy_region(&mut self, from: Option<&Module>, region: RegionId, map: &mut ValueMap) -> RegionId {
        let old = from.unwrap_or(self)[region].clone();
        let new = self.new_region(from.unwrap_or(self).types(&old.arguments));
        map.bind(&old.arguments, &self[new].arguments);
        self[new].ops = old.ops.iter().map(|&op| self.copy_op(from, op, map)).collect();
        self[new].results = map.all(&old.results).into_vec();
        (self[new].terminator, self[new].location) = (old.terminator, old.location);
        new
    }

    /// Makes everything in a region read the mapped values.
    pub fn rename(&mut self, region: RegionId, map: &ValueMap) {
        for at in 0..self[region].ops.len() {
            let op = self[region].ops[at];
            self[op].operands.iter_mut().for_each(|value| *value = map.get(*value));
            self[op].regions.clone().into_iter().for_each(|inner| self.rename(inner, map));
        }
        self[region].results.iter_mut().for_each(|value| *value = map.get(*value));
    }
}
