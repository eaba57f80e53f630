//! Ops that move elements without computing on them.

use std::sync::Arc;

use tandem_ir::op::{Gather, Pad, Scatter, Slice};
use tandem_ir::{Diagnostic, ElementType, OpKind, Shape, Tensor};

use super::{Emitter, Val, product};

/// How a scatter merges an old element with an update.
pub(crate) type Merge = for<'e> fn(Val<'e>, Val<'e>) -> Val<'e>;

impl Emitter {
    pub fn concatenate<'e>(&'e self, parts: &[Val<'e>], axis: usize) -> Val<'e> {
        let Some(&first) = parts.first().filter(|first| axis < first.rank()) else {
            self.fail(Diagnostic::invalid(format!("there is no dimension {axis} to concatenate along")));
            return self.index(0);
        };
        if parts.len() == 1 {
            return first;
        }
        let mut dims = first.dims();
        dims[axis] = parts.iter().map(|part| part.size(axis)).sum();
        self.value(OpKind::Concatenate { dimension: axis }, parts, first.element(), &dims)
    }
}

impl<'e> Val<'e> {
    /// The one element of a constant whose elements are all alike.
    fn splat_element(self) -> Option<Tensor> {
        self.literal().filter(|literal| literal.is_splat()).map(|literal| literal.data.clone())
    }

    pub fn reshape(self, dims: &[usize]) -> Self {
        if *self.dims() == *dims {
            return self;
        }
        if product(dims) != self.count() {
            self.invalid(format!("a tensor of shape {:?} cannot take the shape {dims:?}", self.dims()));
            return self.out.zeros(self.element(), dims);
        }
        match self.splat_element() {
            Some(element) => self.out.repeated(element, dims),
            None => self.out.value(OpKind::Reshape, &[self], self.element(), dims),
        }
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.count()])
    }

    /// With a new dimension of size 1.
    pub fn expand(self, axis: usize) -> Self {
        let mut dims = self.dims();
        dims.insert(axis.min(dims.len()), 1);
        self.reshape(&dims)
    }

    /// Dimension i becomes dimension `axes[i]` of the result.
    pub fn broadcast(self, dims: &[usize], axes: &[usize]) -> Self {
        let own = self.dims();
        let fits = |(&size, &axis): (&usize, &usize)| dims.get(axis).is_some_and(|&to| size == 1 || size == to);
        if own.len() != axes.len() || !own.iter().zip(axes).all(fits) {
            self.invalid(format!("a tensor of shape {own:?} does not broadcast to {dims:?}"));
            return self.out.zeros(self.element(), dims);
        }
        match self.splat_element() {
            _ if *own == *dims && axes.is_sorted() => self,
            Some(element) => self.out.repeated(element, dims),
            None => self.out.value(OpKind::BroadcastInDim { dimensions: axes.into() }, &[self], self.element(), dims),
        }
    }

    pub fn broadcast_to(self, dims: &[usize]) -> Self {
        self.broadcast(dims, &(dims.len().saturating_sub(self.rank())..dims.len()).collect::<Shape>())
    }

    pub fn transpose(self, permutation: &[usize]) -> Self {
        if permutation.iter().copied().eq(0..self.rank()) {
            return self;
        }
        let dims: Shape = permutation.iter().map(|&axis| self.size(axis)).collect();
        self.out.value(OpKind::Transpose { permutation: permutation.into() }, &[self], self.element(), &dims)
    }

    pub fn move_axis(self, from: usize, to: usize) -> Self {
        let mut order: Shape = (0..self.rank()).filter(|&axis| axis != from).collect();
        order.insert(to.min(order.len()), from);
        self.transpose(&order)
    }

    pub fn reverse(self, axes: &[usize]) -> Self {
        if axes.is_empty() {
            return self;
        }
        self.out.value(OpKind::Reverse { dimensions: axes.into() }, &[self], self.element(), &self.dims())
    }

    pub fn slice(self, slice: Slice) -> Self {
        let spans = slice.limit_indices.iter().zip(&slice.start_indices).map(|(to, &from)| to.saturating_sub(from));
        let dims: Shape = spans.zip(&slice.strides).map(|(span, &stride)| span.div_ceil(stride.max(1))).collect();
        if dims == self.dims() && dims == slice.limit_indices {
            return self;
        }
        self.out.value(OpKind::Slice(Arc::new(slice)), &[self], self.element(), &dims)
    }

    /// `length` elements along one axis.
    pub fn narrow(self, axis: usize, start: usize, length: usize) -> Self {
        let rank = self.rank();
        if axis >= rank {
            return self.invalid(format!("a tensor of shape {:?} has no dimension {axis}", self.dims()));
        }
        let (mut start_indices, mut limit_indices) = (Shape::from_elem(0, rank), self.dims());
        (start_indices[axis], limit_indices[axis]) = (start, start.saturating_add(length));
        self.slice(Slice { start_indices, limit_indices, strides: Shape::from_elem(1, rank) })
    }

    /// One position along an axis, which is dropped.
    pub fn at(self, axis: usize, index: usize) -> Self {
        self.narrow(axis, index, 1).reshape(&self.dims_without(&[axis]))
    }

    /// Adds `(low, high, interior)` elements along each axis.
    pub fn pad(self, fill: Self, amounts: &[(i64, i64, usize)]) -> Self {
        if amounts.len() == self.rank() && amounts.iter().all(|&amount| amount == (0, 0, 0)) {
            return self;
        }
        let padded = |(&size, &(low, high, interior)): (&usize, &(i64, i64, usize))| {
            let size = size as i128 + size.saturating_sub(1) as i128 * interior as i128 + low as i128 + high as i128;
            size.clamp(0, i64::MAX.into()) as usize
        };
        let dims: Shape = self.dims().iter().zip(amounts).map(padded).collect();
        let pad = Pad {
            edge_padding_low: amounts.iter().map(|amount| amount.0).collect(),
            edge_padding_high: amounts.iter().map(|amount| amount.1).collect(),
            interior_padding: amounts.iter().map(|amount| amount.2).collect(),
        };
        self.out.value(OpKind::Pad(Arc::new(pad)), &[self, fill], self.element(), &dims)
    }

    pub fn pad_axis(self, fill: Self, axis: usize, low: i64, high: i64) -> Self {
        let amount = |at| if at == axis { (low, high, 0) } else { (0, 0, 0) };
        self.pad(fill, &(0..self.rank()).map(amount).collect::<Vec<_>>())
    }

    pub fn dynamic_slice(self, starts: &[Self], sizes: &[usize]) -> Self {
        let operands = [&[self], starts].concat();
        self.out.value(OpKind::DynamicSlice { sizes: sizes.into() }, &operands, self.element(), sizes)
    }

    pub fn update_slice(self, update: Self, starts: &[Self]) -> Self {
        self.out.value(OpKind::DynamicUpdateSlice, &[&[self, update], starts].concat(), self.element(), &self.dims())
    }

    /// Looks up `indices` along `axis`; the first `batch` dimensions of both go together. Indices are clamped.
    pub fn take(self, indices: Self, axis: usize, batch: usize) -> Self {
        let (own, looked_up) = (self.dims(), indices.dims());
        if axis >= own.len() || batch > axis || batch > looked_up.len() {
            return self.invalid(format!("indices of shape {looked_up:?} do not suit dimension {axis} of {own:?}"));
        }
        let dims = [&own[..axis], &looked_up[batch..], &own[axis + 1..]].concat();
        if self.count() == 0 || product(&dims) == 0 {
            return self.out.zeros(self.element(), &dims);
        }
        let gather = Gather {
            offset_dims: (batch..axis).chain(axis + looked_up.len() - batch..dims.len()).collect(),
            collapsed_slice_dims: Shape::from_slice(&[axis]),
            operand_batching_dims: (0..batch).collect(),
            start_indices_batching_dims: (0..batch).collect(),
            start_index_map: Shape::from_slice(&[axis]),
            index_vector_dim: looked_up.len(),
            slice_sizes: self.dims_keeping(&(0..batch).chain([axis]).collect::<Shape>()),
            indices_are_sorted: false,
        };
        self.out.value(OpKind::Gather(Arc::new(gather)), &[self, indices], self.element(), &dims)
    }

    /// Looks up positions that are known now.
    pub fn take_at(self, axis: usize, positions: impl Iterator<Item = usize>) -> Self {
        self.take(self.out.sizes(ElementType::I32, &positions.collect::<Vec<_>>()), axis, 0)
    }

    /// Merges `updates` into the rows that `indices` name, in order. Indices out of range are skipped.
    pub fn scatter_rows(self, indices: Self, updates: Self, merge: Merge) -> Self {
        let dims = [&indices.dims()[..], &self.dims_without(&[0])[..]].concat();
        if *updates.dims() != *dims || self.rank() == 0 {
            return self.invalid(format!("expected updates of shape {dims:?}, found {:?}", updates.dims()));
        }
        if self.count() == 0 || updates.count() == 0 {
            return self;
        }
        let scatter = Scatter {
            update_window_dims: (indices.rank()..dims.len()).collect(),
            inserted_window_dims: Shape::from_slice(&[0]),
            scatter_dims_to_operand_dims: Shape::from_slice(&[0]),
            index_vector_dim: indices.rank(),
            ..Scatter::default()
        };
        let body = self.out.combiner(self.element(), merge);
        self.out.op(OpKind::Scatter(Arc::new(scatter)), &[self, indices, updates], vec![self.ty()], &[body])[0]
    }
}
