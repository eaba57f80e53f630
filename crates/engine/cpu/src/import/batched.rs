//! Products and linear algebra on tiny real matrices, for the kernel that puts a member of the batch in each lane.

use tandem_eval::library_routine;
use tandem_ir::ElementType::{self, F32, F64, I32};
use tandem_ir::{OpId, ValueId};
use tandem_kernels::batched::{Batch, Members, Routine, SingularVectors};
use tandem_kernels::{Axis, Layout};
use tandem_linalg::{Routine as Library, Triangle, Vectors};

use super::{Importer, count};
use crate::graph::{NodeId, Special, Strided};

/// With so many members, most lanes are in use.
const MANY: usize = 8;
/// The most entries of a matrix in a product, in a factorisation of few members, and in one of many.
const PRODUCT_ENTRIES: usize = 16 * 16;
const ENTRIES_OF_FEW: usize = 12 * 12;
const ENTRIES_OF_MANY: usize = 32 * 32;
/// The most for Jacobi's rotations. It does not depend on the batch, so neither do the signs of the vectors.
const JACOBI_ENTRIES: usize = 8 * 8;

/// The axes of a view: those of its batch, of its rows and of its columns.
type Groups<'a> = [&'a [Axis]; 3];

/// Where a result of an op comes from.
#[derive(Clone, Copy)]
enum Source {
    /// This result of the kernel.
    Matrix(usize),
    Vector(usize),
    Pivots(usize),
    Info(usize),
    /// Zeros.
    Unused,
}

/// The kernel's routine for one of the library's, and the op's results.
fn counterpart(routine: Library) -> Option<(Routine, &'static [Source])> {
    use Source::*;
    Some(match routine {
        Library::Trsm(Triangle { left_side, lower, unit_diagonal, transpose, .. }) => {
            (Routine::Solve { left_side, lower: lower != transpose, unit_diagonal }, &[Matrix(0)])
        }
        Library::Potrf { lower } => (Routine::Cholesky { lower, clears: false }, &[Matrix(0), Info(1)]),
        Library::Cholesky { lower } => (Routine::Cholesky { lower, clears: true }, &[Matrix(0)]),
        Library::Getrf => (Routine::Lu, &[Matrix(0), Pivots(1), Info(2)]),
        Library::Geqrf => (Routine::Qr, &[Matrix(0), Vector(1)]),
        Library::Orgqr => (Routine::Reflectors, &[Matrix(0)]),
        Library::Syevd { lower } => (Routine::Eigh { lower }, &[Matrix(0), Vector(1), Info(2)]),
        Library::Gesdd(Vectors::None) => {
            (Routine::Svd(SingularVectors::None), &[Unused, Vector(0), Unused, Unused, Info(3)])
        }
        Library::Gesdd(vectors) => {
            let vectors = if vectors == Vectors::Full { SingularVectors::Full } else { SingularVectors::Thin };
            (Routine::Svd(vectors), &[Unused, Vector(0), Matrix(1), Matrix(2), Info(3)])
        }
        _ => return None,
    })
}

fn size_of_group(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

/// Where the members lie, if the kernel can read them there without reading much else.
fn in_place([batch, rows, columns]: Groups) -> Option<Members> {
    let stride = |axes: &[Axis]| Layout::new(axes.iter().copied()).stride();
    let strides = [usize::try_from(stride(rows)?).ok()?, usize::try_from(stride(columns)?).ok()?];
    let members = Members { shape: [rows, columns].map(size_of_group), strides, step: stride(batch)? };
    (members.span() <= 2 * members.shape[0] * members.shape[1]).then_some(members)
}

/// Whether a product of these batch, rows, columns and depth has many tiny members.
pub(super) fn are_tiny_products([members, rows, columns, depth]: [usize; 4]) -> bool {
    let is_tiny = [rows * depth, depth * columns, rows * columns].iter().all(|&entries| entries <= PRODUCT_ENTRIES);
    // Outer products and dot products are elementwise work and a sum, which fuse.
    members >= MANY && is_tiny && depth > 1 && rows * columns > 1
}

impl Importer<'_> {
    /// Such a product of floats, whose views' groups are the batch, the lines and the depth.
    pub(super) fn tiny_products(&mut self, views: [&Strided; 2], [left, right]: [Groups; 2]) -> NodeId {
        let [members, rows, _] = left.map(size_of_group);
        let columns = size_of_group(right[1]);
        let operands = [(views[0], left), (views[1], [right[0], right[2], right[1]])];
        self.batched(Routine::Product, &operands, members * rows * columns)
    }

    /// Whatever is not plainly right is left to the evaluator, which says what is wrong with it.
    pub(super) fn tiny_linear_algebra(&mut self, id: OpId) -> Option<Vec<NodeId>> {
        let op = &self.module[id];
        let library = library_routine(self.module, id)?;
        let (routine, sources) = counterpart(library)?;
        let element = self.ty(*op.operands.first()?).element;
        let (batch, _) = self.dims(op.operands[0]).split_last_chunk::<2>()?;
        let members = count(batch);
        let is_transposed = |at: usize| at == 0 && matches!(library, Library::Trsm(form) if form.transpose);

        let shape = |(at, &operand): (usize, &ValueId)| match *self.dims(operand).strip_prefix(batch)? {
            _ if self.ty(operand).element != element => None,
            [length] if at == 1 && routine == Routine::Reflectors => Some([length, 1]),
            [rows, columns] => Some([rows, columns]),
            _ => None,
        };
        let shapes: Vec<_> = op.operands.iter().enumerate().map(shape).collect::<Option<_>>()?;
        let results = routine.results(&shapes)?;
        let most = match routine {
            Routine::Eigh { .. } | Routine::Svd(_) => JACOBI_ENTRIES,
            _ if members >= MANY => ENTRIES_OF_MANY,
            _ => ENTRIES_OF_FEW,
        };
        let is_tiny = shapes.iter().chain(&results).all(|shape| shape[0].saturating_mul(shape[1]) <= most);
        let is_declared = |(&result, &source)| self.is_declared(result, source, element, batch, &results);
        let are_declared = op.results.len() == sources.len() && op.results.iter().zip(sources).all(is_declared);
        if !matches!(element, F32 | F64) || !is_tiny || !are_declared {
            return None;
        }

        let views: Vec<_> = op.operands.iter().map(|&operand| self.strided(operand)).collect();
        let mut operands = Vec::new();
        for (at, view) in views.iter().enumerate() {
            let (batch_axes, rest) = view.axes.split_at(batch.len());
            let (rows, columns) = rest.split_at(1);
            operands.push((
                view,
                if is_transposed(at) { [batch_axes, columns, rows] } else { [batch_axes, rows, columns] },
            ));
        }
        let start_of = |at: usize| members * results[..at].iter().map(|shape| count(shape)).sum::<usize>();
        let total = start_of(results.len());
        let all = self.batched(routine, &operands, total);
        let result = |(&value, &source): (&ValueId, &Source)| {
            let ty = self.ty(value);
            let (Source::Matrix(at) | Source::Vector(at) | Source::Pivots(at) | Source::Info(at)) = source else {
                let zero = self.graph.scalar(ty.element, 0);
                return Some(self.graph.splat(zero, ty.count));
            };
            let part = self.graph.view(&Strided::dense(all, &[total]).sliced(0, start_of(at), ty.count, 1));
            self.convert(part, ty.element)
        };
        op.results.iter().zip(sources).map(result).collect()
    }

    fn is_declared(
        &self,
        result: ValueId,
        source: Source,
        element: ElementType,
        batch: &[usize],
        shapes: &[[usize; 2]],
    ) -> bool {
        let Some(dims) = self.dims(result).strip_prefix(batch) else { return false };
        let declared = (self.ty(result).element, dims);
        match source {
            Source::Matrix(at) => declared == (element, &shapes[at][..]),
            Source::Vector(at) => declared == (element, &shapes[at][..1]),
            Source::Pivots(at) => declared == (I32, &shapes[at][..1]),
            Source::Info(_) => declared == (I32, &[][..]),
            Source::Unused => declared.0 == element,
        }
    }

    fn batched(&mut self, routine: Routine, operands: &[(&Strided, Groups)], result_count: usize) -> NodeId {
        let mut batch = Batch { routine, count: size_of_group(operands[0].1[0]), operands: Vec::new() };
        let mut nodes = Vec::new();
        for &(view, groups) in operands {
            let node = self.graph.view(&view.with_axes(groups.concat()));
            let [_, rows, columns] = groups.map(size_of_group);
            let dense = Members { shape: [rows, columns], strides: [columns, 1], step: (rows * columns) as isize };
            let (members, node) = match in_place(groups) {
                Some(members) => (members, node),
                None => (dense, self.graph.whole(node)),
            };
            batch.operands.push(members);
            nodes.push(node);
        }
        self.graph.special(Special::Batched(batch), &nodes, self.graph.element(nodes[0]), result_count)
    }
}
