//! Writes the moves between memories that go with keeping some values in the host's.
//!
//! Such a value stays there through loops, slices and updates, and is fetched just before any other op reads it.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Location, Module, OpId, OpKind, RegionId, Side, ValueId, ValueMap};

use crate::advice::host_memory::{HostMemory, new_move};
use crate::advice::subject::cluster;

pub(super) struct Moves<'m> {
    pub module: &'m mut Module,
    cluster: RegionId,
    /// Only what this change puts there.
    on_host: HostMemory,
    /// Each offloaded argument, as the cluster is to read it, and the moves that say so.
    arguments: (ValueMap, Vec<OpId>),
}

impl<'m> Moves<'m> {
    pub(super) fn new(module: &'m mut Module) -> Option<Self> {
        Some(Self { cluster: cluster(module)?, module, on_host: HostMemory::default(), arguments: Default::default() })
    }

    /// Starts from an argument of the program.
    pub(super) fn argument(&mut self, at: usize) -> Option<()> {
        let entry = self.module.entry().ok()?;
        let (argument, mut ops) = (*self.module[entry.body].arguments.get(at)?, Vec::new());
        let moved = self.move_to(Side::Host, argument, entry.location, &mut ops);
        self.arguments.0.insert(argument, moved);
        self.arguments.1.extend(ops);
        Some(())
    }

    /// Starts from one operand of an op, which goes to the host as soon as it is made.
    pub(super) fn operand(&mut self, region: RegionId, op: OpId, index: usize) -> Option<()> {
        let (value, mut ops) = (self.module[op].operands[index], Vec::new());
        self.module[op].operands[index] = self.move_to(Side::Host, value, self.module[op].location, &mut ops);
        let producer = self.module.producer(value);
        let listed = &mut self.module[region].ops;
        let at = listed.iter().position(|&other| Some(other) == producer).map_or(0, |at| at + 1);
        listed.splice(at..at, ops);
        Some(())
    }

    /// Follows those values through the program, of whose results these are to be in the host's memory.
    pub(super) fn finish(mut self, results_on_host: &FxHashSet<usize>) -> Option<()> {
        let (moved, ops) = std::mem::take(&mut self.arguments);
        self.module.rename(self.cluster, &moved);
        self.module[self.cluster].ops.splice(..0, ops);
        self.region(self.cluster, results_on_host);
        Some(())
    }

    fn region(&mut self, region: RegionId, results_on_host: &FxHashSet<usize>) {
        let (mut ops, mut fetched) = (Vec::new(), FxHashMap::default());
        for op in std::mem::take(&mut self.module[region].ops) {
            let operands = self.module[op].operands.clone();
            let (regions, location) = (self.module[op].regions.clone(), self.module[op].location);
            let held = self.on_host.held_operands(self.module, op);
            match self.module[op].kind {
                OpKind::While => {
                    self.on_host.follow(self.module, op);
                    self.region(regions[0], &FxHashSet::default());
                    self.region(regions[1], &held.into_iter().collect());
                }
                OpKind::OptimizationBarrier => self.on_host.follow(self.module, op),
                OpKind::DynamicSlice { .. } | OpKind::Reshape if held == [0] => self.on_host.follow(self.module, op),
                OpKind::DynamicUpdateSlice if held == [0] => {
                    self.module[op].operands[1] = self.move_to(Side::Host, operands[1], location, &mut ops);
                    self.on_host.follow(self.module, op);
                }
                _ => {
                    for at in held {
                        let fetch = || self.move_to(Side::Device, operands[at], location, &mut ops);
                        let value = *fetched.entry(operands[at]).or_insert_with(fetch);
                        self.module[op].operands[at] = value;
                    }
                    if self.module[op].kind.is_control_flow() {
                        regions.into_iter().for_each(|inner| self.region(inner, &FxHashSet::default()));
                    }
                }
            }
            ops.push(op);
        }
        for (at, value) in self.module[region].results.clone().into_iter().enumerate() {
            if results_on_host.contains(&at) != self.on_host.holds(value) {
                let side = if results_on_host.contains(&at) { Side::Host } else { Side::Device };
                self.module[region].results[at] = self.move_to(side, value, self.module[region].location, &mut ops);
            }
        }
        self.module[region].ops = ops;
    }

    fn move_to(&mut self, side: Side, value: ValueId, location: Location, ops: &mut Vec<OpId>) -> ValueId {
        let moved = new_move(self.module, side, value, location, ops);
        if side == Side::Host {
            self.on_host.add(moved);
        }
        moved
    }
}
