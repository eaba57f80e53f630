//! The rules of products, convolutions and the ops of linear algebra.

use tandem_ir::op::FactorRole::{NeedReplication, PassThrough, Permutation, Reduction};
use tandem_ir::op::{Convolution, Dot, RaggedDot, Transposition, TriangularSolve};

use super::Draft;

const LHS: usize = 0;
const RHS: usize = 1;

impl Draft<'_> {
    pub(super) fn dot(&mut self, dot: &Dot) {
        self.product(dot, &[], 0);
    }

    /// The group sizes stay whole, and so do the groups.
    pub(super) fn ragged_dot(&mut self, ragged: &RaggedDot) {
        let dot = &ragged.dot;
        // If the ragged dimension is contracted, the result has a leading dimension for the groups.
        let is_contracted = ragged.lhs_ragged_dimensions.iter().any(|it| dot.lhs_contracting_dimensions.contains(it));
        self.product(dot, &ragged.rhs_group_dimensions, usize::from(is_contracted));
    }

    /// The result's dimensions begin at `next`.
    fn product(&mut self, dot: &Dot, rhs_groups: &[usize], mut next: usize) {
        let result = self.result_index(0);
        for (&lhs, &rhs) in dot.lhs_batching_dimensions.iter().zip(&dot.rhs_batching_dimensions) {
            self.factor(self.operand(LHS)[lhs], PassThrough, [(LHS, lhs), (RHS, rhs), (result, next)]);
            next += 1;
        }
        let lhs_bound = [&dot.lhs_batching_dimensions[..], &dot.lhs_contracting_dimensions].concat();
        let rhs_bound = [&dot.rhs_batching_dimensions[..], &dot.rhs_contracting_dimensions, rhs_groups].concat();
        for (side, bound) in [(LHS, lhs_bound), (RHS, rhs_bound)] {
            for (free, &size) in self.operand(side).iter().enumerate().filter(|(it, _)| !bound.contains(it)) {
                self.factor(size, PassThrough, [(side, free), (result, next)]);
                next += 1;
            }
        }
        for (&lhs, &rhs) in dot.lhs_contracting_dimensions.iter().zip(&dot.rhs_contracting_dimensions) {
            self.factor(self.operand(LHS)[lhs], Reduction, [(LHS, lhs), (RHS, rhs)]);
        }
    }

    pub(super) fn convolution(&mut self, op: &Convolution) {
        let (result, shape) = (self.result_index(0), self.result(0));
        let (batch, features) = ((LHS, op.input_batch_dimension), (LHS, op.input_feature_dimension));
        let outputs = [(RHS, op.kernel_output_feature_dimension), (result, op.output_feature_dimension)];

        if op.batch_group_count > 1 {
            self.factor(op.batch_group_count, PassThrough, outputs.into_iter().chain([batch]));
        }
        self.factor(shape[op.output_batch_dimension], PassThrough, [batch, (result, op.output_batch_dimension)]);
        for (at, &input) in op.input_spatial_dimensions.iter().enumerate() {
            self.spatial_dimension(input, op.kernel_spatial_dimensions[at], op.output_spatial_dimensions[at]);
        }
        if op.feature_group_count > 1 {
            self.factor(op.feature_group_count, PassThrough, outputs.into_iter().chain([features]));
        }
        let inputs = op.kernel_input_feature_dimension;
        self.factor(self.operand(RHS)[inputs], Reduction, [features, (RHS, inputs)]);
        let per_group = shape[op.output_feature_dimension] / (op.batch_group_count * op.feature_group_count);
        if per_group > 1 {
            self.factor(per_group, PassThrough, outputs);
        }
    }

    /// The input is cut either between windows or within them. Whichever is the larger is the major factor.
    fn spatial_dimension(&mut self, input: usize, kernel: usize, output: usize) {
        let between = (self.result(0)[output], Permutation, (self.result_index(0), output));
        let within = (self.operand(RHS)[kernel], Reduction, (RHS, kernel));
        let mut left = self.operand(LHS)[input];
        for (size, role, other) in if between.0 >= within.0 { [between, within] } else { [within, between] } {
            let size = size.min(left);
            if size > 1 {
                self.factor(size, role, [(LHS, input), other]);
                left /= size;
            }
        }
    }

    pub(super) fn fft(&mut self, transformed: usize) {
        for (dimension, &size) in self.operand(0).iter().enumerate() {
            let is_batch = dimension + transformed < self.operand(0).len();
            let is_resized = size != self.result(0)[dimension];
            self.across(dimension, size, if is_batch { PassThrough } else { NeedReplication }).is_blocked = is_resized;
        }
    }

    /// All tensors share the first operand's batch. These ones are also matrices of the same shape.
    pub(super) fn matrices(&mut self, alike: &[usize]) {
        let (shape, batch) = (self.operand(0), self.operand(0).len().saturating_sub(2));
        self.pointwise(batch);
        for (dimension, &size) in shape.iter().enumerate().skip(batch) {
            self.factor(size, NeedReplication, alike.iter().map(|&tensor| (tensor, dimension)));
        }
    }

    /// The eigenvalues go with the columns of the eigenvectors.
    pub(super) fn eigh(&mut self) {
        let (vectors, values) = (self.result_index(0), self.result_index(1));
        let [batch @ .., rows, columns] = self.operand(0) else { return };
        let (row, column) = (batch.len(), batch.len() + 1);
        self.pointwise(batch.len());
        self.factor(*rows, NeedReplication, [(0, row), (vectors, row)]);
        self.factor(*columns, NeedReplication, [(0, column), (vectors, column), (values, row)]);
    }

    /// As the product `a @ result = b`, or `result @ a = b`.
    pub(super) fn triangular_solve(&mut self, solve: &TriangularSolve) {
        let (a, b, result) = (0, 1, 2);
        let [batch @ .., _, size] = self.operand(a) else { return };
        let (row, column) = (batch.len(), batch.len() + 1);
        let (solved, free) = if solve.left_side { (row, column) } else { (column, row) };
        let is_transposed = solve.transpose_a != Transposition::None;
        let (outer, contracted) = if is_transposed { (free, solved) } else { (solved, free) };
        self.pointwise(batch.len());
        self.factor(*size, NeedReplication, [(a, outer), (b, solved)]);
        self.factor(self.operand(b)[free], NeedReplication, [(b, free), (result, free)]);
        self.factor(*size, NeedReplication, [(a, contracted), (result, solved)]);
    }

    /// Each tensor has either the operand's shape or one entry for each feature.
    pub(super) fn batch_norm(&mut self, feature: usize) {
        let shape = self.operand(0);
        let (whole, per_feature): (Vec<_>, Vec<_>) =
            (0..self.shapes.len()).partition(|&tensor| self.shapes[tensor].len() == shape.len());
        for (dimension, &size) in shape.iter().enumerate() {
            let vectors = per_feature.iter().filter(|_| dimension == feature).map(|&tensor| (tensor, 0));
            self.factor(size, PassThrough, whole.iter().map(|&tensor| (tensor, dimension)).chain(vectors));
        }
    }
}
