//! `dot_general` and `convolution`, both as products of batches of strided matrices.

use tandem_ir::ElementType::{self, *};
use tandem_ir::op::{Binary, Convolution, Dot, Window};
use tandem_ir::{Op, OpId, OpKind, ValueId};
use tandem_kernels::elementwise::Primitive::{self, Add, Subtract};
use tandem_kernels::product::{Left, MatVec, Matrices, PANEL_ROWS, Pack, panel_columns};
use tandem_kernels::{Axis, Layout};

use super::{Importer, LARGEST_COUNT, others};
use crate::graph::{NodeId, Special, Strided};

/// A product with no more multiplications than this is elementwise work and a sum, which fuse and can become native.
const TINY: usize = 64;
/// A matrix of this size is worth two threads when it meets a vector.
const SHARED_BYTES: usize = 128 << 10;

/// One side of a product. The view's axes are those of the batch, then of the lines, then of the depth.
#[derive(Clone)]
struct Factor {
    view: Strided,
    batch_rank: usize,
    depth_rank: usize,
}

impl Factor {
    fn new(view: &Strided, batch: &[Axis], lines: &[Axis], depth: &[Axis]) -> Self {
        Self { view: view.with_axes([batch, lines, depth].concat()), batch_rank: batch.len(), depth_rank: depth.len() }
    }

    fn groups(&self) -> [&[Axis]; 3] {
        let (batch, rest) = self.view.axes.split_at(self.batch_rank);
        let (lines, depth) = rest.split_at(rest.len() - self.depth_rank);
        [batch, lines, depth]
    }

    fn matrices(&self) -> Matrices {
        let [batch, lines, depth] = self.groups().map(|axes| Layout::new(axes.iter().copied()));
        Matrices { batch, lines, depth }
    }

    fn sizes(&self) -> [usize; 3] {
        self.groups().map(|axes| axes.iter().map(|axis| axis.size).product())
    }
}

/// An axis that is `groups` groups, as the axis of the groups and the axis within one.
fn grouped(axis: Axis, groups: usize) -> (Axis, Axis) {
    let size = axis.size / groups;
    (Axis { size: groups, stride: axis.stride * size as isize }, Axis { size, ..axis })
}

impl Importer<'_> {
    /// The operands in the type that sums are made in, multiplied by `product` as real numbers, in the result's type.
    fn in_sum_type(
        &mut self,
        op: &Op,
        product: &dyn Fn(&mut Self, NodeId, NodeId) -> Option<NodeId>,
    ) -> Option<NodeId> {
        let elements = [op.operands[0], op.operands[1], op.results[0]].map(|value| self.ty(value).element);
        let any = |test: fn(ElementType) -> bool| elements.into_iter().any(test);
        let real = match (any(|e| e.real().is_float()), any(|e| e.real().size() == 8)) {
            (true, _) if any(|e| e.real() == F64) => F64,
            (true, _) => F32,
            (false, true) => I64,
            (false, false) => I32,
        };
        let [a, b] = [0, 1].map(|at| self.parts(self.values[op.operands[at]]));
        let mut times = |x, y| {
            let (x, y) = (self.convert(x, real)?, self.convert(y, real)?);
            product(self, x, y)
        };
        let mut result = times(a.0, b.0)?;
        if any(ElementType::is_complex) {
            let (straight, crossed) = ([result, times(a.1, b.1)?], [times(a.0, b.1)?, times(a.1, b.0)?]);
            let parts = [self.graph.apply(Subtract, &straight), self.graph.apply(Add, &crossed)];
            result = self.graph.apply(Primitive::Complex, &parts);
        }
        self.convert(result, elements[2])
    }

    /// A product that is only ever read with its two sides exchanged is computed that way. Gradients have many.
    pub(super) fn transposed_product(&mut self, transpose: OpId, permutation: &[usize]) -> Option<NodeId> {
        let product = self.module[transpose].operands[0];
        let op = &self.module[self.producer_in(self.region_of(transpose)?, product)?];
        let OpKind::DotGeneral(dot) = &op.kind else { return None };
        let (batch, split) = (
            dot.lhs_batching_dimensions.len(),
            self.dims(op.operands[0]).len().checked_sub(dot.lhs_contracting_dimensions.len())?,
        );
        let exchanged = (0..batch).chain(split..permutation.len()).chain(batch..split);
        let plain = op.operands.iter().all(|&operand| (1..=LARGEST_COUNT).contains(&self.ty(operand).count));
        (plain && exchanged.eq(permutation.iter().copied()) && self.readers(product) == 1)
            .then(|| self.dot_general(op, dot, true))?
    }

    pub(super) fn dot_general(&mut self, op: &Op, dot: &Dot, exchanged: bool) -> Option<NodeId> {
        let factor = |importer: &mut Self, x: NodeId, operand: ValueId, batch: &[usize], depth: &[usize]| {
            let view = importer.graph.strided(x, importer.dims(operand));
            let lines = others(view.axes.len(), &[batch, depth]);
            let [batch, lines, depth] = [batch, &lines, depth].map(|group| view.picked(group.iter().copied()).axes);
            Factor::new(&view, &batch, &lines, &depth)
        };
        let factors = |importer: &mut Self, a, b| {
            let left =
                factor(importer, a, op.operands[0], &dot.lhs_batching_dimensions, &dot.lhs_contracting_dimensions);
            let right =
                factor(importer, b, op.operands[1], &dot.rhs_batching_dimensions, &dot.rhs_contracting_dimensions);
            if exchanged { (right, left) } else { (left, right) }
        };
        // A small complex product is one pass, and not four real products.
        let (a, b, result) = (self.values[op.operands[0]], self.values[op.operands[1]], self.ty(op.results[0]));
        let depth: usize = dot.lhs_contracting_dimensions.iter().map(|&at| self.dims(op.operands[0])[at]).product();
        let is_alike = [a, b].iter().all(|&x| self.graph.element(x) == result.element);
        if result.element.is_complex() && is_alike && result.count.saturating_mul(depth) <= 4 * TINY {
            let (left, right) = factors(self, a, b);
            return self.sum_of_products(&left, &right);
        }
        self.in_sum_type(op, &|importer, a, b| {
            let (left, right) = factors(importer, a, b);
            importer.product(left, right)
        })
    }

    pub(super) fn convolution(&mut self, op: &Op, conv: &Convolution) -> Option<NodeId> {
        let (dims, kernel_dims, out) = (self.dims(op.operands[0]), self.dims(op.operands[1]), self.dims(op.results[0]));
        let spatial = conv.input_spatial_dimensions.len();
        // The input is padded as [batch, spatial..., feature].
        let order =
            [&[conv.input_batch_dimension], &conv.input_spatial_dimensions[..], &[conv.input_feature_dimension]]
                .concat();
        let moved: Vec<_> = order.iter().map(|&at| dims[at]).collect();
        let around = |middle: &[usize], ends: [usize; 2]| [&ends[..1], middle, &ends[1..]].concat();
        let pick = |dims: &[usize], dimensions: &[usize]| dimensions.iter().map(|&at| dims[at]).collect::<Vec<_>>();
        let window = Window {
            window_dimensions: around(&pick(kernel_dims, &conv.kernel_spatial_dimensions), [1, 1]).into(),
            window_strides: around(&conv.window_strides, [1, 1]).into(),
            base_dilations: around(&conv.lhs_dilation, [1, 1]).into(),
            window_dilations: around(&conv.rhs_dilation, [1, 1]).into(),
            padding: [&[(0, 0)], &conv.padding[..], &[(0, 0)]].concat(),
        };
        let places = around(&pick(out, &conv.output_spatial_dimensions), [moved[0], moved[spatial + 1]]);
        let groups = conv.feature_group_count * conv.batch_group_count;

        self.in_sum_type(op, &|importer, x, weights| {
            let x = importer.graph.strided(x, dims).picked(order.iter().copied());
            let x = importer.graph.view(&x);
            let zero = importer.graph.scalar(importer.graph.element(x), 0);
            let slid = importer.slide(x, &moved, zero, &window, &places)?;
            let (batch_groups, batch) = grouped(slid.axes[0], conv.batch_group_count);
            let (feature_groups, features) = grouped(slid.axes[spatial + 1], conv.feature_group_count);
            let lines = [&[batch], &slid.axes[1..=spatial]].concat();
            let depth = [&slid.axes[spatial + 3..2 * spatial + 3], &[features]].concat();
            let left = Factor::new(&slid, &[batch_groups, feature_groups], &lines, &depth);

            let reversed = conv.kernel_spatial_dimensions.iter().zip(&conv.window_reversal).filter(|(_, flip)| **flip);
            let weights =
                reversed.fold(importer.graph.strided(weights, kernel_dims), |view, (&at, _)| view.reversed(at));
            let (kernel_groups, outputs) = grouped(weights.axes[conv.kernel_output_feature_dimension], groups);
            let depth = conv.kernel_spatial_dimensions.iter().copied().chain([conv.kernel_input_feature_dimension]);
            let right = Factor::new(&weights, &[kernel_groups], &[outputs], &weights.picked(depth).axes);

            let product = importer.product(left, right)?;
            let shape: Vec<_> =
                [groups].into_iter().chain(lines.iter().map(|axis| axis.size)).chain([outputs.size]).collect();
            let product = importer.graph.strided(product, &shape);
            let order =
                (0..out.len()).flat_map(|at| match conv.output_spatial_dimensions.iter().position(|&own| own == at) {
                    Some(position) => vec![position + 2],
                    None if at == conv.output_batch_dimension => vec![1],
                    None => vec![0, spatial + 2],
                });
            Some(importer.graph.view(&product.picked(order)))
        })
    }

    /// As `[batch, left lines, right lines]`.
    fn product(&mut self, left: Factor, right: Factor) -> Option<NodeId> {
        let ([batch, rows, depth], [_, columns, _]) = (left.sizes(), right.sizes());
        let element = self.graph.element(left.view.source);
        let multiplications = (rows * columns).checked_mul(depth).filter(|&each| each < usize::MAX / 64 / batch)?;
        if !element.is_float() || multiplications <= TINY || depth == 1 || rows * columns == 1 {
            return self.sum_of_products(&left, &right);
        }
        if columns == 1 || rows == 1 {
            return Some(if columns == 1 { self.times_vector(left, right) } else { self.times_vector(right, left) });
        }
        let matrices = left.matrices();
        let (form, left) = match matrices.lines.stride() {
            Some(stride) if matrices.depth.is_dense() => {
                (Left::Rows { batch: matrices.batch, stride }, self.graph.view(&left.view))
            }
            _ => (Left::Packed, self.packed(&left, PANEL_ROWS)),
        };
        let right = self.packed(&right, panel_columns(element.size(), self.graph.isa));
        let special = Special::MatMul(form, [batch, rows, columns, depth]);
        Some(self.graph.special(special, &[left, right], element, batch * rows * columns))
    }

    fn packed(&mut self, factor: &Factor, width: usize) -> NodeId {
        let x = self.graph.view(&factor.view);
        let element = self.graph.element(x);
        let pack = Pack { matrices: factor.matrices(), width, size: element.size() };
        let count = pack.count();
        self.graph.special(Special::Pack(pack), &[x], element, count)
    }

    fn sum_of_products(&mut self, left: &Factor, right: &Factor) -> Option<NodeId> {
        let ([batch, rows, depth], [_, columns, _]) = (left.sizes(), right.sizes());
        let ([a_batch, a_lines, a_depth], [b_batch, b_lines, b_depth]) = (left.groups(), right.groups());
        let repeat = |size| [Axis { size, stride: 0 }];
        let a = self.graph.view(&left.view.with_axes([a_batch, a_lines, a_depth, &repeat(columns)].concat()));
        let b = self.graph.view(&right.view.with_axes([b_batch, &repeat(rows), b_depth, b_lines].concat()));
        let (products, element) = (self.binary(Binary::Multiply, a, b)?, self.graph.element(a));
        let (zero, shape) = (self.graph.scalar(element.real(), 0), [batch * rows, depth, columns]);
        if !element.is_complex() {
            return Some(self.graph.reduce(Add, products, zero, shape));
        }
        let parts = <[_; 2]>::from(self.parts(products)).map(|part| self.graph.reduce(Add, part, zero, shape));
        Some(self.graph.apply(Primitive::Complex, &parts))
    }

    fn times_vector(&mut self, mut matrix: Factor, vector: Factor) -> NodeId {
        let ([batch, lines, depth], vector) = (matrix.sizes(), self.graph.view(&vector.view));
        let (vector, element) = (self.graph.consecutive(vector), self.graph.element(vector));
        let bytes = batch * lines * depth * element.size();
        // Short dot products spend their time on the final sums, so a small matrix that a loop keeps is turned once.
        let kept = self.graph.depth(matrix.view.source) < self.graph.depth(vector) && matrix.view.shift.is_none();
        let turn = kept && bytes < SHARED_BYTES && depth <= 2 * lines && matrix.matrices().lines.stride() != Some(1);
        if turn || !MatVec::accepts(&matrix.matrices()) {
            let [batch_axes, line_axes, depth_axes] = matrix.groups();
            let turned = self.graph.view(&matrix.view.with_axes([batch_axes, depth_axes, line_axes].concat()));
            let copy = Strided::dense(self.graph.whole(turned), &[batch, depth, lines]);
            matrix = Factor { view: copy.picked([0, 2, 1]), batch_rank: 1, depth_rank: 1 };
        }
        // Threads share a matrix by consecutive memory: here that is parts of the depth, whose results are summed.
        let (mut matrices, mut parts) = (matrix.matrices(), 1);
        if !matrices.depth.is_dense() {
            while batch * parts < 8
                && bytes / parts >= SHARED_BYTES * parts
                && depth.is_multiple_of(2 * parts)
                && depth >= 32 * parts
            {
                parts *= 2;
            }
            let (across, within) = grouped(matrices.depth.inner(), parts);
            matrices.batch = Layout::new(matrices.batch.axes().iter().copied().chain([across]));
            matrices.depth = Layout::new([within]);
        }
        let matrix = self.graph.view(&matrix.view);
        let sums = self.graph.special(Special::MatVec(matrices), &[matrix, vector], element, batch * parts * lines);
        if parts == 1 {
            return sums;
        }
        let sums = Strided::dense(sums, &[batch, parts, lines]);
        let parts: Vec<_> = (0..parts).map(|at| self.graph.view(&sums.clone().sliced(1, at, 1, 1))).collect();
        parts[1..].iter().fold(parts[0], |sum, &part| self.graph.apply(Add, &[sum, part]))
    }
}
