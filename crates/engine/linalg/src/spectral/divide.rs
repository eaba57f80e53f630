//! Decomposes a real band by divide and conquer, after Cuppen, and Gu and Eisenstat.
//!
//! In the bases of its two halves, a band is a diagonal and one vector `z` that couples them, which `merge` solves. Each
//! half works in its own diagonal block of the bases. Values come in the order of the vectors, and are not sorted.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use tandem_tensor::Counted;

use super::merge::{Coupling, merge_eigenvalues, merge_singular_values};
use super::reduce::Band;
use super::small;
use crate::matrix::Matrix;
use crate::scalar::Scalar;
use crate::threads::{Alone, share};
use crate::{Threads, Vectors};

/// Pieces up to this size go to faer.
const LEAF: usize = 12;
/// Up to this size, each half goes to one thread. Larger halves take turns with all of them.
const SIDE_BY_SIDE: usize = 640;

/// Solves both halves.
fn both<H: Send>(
    halves: [H; 2],
    size: usize,
    threads: &mut dyn Threads,
    solve: impl Fn(H, &mut dyn Threads) -> Option<()> + Sync,
) -> Option<()> {
    if size > SIDE_BY_SIDE {
        return halves.into_iter().try_for_each(|half| solve(half, threads));
    }
    let has_failed = AtomicBool::new(false);
    share(threads, halves.into_iter(), 1000 * size.saturating_sub(4 * LEAF), |half| {
        has_failed.fetch_or(solve(half, &mut Alone).is_none(), Relaxed);
    });
    (!has_failed.into_inner()).then_some(())
}

/// Of a symmetric tridiagonal matrix.
pub(super) fn eigh<R: Scalar>(band: Band, threads: &mut dyn Threads) -> Option<(Counted<f64>, Matrix<R>)> {
    let Band { diagonal: mut values, beside } = band;
    let mut vectors = Matrix::filled(values.len(), values.len(), R::zero());
    eigh_of_piece(&mut values, &beside, vectors.view_mut(), threads)?;
    Some((values, vectors))
}

/// The values replace the diagonal.
fn eigh_of_piece<R: Scalar>(
    diagonal: &mut [f64],
    beside: &[f64],
    mut vectors: MatMut<'_, R>,
    threads: &mut dyn Threads,
) -> Option<()> {
    let size = diagonal.len();
    if size <= LEAF {
        let found = small::eigh(dense(diagonal, beside, size).adjoint())?;
        diagonal.copy_from_slice(&found.values);
        vectors.copy_from(found.vectors.converted::<R>().view());
        return Some(());
    }
    let split = size / 2;
    let link = beside[split - 1];
    diagonal[split - 1] -= link.abs();
    diagonal[split] -= link.abs();
    let (first, second) = diagonal.split_at_mut(split);
    let (top, _, _, bottom) = vectors.rb_mut().split_at_mut(split, split);
    let halves = [(first, &beside[..split - 1], top), (second, &beside[split..], bottom)];
    both(halves, size, threads, |(diagonal, beside, vectors), threads| {
        eigh_of_piece(diagonal, beside, vectors, threads)
    })?;

    let root = link.abs().sqrt();
    let z = coupling(&vectors, split, [root, root.copysign(link)]);
    merge_eigenvalues(Coupling { values: diagonal, z, split }, vectors, threads);
    Some(())
}

/// Of an upper bidiagonal matrix. The bases are `u` and `v`.
pub(super) fn svd<R: Scalar>(band: &Band, threads: &mut dyn Threads) -> Option<(Counted<f64>, [Matrix<R>; 2])> {
    let mut values = band.diagonal.clone();
    let [mut u, mut v] = [(); 2].map(|()| Matrix::filled(values.len(), values.len(), R::zero()));
    svd_of_piece(&mut values, &band.beside, [u.view_mut(), v.view_mut()], threads)?;
    Some((values, [u, v]))
}

/// The values replace the diagonal. A piece may have one more column than rows, and then the last of `v` is in its kernel.
fn svd_of_piece<R: Scalar>(
    diagonal: &mut [f64],
    beside: &[f64],
    [mut u, mut v]: [MatMut<'_, R>; 2],
    threads: &mut dyn Threads,
) -> Option<()> {
    let size = diagonal.len();
    if size <= LEAF {
        let found = small::svd(dense(diagonal, beside, v.ncols()), Vectors::Full)?;
        diagonal.copy_from_slice(&found.values);
        u.copy_from(found.u.converted::<R>().view());
        v.copy_from(found.v.converted::<R>().view());
        return Some(());
    }
    // The middle row belongs to neither half. It becomes `z`, over the kernel of the first half.
    let middle = size / 2;
    let split = middle + 1;
    let links = [std::mem::take(&mut diagonal[middle]), beside[middle]];
    u[(middle, middle)] = R::one();
    let (first, second) = diagonal.split_at_mut(split);
    let (u_top, _, _, u_bottom) = u.rb_mut().split_at_mut(split, split);
    let (v_top, _, _, v_bottom) = v.rb_mut().split_at_mut(split, split);
    let halves = [
        (&mut first[..middle], &beside[..middle], [u_top.get_mut(..middle, ..middle), v_top]),
        (second, &beside[split..], [u_bottom, v_bottom]),
    ];
    both(halves, size, threads, |(diagonal, beside, bases), threads| svd_of_piece(diagonal, beside, bases, threads))?;

    let z = coupling(&v, split, links);
    merge_singular_values(Coupling { values: diagonal, z, split }, [u, v], threads);
    Some(())
}

/// The diagonal, and the one above it.
fn dense(diagonal: &[f64], beside: &[f64], columns: usize) -> Matrix<f64> {
    let mut a = Matrix::filled(diagonal.len(), columns, 0.0);
    diagonal.iter().enumerate().for_each(|(at, &entry)| a[(at, at)] = entry);
    beside.iter().enumerate().for_each(|(at, &entry)| a[(at, at + 1)] = entry);
    a
}

/// The last row of the first block and the first row of the second, each times its weight.
fn coupling<R: Scalar>(basis: &MatMut<'_, R>, split: usize, weights: [f64; 2]) -> Counted<f64> {
    let entry = |column: usize| {
        let half = usize::from(column >= split);
        weights[half] * basis[(split - 1 + half, column)].widened().re
    };
    Counted::collect((0..basis.ncols()).map(entry))
}
