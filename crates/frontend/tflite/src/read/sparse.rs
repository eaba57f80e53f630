//! The weights of pruned models, which are stored sparse and which tandem makes dense.
//!
//! The stored values are the leaves of a tree with one level for each dimension. A dimension may be cut into blocks, and
//! then has two levels. A node of a dense level has every child, and one of a compressed level lists those that it has.

use tandem_bytecode::flatbuffer::{Record, Records};
use tandem_bytecode::{Budget, damaged};
use tandem_ir::Result;

/// A step down the tree moves `stride` elements for each of at most `size` positions.
struct Level {
    size: usize,
    stride: usize,
    /// Where each node's children start among the positions, and those positions.
    compressed: Option<(Vec<usize>, Vec<usize>)>,
}

/// The bytes of the whole tensor, from those of the stored values.
pub(super) fn dense(sparsity: Record, values: &[u8], width: usize, dims: &[usize], budget: &Budget) -> Result<Vec<u8>> {
    let mismatch = || damaged(sparsity.offset, format!("its sparse layout does not suit the shape {dims:?}"));
    let count: usize = dims.iter().product();
    let mut places = vec![0];
    for level in levels(sparsity, dims, budget)?.ok_or_else(mismatch)? {
        places = level.children(&places, count).ok_or_else(mismatch)?;
    }
    if places.len() * width != values.len() {
        return Err(mismatch());
    }
    let mut whole = vec![0; count * width];
    for (place, value) in places.into_iter().zip(values.chunks(width)) {
        whole.get_mut(place * width..(place + 1) * width).ok_or_else(mismatch)?.copy_from_slice(value);
    }
    Ok(whole)
}

impl Level {
    /// Where in the whole tensor the nodes of this level start. A valid tree has at most `most` of them.
    fn children(&self, parents: &[usize], most: usize) -> Option<Vec<usize>> {
        let every: Vec<_> = (0..self.size.min(most)).collect();
        let mut children = Vec::new();
        for (at, parent) in parents.iter().enumerate() {
            let positions = match &self.compressed {
                Some((segments, positions)) => positions.get(*segments.get(at)?..*segments.get(at + 1)?)?,
                None => &every,
            };
            if children.len() + positions.len() > most || positions.iter().any(|&position| position >= self.size) {
                return None;
            }
            children.extend(positions.iter().map(|position| parent + position * self.stride));
        }
        Some(children)
    }
}

fn levels(sparsity: Record, dims: &[usize], budget: &Budget) -> Result<Option<Vec<Level>>> {
    let order: Vec<u32> = sparsity.numbers((0, "traversal_order"))?;
    let blocked: Vec<u32> = sparsity.numbers((1, "block_map"))?;
    let metadata: Records = sparsity.or_default((2, "dim_metadata"))?;
    let mut sorted = order.clone();
    sorted.sort_unstable();
    if blocked.len() > dims.len() || !sorted.into_iter().eq(0..(dims.len() + blocked.len()) as u32) {
        return Ok(None);
    }
    // The size and stride of each dimension, and then of each dimension within a block.
    let mut axes: Vec<(usize, usize)> = (0..dims.len()).map(|at| (dims[at], dims[at + 1..].iter().product())).collect();
    for &dimension in &blocked {
        let level = order.iter().position(|&axis| axis as usize == axes.len()).expect("the order has every axis");
        let block = metadata.get(level)?.or_default::<u32>((1, "dense_size"))? as usize;
        let Some((size, stride)) = axes.get_mut(dimension as usize).filter(|axis| (1..=axis.0).contains(&block)) else {
            return Ok(None);
        };
        let within = (block, *stride);
        (*size, *stride) = (*size / block, *stride * block);
        axes.push(within);
    }
    let level = |(at, &axis): (usize, &u32)| {
        let (record, (size, stride)) = (metadata.get(at)?, axes[axis as usize]);
        let compressed = match record.or_default::<u8>((0, "format"))? {
            0 => None,
            _ => Some((indices(record, 2, budget)?, indices(record, 4, budget)?)),
        };
        Ok(Level { size, stride, compressed })
    };
    order.iter().enumerate().map(level).collect::<Result<_>>().map(Some)
}

/// The union at the fields `at` and `at + 1`, which holds integers of one of three widths.
fn indices(record: Record, at: usize, budget: &Budget) -> Result<Vec<usize>> {
    const VALUES: (usize, &str) = (0, "values");
    let vector: Record = record.required((at + 1, "indices"))?;
    let indices: Vec<_> = match record.or_default::<u8>((at, "indices_type"))? {
        1 => vector.numbers::<u32>(VALUES)?.into_iter().map(|index| index as usize).collect(),
        2 => vector.numbers::<u16>(VALUES)?.into_iter().map(usize::from).collect(),
        3 => vector.or_default::<&[u8]>(VALUES)?.iter().copied().map(usize::from).collect(),
        other => return Err(damaged(record.offset, format!("sparse indices have the type {other}"))),
    };
    budget.spend(size_of_val(&indices[..]), record.offset)?;
    Ok(indices)
}
