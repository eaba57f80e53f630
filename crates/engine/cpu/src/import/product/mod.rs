//! `dot_general` and `convolution`, both as products of batches of strided matrices.
//!
//! An operand is copied into the form that a kernel likes best only if the copy is about as large as the operand.

mod convolution;
mod pieces;
mod vector;

use tandem_ir::ElementType::{self, *};
use tandem_ir::op::{Binary, Dot};
use tandem_ir::{Op, OpId, OpKind, ValueId};
use tandem_kernels::elementwise::Primitive::{self, Add, Subtract};
use tandem_kernels::product::{Left, Matrices, PANEL_ROWS, Pack, Right, Sides, panel_columns};
use tandem_kernels::{Axis, Layout};

use super::{Importer, LARGEST_COUNT, others};
use crate::graph::{NodeId, Special, Strided};

/// A product with no more multiplications than this is elementwise work and a sum, which fuse and can become native.
const TINY: usize = 64;
/// Panels of this size are packed however little of them is the operand.
const SMALL_PANELS_BYTES: usize = 64 << 10;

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

    fn count(&self) -> usize {
        self.sizes().iter().product()
    }

    /// A bound on the number of different elements.
    fn held(&self) -> usize {
        let span: usize = self.view.axes.iter().map(|axis| (axis.size - 1) * axis.stride.unsigned_abs()).sum();
        self.count().min(span + 1)
    }

    /// Whether a copy would repeat elements, as one of a convolution's windows does.
    fn overlaps(&self) -> bool {
        self.count() > self.held() + self.held() / 2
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
            let straight = [result, times(a.1, b.1)?];
            let crossed = [times(a.0, b.1)?, times(a.1, b.0)?];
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
        let batch = dot.lhs_batching_dimensions.len();
        let split = self.dims(op.operands[0]).len().checked_sub(dot.lhs_contracting_dimensions.len())?;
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

    /// As `[batch, left lines, right lines]`.
    fn product(&mut self, left: Factor, right: Factor) -> Option<NodeId> {
        let [batch, rows, depth] = left.sizes();
        let [_, columns, _] = right.sizes();
        let element = self.graph.element(left.view.source);
        let multiplications = (rows * columns).checked_mul(depth).filter(|&each| each < usize::MAX / 64 / batch)?;
        if let Some(product) = self.tiny_products([&left.view, &right.view], [left.groups(), right.groups()]) {
            return Some(product);
        }
        if !element.is_float() || multiplications <= TINY || depth == 1 || rows * columns == 1 {
            return self.sum_of_products(&left, &right);
        }
        if columns == 1 {
            return self.times_vector(left, right);
        }
        if rows == 1 {
            return self.times_vector(right, left);
        }
        let count = batch * rows * columns;
        let (left_form, left_node) = self.left_side(&left);
        let (right_form, right_node) = self.right_side(&right, left.held() + right.held() + count);
        let special = Special::MatMul(Sides { left: left_form, right: right_form }, [batch, rows, columns, depth]);
        Some(self.graph.special(special, &[left_node, right_node], element, count))
    }

    /// The kernel reads the left side one element at a time, so packing helps only where the depth is spread out.
    fn left_side(&mut self, factor: &Factor) -> (Left, NodeId) {
        let matrices = factor.matrices();
        let x = self.graph.view(&factor.view);
        let pack = Pack { matrices: matrices.clone(), width: PANEL_ROWS, size: self.graph.element(x).size() };
        match (matrices.depth.is_dense(), matrices.lines.stride()) {
            (true, Some(stride)) => (Left::Rows { batch: matrices.batch, stride }, x),
            (false, _) if pack.count() <= 2 * factor.held() => (Left::Packed, self.packed(pack, x)),
            _ => (Left::Strided(matrices), x),
        }
    }

    /// A few columns are padded to a whole panel, which may outweigh the elements of all operands and the result.
    fn right_side(&mut self, factor: &Factor, all_elements: usize) -> (Right, NodeId) {
        let x = self.graph.view(&factor.view);
        let size = self.graph.element(x).size();
        let pack = Pack { matrices: factor.matrices(), width: panel_columns(size, self.graph.isa), size };
        if pack.count() <= (2 * all_elements).max(SMALL_PANELS_BYTES / size) {
            (Right::Packed, self.packed(pack, x))
        } else {
            (Right::Strided(pack.matrices), x)
        }
    }

    fn packed(&mut self, pack: Pack, x: NodeId) -> NodeId {
        let count = pack.count();
        self.graph.special(Special::Pack(pack), &[x], self.graph.element(x), count)
    }

    fn sum_of_products(&mut self, left: &Factor, right: &Factor) -> Option<NodeId> {
        let [batch, rows, depth] = left.sizes();
        let [_, columns, _] = right.sizes();
        let [a_batch, a_lines, a_depth] = left.groups();
        let [b_batch, b_lines, b_depth] = right.groups();
        let repeat = |size| [Axis { size, stride: 0 }];
        let a = self.graph.view(&left.view.with_axes([a_batch, a_lines, a_depth, &repeat(columns)].concat()));
        let b = self.graph.view(&right.view.with_axes([b_batch, &repeat(rows), b_depth, b_lines].concat()));
        let products = self.binary(Binary::Multiply, a, b)?;
        let element = self.graph.element(a);
        let zero = self.graph.scalar(element.real(), 0);
        let shape = [batch * rows, depth, columns];
        if !element.is_complex() {
            return Some(self.graph.reduce(Add, products, zero, shape));
        }
        let parts = <[_; 2]>::from(self.parts(products)).map(|part| self.graph.reduce(Add, part, zero, shape));
        Some(self.graph.apply(Primitive::Complex, &parts))
    }
}
