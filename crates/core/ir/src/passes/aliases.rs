//! Values that stand for other values.

use crate::{Module, OpId, RegionId, SecondaryMap, ValueId};

/// Unlike a [`ValueMap`](crate::ValueMap), it follows chains: if `a` stands for `b` and `b` for `c`, `a` is `c`.
#[derive(Default)]
pub struct Aliases(SecondaryMap<ValueId, Option<ValueId>>);

impl Aliases {
    #[inline]
    pub fn set(&mut self, old: ValueId, new: ValueId) {
        self.0[old] = Some(new);
    }

    #[inline]
    pub fn bind(&mut self, old: &[ValueId], new: &[ValueId]) {
        old.iter().zip(new).for_each(|(&old, &new)| self.set(old, new));
    }

    #[inline]
    pub fn forget(&mut self, value: ValueId) {
        self.0[value] = None;
    }

    /// The end of a chain of aliases, which is shortened on the way.
    #[inline]
    pub fn resolve(&mut self, value: ValueId) -> ValueId {
        let mut end = value;
        while let Some(next) = self.0[end] {
            end = next;
        }
        let mut at = value;
        while let Some(next) = self.0[at] {
            (self.0[at], at) = (Some(end), next);
        }
        end
    }

    #[inline]
    pub fn rename(&mut self, values: &mut [ValueId]) {
        values.iter_mut().for_each(|value| *value = self.resolve(*value));
    }

    /// Makes everything in a region read the values that aliases stand for.
    pub fn apply(&mut self, module: &mut Module, region: RegionId) {
        for at in 0..module[region].ops.len() {
            self.apply_to_op(module, module[region].ops[at]);
        }
        self.rename(&mut module[region].results);
    }

    pub fn apply_to_op(&mut self, module: &mut Module, op: OpId) {
        self.rename(&mut module[op].operands);
        for at in 0..module[op].regions.len() {
            self.apply(module, module[op].regions[at]);
        }
    }
}
