//! Ops that move elements: views where they can be, and writes where they cannot.

use tandem_ir::ElementType::{I32, I64, U64};
use tandem_ir::op::Pad;
use tandem_ir::{Op, OpKind, ValueId};
use tandem_kernels::Axis;
use tandem_kernels::elementwise::Primitive::{Add, Maximum, Minimum, Multiply};

use super::{Importer, count};
use crate::graph::{NodeId, Special, Strided};

impl Importer<'_> {
    pub(super) fn movement(&mut self, op: &Op) -> Option<NodeId> {
        let ty = self.ty(op.results[0]);
        let dims = self.dims(op.results[0]);
        if let OpKind::Iota { dimension } = op.kind {
            let index = if ty.element.size() == 8 || dims[dimension] > i32::MAX as usize { I64 } else { I32 };
            let iota = self.graph.iota(index, dims, dimension);
            return self.convert(iota, ty.element);
        }
        let operand = *op.operands.first()?;
        let x = self.values[operand];
        let view = match &op.kind {
            OpKind::Reshape => return Some(x),
            OpKind::GetDimensionSize { dimension } => {
                return Some(self.graph.scalar(I32, self.dims(operand)[*dimension] as u128));
            }
            OpKind::BitcastConvert if ty.element.bits().min(self.graph.element(x).bits()) >= 8 => {
                let bytes = self.graph.consecutive(x);
                return Some(self.graph.special(Special::Reinterpret, &[bytes], ty.element, ty.count));
            }
            OpKind::Concatenate { dimension } => return self.concatenate(&op.operands, dims, *dimension),
            OpKind::Pad(pad) => return Some(self.pad(x, self.dims(operand), self.values[op.operands[1]], pad, dims)),
            OpKind::DynamicUpdateSlice => return self.dynamic_update_slice(operand, op.operands[1], &op.operands[2..]),
            OpKind::BroadcastInDim { dimensions } => {
                let view = self.strided(operand);
                let mut axes = Vec::from_iter(dims.iter().map(|&size| Axis { size, stride: 0 }));
                for (axis, &to) in view.axes.iter().zip(dimensions.iter()).filter(|(axis, _)| axis.size > 1) {
                    axes[to] = *axis;
                }
                view.with_axes(axes)
            }
            OpKind::Transpose { permutation } => self.strided(operand).picked(permutation.iter().copied()),
            OpKind::Reverse { dimensions } => dimensions.iter().copied().fold(self.strided(operand), Strided::reversed),
            OpKind::Slice(slice) => (0..dims.len()).fold(self.strided(operand), |view, at| {
                view.sliced(at, slice.start_indices[at], dims[at], slice.strides[at])
            }),
            OpKind::DynamicSlice { .. } => {
                let view = self.strided(operand);
                self.dynamic_window(view, dims, &op.operands[1..])?
            }
            _ => return None,
        };
        Some(self.graph.view(&view))
    }

    /// Indices of any integer type as `i64`s.
    pub(super) fn index(&mut self, mut x: NodeId) -> Option<NodeId> {
        if self.graph.element(x) == U64 {
            x = self.graph.with_bits(Minimum, x, i64::MAX as u128);
        }
        self.convert(x, I64)
    }

    /// Indices as `i64`s from 0 to `limit`.
    pub(super) fn clamped(&mut self, x: NodeId, limit: usize) -> Option<NodeId> {
        if limit == 0 {
            return Some(self.graph.offset(0));
        }
        let narrow = self.graph.element(x) == I32 && limit <= i32::MAX as usize;
        let x = if narrow { x } else { self.index(x)? };
        let raised = self.graph.with_bits(Maximum, x, 0);
        let lowered = self.graph.with_bits(Minimum, raised, limit as u128);
        self.convert(lowered, I64)
    }

    /// `offsets + index * stride`
    pub(super) fn advanced(&mut self, offsets: NodeId, index: NodeId, stride: isize) -> NodeId {
        let step = self.graph.with_bits(Multiply, index, stride as u128);
        self.graph.apply(Add, &[offsets, step])
    }

    fn dynamic_window(&mut self, mut view: Strided, sizes: &[usize], starts: &[ValueId]) -> Option<Strided> {
        let mut shift = self.graph.offset(0);
        for ((axis, &size), &start) in view.axes.iter_mut().zip(sizes).zip(starts) {
            let start = self.clamped(self.values[start], axis.size - size)?;
            shift = self.advanced(shift, start, axis.stride);
            axis.size = size;
        }
        Some(self.graph.shifted(view, shift))
    }

    fn dynamic_update_slice(&mut self, operand: ValueId, update: ValueId, starts: &[ValueId]) -> Option<NodeId> {
        let base = self.values[operand];
        let value = self.values[update];
        let dims = self.dims(operand);
        let sizes = self.dims(update);
        if sizes.contains(&0) {
            return Some(base);
        }
        let mut extents = Vec::new();
        for (at, &start) in starts.iter().enumerate() {
            let start = self.clamped(self.values[start], dims[at] - sizes[at])?;
            extents.extend(self.graph.known_bits(start).map(|start| [start as usize, sizes[at], 1]));
        }
        if extents.len() == dims.len() {
            return Some(self.graph.overlay(base, dims, value, &extents));
        }
        let place = self.dynamic_window(Strided::dense(base, dims), sizes, starts)?;
        Some(self.graph.write(Some(base), count(dims), &place, value))
    }

    fn concatenate(&mut self, parts: &[ValueId], dims: &[usize], dimension: usize) -> Option<NodeId> {
        let pieces: Vec<_> = parts.iter().map(|&part| (self.values[part], self.dims(part)[dimension])).collect();
        self.joined(&pieces, dims, dimension)
    }

    /// Pieces, each with its size along `dimension`, as one array of shape `dims`.
    pub(super) fn joined(&mut self, pieces: &[(NodeId, usize)], dims: &[usize], dimension: usize) -> Option<NodeId> {
        let mut result = None;
        let mut start = 0;
        for &(piece, size) in pieces.iter().filter(|piece| piece.1 > 0) {
            let place = Strided::dense(piece, dims).sliced(dimension, start, size, 1);
            result = Some(self.graph.write(result, count(dims), &place, piece));
            start += size;
        }
        result
    }

    /// Pads `x` of shape `from` with a scalar, to shape `to`, which is not empty.
    pub(super) fn pad(&mut self, x: NodeId, from: &[usize], value: NodeId, pad: &Pad, to: &[usize]) -> NodeId {
        let background = self.graph.splat(value, count(to));
        let mut kept = self.graph.strided(x, from);
        let mut extents = Vec::new();
        for at in 0..from.len() {
            // Element i goes to low + i * step, if that is inside.
            let low = i128::from(pad.edge_padding_low[at]);
            let step = pad.interior_padding[at] as i128 + 1;
            let first_at = |place: i128| (place - low + step - 1).div_euclid(step).clamp(0, from[at] as i128);
            let first = first_at(0);
            let end = first_at(to[at] as i128);
            if first >= end {
                return background;
            }
            kept = kept.sliced(at, first as usize, (end - first) as usize, 1);
            extents.push([(low + first * step) as usize, (end - first) as usize, step as usize]);
        }
        let kept = self.graph.view(&kept);
        self.graph.overlay(background, to, kept, &extents)
    }
}
