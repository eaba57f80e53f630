//! `dot_general` and `convolution`, both as products of batches of strided matrices.
//!
//! An operand is copied into the form that a kernel likes best only if a loop keeps it, and the copy is small.

mod convolution;
mod narrow;
mod pieces;
mod vector;

use tandem_ir::ElementType::{self, *};
use tandem_ir::op::{Binary, Dot};
use tandem_ir::{Op, OpId, OpKind, ValueId};
use tandem_kernels::elementwise::Primitive::{self, Add, Multiply, Subtract};
use tandem_kernels::product::{Arithmetic, Matrices, Pack, Product, can_widen};
use tandem_kernels::{Axis, Layout};

use self::narrow::{Operand, Reading};
use super::batched::are_tiny_products;
use super::{Importer, LARGEST_COUNT, others};
use crate::graph::{NodeId, Special, Strided};

/// A product with no more multiplications than this is elementwise work and a sum, which fuse and can become native.
const TINY: usize = 64;
/// Panels of this size are packed however little of them is the operand, and none above the second size are.
const SMALL_PANELS_BYTES: usize = 64 << 10;
const LARGEST_PANELS_BYTES: usize = 8 << 20;
/// Beside so many rows, packing the other side on every trip of a loop costs nothing.
const MANY_ROWS: usize = 256;

/// One side of a product. The view's axes are those of the batch, then of the lines, then of the depth.
#[derive(Clone)]
struct Factor {
    view: Strided,
    reading: Reading,
    batch_rank: usize,
    depth_rank: usize,
}

impl Factor {
    fn new(view: &Strided, reading: Reading, batch: &[Axis], lines: &[Axis], depth: &[Axis]) -> Self {
        let view = view.with_axes([batch, lines, depth].concat());
        Self { view, reading, batch_rank: batch.len(), depth_rank: depth.len() }
    }

    fn groups(&self) -> [&[Axis]; 3] {
        let (batch, rest) = self.view.axes.split_at(self.batch_rank);
        let (lines, depth) = rest.split_at(rest.len() - self.depth_rank);
        [batch, lines, depth]
    }

    fn matrices(&self) -> Matrices {
        let [batch, lines, depth] = self.groups().map(|axes| Layout::new(axes.iter().copied()));
        Matrices { element: self.reading.stored, batch, lines, depth }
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
    /// The operands multiplied by `product` as real numbers, in the result's type.
    fn in_sum_type(
        &mut self,
        op: &Op,
        product: &dyn Fn(&mut Self, Operand, Operand) -> Option<NodeId>,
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
            let (x, y) = (self.operand(x, real)?, self.operand(y, real)?);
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
        let factor = |importer: &mut Self, x: Operand, operand: ValueId, batch: &[usize], depth: &[usize]| {
            let view = importer.graph.strided(x.node, importer.dims(operand));
            let lines = others(view.axes.len(), &[batch, depth]);
            let [batch, lines, depth] = [batch, &lines, depth].map(|group| view.picked(group.iter().copied()).axes);
            Factor::new(&view, x.reading, &batch, &lines, &depth)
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
            let reading = Reading { stored: result.element, sum: result.element };
            let (left, right) = factors(self, Operand { node: a, reading }, Operand { node: b, reading });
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
        let sum = left.reading.sum;
        let multiplications = (rows * columns).checked_mul(depth).filter(|&each| each < usize::MAX / 64 / batch)?;
        if sum.is_float() && are_tiny_products([batch, rows, columns, depth]) {
            let (left, right) = (self.widened_factor(left)?, self.widened_factor(right)?);
            return Some(self.tiny_products([&left.view, &right.view], [left.groups(), right.groups()]));
        }
        if !can_widen(sum, sum) || multiplications <= TINY || depth == 1 || rows * columns == 1 {
            return self.sum_of_products(&left, &right);
        }
        if columns == 1 {
            return self.times_vector(left, right);
        }
        if rows == 1 {
            return self.times_vector(right, left);
        }
        // Packing a depth that lies in runs means turning it. As the left operand, it is read where it lies.
        let fills_vectors = rows.is_multiple_of(16) || rows >= 48;
        if fills_vectors && 2 * rows <= columns.min(depth) && right.matrices().depth.is_dense() {
            let turned = self.times_matrix(&right, &left)?;
            let view = self.graph.strided(turned, &[batch, columns, rows]).picked([0, 2, 1]);
            return Some(self.graph.view(&view));
        }
        self.times_matrix(&left, &right)
    }

    fn times_matrix(&mut self, left: &Factor, right: &Factor) -> Option<NodeId> {
        let [batch, rows, depth] = left.sizes();
        let [_, columns, _] = right.sizes();
        let (sum, isa) = (left.reading.sum, self.graph.isa);
        let arithmetic = Arithmetic::choose([left.reading.stored, right.reading.stored], sum, isa);
        let (a, mut b) = (self.graph.view(&left.view), self.graph.view(&right.view));

        let words = Pack::words(&right.matrices(), arithmetic, isa);
        let affordable =
            (2 * right.held() * right.reading.stored.size()).clamp(SMALL_PANELS_BYTES, LARGEST_PANELS_BYTES);
        let is_kept = self.graph.depth(b) < self.graph.depth(a);
        let widens = right.reading.stored != arithmetic.element();
        let is_packed = is_kept && !widens && rows < MANY_ROWS && words * sum.size() <= affordable;
        if is_packed {
            b = self.graph.special(Special::Pack(right.matrices(), arithmetic), &[b], sum, words);
        }
        let mut product = Product { left: left.matrices(), right: right.matrices(), arithmetic, is_packed };
        if arithmetic == Arithmetic::Bf16Pairs
            && let Some(wide) = self.before_rounding(b, a)
        {
            (b, product.right.element) = (wide, F32);
        }
        let sums = self.graph.special(Special::MatMul(product), &[a, b], sum, batch * rows * columns);
        if arithmetic != Arithmetic::I8Quads {
            return Some(sums);
        }

        // The kernel has added 128 to each element on the right.
        let values = self.in_full_width(&left.view, left.reading)?;
        let zero = self.graph.scalar(sum, 0);
        let totals = self.graph.reduce(Add, values, zero, [batch * rows, depth, 1]);
        let excess = self.graph.with_number(Multiply, totals, 128.0);
        let mut spread = self.graph.strided(excess, &[batch * rows, 1]);
        spread.axes[1].size = columns;
        let excess = self.graph.view(&spread);
        Some(self.graph.apply(Subtract, &[sums, excess]))
    }

    fn sum_of_products(&mut self, left: &Factor, right: &Factor) -> Option<NodeId> {
        let [batch, rows, depth] = left.sizes();
        let [_, columns, _] = right.sizes();
        let [a_batch, a_lines, a_depth] = left.groups();
        let [b_batch, b_lines, b_depth] = right.groups();
        let repeat = |size| [Axis { size, stride: 0 }];
        let a = left.view.with_axes([a_batch, a_lines, a_depth, &repeat(columns)].concat());
        let b = right.view.with_axes([b_batch, &repeat(rows), b_depth, b_lines].concat());
        let (a, b) = (self.in_full_width(&a, left.reading)?, self.in_full_width(&b, right.reading)?);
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
