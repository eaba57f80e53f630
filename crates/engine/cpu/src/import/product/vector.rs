//! Matrix times vector.

use tandem_ir::op::Binary;
use tandem_kernels::elementwise::Primitive::Add;
use tandem_kernels::product::{Lanewise, MatVec};
use tandem_kernels::{Axis, Layout};

use super::narrow::Reading;
use super::{Factor, grouped};
use crate::graph::{NodeId, Special, Strided};
use crate::import::Importer;

/// A matrix of this size is worth two threads when it meets a vector.
const SHARED_BYTES: usize = 128 << 10;
/// From this length, elementwise work on a row outweighs starting it.
const LONG_ROW: usize = 16;

/// How many consecutive elements a layout starts with.
fn run_length(layout: &Layout) -> usize {
    if layout.inner().stride == 1 { layout.inner().size } else { 1 }
}

impl Importer<'_> {
    /// As `[batch, lines]`.
    pub(super) fn times_vector(&mut self, mut matrix: Factor, vector: Factor) -> Option<NodeId> {
        let [batch, lines, depth] = matrix.sizes();
        let bytes = batch * lines * depth * matrix.reading.sum.size();
        let matrices = matrix.matrices();
        let vector_node = self.in_full_width(&vector.view, vector.reading)?;
        // Whether a loop has the same matrix on every trip, so that a copy is made only once.
        let is_kept =
            self.graph.depth(matrix.view.source) < self.graph.depth(vector_node) && matrix.view.shift.is_none();
        let is_accepted = MatVec::accepts(&matrices);
        let avoids_copy = matrix.overlaps() || (matrices.depth.is_dense() && !is_kept);
        if !is_accepted && bytes >= SHARED_BYTES && avoids_copy {
            return self.times_vector_in_place(&matrix, &vector);
        }
        // Short dot products spend their time on the final sums, so a small matrix that a loop keeps is turned once.
        let gains_by_turning = is_kept && bytes < SHARED_BYTES && depth <= 2 * lines && !matrices.lines.is_dense();
        if gains_by_turning || !is_accepted {
            let [batch_axes, line_axes, depth_axes] = matrix.groups();
            let turned = self.graph.view(&matrix.view.with_axes([batch_axes, depth_axes, line_axes].concat()));
            let copy = Strided::dense(self.graph.whole(turned), &[batch, depth, lines]);
            matrix = Factor { view: copy.picked([0, 2, 1]), batch_rank: 1, depth_rank: 1, ..matrix };
        }
        let vector = self.graph.consecutive(vector_node);
        Some(self.call_matvec(&matrix, vector))
    }

    fn call_matvec(&mut self, matrix: &Factor, vector: NodeId) -> NodeId {
        let [batch, lines, depth] = matrix.sizes();
        let element = self.graph.element(vector);
        let bytes = batch * lines * depth * element.size();
        let mut matrices = matrix.matrices();
        let mut parts = 1;
        // Threads share a matrix by consecutive memory: here that is parts of the depth, whose results are summed.
        // Those results would outweigh a matrix whose lines overlap.
        if !matrices.depth.is_dense() && !matrix.overlaps() {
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

    /// As `[lines, batch]`, for vectors that are `[depth, batch]`.
    fn call_lanewise(&mut self, matrix: &Factor, vectors: NodeId) -> NodeId {
        let [batch, lines, _] = matrix.sizes();
        let (matrices, sum) = (matrix.matrices(), matrix.reading.sum);
        let parts = Lanewise::parts(&matrices);
        let matrix = self.graph.view(&matrix.view);
        let sums = self.graph.special(Special::Lanewise(matrices), &[matrix, vectors], sum, parts * lines * batch);
        if parts == 1 {
            return sums;
        }
        let zero = self.graph.scalar(sum, 0);
        self.graph.reduce(Add, sums, zero, [1, parts, lines * batch])
    }

    /// Multiplies and sums in one fused pass, whose rows go the way that the matrix lies. This is for convolutions with
    /// one output in each group: a depthwise one has rows across the groups, and a blur has them across the image.
    fn times_vector_in_place(&mut self, matrix: &Factor, vector: &Factor) -> Option<NodeId> {
        let [batch, lines, depth] = matrix.sizes();
        let matrices = matrix.matrices();
        let [batch_axes, line_axes, depth_axes] = [&matrices.batch, &matrices.lines, &matrices.depth].map(Layout::axes);
        let repeated = |size| Axis { size, stride: 0 };

        if run_length(&matrices.batch) >= LONG_ROW.max(run_length(&matrices.depth)) {
            let [vector_batch, _, vector_depth] = vector.groups();
            let turned = vector.view.with_axes([vector_depth, vector_batch].concat());
            let turned = self.in_full_width(&turned, vector.reading)?;
            let turned = self.graph.consecutive(turned);
            let sums = if Lanewise::accepts(&matrices) {
                self.call_lanewise(matrix, turned)
            } else {
                let weights = self.graph.strided(turned, &[depth * batch]);
                let weights = weights.with_axes([repeated(lines), weights.axes[0]]);
                let values = matrix.view.with_axes([line_axes, depth_axes, batch_axes].concat());
                self.weighted_sums(&values, matrix.reading, &weights, [lines, depth, batch])?
            };
            let sums = self.graph.strided(sums, &[lines, batch]).picked([1, 0]);
            return Some(self.graph.view(&sums));
        }

        let row = matrices.lines.inner().size;
        // A long reduction to few rows is cut into parts, each of which would be as large as the whole result.
        let would_be_cut = batch * lines / row < 8 && depth >= 64;
        let is_across_lines = row >= LONG_ROW && run_length(&matrices.depth) < 4 * LONG_ROW && !would_be_cut;
        let (outer_axes, row_axes) = line_axes.split_at(line_axes.len() - usize::from(is_across_lines));
        let row = if is_across_lines { row } else { 1 };
        let weights = self.in_full_width(&vector.view, vector.reading)?;
        let weights = self.graph.consecutive(weights);
        let weights = self.graph.strided(weights, &[batch, depth]);
        let weights = weights.with_axes([weights.axes[0], repeated(lines / row), weights.axes[1], repeated(row)]);
        let values = matrix.view.with_axes([batch_axes, outer_axes, depth_axes, row_axes].concat());
        self.weighted_sums(&values, matrix.reading, &weights, [batch * lines / row, depth, row])
    }

    /// Sums the products along the middle of the shape.
    fn weighted_sums(
        &mut self,
        values: &Strided,
        reading: Reading,
        weights: &Strided,
        shape: [usize; 3],
    ) -> Option<NodeId> {
        let values = self.in_full_width(values, reading)?;
        let weights = self.graph.view(weights);
        let products = self.binary(Binary::Multiply, values, weights)?;
        let zero = self.graph.scalar(self.graph.element(values), 0);
        Some(self.graph.reduce(Add, products, zero, shape))
    }
}
