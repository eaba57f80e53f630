//! The rules of ops that move elements, or slide a window over them.

use num_integer::gcd;
use tandem_ir::op::FactorRole::{self, NeedReplication, PassThrough, Permutation};
use tandem_ir::op::Window;

use super::Draft;

impl Draft<'_> {
    pub(super) fn broadcast(&mut self, dimensions: &[usize]) {
        let (operand, result) = (self.operand(0), self.result_index(0));
        for (to, &size) in self.result(0).iter().enumerate() {
            let from = dimensions.iter().position(|&target| target == to).filter(|&from| operand[from] == size);
            self.factor(size, PassThrough, from.map(|from| (0, from)).into_iter().chain([(result, to)]));
        }
    }

    pub(super) fn transpose(&mut self, permutation: &[usize]) {
        for (to, &from) in permutation.iter().enumerate() {
            self.factor(self.operand(0)[from], PassThrough, [(0, from), (1, to)]);
        }
    }

    /// The result has the operand's dimensions, of which those that change their size get this role.
    pub(super) fn resize(&mut self, role: FactorRole, is_blocked: bool) {
        for (dimension, (&before, &after)) in self.operand(0).iter().zip(self.result(0)).enumerate() {
            if before == after {
                self.across(dimension, before, PassThrough);
            } else {
                self.across(dimension, before, role).is_blocked = is_blocked;
            }
        }
    }

    /// Each device can write its part of a whole update into its own shard.
    pub(super) fn dynamic_update_slice(&mut self) {
        let result = self.result_index(0);
        for (dimension, (&size, &updated)) in self.operand(0).iter().zip(self.operand(1)).enumerate() {
            let update = (size == updated).then_some((1, dimension));
            self.factor(size, PassThrough, [(0, dimension), (result, dimension)].into_iter().chain(update));
        }
    }

    pub(super) fn reduce_window(&mut self, window: &Window) {
        for (dimension, &size) in self.result(0).iter().enumerate() {
            self.across(dimension, size, if is_pointwise(window, dimension) { PassThrough } else { Permutation });
        }
    }

    pub(super) fn select_and_scatter(&mut self, window: &Window) {
        for (dimension, &size) in self.result(0).iter().enumerate() {
            if is_pointwise(window, dimension) {
                self.across(dimension, size, PassThrough);
            } else {
                self.factor(size, Permutation, [(0, dimension), (self.result_index(0), dimension)]);
            }
        }
    }

    /// Reads both shapes from the major end. Wherever they have come equally far, what their next dimensions have in
    /// common is a factor of both: 8 × 4 to 2 × 16 is `(ij, k) -> (i, jk)`. Any other factor belongs to one alone.
    pub(super) fn reshape(&mut self) {
        let is_plain = |shape: &[usize]| shape.iter().all(|&size| size != 0 && size != tandem_ir::DYNAMIC);
        if !self.shapes.iter().all(|shape| is_plain(shape)) {
            return;
        }
        let [mut from, mut to] = [0, 1].map(|tensor| Reader::new(tensor, self.shapes[tensor]));
        while from.left > 1 || to.left > 1 {
            let common = gcd(from.left, to.left);
            if from.done == to.done && common > 1 {
                self.factor(common, PassThrough, [from.take(common), to.take(common)]);
            } else if from.done == to.done {
                for reader in [&mut from, &mut to] {
                    self.factor(reader.left, NeedReplication, [reader.take(reader.left)]);
                }
            } else {
                let (behind, goal) = if from.done < to.done { (&mut from, to.done) } else { (&mut to, from.done) };
                let size = behind.step_towards(goal, common);
                self.factor(size, NeedReplication, [behind.take(size)]);
            }
        }
    }
}

fn is_pointwise(window: &Window, dimension: usize) -> bool {
    (window.window_dimensions[dimension], window.window_strides[dimension], window.padding[dimension]) == (1, 1, (0, 0))
}

/// Takes factors off a shape, major first.
struct Reader<'m> {
    tensor: usize,
    shape: &'m [usize],
    dimension: usize,
    /// Of that dimension. It is 1 only at the end.
    left: usize,
    /// The product of all factors so far.
    done: usize,
}

impl<'m> Reader<'m> {
    fn new(tensor: usize, shape: &'m [usize]) -> Self {
        let mut reader = Self { tensor, shape, dimension: 0, left: shape.first().copied().unwrap_or(1), done: 1 };
        reader.skip_ones();
        reader
    }

    fn skip_ones(&mut self) {
        while self.left == 1 && self.dimension + 1 < self.shape.len() {
            self.dimension += 1;
            self.left = self.shape[self.dimension];
        }
    }

    /// Says which dimension the factor came from.
    fn take(&mut self, size: usize) -> (usize, usize) {
        let from = (self.tensor, self.dimension);
        self.left /= size;
        self.done *= size;
        self.skip_ones();
        from
    }

    /// The factor that brings it level with the other reader. Failing that, one that leaves their `common` factor.
    fn step_towards(&self, goal: usize, common: usize) -> usize {
        if goal.is_multiple_of(self.done) && self.left.is_multiple_of(goal / self.done) {
            goal / self.done
        } else if self.left > common {
            self.left / common
        } else {
            self.left
        }
    }
}
