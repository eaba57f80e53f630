//! When each buffer is made and freed, and so the most that is live at once.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Module, OpId, OpKind, RegionId, Type, ValueId};

use crate::Chip;
use crate::device::{callee_body, replicas};
use crate::fusion::{self, Kernel};

const BUFFERS_KEPT: usize = 10;

#[derive(Clone, Default)]
pub(super) struct Peak {
    pub bytes: u64,
    /// The largest buffers that are live then, with their sizes.
    pub largest: Vec<(u64, ValueId)>,
}

/// A buffer is live during the steps `start..end`. Kernel i has two: `2i` while it runs, and `2i + 1` just after.
struct Life {
    value: ValueId,
    start: usize,
    end: usize,
}

pub(super) struct Lifetimes<'a> {
    module: &'a Module,
    /// With a chip, sizes are padded and for one device, and ops are fused.
    chip: Option<&'a Chip>,
    /// The part of a sharded value that one chip holds.
    shards: FxHashMap<ValueId, &'a Type>,
    sizes: FxHashMap<&'a Type, Option<u64>>,
    callees: FxHashMap<RegionId, Peak>,
    pub is_partial: bool,
}

impl<'a> Lifetimes<'a> {
    pub(super) fn new(module: &'a Module, chip: Option<&'a Chip>) -> Self {
        let (shards, sizes, callees) = Default::default();
        Self { module, chip, shards, sizes, callees, is_partial: false }
    }

    pub(super) fn ty(&self, value: ValueId) -> &'a Type {
        self.shards.get(&value).copied().unwrap_or(self.module.ty(value))
    }

    pub(super) fn size(&mut self, value: ValueId) -> u64 {
        let ty = self.ty(value);
        let size = match self.chip {
            Some(chip) => *self.sizes.entry(ty).or_insert_with(|| chip.padded_bytes(ty)),
            None => ty.bytes().map(|bytes| bytes as u64),
        };
        self.is_partial |= size.is_none();
        size.unwrap_or(0)
    }

    /// The caller holds on to each argument that it has not donated.
    pub(super) fn of_program(&mut self, region: RegionId, arguments: &[ValueId], donated: &[bool]) -> Peak {
        let module = self.module;
        if self.chip.is_some() {
            module.walk(region, &mut |op| {
                if let OpKind::ManualComputation(_) = module[op].kind {
                    let (outside, inside) = (&module[op], &module[module[op].regions[0]]);
                    let pairs = outside
                        .operands
                        .iter()
                        .zip(&inside.arguments)
                        .chain(outside.results.iter().zip(&inside.results));
                    self.shards.extend(pairs.map(|(&whole, &part)| (whole, module.ty(part))));
                }
            });
        }
        let is_held = |index: usize| donated.get(index) != Some(&true);
        self.of_region(
            region,
            &arguments.iter().enumerate().map(|(index, &it)| (it, is_held(index))).collect::<Vec<_>>(),
        )
    }

    /// Counts the `given` values, each of which may be held to the end, and all that the region makes.
    fn of_region(&mut self, region: RegionId, given: &[(ValueId, bool)]) -> Peak {
        let module = self.module;
        let kernels = if self.chip.is_some() { fusion::fused(module, region) } else { fusion::unfused(module, region) };
        let steps = 2 * kernels.len() + 1;
        let mut lives: Vec<_> =
            given.iter().map(|&(value, held)| Life { value, start: 0, end: if held { steps } else { 0 } }).collect();
        let mut life_of: FxHashMap<_, _> = given.iter().map(|&(value, _)| value).zip(0..).collect();
        let mut inner = Vec::new();
        for (at, kernel) in kernels.iter().enumerate() {
            let (during, after) = (2 * at, 2 * at + 1);
            let op = &module[kernel.root];
            let taken_over = self.taken_over(kernel);
            for (value, _) in &kernel.reads {
                if let Some(life) = life_of.get(value).map(|&index: &usize| &mut lives[index]) {
                    life.end = life.end.max(if taken_over.contains(value) { during } else { after });
                }
            }
            // While regions run, the results are their buffers.
            let peak = self.inside(kernel.root);
            let start = if peak.is_some() { after } else { during };
            inner.push(peak.unwrap_or_default());
            for &value in &op.results {
                life_of.insert(value, lives.len());
                lives.push(Life { value, start, end: start + 1 });
            }
        }
        for index in module[region].results.iter().filter_map(|value| life_of.get(value)) {
            lives[*index].end = steps;
        }
        self.highest(&lives, inner, steps)
    }

    fn highest(&mut self, lives: &[Life], mut inner: Vec<Peak>, steps: usize) -> Peak {
        let mut changes = vec![0i128; steps + 1];
        for life in lives {
            let size = i128::from(self.size(life.value));
            changes[life.start] += size;
            changes[life.end] -= size;
        }
        let (mut live, mut most, mut when) = (0, 0, 0);
        for (step, change) in changes.into_iter().enumerate() {
            live += change;
            let total = live + inner.get(step / 2).filter(|_| step % 2 == 0).map_or(0, |peak| i128::from(peak.bytes));
            if total > most {
                (most, when) = (total, step);
            }
        }
        let inside = inner.get_mut(when / 2).filter(|_| when % 2 == 0);
        let mut largest = inside.map(|peak| std::mem::take(&mut peak.largest)).unwrap_or_default();
        largest.extend(
            lives.iter().filter(|it| (it.start..it.end).contains(&when)).map(|it| (self.size(it.value), it.value)),
        );
        largest.sort_by_key(|&(size, value)| (std::cmp::Reverse(size), value));
        largest.truncate(BUFFERS_KEPT);
        Peak { bytes: u64::try_from(most).unwrap_or(u64::MAX), largest }
    }

    /// The buffers whose memory a kernel can use for its results, if it is their last reader.
    fn taken_over(&self, kernel: &Kernel) -> FxHashSet<ValueId> {
        let (module, op) = (self.module, &self.module[kernel.root]);
        let keeps_indices = |&op: &OpId| {
            use OpKind as K;
            matches!(module[op].kind, K::Unary(_) | K::Binary(_) | K::Select | K::Clamp | K::Compare(..) | K::Convert)
                || matches!(module[op].kind, K::Constant(_) | K::BroadcastInDim { .. } | K::Reshape)
        };
        match op.kind {
            OpKind::While => {
                let captured: FxHashSet<_> = module.captures(&op.regions).into_iter().collect();
                op.operands.iter().copied().filter(|operand| !captured.contains(operand)).collect()
            }
            OpKind::DynamicUpdateSlice | OpKind::Scatter(_) | OpKind::Reshape => {
                op.operands[..1].iter().copied().collect()
            }
            _ if self.chip.is_some() && keeps_indices(&kernel.root) => {
                // An operand of a fused product is read in another order than the result is written.
                let reordered = kernel.ops.iter().filter(|op| !keeps_indices(op)).flat_map(|&op| &module[op].operands);
                let reordered: FxHashSet<_> = reordered.collect();
                let fits =
                    |value: &ValueId| module.ty(*value) == module.ty(op.results[0]) && !reordered.contains(value);
                kernel.reads.iter().map(|&(value, _)| value).filter(fits).collect()
            }
            _ => Default::default(),
        }
    }

    /// The peak of the regions or the callee of an op, if those are stretches of the program.
    fn inside(&mut self, id: OpId) -> Option<Peak> {
        let (module, op) = (self.module, &self.module[id]);
        if let Some(body) = callee_body(module, id) {
            let peak = self.callees.get(&body).cloned().unwrap_or_else(|| self.of_region(body, &[]));
            return Some(self.callees.entry(body).or_insert(peak).clone());
        } else if !op.kind.is_control_flow() {
            return None;
        }
        let is_loop = op.kind == OpKind::While;
        let owns_arguments = is_loop || (self.chip.is_none() && matches!(op.kind, OpKind::ManualComputation(_)));
        let peaks = op.regions.iter().enumerate().map(|(index, &region)| {
            let arguments = module[region].arguments.iter().filter(|_| owns_arguments);
            // A loop's state outlives its condition.
            self.of_region(region, &arguments.map(|&it| (it, is_loop && index == 0)).collect::<Vec<_>>())
        });
        let mut peak = peaks.max_by_key(|peak| peak.bytes)?;
        if self.chip.is_none() {
            peak.bytes = peak.bytes.saturating_mul(replicas(module, id));
        }
        Some(peak)
    }
}
