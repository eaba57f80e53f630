//! The attributes that the dynamic forms of ops take as operands.

use tandem_ir::op::{Pad, Slice};
use tandem_ir::{Result, Shape, Tensor, limits};

use crate::number::integers;
use crate::require;

pub(crate) fn sizes(tensor: &Tensor) -> Result<Shape> {
    require!(tensor.len() <= limits::RANK, "expected at most {} sizes, found {}", limits::RANK, tensor.len());
    let sizes = integers(tensor).to_vec();
    require!(sizes.iter().all(|&size| size >= 0), "expected sizes that are not negative, found {sizes:?}");
    Ok(sizes.iter().map(|&size| size as usize).collect())
}

/// Low and high padding for each of `rank` dimensions.
pub(crate) fn padding(tensor: &Tensor, rank: usize) -> Result<Vec<(i64, i64)>> {
    require!(tensor.len() == 2 * rank, "expected padding of shape [{rank}, 2], found {:?}", tensor.shape());
    Ok(integers(tensor).chunks_exact(2).map(|pair| (pair[0], pair[1])).collect())
}

pub(crate) fn pad(low: &Tensor, high: &Tensor, interior: &Tensor) -> Result<Pad> {
    Ok(Pad {
        edge_padding_low: integers(low).to_vec(),
        edge_padding_high: integers(high).to_vec(),
        interior_padding: sizes(interior)?,
    })
}

pub(crate) fn slice(starts: &Tensor, limits: &Tensor, strides: &Tensor) -> Result<Slice> {
    Ok(Slice { start_indices: sizes(starts)?, limit_indices: sizes(limits)?, strides: sizes(strides)? })
}
