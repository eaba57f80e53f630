//! What a program needs of the machine that computes it: unpadded, for all replicas, and as if nothing were fused.

use rustc_hash::{FxHashMap, FxHashSet};
use tandem_ir::{Module, OpId, OpKind, RegionId, Result, Side, Split, ValueId};

use super::peak::{Life, Peak};
use super::{Buffer, Footprint, total};
use crate::device::{callee_body, replicas};
use crate::ports::original;

/// What these halves need of this machine.
pub fn plain_footprint(split: &Split, sides: &[Side]) -> Result<Footprint> {
    let mut host = Footprint::default();
    if sides.contains(&Side::Host) {
        host = measure(&split.host, split.host.entry()?.body);
    }
    let mut launches = Vec::new();
    for function in split.host.functions().iter().filter(|_| sides.contains(&Side::Device)) {
        find_launches(split, function.body, 1, &mut launches);
    }
    launches.sort_unstable();
    launches.dedup();
    let device = launches.into_iter().fold(Footprint::default(), |largest, (body, replicas)| {
        let mut one = measure(&split.device, body);
        // In one process, the host hands over its arguments without a copy.
        let shared = if sides.contains(&Side::Host) { one.argument_bytes.min(host.peak_bytes) } else { 0 };
        one.peak_bytes = (one.peak_bytes - shared).saturating_mul(replicas);
        largest.max(one)
    });
    let peak_bytes = host.peak_bytes.saturating_add(device.peak_bytes);
    Ok(Footprint { peak_bytes, ..host.max(device) })
}

fn find_launches(split: &Split, region: RegionId, replicas: u64, found: &mut Vec<(RegionId, u64)>) {
    for op in split.host[region].ops.iter().map(|&op| &split.host[op]) {
        let inside = match &op.kind {
            OpKind::Launch { function } => {
                found.extend(split.device.function(function).map(|function| (function.body, replicas)));
                continue;
            }
            OpKind::Replicate { replicas: each } => replicas.saturating_mul(*each as u64),
            _ => replicas,
        };
        op.regions.iter().for_each(|&inner| find_launches(split, inner, inside, found));
    }
}

fn measure(module: &Module, region: RegionId) -> Footprint {
    let mut lifetimes = Lifetimes { module, only: None, callees: FxHashMap::default(), is_partial: false };
    let arguments = [module[region].arguments.clone(), module.captures(&[region])].concat();
    let peak = lifetimes.of_region(region, &arguments, true);
    let buffer = |(bytes, value)| Buffer::new(module, region, &arguments, value, bytes);
    Footprint {
        argument_bytes: total(arguments.iter().map(|&value| lifetimes.size(value))),
        output_bytes: total(module[region].results.iter().map(|&value| lifetimes.size(value))),
        peak_bytes: peak.bytes,
        largest: peak.largest.into_iter().map(buffer).collect(),
        is_partial: lifetimes.is_partial,
        ..Footprint::default()
    }
}

/// The most that some values, of these sizes, take at once.
pub(super) fn peak_of(module: &Module, region: RegionId, sizes: &FxHashMap<ValueId, u64>) -> u64 {
    let mut lifetimes = Lifetimes { module, only: Some(sizes), callees: FxHashMap::default(), is_partial: false };
    lifetimes.of_region(region, &[], false).bytes
}

struct Lifetimes<'a> {
    module: &'a Module,
    /// If set, only these values count, and for one replica.
    only: Option<&'a FxHashMap<ValueId, u64>>,
    callees: FxHashMap<RegionId, Peak>,
    is_partial: bool,
}

impl Lifetimes<'_> {
    fn size(&mut self, value: ValueId) -> u64 {
        if let Some(sizes) = self.only {
            return sizes.get(&value).copied().unwrap_or(0);
        }
        let size = self.module.ty(value).bytes();
        self.is_partial |= size.is_none();
        size.unwrap_or(0) as u64
    }

    /// Counts the `given` values, which may be held to the end, and all that the region makes.
    ///
    /// Op i has two steps: `2i` while it runs, and `2i + 1` just after.
    fn of_region(&mut self, region: RegionId, given: &[ValueId], are_held: bool) -> Peak {
        let module = self.module;
        let steps = 2 * module[region].ops.len() + 1;
        let end = if are_held { steps } else { 0 };
        let mut lives: Vec<_> =
            given.iter().map(|&value| Life { value, bytes: self.size(value), start: 0, end }).collect();
        let mut life_of: FxHashMap<_, usize> = given.iter().copied().zip(0..).collect();
        let mut inner = Vec::new();
        for (at, &op) in module[region].ops.iter().enumerate() {
            let (during, after) = (2 * at, 2 * at + 1);
            let taken_over = self.taken_over(op);
            for value in module.inputs(op) {
                // A value that is only handed on under another name lives as long as that is read.
                let counted = if self.only.is_some() { original(module, value) } else { value };
                if let Some(life) = life_of.get(&counted).map(|&index| &mut lives[index]) {
                    life.end = life.end.max(if taken_over.contains(&value) { during } else { after });
                }
            }
            // While regions run, the results are their buffers.
            let peak = self.inside(op);
            let start = if peak.is_some() { after } else { during };
            inner.push(peak);
            for &value in &module[op].results {
                life_of.insert(value, lives.len());
                lives.push(Life { value, bytes: self.size(value), start, end: start + 1 });
            }
        }
        for index in module[region].results.iter().filter_map(|value| life_of.get(value)) {
            lives[*index].end = steps;
        }
        Peak::of(&lives, &inner.iter().flat_map(|peak| [peak.as_ref(), None]).chain([None]).collect::<Vec<_>>())
    }

    /// The buffers whose memory an op can use for its results, if it is their last reader.
    fn taken_over(&self, id: OpId) -> FxHashSet<ValueId> {
        let op = &self.module[id];
        match op.kind {
            OpKind::While => {
                let captured: FxHashSet<_> = self.module.captures(&op.regions).into_iter().collect();
                op.operands.iter().copied().filter(|operand| !captured.contains(operand)).collect()
            }
            OpKind::DynamicUpdateSlice | OpKind::Scatter(_) | OpKind::Reshape => {
                op.operands[..1].iter().copied().collect()
            }
            _ => FxHashSet::default(),
        }
    }

    /// The peak of the regions or the callee of an op, if those are stretches of the program.
    fn inside(&mut self, id: OpId) -> Option<Peak> {
        let (module, op) = (self.module, &self.module[id]);
        if let Some(body) = callee_body(module, id) {
            let peak = self.callees.get(&body).cloned().unwrap_or_else(|| self.of_region(body, &[], false));
            return Some(self.callees.entry(body).or_insert(peak).clone());
        } else if !op.kind.is_control_flow() {
            return None;
        }
        let is_loop = op.kind == OpKind::While;
        let owns_arguments = is_loop || matches!(op.kind, OpKind::ManualComputation(_));
        let peaks = op.regions.iter().enumerate().map(|(index, &region)| {
            let arguments = if owns_arguments { &module[region].arguments[..] } else { &[] };
            // A loop's state outlives its condition.
            self.of_region(region, arguments, is_loop && index == 0)
        });
        let peak = peaks.max_by_key(|peak| peak.bytes)?;
        let copies = if self.only.is_some() { 1 } else { replicas(module, id) };
        Some(Peak { bytes: peak.bytes.saturating_mul(copies), ..peak })
    }
}
