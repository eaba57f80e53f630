//! Ops that rearrange elements by their position alone.
//!
//! Where a rule takes `operands`, it serves a static op and its dynamic twin, whose last operand holds the sizes.

use super::site::*;
use crate::op::{Pad, Slice};
use crate::{Attribute, DYNAMIC, ElementType, Result, Shape, Type};

impl<'m> Site<'m> {
    /// The declared result, which is static unless the last operand gives its sizes.
    fn shaped_result(&self, constraint: &str, operands: usize, static_operands: usize) -> Result<Ranked<'m>> {
        self.takes(operands, 0)?;
        let result = self.result(0)?;
        if operands == static_operands {
            self.require("", !result.dims.contains(&DYNAMIC), "a result of static shape", result.ty)?;
        } else {
            self.shape_operand(constraint, operands - 1, result.dims)?;
        }
        Ok(result)
    }

    pub fn iota(&self, dimension: usize, operands: usize) -> Result<Inferred> {
        let result = self.shaped_result("C2", operands, 0)?;
        self.holds(result, NUMBERS)?;
        self.below("C1", "iota_dimension", &[dimension], result.rank())?;
        Ok(Inferred::one("", result.ty.clone()))
    }

    pub fn broadcast_in_dim(&self, dimensions: &[usize], operands: usize) -> Result<Inferred> {
        let (result, operand) = (self.shaped_result("C7", operands, 1)?, self.operand(0)?);
        self.length("C2", "broadcast_dimensions", operand.rank(), dimensions.len())?;
        self.below("C3", "broadcast_dimensions", dimensions, result.rank())?;
        self.unique("C4", "broadcast_dimensions", &[dimensions])?;
        let hints = ["known_expanding_dimensions", "known_nonexpanding_dimensions"].map(|name| {
            match self.op.attributes.get(name) {
                Some(Attribute::DenseArray(axes)) if axes.element().is_integer() => {
                    (0..axes.len()).map(|at| axes.integer(at) as usize).collect()
                }
                _ => Shape::new(),
            }
        });
        self.unique("C8", "the known dimensions", &[&hints[0], &hints[1]])?;
        self.below("C9", "known_expanding_dimensions", &hints[0], operand.rank())?;
        self.below("C10", "known_nonexpanding_dimensions", &hints[1], operand.rank())?;
        for (&size, &axis) in operand.dims.iter().zip(dimensions).filter(|(size, _)| **size != 1) {
            self.equal("C5", "a dimension of the result that is not expanded", size, result.dims[axis])?;
        }
        Ok(Inferred::one("C1", operand.with_dims(result.dims)))
    }

    pub fn reshape(&self, operands: usize) -> Result<Inferred> {
        let (result, operand) = (self.shaped_result("C4", operands, 1)?, self.operand(0)?);
        if let (Some(expected), Some(found)) = (operand.ty.count(), result.ty.count()) {
            self.equal("C2", "the number of elements in the result", expected, found)?;
        }
        Ok(Inferred::one("C1", operand.with_dims(result.dims)))
    }

    pub fn transpose(&self, permutation: &[usize]) -> Result<Inferred> {
        let [operand] = self.operands()?;
        self.length("C2", "permutation", operand.rank(), permutation.len())?;
        self.below("C2", "permutation", permutation, operand.rank())?;
        self.unique("C2", "permutation", &[permutation])?;
        Ok(Inferred::one("C3", operand.with_dims(&pick(operand.dims, permutation))))
    }

    pub fn reverse(&self, dimensions: &[usize]) -> Result<Inferred> {
        let [operand] = self.operands()?;
        self.unique("C2", "dimensions", &[dimensions])?;
        self.below("C3", "dimensions", dimensions, operand.rank())?;
        Ok(Inferred::one("C1", operand.ty.clone()))
    }

    pub fn slice(&self, Slice { start_indices, limit_indices, strides }: &Slice) -> Result<Inferred> {
        let [operand] = self.operands()?;
        self.length("C2", "start_indices", operand.rank(), start_indices.len())?;
        self.length("C2", "limit_indices", operand.rank(), limit_indices.len())?;
        self.steps(["C2", "C4"], "strides", strides, operand.rank())?;
        let mut dims = Shape::new();
        for (axis, &size) in operand.dims.iter().enumerate() {
            let (start, limit) = (start_indices[axis], limit_indices[axis]);
            if start > limit || limit > size {
                let message =
                    format!("expected a range within dimension {axis} of {}, found {start}:{limit}", operand.ty);
                return Err(self.violates("C3", message));
            }
            dims.push((limit - start).div_ceil(strides[axis]));
        }
        Ok(Inferred::one("C5", operand.with_dims(&dims)))
    }

    pub fn real_dynamic_slice(&self) -> Result<Inferred> {
        let [operand, ..] = self.operands::<4>()?;
        (1..4).try_for_each(|index| self.sizes_operand("", index, operand.rank()))?;
        Ok(Inferred::one("", operand.with_dims(&Shape::from_elem(DYNAMIC, operand.rank()))))
    }

    pub fn concatenate(&self, dimension: usize) -> Result<Inferred> {
        self.no_regions()?;
        let inputs = self.all_operands()?;
        let (mut dims, mut total) = (Shape::from_slice(inputs[0].dims), 0);
        self.below("C4", "dimension", &[dimension], dims.len())?;
        for &input in &inputs {
            self.same_elements("C1", inputs[0], input)?;
            dims[dimension] = DYNAMIC;
            dims = self.same_shape("C2", &dims, input.dims)?;
            total =
                if dims[dimension] == DYNAMIC { DYNAMIC } else { map_size(total, |sum| sum + dims[dimension] as i128) };
        }
        dims[dimension] = total;
        Ok(Inferred::one("C6", inputs[0].with_dims(&dims)))
    }

    /// Without attributes, the last three operands hold the padding.
    pub fn pad(&self, pad: Option<&Pad>) -> Result<Inferred> {
        self.takes(if pad.is_some() { 2 } else { 5 }, 0)?;
        let (operand, padding_value) = (self.operand(0)?, self.operand(1)?);
        self.same_elements("C1", operand, padding_value)?;
        self.is_scalar("", padding_value)?;
        let mut dims = Shape::from_elem(DYNAMIC, operand.rank());
        let Some(Pad { edge_padding_low, edge_padding_high, interior_padding }) = pad else {
            (2..5).try_for_each(|index| self.sizes_operand("C2", index, operand.rank()))?;
            return Ok(Inferred::one("C4", operand.with_dims(&dims)));
        };
        self.length("C2", "edge_padding_low", operand.rank(), edge_padding_low.len())?;
        self.length("C2", "edge_padding_high", operand.rank(), edge_padding_high.len())?;
        self.length("C2", "interior_padding", operand.rank(), interior_padding.len())?;
        for (axis, &size) in operand.dims.iter().enumerate().filter(|(_, size)| **size != DYNAMIC) {
            let (low, high) = (i128::from(edge_padding_low[axis]), i128::from(edge_padding_high[axis]));
            let spread = size as i128 + size.saturating_sub(1) as i128 * interior_padding[axis] as i128;
            [low, high, spread].into_iter().try_for_each(|extent| self.bounded("the padding", extent))?;
            self.require("C4", low + spread + high >= 0, "a padded size that is not negative", &(low + spread + high))?;
            dims[axis] = (low + spread + high) as usize;
        }
        Ok(Inferred::one("C4", operand.with_dims(&dims)))
    }

    pub fn get_dimension_size(&self, dimension: usize) -> Result<Inferred> {
        let [operand] = self.operands()?;
        self.below("C1", "dimension", &[dimension], operand.rank())?;
        Ok(Inferred::one("", Type::tensor(ElementType::I32, &[])))
    }
}
