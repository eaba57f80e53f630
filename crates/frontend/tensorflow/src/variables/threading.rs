//! Carries the values of lifted variables through a cluster's ops, loops and branches.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use tandem_ir::{Location, Module, OpId, OpKind, RegionId, Type, ValueId, ValueMap, Values};

use super::access::{Access, only_reads};
use super::writer::{self, Writer};

/// What a cluster needs done outside it for one variable.
pub struct Lifted {
    pub handle: ValueId,
    /// The op that gives its first value, if that is needed.
    pub read: Option<OpId>,
    /// Its last value, if the cluster writes it.
    pub last: Option<ValueId>,
}

struct Threader<'m> {
    module: &'m mut Module,
    types: FxHashMap<ValueId, Type>,
    reads: BTreeMap<ValueId, OpId>,
    /// The value of each resource that has been written.
    current: BTreeMap<ValueId, ValueId>,
    /// What stands for the results of the ops that are gone.
    replaced: ValueMap,
}

/// `types` has the resources to lift, and the type of each one's value.
pub fn thread(module: &mut Module, body: RegionId, types: FxHashMap<ValueId, Type>) -> Vec<Lifted> {
    let mut threader =
        Threader { module, types, reads: BTreeMap::new(), current: BTreeMap::new(), replaced: ValueMap::default() };
    threader.region(body);
    let Threader { module, reads, current, .. } = threader;
    let is_stack = |handle| module.producer(handle).is_some_and(|op| module[op].kind.name() == "tf.StackV2");
    let handles: BTreeSet<_> =
        reads.keys().chain(current.keys()).copied().filter(|&handle| !is_stack(handle)).collect();
    let lifted = |handle| Lifted { handle, read: reads.get(&handle).copied(), last: current.get(&handle).copied() };
    handles.into_iter().map(lifted).collect()
}

impl Threader<'_> {
    fn region(&mut self, region: RegionId) {
        let mut ops = Vec::with_capacity(self.module[region].ops.len());
        for op in std::mem::take(&mut self.module[region].ops) {
            self.module[op].operands = self.replaced.all(&self.module[op].operands);
            if let Some(access) = self.access(op) {
                self.expand(op, access, &mut ops);
                continue;
            }
            match self.module[op].kind {
                OpKind::While => self.while_loop(op),
                OpKind::If | OpKind::Case => self.branches(op),
                _ => self.module[op].regions.clone().into_iter().for_each(|inner| self.region(inner)),
            }
            ops.push(op);
        }
        self.module[region].ops = ops;
        self.module[region].results = self.replaced.all(&self.module[region].results).into_vec();
    }

    /// What an op does to lifted resources, if anything.
    fn access(&self, op: OpId) -> Option<Access> {
        let op = &self.module[op];
        let is_lifted = |values: &[ValueId]| values.first().is_some_and(|handle| self.types.contains_key(handle));
        (is_lifted(&op.operands) || is_lifted(&op.results)).then(|| Access::of(self.module, op))?
    }

    fn value(&mut self, handle: ValueId, location: Location) -> ValueId {
        if let Some(&value) = self.current.get(&handle) {
            return value;
        }
        let read = *self.reads.entry(handle).or_insert_with(|| {
            writer::on_resource(
                self.module,
                "tf.ReadVariableOp",
                &[handle],
                Some(self.types[&handle].clone()),
                location,
            )
        });
        self.module[read].results[0]
    }

    fn expand(&mut self, op: OpId, access: Access, ops: &mut Vec<OpId>) {
        let op = self.module[op].clone();
        let handles = access.handles(&op);
        let needed = if access.needs_value() { handles } else { &[] };
        let values: Values = needed.iter().map(|&handle| self.value(handle, op.location)).collect();
        let mut writer = Writer { module: self.module, ops, location: op.location, mark: op.mark };
        let (results, updated) = access.expand(&mut writer, &op, &values, self.types[&handles[0]].clone());
        self.replaced.bind(&op.results, &results);
        self.current.extend(handles.iter().copied().zip(updated));
    }

    /// The resources from outside an op that its regions write.
    fn written(&self, op: OpId) -> BTreeSet<ValueId> {
        let (mut written, mut own) = (BTreeSet::new(), BTreeSet::new());
        for &region in &self.module[op].regions {
            self.module.walk(region, &mut |inner| {
                let (access, inner) = (self.access(inner), &self.module[inner]);
                match access.filter(|_| !only_reads(inner.kind.name())) {
                    Some(Access::NewStack) => own.extend(inner.results.iter().copied()),
                    Some(access) => written.extend(access.handles(inner).iter().copied()),
                    None => {}
                }
            });
        }
        &written - &own
    }

    fn while_loop(&mut self, op: OpId) {
        let (written, location) = (self.written(op), self.module[op].location);
        for &handle in &written {
            let initial = self.value(handle, location);
            self.module[op].operands.push(initial);
        }
        let regions = self.module[op].regions.clone();
        for &region in &regions {
            for &handle in &written {
                self.current.insert(handle, self.module.add_argument(region, self.types[&handle].clone()));
            }
            self.region(region);
        }
        self.module[regions[1]].results.extend(written.iter().map(|handle| self.current[handle]));
        self.add_results(op, &written);
    }

    fn branches(&mut self, op: OpId) {
        let (written, location) = (self.written(op), self.module[op].location);
        let before: Vec<_> = written.iter().map(|handle| (*handle, self.current.get(handle).copied())).collect();
        for region in self.module[op].regions.clone() {
            for &(handle, value) in &before {
                match value {
                    Some(value) => self.current.insert(handle, value),
                    None => self.current.remove(&handle),
                };
            }
            self.region(region);
            for &handle in &written {
                let last = self.value(handle, location);
                self.module[region].results.push(last);
            }
        }
        self.add_results(op, &written);
    }

    fn add_results(&mut self, op: OpId, written: &BTreeSet<ValueId>) {
        for &handle in written {
            self.current.insert(handle, self.module.add_result(op, self.types[&handle].clone()));
        }
    }
}
