//! What neighbours send each other of an operand, where an op moves elements along a dimension that is cut.

use tandem_ir::op::{FactorRole, ShardingRule};
use tandem_ir::{Module, OpId, OpKind, Shape, Type};

use super::reshard::{Spread, chips};
use super::{At, Collective, Kind};
use crate::tiling::dims;

pub(super) fn shifts(
    module: &Module,
    op: OpId,
    rule: &ShardingRule,
    operand: usize,
    spread: &Spread,
) -> Vec<Collective> {
    let mut shifts = Vec::new();
    for (dimension, axes) in spread.dimensions.iter().enumerate().filter(|(_, axes)| !axes.is_empty()) {
        if rule.factors[rule.tensors[operand][dimension][0]].role != FactorRole::Permutation {
            continue;
        }
        let mut sent = spread.shard(module.ty(module[op].operands[operand]));
        let halo = of_window(&module[op].kind, rule, dimension)
            .or_else(|| of_offset(module, op, operand, dimension, chips(axes)));
        if let (Some(halo), Some(element)) = (halo, sent.element()) {
            let mut shape = Shape::from_slice(dims(&sent));
            shape[dimension] = shape[dimension].min(halo);
            sent = Type::tensor(element, &shape);
        }
        if sent.count() != Some(0) {
            let (input, output) = (sent.clone(), sent);
            shifts.push(Collective {
                kind: Kind::Permute,
                axes: axes.clone(),
                at: At::Operand(operand),
                input,
                output,
            });
        }
    }
    shifts
}

/// The most elements that a chip needs of others, if the result is the operand moved by some places.
fn of_offset(module: &Module, id: OpId, operand: usize, dimension: usize, chips: usize) -> Option<usize> {
    let op = &module[id];
    let size = |&value| Some(*module.ty(value).static_dims()?.get(dimension)? as i128);
    // The place in the operand at which the result starts.
    let start = match &op.kind {
        OpKind::Slice(it) if it.strides[dimension] == 1 => it.start_indices[dimension] as i128,
        OpKind::Pad(it) if it.interior_padding[dimension] == 0 => -i128::from(it.edge_padding_low[dimension]),
        OpKind::Concatenate { .. } => -op.operands[..operand].iter().map(size).sum::<Option<i128>>()?,
        _ => return None,
    };
    let shard = |value| Some((size(value)? as u128).div_ceil(chips as u128) as i128);
    let (held, made) = (shard(&op.operands[operand])?, shard(&op.results[0])?);
    // How far a chip's part of the result starts from its shard. That changes evenly, so the end chips are the extremes.
    let [first, last] = [start, start + (chips as i128 - 1) * (made - held)];
    let (before, after) = (-first.min(last), first.max(last) + made - held);
    usize::try_from((before.max(0) + after.max(0)).min(made)).ok()
}

/// How far a window reaches beyond a shard.
fn of_window(kind: &OpKind, rule: &ShardingRule, dimension: usize) -> Option<usize> {
    let (size, dilation, stride) = match kind {
        OpKind::ReduceWindow(it) | OpKind::SelectAndScatter(it) => {
            (it.window_dimensions[dimension], it.window_dilations[dimension], it.window_strides[dimension])
        }
        OpKind::Convolution(it) => {
            let at = it.input_spatial_dimensions.iter().position(|&spatial| spatial == dimension)?;
            let kernel = &rule.tensors[1][it.kernel_spatial_dimensions[at]];
            (
                kernel.iter().map(|&factor| rule.factors[factor].size).product(),
                it.rhs_dilation[at],
                it.window_strides[at],
            )
        }
        _ => return None,
    };
    Some(size.saturating_sub(1).saturating_mul(dilation).saturating_add(1).saturating_sub(stride))
}
