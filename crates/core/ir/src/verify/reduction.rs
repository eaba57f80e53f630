//! Ops that apply a region to elements, and others that work along dimensions.

use super::site::*;
use crate::op::{BatchNorm, Window};
use crate::{DYNAMIC, ElementType, OpKind, Result, Shape, Type};

/// One dimension of a window that slides over a dilated and padded input.
pub struct Sliding {
    pub size: usize,
    pub base_dilation: usize,
    pub padding: (i64, i64),
    pub window: usize,
    pub window_dilation: usize,
    pub stride: usize,
}

impl<'m> Site<'m> {
    /// How many places the window can take.
    pub fn positions(&self, sliding: Sliding) -> Result<usize> {
        let Sliding { size, base_dilation, padding: (low, high), window, window_dilation, stride } = sliding;
        if size == DYNAMIC || window == DYNAMIC {
            return Ok(DYNAMIC);
        }
        let dilated = |size: usize, by: usize| if size == 0 { 0 } else { (size as i128 - 1) * by as i128 + 1 };
        let extents = [dilated(size, base_dilation), low.into(), high.into(), dilated(window, window_dilation)];
        extents.into_iter().try_for_each(|extent| self.bounded("the window or its input", extent))?;
        let (padded, window) = (extents[0] + extents[1] + extents[2], extents[3]);
        Ok(if padded <= 0 || window > padded { 0 } else { ((padded - window) / stride as i128 + 1) as usize })
    }

    fn windows(&self, dims: &[usize], window: &Window, padding_constraint: &str) -> Result<Shape> {
        self.steps(["C4", "C5"], "window_dimensions", &window.window_dimensions, dims.len())?;
        self.steps(["C6", "C7"], "window_strides", &window.window_strides, dims.len())?;
        self.steps(["C8", "C9"], "base_dilations", &window.base_dilations, dims.len())?;
        self.steps(["C10", "C11"], "window_dilations", &window.window_dilations, dims.len())?;
        self.length(padding_constraint, "padding", dims.len(), window.padding.len())?;
        self.bounded(
            "the window",
            window.window_dimensions.iter().fold(1, |count: i128, &size| count.saturating_mul(size as i128)),
        )?;
        let sliding = |axis: usize| Sliding {
            size: dims[axis],
            base_dilation: window.base_dilations[axis],
            padding: window.padding[axis],
            window: window.window_dimensions[axis],
            window_dilation: window.window_dilations[axis],
            stride: window.window_strides[axis],
        };
        (0..dims.len()).map(|axis| self.positions(sliding(axis))).collect()
    }

    /// The inputs' shape and the accumulators' types. The constraints are on counts, shapes, initial values and body.
    fn folded(&self, [counts, shapes, inits, body]: [&str; 4]) -> Result<(Shape, Vec<Ranked<'m>>)> {
        let operands = self.all_operands()?;
        self.require(counts, operands.len() % 2 == 0, "an even number of operands", &operands.len())?;
        self.takes(operands.len(), 1)?;
        let (inputs, init_values) = operands.split_at(operands.len() / 2);
        let accumulators = self.combiner(body, 0, inputs)?;
        for (&input, &init_value) in inputs.iter().zip(init_values) {
            self.is_scalar("", init_value)?;
            self.same_elements(inits, input, init_value)?;
        }
        Ok((self.common_shape(shapes, inputs)?, accumulators))
    }

    pub fn reduce(&self, dimensions: &[usize]) -> Result<Inferred> {
        let (dims, accumulators) = self.folded(["C3", "C1", "C2", "C6"])?;
        self.below("C4", "dimensions", dimensions, dims.len())?;
        self.unique("C5", "dimensions", &[dimensions])?;
        let dims = without(&dims, dimensions);
        Ok(Inferred {
            constraint: "C7, C8",
            types: accumulators.iter().map(|scalar| scalar.with_dims(&dims)).collect(),
        })
    }

    pub fn reduce_window(&self, window: &Window) -> Result<Inferred> {
        let (dims, accumulators) = self.folded(["C1", "C2", "C3", "C13"])?;
        let dims = self.windows(&dims, window, "C12")?;
        Ok(Inferred {
            constraint: "C15, C16",
            types: accumulators.iter().map(|scalar| scalar.with_dims(&dims)).collect(),
        })
    }

    pub fn select_and_scatter(&self, window: &Window) -> Result<Inferred> {
        self.takes(3, 2)?;
        let (operand, source, init_value) = (self.operand(0)?, self.operand(1)?, self.operand(2)?);
        self.same_elements("C1", operand, source)?;
        self.same_elements("C3", operand, init_value)?;
        self.is_scalar("", init_value)?;
        let dilations = [&window.base_dilations[..], &window.window_dilations].concat();
        self.require("", dilations.iter().all(|&dilation| dilation == 1), "no dilation", &dilations)?;
        self.same_shape("C2", &self.windows(operand.dims, window, "C8")?, source.dims)?;
        self.comparator("C9", &[operand])?;
        Ok(Inferred::one("C11, C12", self.combiner("C10", 1, &[operand])?[0].with_dims(operand.dims)))
    }

    fn comparator(&self, constraint: &str, inputs: &[Ranked]) -> Result<()> {
        let pairs: Vec<_> = inputs.iter().flat_map(|input| [input.with_dims(&[]), input.with_dims(&[])]).collect();
        self.region_has_type(constraint, 0, &pairs, &[Type::tensor(ElementType::Bool, &[])])
    }

    pub fn map(&self, dimensions: &[usize]) -> Result<Inferred> {
        let (inputs, result) = (self.all_operands()?, self.result(0)?);
        self.takes(inputs.len(), 1)?;
        let dims = self.common_shape("C1", &inputs)?;
        self.require("C3", dimensions.iter().copied().eq(0..dims.len()), "every dimension in order", &dimensions)?;
        let scalars: Vec<_> = inputs.iter().map(|input| input.with_dims(&[])).collect();
        self.region_has_type("C4", 0, &scalars, &[result.with_dims(&[])])?;
        Ok(Inferred::one("C1", result.with_dims(&dims)))
    }

    pub fn sort(&self, dimension: usize) -> Result<Inferred> {
        let inputs = self.all_operands()?;
        self.takes(inputs.len(), 1)?;
        let dims = self.common_shape("C3", &inputs)?;
        self.below("C4", "dimension", &[dimension], dims.len())?;
        self.comparator("C5", &inputs)?;
        Ok(Inferred { constraint: "C2", types: inputs.iter().map(|input| input.with_dims(&dims)).collect() })
    }

    pub fn top_k(&self, k: usize) -> Result<Inferred> {
        let [operand] = self.operands()?;
        self.holds(operand, REALS)?;
        let mut dims = Shape::from_slice(operand.dims);
        self.require("", dims.pop().is_some_and(|last| k <= last), "a last dimension of at least k", operand.ty)?;
        dims.push(k);
        Ok(Inferred { constraint: "", types: vec![operand.with_dims(&dims), Type::tensor(ElementType::I32, &dims)] })
    }

    pub fn batch_norm(&self, norm: &BatchNorm) -> Result<Inferred> {
        let (operands, vectors, extra_results) = match self.op.kind {
            OpKind::BatchNormInference(_) => (5, 4, 0),
            OpKind::BatchNormTraining(_) => (3, 2, 2),
            _ => (5, 3, 2),
        };
        self.takes(operands, 0)?;
        let operand = self.operand(0)?;
        self.holds(operand, FLOATS)?;
        self.below("C1", "feature_index", &[norm.feature_index], operand.rank())?;
        let features = [operand.dims[norm.feature_index]];
        for (index, constraint) in (1..operands).zip(["C3", "C4", "C5", "C6"]) {
            let other = self.operand(index)?;
            self.same_elements("C2", operand, other)?;
            match (vectors, index) {
                (3, 4) => self.same_shape("C3", operand.dims, other.dims)?,
                (3, _) => self.same_shape("C4, C5", &features, other.dims)?,
                _ => self.same_shape(constraint, &features, other.dims)?,
            };
        }
        let mut types = vec![operand.ty.clone()];
        types.resize(1 + extra_results, operand.with_dims(&features));
        Ok(Inferred { constraint: "", types })
    }
}
