//! A region as tasks that read and write buffers, and what must come before each.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tandem_eval::is_request;
use tandem_ir::{OpKind, RegionId, ValueId};
use tandem_sharding::Kind;

use super::peak::Peak;
use crate::fusion::Kernel;
use crate::local::Local;

/// Indices into [`Tasks::buffers`] or [`Tasks::tasks`].
pub(super) type Indices = SmallVec<[usize; 4]>;

/// The region's arguments are the first buffers. What it captures is counted outside, and is none.
pub(super) struct Tasks {
    pub buffers: Vec<Buffer>,
    /// In the program's order.
    pub tasks: Vec<Task>,
    /// The buffer of each result of the region.
    pub results: Vec<Option<usize>>,
}

pub(super) struct Buffer {
    pub value: ValueId,
    pub bytes: u64,
    pub readers: Indices,
    /// Whether it is still needed when the region ends.
    pub is_kept: bool,
}

pub(super) struct Task {
    pub after: Indices,
    pub reads: Indices,
    pub writes: Vec<Write>,
    /// What the regions of a loop or a branch need while it runs.
    pub inner: Option<Peak>,
}

pub(super) struct Write {
    pub buffer: usize,
    /// The buffers whose memory it can take if this task is their last reader, best first.
    pub over: Indices,
    /// Whether it is computed in place, so that taking that memory saves a copy.
    pub is_update: bool,
}

impl Tasks {
    pub fn new(
        local: &Local,
        region: RegionId,
        kernels: &[Kernel],
        mut inner: impl FnMut(&Kernel) -> Option<Peak>,
    ) -> Self {
        let module = &local.module;
        let mut all = Self { buffers: Vec::new(), tasks: Vec::new(), results: Vec::new() };
        let mut buffer_of: FxHashMap<_, _> =
            module[region].arguments.iter().map(|&it| (it, all.add(local, it))).collect();
        let (mut maker_of, mut last_effect) = (FxHashMap::default(), None);
        for (index, kernel) in kernels.iter().enumerate() {
            let op = &module[kernel.root];
            let mut after: Indices =
                kernel.reads.iter().filter_map(|read| maker_of.get(&read.value).copied()).collect();
            if has_effect(local, kernel) {
                after.extend(last_effect.replace(index));
            }
            let mut reads: Indices = kernel.reads.iter().filter_map(|it| buffer_of.get(&it.value).copied()).collect();
            for list in [&mut after, &mut reads] {
                list.sort_unstable();
                list.dedup();
            }
            reads.iter().for_each(|&buffer| all.buffers[buffer].readers.push(index));

            let (captured, mut writes) = (module.captures(&op.regions).into_iter().collect(), Vec::new());
            for (at, &result) in op.results.iter().enumerate() {
                maker_of.insert(result, index);
                let is_barrier = op.kind == OpKind::OptimizationBarrier;
                if let Some(same) = if is_barrier { Some(op.operands[at]) } else { kernel.reshaped(local) } {
                    let buffer = buffer_of.get(&same).copied();
                    buffer_of.extend(buffer.map(|buffer| (result, buffer)));
                    continue;
                }
                let (over, is_update) = overwritten(local, kernel, at, &captured);
                let fits =
                    |value: &ValueId| local.bytes(*value) == local.bytes(result) && !local.relaid.contains(&result);
                let over = over.into_iter().filter(fits).filter_map(|value| buffer_of.get(&value).copied()).collect();
                writes.push(Write { buffer: all.add(local, result), over, is_update });
                buffer_of.insert(result, all.buffers.len() - 1);
            }
            all.tasks.push(Task { after, reads, writes, inner: inner(kernel) });
        }
        all.results = module[region].results.iter().map(|value| buffer_of.get(value).copied()).collect();
        all.results.iter().flatten().for_each(|&buffer| all.buffers[buffer].is_kept = true);
        all
    }

    fn add(&mut self, local: &Local, value: ValueId) -> usize {
        self.buffers.push(Buffer { value, bytes: local.bytes(value), readers: Indices::new(), is_kept: false });
        self.buffers.len() - 1
    }
}

/// Whether it talks to the host, which expects one order. Collectives may be reordered, since all chips do alike.
fn has_effect(local: &Local, kernel: &Kernel) -> bool {
    let module = &local.module;
    let talks = |kind: &OpKind| is_request(kind) && !matches!(kind, OpKind::Collective(_) | OpKind::PartitionId);
    let mut found = talks(&module[kernel.root].kind);
    module[kernel.root].regions.iter().for_each(|&it| module.walk(it, &mut |op| found |= talks(&module[op].kind)));
    found
}

/// What a result could be written over, and whether that is an update. Arguments come first.
fn overwritten(local: &Local, kernel: &Kernel, result: usize, captured: &FxHashSet<ValueId>) -> (Vec<ValueId>, bool) {
    let (module, op) = (&local.module, &local.module[kernel.root]);
    let (own, reads) = (op.operands.get(result).copied(), kernel.reads.iter());
    match op.kind {
        OpKind::While => (own.into_iter().filter(|initial| !captured.contains(initial)).collect(), true),
        OpKind::DynamicUpdateSlice | OpKind::Scatter(_) | OpKind::Sort { .. } => (own.into_iter().collect(), true),
        OpKind::If | OpKind::Case => {
            (reads.map(|read| read.value).filter(|&it| module.ty(it) == module.ty(op.results[result])).collect(), true)
        }
        _ if local.groups.get(&kernel.root).is_some_and(|group| group.kind == Kind::AllReduce) => {
            (own.into_iter().collect(), true)
        }
        _ => (reads.filter(|read| read.is_aligned).map(|read| read.value).collect(), false),
    }
}
