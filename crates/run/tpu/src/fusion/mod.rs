//! Which ops the compiler would fuse into one kernel. What stays inside a kernel takes no memory or bandwidth.
//!
//! `stored` decides which values are written to memory, or `by_op` for an edge chip. Each has a kernel, which computes
//! all else that it needs.

mod attention;
mod by_op;
mod role;
mod stored;

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{EntitySet, Module, OpId, OpKind, RegionId, ValueId};

pub(crate) use self::role::{Role, role};
use crate::local::Local;

/// Ops that run as one. Only the root's results are written to memory.
pub(crate) struct Kernel {
    pub root: OpId,
    /// The root among them.
    pub ops: Vec<OpId>,
    /// Each buffer once. A loop or a branch also reads what its regions capture.
    pub reads: Vec<Read>,
}

#[derive(Clone, Copy)]
pub(crate) struct Read {
    pub value: ValueId,
    /// How many of its elements are read.
    pub elements: usize,
    /// Whether each element is read only for the result's element at the same place, which may then overwrite it.
    pub is_aligned: bool,
}

/// The kernels of each region of a program, in the program's order. Ops whose results nobody reads are in none.
pub(crate) struct Kernels(FxHashMap<RegionId, Vec<Kernel>>);

impl Kernels {
    pub(crate) fn of(local: &Local) -> Self {
        let mut kernels = Self(FxHashMap::default());
        let roots = if local.is_edge { by_op::choose(&local.module, local.body) } else { stored::choose(local) };
        kernels.add(&local.module, local.body, &roots);
        kernels
    }

    pub(crate) fn within(&self, region: RegionId) -> &[Kernel] {
        self.0.get(&region).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, module: &Module, region: RegionId, roots: &EntitySet<OpId>) {
        let mut kernels = Vec::new();
        for &root in module[region].ops.iter().filter(|&&op| roots.contains(op)) {
            if module[root].kind.is_control_flow() {
                module[root].regions.iter().for_each(|&inner| self.add(module, inner, roots));
            }
            kernels.push(Kernel::new(module, root, roots));
        }
        self.0.insert(region, kernels);
    }
}

impl Kernel {
    fn new(module: &Module, root: OpId, roots: &EntitySet<OpId>) -> Self {
        let whole = |value: ValueId| Read { value, elements: usize::MAX, is_aligned: true };
        let mut pending: Vec<_> =
            module.inputs(root).iter().map(|&value| whole(value).through(module, root, value)).collect();
        let (mut ops, mut reads) = (vec![root], Vec::new());
        // An op is entered again if it turns out to be read out of place too, since its operands then are.
        let mut entered = FxHashSet::default();
        while let Some(read) = pending.pop() {
            match module.producer(read.value).filter(|&op| !roots.contains(op)) {
                None => reads.push(read),
                Some(op) if entered.insert((op, read.is_aligned)) => {
                    ops.extend((!entered.contains(&(op, !read.is_aligned))).then_some(op));
                    pending.extend(module[op].operands.iter().map(|&value| read.through(module, op, value)));
                }
                Some(_) => {}
            }
        }
        reads.sort_by_key(|read| read.value);
        reads.dedup_by(|next, first| {
            let is_same = next.value == first.value;
            if is_same {
                first.elements = first.elements.max(next.elements);
                first.is_aligned &= next.is_aligned;
            }
            is_same
        });
        Self { root, ops, reads }
    }

    /// The buffer that it only gives another shape, with no work.
    pub(crate) fn reshaped(&self, local: &Local) -> Option<ValueId> {
        let (module, [read]) = (&local.module, &self.reads[..]) else { return None };
        let only_reshapes = self.ops.iter().all(|&op| module[op].kind == OpKind::Reshape);
        (only_reshapes && local.bytes(read.value) == local.bytes(module[self.root].results[0])).then_some(read.value)
    }
}

impl Read {
    /// How an op's operand is read, if its result is read like this.
    fn through(self, module: &Module, op: OpId, value: ValueId) -> Self {
        let (kind, count) = (&module[op].kind, |value: ValueId| module.ty(value).count().unwrap_or(usize::MAX));
        let made = module[op].results.first().map_or(0, |&result| count(result));
        let keeps_places = match role(kind) {
            Role::View => *kind == OpKind::Reshape,
            Role::Elementwise => !matches!(kind, OpKind::Pad(_) | OpKind::Concatenate { .. }),
            Role::Product | Role::Consumer | Role::Alone => false,
        };
        let is_sparing = matches!(role(kind), Role::View | Role::Elementwise);
        let elements = if is_sparing { self.elements.min(made).min(count(value)) } else { count(value) };
        Self { value, elements, is_aligned: self.is_aligned && keeps_places && count(value) == made }
    }
}
