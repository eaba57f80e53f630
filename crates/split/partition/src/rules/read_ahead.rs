//! Keeps a pass that follows values back to their ops from waiting for memory at each one.
//!
//! Such a pass learns where to read next only from what it has just read, so the processor cannot fetch ahead. But ops
//! are stored in the order of the program, and the pass soon needs an op's neighbours too. Reading a run of them in a
//! plain loop has all their fetches under way at once.

use std::hint::black_box;

use tandem_ir::{Definition, EntityRef, Module, OpId};

const RUN: usize = 128;

pub struct ReadAhead {
    /// For each run of ops.
    is_read: Vec<bool>,
}

impl ReadAhead {
    pub fn new(module: &Module) -> Self {
        Self { is_read: vec![false; module.op_count().div_ceil(RUN)] }
    }

    /// Brings the ops around this one into the cache, once. It changes no result.
    #[inline]
    pub fn around(&mut self, module: &Module, op: OpId) {
        let run = op.index() / RUN;
        if let Some(is_read @ false) = self.is_read.get_mut(run) {
            *is_read = true;
            read(module, run * RUN..module.op_count().min((run + 1) * RUN));
        }
    }
}

fn read(module: &Module, ops: std::ops::Range<usize>) {
    let ops = ops.map(|at| &module[OpId::new(at)]);
    // Each loop finds its addresses in what the one before has read.
    black_box(ops.clone().map(|op| op.operands.len() + op.results.len() + op.location.offset as usize).sum::<usize>());
    let results = ops.clone().filter_map(|op| op.results.first());
    black_box(results.filter(|&&result| matches!(module[result].definition, Definition::Result(_, 0))).count());
    let regions = ops.flat_map(|op| &op.regions).map(|&region| &module[region]);
    black_box(regions.clone().map(|region| region.arguments.len() + region.results.len()).sum::<usize>());
    for region in regions {
        black_box((region.arguments.first().copied(), region.results.first().copied()));
    }
}
