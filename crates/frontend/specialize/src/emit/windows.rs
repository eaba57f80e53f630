//! Ops that contract dimensions or slide a window.

use std::sync::Arc;

use tandem_ir::op::{Binary, Convolution, Dot, Window};
use tandem_ir::{ElementType, OpKind, Shape, Type};

use super::Val;

/// How many windows fit along one dimension.
fn window_count(size: usize, dilation: usize, (low, high): (i64, i64), window: (usize, usize), stride: usize) -> usize {
    let dilated = |size: usize, by: usize| if size == 0 { 0 } else { (size as i128 - 1) * by as i128 + 1 };
    let room = dilated(size, dilation) + i128::from(low) + i128::from(high) - dilated(window.0, window.1);
    if room < 0 { 0 } else { (room / stride.max(1) as i128 + 1).min(i64::MAX.into()) as usize }
}

impl<'e> Val<'e> {
    /// Each pair has an axis of `self` and one of `other`. The result has the batch axes, then the free ones of each.
    pub fn dot(self, other: Self, batch: &[(usize, usize)], contracted: &[(usize, usize)]) -> Self {
        self.dot_into(self.element(), other, batch, contracted)
    }

    /// With sums of another type.
    pub fn dot_into(
        self,
        sums: ElementType,
        other: Self,
        batch: &[(usize, usize)],
        contracted: &[(usize, usize)],
    ) -> Self {
        let left = |pairs: &[(usize, usize)]| pairs.iter().map(|pair| pair.0).collect::<Shape>();
        let right = |pairs: &[(usize, usize)]| pairs.iter().map(|pair| pair.1).collect::<Shape>();
        let paired = [batch, contracted].concat();
        if paired.iter().any(|&(a, b)| self.size(a) != other.size(b)) {
            self.invalid(format!("the shapes {:?} and {:?} cannot be multiplied", self.dims(), other.dims()));
        }
        let mut dims: Shape = batch.iter().map(|pair| self.size(pair.0)).collect();
        dims.extend(self.dims_without(&left(&paired)).into_iter().chain(other.dims_without(&right(&paired))));
        let dot = Dot {
            lhs_batching_dimensions: left(batch),
            rhs_batching_dimensions: right(batch),
            lhs_contracting_dimensions: left(contracted),
            rhs_contracting_dimensions: right(contracted),
            ..Dot::default()
        };
        self.out.value(OpKind::DotGeneral(Arc::new(dot)), &[self, other], sums, &dims)
    }

    /// The lists in `conv` must have one entry for each spatial dimension.
    pub fn convolve(self, kernel: Self, conv: Convolution) -> Self {
        self.convolve_into(self.element(), kernel, conv)
    }

    /// With sums of another type.
    pub fn convolve_into(self, sums: ElementType, kernel: Self, conv: Convolution) -> Self {
        let mut dims = Shape::from_elem(0, conv.output_spatial_dimensions.len() + 2);
        dims[conv.output_batch_dimension] = self.size(conv.input_batch_dimension) / conv.batch_group_count.max(1);
        dims[conv.output_feature_dimension] = kernel.size(conv.kernel_output_feature_dimension);
        for (at, &axis) in conv.output_spatial_dimensions.iter().enumerate() {
            let window = (kernel.size(conv.kernel_spatial_dimensions[at]), conv.rhs_dilation[at]);
            let size = self.size(conv.input_spatial_dimensions[at]);
            dims[axis] = window_count(size, conv.lhs_dilation[at], conv.padding[at], window, conv.window_strides[at]);
        }
        self.out.value(OpKind::Convolution(Arc::new(conv)), &[self, kernel], sums, &dims)
    }

    /// The lists in `window` must be equally long.
    pub fn reduce_window(self, op: Binary, window: Window) -> Self {
        let count = |axis: usize| {
            let extent = (window.window_dimensions[axis], window.window_dilations[axis]);
            let (dilation, stride) = (window.base_dilations[axis], window.window_strides[axis]);
            window_count(self.size(axis), dilation, window.padding[axis], extent, stride)
        };
        let (out, element) = (self.out, self.element());
        let ty = Type::tensor(element, &(0..window.padding.len()).map(count).collect::<Shape>());
        let body = out.combiner(element, |a, b| a.binary(op, b));
        out.op(OpKind::ReduceWindow(Arc::new(window)), &[self, out.identity(op, element)], vec![ty], &[body])[0]
    }

    /// Adds each element of `source` to the place of the first maximum in its window.
    pub fn scatter_to_maxima(self, source: Self, window: Window) -> Self {
        let (out, element) = (self.out, self.element());
        let regions = [out.combiner(element, |a, b| a.ge(b)), out.combiner(element, |a, b| a + b)];
        let operands = [self, source, self.scalar(0.0)];
        out.op(OpKind::SelectAndScatter(Arc::new(window)), &operands, vec![self.ty()], &regions)[0]
    }
}
