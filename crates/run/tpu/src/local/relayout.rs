//! Finds the arguments that are copied whole because a loop wants them in another layout.
//!
//! The matrix unit takes a product's batch dimensions one index at a time, so they cannot lie within a tile. The
//! compiler gives a loop's arrays the layout that its products want, but an argument arrives in the layout that it has.
//! A cache of `[layer, batch, time, head, width]` is the usual case: its tiles hold `head`.

use rustc_hash::FxHashMap;
use tandem_ir::{Definition, Module, OpId, OpKind, RegionId, ValueId};

use super::Local;
use crate::Chip;

/// How many ops an operand is followed back through.
const REACH: usize = 64;

pub(super) fn mark_copies(local: &mut Local, chip: &Chip) {
    let (module, mut loops, mut copies) = (&local.module, FxHashMap::default(), Vec::new());
    module.walk(local.body, &mut |op| match &module[op].kind {
        OpKind::While => loops.extend(module[op].regions.iter().map(|&region| (region, op))),
        OpKind::DotGeneral(dot) if !dot.lhs_batching_dimensions.is_empty() => {
            let operands = module[op].operands.iter().zip([&dot.lhs_batching_dimensions, &dot.rhs_batching_dimensions]);
            copies.extend(operands.filter_map(|(&value, batch)| copy_for(local, &loops, value, batch.to_vec(), chip)));
        }
        _ => {}
    });
    local.relaid.extend(copies);
}

/// Follows an operand back to an argument. Gives what the outermost loop on the way holds of it, if that must be a copy.
fn copy_for(
    local: &Local,
    loops: &FxHashMap<RegionId, OpId>,
    mut value: ValueId,
    mut batch: Vec<usize>,
    chip: &Chip,
) -> Option<ValueId> {
    let (module, mut held) = (&local.module, None);
    for _ in 0..REACH {
        let sizes = module.ty(value).static_dims()?;
        batch.retain(|&dimension| sizes.get(dimension).is_some_and(|&size| size > 1));
        value = match module[value].definition {
            Definition::Argument(region, _) if region == local.body => {
                let layout = local.layouts.get(&value).copied().or_else(|| chip.usual_layout(module.ty(value)))?;
                return held.filter(|_| batch.contains(&layout.rows) || batch.contains(&layout.columns));
            }
            Definition::Argument(region, index) => {
                let op = &module[*loops.get(&region)?];
                held = Some(*op.results.get(index as usize)?);
                op.operands[index as usize]
            }
            Definition::Result(id, _) => {
                let operand = *module[id].operands.first().filter(|_| !local.layouts.contains_key(&value))?;
                batch = in_operand(module, id, &batch)?;
                // Only a loop's entrance converts without changing the type.
                if module[id].kind == OpKind::Convert && module.ty(operand) == module.ty(value) {
                    held = Some(value);
                }
                operand
            }
        };
    }
    None
}

/// Where some dimensions of a result are in the first operand, if the op passes its layout on.
fn in_operand(module: &Module, id: OpId, dimensions: &[usize]) -> Option<Vec<usize>> {
    let op = &module[id];
    match &op.kind {
        OpKind::Convert | OpKind::Slice(_) | OpKind::DynamicSlice { .. } => Some(dimensions.to_vec()),
        OpKind::DynamicUpdateSlice | OpKind::Scatter(_) => Some(dimensions.to_vec()),
        OpKind::Transpose { permutation } => dimensions.iter().map(|&at| permutation.get(at).copied()).collect(),
        OpKind::Reshape => {
            let (from, to) = (module.ty(op.operands[0]).static_dims()?, module.ty(op.results[0]).static_dims()?);
            let before = |sizes: &[usize], at: usize| sizes[..at].iter().copied().fold(1, usize::saturating_mul);
            let same =
                |&at: &usize| (0..from.len()).find(|&it| from[it] == to[at] && before(from, it) == before(to, at));
            dimensions.iter().map(same).collect()
        }
        _ => None,
    }
}
