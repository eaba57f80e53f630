//! Products, convolutions, transforms and factorisations.

use super::{reduction::Sliding, site::*};
use crate::op::{Convolution, Dot, FftType, Precision, RaggedDot, TriangularSolve};
use crate::{DYNAMIC, ElementType, Result, Shape, Type};

impl<'m> Site<'m> {
    /// Checks the element types of a product, and gives its declared result.
    fn product(&self, constraints: [&str; 3], precision: &[Precision]) -> Result<Ranked<'m>> {
        let [on_precision, on_plain, on_quantized] = constraints;
        let (lhs, rhs, result) = (self.operand(0)?, self.operand(1)?, self.result(0)?);
        [lhs, rhs, result].into_iter().try_for_each(|x| self.holds(x, VALUES))?;
        self.require(on_precision, precision.len() <= 2, "a precision for each operand", &precision)?;
        let types = [lhs.ty, rhs.ty, result.ty];
        // JAX asks for a complex result from real operands when a later factor of an einsum is complex.
        let agree = result.is(COMPLEX) || !(lhs.is(COMPLEX) || rhs.is(COMPLEX));
        self.require(on_plain, agree, "a complex result from complex operands", &types)?;
        if [lhs, rhs, result].iter().any(|x| x.is_quantized()) {
            let agree = rhs.is_quantized() && lhs.is_quantized() == result.is_quantized();
            let agree = agree && lhs.element() == rhs.element() && lhs.element() == result.element();
            self.require(on_quantized, agree, "all or only the second quantized, expressing one type", &types)?;
        }
        Ok(result)
    }

    fn dot_axes(&self, dot: &Dot, lhs: &[usize], rhs: &[usize]) -> Result<()> {
        let (lhs_batching, rhs_batching) = (&dot.lhs_batching_dimensions[..], &dot.rhs_batching_dimensions[..]);
        let (lhs_contracting, rhs_contracting) =
            (&dot.lhs_contracting_dimensions[..], &dot.rhs_contracting_dimensions[..]);
        self.length("C1", "rhs_batching_dimensions", lhs_batching.len(), rhs_batching.len())?;
        self.length("C2", "rhs_contracting_dimensions", lhs_contracting.len(), rhs_contracting.len())?;
        self.unique("C3", "the dimensions of lhs", &[lhs_batching, lhs_contracting])?;
        self.unique("C4", "the dimensions of rhs", &[rhs_batching, rhs_contracting])?;
        self.below("C5", "lhs_batching_dimensions", lhs_batching, lhs.len())?;
        self.below("C6", "lhs_contracting_dimensions", lhs_contracting, lhs.len())?;
        self.below("C7", "rhs_batching_dimensions", rhs_batching, rhs.len())?;
        self.below("C8", "rhs_contracting_dimensions", rhs_contracting, rhs.len())?;
        self.same_shape("C10", &pick(lhs, lhs_contracting), &pick(rhs, rhs_contracting)).map(drop)
    }

    /// The batching dimensions, then what is left of each operand.
    fn dot_shape(&self, dot: &Dot, rhs_dropped: &[usize]) -> Result<Shape> {
        let (lhs, rhs) = (self.operand(0)?.dims, self.operand(1)?.dims);
        self.dot_axes(dot, lhs, rhs)?;
        let (lhs_batching, rhs_batching) = (&dot.lhs_batching_dimensions[..], &dot.rhs_batching_dimensions[..]);
        let mut dims = self.same_shape("C9", &pick(lhs, lhs_batching), &pick(rhs, rhs_batching))?;
        dims.extend(without(lhs, &[lhs_batching, &dot.lhs_contracting_dimensions].concat()));
        dims.extend(without(rhs, &[rhs_batching, &dot.rhs_contracting_dimensions, rhs_dropped].concat()));
        Ok(dims)
    }

    pub fn dot_general(&self, dot: &Dot) -> Result<Inferred> {
        self.takes(2, 0)?;
        let result = self.product(["C11", "C13", "C14"], &dot.precision_config)?;
        if let Some(algorithm) = dot.algorithm {
            let is_default = dot.precision_config.iter().all(|&precision| precision == Precision::Default);
            self.require("C21", is_default, "the default precision beside an algorithm", &dot.precision_config)?;
            for (constraint, field, count) in [
                ("C22", "lhs_component_count", algorithm.lhs_component_count),
                ("C23", "rhs_component_count", algorithm.rhs_component_count),
                ("C24", "num_primitive_operations", algorithm.num_primitive_operations),
            ] {
                self.require(constraint, count > 0, &format!("a positive {field}"), &count)?;
            }
        }
        Ok(Inferred::one("C12", result.with_dims(&self.dot_shape(dot, &[])?)))
    }

    pub fn ragged_dot(
        &self,
        RaggedDot { dot, lhs_ragged_dimensions, rhs_group_dimensions }: &RaggedDot,
    ) -> Result<Inferred> {
        let [lhs, rhs, group_sizes] = self.operands()?;
        let result = self.product([""; 3], &dot.precision_config)?;
        self.holds(group_sizes, INTEGERS)?;
        self.length("", "lhs_ragged_dimensions", 1, lhs_ragged_dimensions.len())?;
        self.below("", "lhs_ragged_dimensions", lhs_ragged_dimensions, lhs.rank())?;
        self.below("", "rhs_group_dimensions", rhs_group_dimensions, rhs.rank())?;
        let rhs_axes = [&dot.rhs_batching_dimensions[..], &dot.rhs_contracting_dimensions, rhs_group_dimensions];
        self.unique("", "the dimensions of rhs", &rhs_axes)?;
        let mut dims = self.dot_shape(dot, rhs_group_dimensions)?;
        let ragged = lhs_ragged_dimensions[0];
        let (batching, contracting) = (&dot.lhs_batching_dimensions[..], &dot.lhs_contracting_dimensions[..]);
        let is_free = !batching.contains(&ragged) && !contracting.contains(&ragged);
        self.length("", "rhs_group_dimensions", usize::from(is_free), rhs_group_dimensions.len())?;
        let Some((&groups, outer)) = group_sizes.dims.split_last() else {
            return Err(self.violates("", format!("expected a list of group sizes, found {}", group_sizes.ty)));
        };
        if !outer.is_empty() {
            let free = without(&(0..lhs.rank()).collect::<Shape>(), &[batching, contracting].concat());
            let order = [batching, if is_free { &free } else { contracting }].concat();
            let before: Shape = order.into_iter().take_while(|&axis| axis != ragged).collect();
            self.same_shape("", &pick(lhs.dims, &before), outer)?;
        }
        if is_free {
            self.equal("", "the number of groups", rhs.dims[rhs_group_dimensions[0]], groups)?;
        } else if contracting.contains(&ragged) {
            dims.insert(0, groups);
        }
        Ok(Inferred::one("", result.with_dims(&dims)))
    }

    fn layout(
        &self,
        constraints: [&str; 2],
        name: &str,
        spatial: &[usize],
        others: [usize; 2],
        rank: usize,
    ) -> Result<()> {
        self.equal(constraints[0], name, rank, spatial.len() + 2)?;
        self.below(constraints[1], name, &[spatial, &others].concat(), rank)?;
        self.unique(constraints[1], name, &[spatial, &others])
    }

    /// A third operand holds the padding.
    pub fn convolution(&self, op: &Convolution, operands: usize) -> Result<Inferred> {
        self.takes(operands, 0)?;
        let result = self.product(["C24", "C27", "C28"], &op.precision_config)?;
        let (lhs, rhs) = (self.operand(0)?.dims, self.operand(1)?.dims);
        let (rank, spatial) = (lhs.len(), op.input_spatial_dimensions.len());
        self.equal("C1", "the rank of the kernel", rank, rhs.len())?;
        let input = [op.input_batch_dimension, op.input_feature_dimension];
        let kernel = [op.kernel_input_feature_dimension, op.kernel_output_feature_dimension];
        let output = [op.output_batch_dimension, op.output_feature_dimension];
        self.layout(["C12", "C13"], "the input's dimensions", &op.input_spatial_dimensions, input, rank)?;
        self.layout(["C17", "C18"], "the kernel's dimensions", &op.kernel_spatial_dimensions, kernel, rank)?;
        self.layout(["C19", "C20"], "the output's dimensions", &op.output_spatial_dimensions, output, rank)?;
        self.steps(["C2", "C3"], "window_strides", &op.window_strides, spatial)?;
        self.length("C4", "padding", spatial, op.padding.len())?;
        self.steps(["C5", "C6"], "lhs_dilation", &op.lhs_dilation, spatial)?;
        self.steps(["C7", "C8"], "rhs_dilation", &op.rhs_dilation, spatial)?;
        self.length("C9", "window_reversal", spatial, op.window_reversal.len())?;
        let (feature_groups, batch_groups) = (op.feature_group_count, op.batch_group_count);
        self.steps(["", "C21"], "feature_group_count", &[feature_groups], 1)?;
        self.steps(["", "C22"], "batch_group_count", &[batch_groups], 1)?;
        let counts = [feature_groups, batch_groups];
        self.require("C23", counts.contains(&1), "one of the group counts to be 1", &counts)?;
        let batch = self.divided("C10", "the batch", lhs[input[0]], batch_groups)?;
        let features = self.divided("C11", "the input features", lhs[input[1]], feature_groups)?;
        self.equal("C14", "the kernel's input features", features, rhs[kernel[0]])?;
        self.divided("C15", "the output features", rhs[kernel[1]], batch_groups)?;
        self.divided("C16", "the output features", rhs[kernel[1]], feature_groups)?;
        let mut dims = Shape::from_elem(DYNAMIC, rank);
        (dims[output[0]], dims[output[1]]) = (batch, rhs[kernel[1]]);
        if operands == 3 {
            self.holds(self.operand(2)?, INTEGERS)?;
            self.same_shape("C4", &[spatial, 2], self.operand(2)?.dims)?;
            return Ok(Inferred::one("C25", result.with_dims(&dims)));
        }
        for axis in 0..spatial {
            dims[op.output_spatial_dimensions[axis]] = self.positions(Sliding {
                size: lhs[op.input_spatial_dimensions[axis]],
                base_dilation: op.lhs_dilation[axis],
                padding: op.padding[axis],
                window: rhs[op.kernel_spatial_dimensions[axis]],
                window_dilation: op.rhs_dilation[axis],
                stride: op.window_strides[axis],
            })?;
        }
        Ok(Inferred::one("C25", result.with_dims(&dims)))
    }

    pub fn divided(&self, constraint: &str, what: &str, size: usize, by: usize) -> Result<usize> {
        if by == 0 || (size != DYNAMIC && !size.is_multiple_of(by)) {
            return Err(self.violates(constraint, format!("expected a multiple of {by} for {what}, found {size}")));
        }
        Ok(map_size(size, |size| size / by as i128))
    }

    pub fn fft(&self, kind: FftType, length: &[usize]) -> Result<Inferred> {
        let [operand] = self.operands()?;
        self.require("C3", (1..=3).contains(&length.len()), "1 to 3 entries in fft_length", &length)?;
        self.require("C1", length.len() <= operand.rank(), "a dimension for each entry of fft_length", operand.ty)?;
        let element = match (kind, operand.ty.element()) {
            (FftType::Rfft, Some(ElementType::F32)) => ElementType::C64,
            (FftType::Rfft, Some(ElementType::F64)) => ElementType::C128,
            (FftType::Irfft, Some(element)) if element.is_complex() => element.real(),
            (FftType::Fft | FftType::Ifft, Some(element)) if element.is_complex() => element,
            _ => return Err(self.violates("C2", format!("{} does not apply to {}", kind.name(), operand.ty))),
        };
        let (batch, transformed) = operand.dims.split_at(operand.rank() - length.len());
        let mut halved = Shape::from_slice(length);
        halved.last_mut().into_iter().filter(|last| **last > 0).for_each(|last| *last = *last / 2 + 1);
        let (from, to) = match kind {
            FftType::Rfft => (length, &halved[..]),
            FftType::Irfft => (&halved[..], length),
            _ => (length, length),
        };
        self.same_shape("C4, C5", from, transformed)?;
        Ok(Inferred::one("C5", Type::tensor(element, &[batch, to].concat())))
    }

    /// The batch and the order of square matrices.
    fn square(&self, a: Ranked<'m>) -> Result<(&'m [usize], usize)> {
        self.holds(a, INEXACT)?;
        let [batch @ .., rows, columns] = a.dims else {
            return Err(self.violates("C2", format!("expected matrices, found {}", a.ty)));
        };
        self.require("C3", fits(*rows, *columns), "square matrices", a.ty)?;
        Ok((batch, *rows.min(columns)))
    }

    pub fn cholesky(&self) -> Result<Inferred> {
        let [a] = self.operands()?;
        self.square(a)?;
        Ok(Inferred::one("C1", a.ty.clone()))
    }

    pub fn triangular_solve(&self, solve: &TriangularSolve) -> Result<Inferred> {
        let [a, b] = self.operands()?;
        let (batch, order) = self.square(a)?;
        self.same_elements("C1", a, b)?;
        self.equal("C2", "the rank of b", a.rank(), b.rank())?;
        let matrix = if solve.left_side { [order, DYNAMIC] } else { [DYNAMIC, order] };
        Ok(Inferred::one("C4", b.with_dims(&self.same_shape("C3", &[batch, &matrix].concat(), b.dims)?)))
    }
}
