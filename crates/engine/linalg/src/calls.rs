//! The operands and results of each routine.

use faer::reborrow::ReborrowMut;
use num_complex::{Complex32, Complex64};
use tandem_tensor::{Counted, ElementType, Shape, Tensor};

use crate::batch::{self, Input, Kernel, Output, Work};
use crate::matrix::Matrix;
use crate::scalar::{Field, Scalar};
use crate::threads::Alone;
use crate::{
    Result, Routine, Threads, Triangle, Vectors, eig, householder, lu, schur, spectral, triangle, tridiagonal,
};

/// From this size, a few members are better taken one by one, each with all threads.
const LARGE: usize = 512;
const FEW_MEMBERS: usize = 8;

/// Computes results of these types. An operand that nobody else holds may become a result.
pub fn call(
    routine: Routine,
    mut operands: Vec<Tensor>,
    types: &[(ElementType, Shape)],
    threads: &mut dyn Threads,
) -> Result<Vec<Tensor>> {
    if operands.len() != routine.operands() {
        return Err(format!("expected {} operands, found {}", routine.operands(), operands.len()));
    }
    let shapes: Vec<&[usize]> = types.iter().map(|(_, shape)| &shape[..]).collect();
    let batch = Shape::from_slice(batch::batch_of(&operands, &shapes)?);
    let element = operands[0].element();
    let longest = |operand: &Tensor| operand.shape()[batch.len()..].iter().copied().max().unwrap_or(1);
    let size = operands.iter().map(longest).max().unwrap_or(1);
    let entries = operands.iter().map(Tensor::len).sum::<usize>() / batch.iter().product::<usize>().max(1);

    let is_in_place = matches!(routine, Routine::Potrf { .. } | Routine::Cholesky { .. } | Routine::Trsm(_));
    let mut results = Vec::from_iter(operands.pop_if(|_| is_in_place));
    if let Some(reused) = results.first()
        && types.first().is_none_or(|(declared, shape)| (*declared, &shape[..]) != (reused.element(), reused.shape()))
    {
        return Err(format!("expected a result of {} in shape {:?}", reused.element(), reused.shape()));
    }
    results.extend(types.iter().skip(results.len()).map(|(element, shape)| Tensor::zeros(*element, shape)));
    if results.iter().all(Tensor::is_empty) {
        return Ok(results);
    }
    if let Some(other) = results.iter().chain(&operands).find(|tensor| tensor.element() == ElementType::String) {
        return Err(batch::wrong_type(other.element()));
    }

    let kernel: &Kernel = match element {
        ElementType::F32 => &|x, out, threads| compute::<f32>(routine, x, out, threads),
        ElementType::F64 => &|x, out, threads| compute::<f64>(routine, x, out, threads),
        ElementType::C64 => &|x, out, threads| compute::<Complex32>(routine, x, out, threads),
        ElementType::C128 => &|x, out, threads| compute::<Complex64>(routine, x, out, threads),
        other => return Err(batch::wrong_type(other)),
    };
    let is_iterative = matches!(routine, Routine::Syevd { .. } | Routine::Eigh { .. } | Routine::Gesdd(_));
    let is_direct = is_in_place || matches!(routine, Routine::Getrf | Routine::Geqrf | Routine::Orgqr);
    let work = Work {
        kernel,
        member_nanoseconds: 500 + entries.saturating_mul(if is_direct { 2 } else { 50 }),
        is_one_by_one: (is_direct || is_iterative) && size >= LARGE && batch.iter().product::<usize>() < FEW_MEMBERS,
    };
    batch::map(&work, &batch, &operands, (&mut results, &shapes), threads)?;
    Ok(results)
}

fn require_fit(fits: bool, sizes: impl IntoIterator<Item = (usize, usize)>) -> Result<()> {
    if fits {
        return Ok(());
    }
    let shapes: Vec<_> = sizes.into_iter().map(|(rows, columns)| format!("{rows} by {columns}")).collect();
    Err(format!("the operands do not have the shapes that this routine needs: {}", shapes.join(", ")))
}

fn exactly<'o, 'a, const COUNT: usize>(outputs: &'o mut [Output<'a>]) -> Result<&'o mut [Output<'a>; COUNT]> {
    let found = outputs.len();
    outputs.try_into().map_err(|_| format!("expected {COUNT} results, found {found}"))
}

/// Results of NaN, and an `info` that says so.
fn fail(results: &mut [Output], info: &mut Output) -> Result<()> {
    results.iter_mut().try_for_each(Output::set_nan)?;
    info.set_info(1)
}

/// One member.
fn compute<T: Scalar>(routine: Routine, x: &[Input], out: &mut [Output], threads: &mut dyn Threads) -> Result<()> {
    use Routine as R;
    // A routine that works in place finds its last operand in its first result.
    let (rows, columns) = x.first().map_or_else(|| out[0].size(), Input::size);
    require_fit(rows == columns || !routine.takes_square(), [(rows, columns)])?;
    let steps = rows.min(columns);
    let sizes = || x.iter().map(Input::size);
    match routine {
        R::Potrf { lower } => {
            let [factor, info] = exactly(out)?;
            info.set_info(cholesky::<T>(factor, lower, false, threads)?)
        }
        R::Cholesky { lower } => cholesky::<T>(&mut exactly::<1>(out)?[0], lower, true, threads).map(drop),
        R::Trsm(form) => trsm::<T>(&x[0], &mut exactly::<1>(out)?[0], form, threads),
        R::Getrf | R::LuDecomposition => {
            let [factors, swaps, last] = exactly(out)?;
            let mut a = x[0].matrix::<T>(threads)?;
            let mut pivots = Counted::filled(steps, 0);
            lu::lu(a.view_mut(), &mut pivots, threads);
            factors.set_matrix(a.view(), threads)?;
            if routine == R::Getrf {
                swaps.set_indices(&pivots, 1)?;
                return last.set_info((0..steps).position(|at| a[(at, at)].is_zero()).map_or(0, |at| at + 1));
            }
            let mut permutation = Counted::collect(0..rows);
            pivots.iter().enumerate().for_each(|(row, &pivot)| permutation.swap(row, pivot));
            swaps.set_indices(&pivots, 0)?;
            last.set_indices(&permutation, 0)
        }
        R::Geqrf => {
            let [factors, scales] = exactly(out)?;
            let mut a = x[0].matrix::<T>(threads)?;
            let mut taus = Counted::filled(steps, T::zero());
            householder::qr(a.view_mut(), &mut taus, threads);
            factors.set_matrix(a.view(), threads)?;
            scales.set_vector(&taus)
        }
        R::Orgqr => {
            require_fit(x[1].count() <= steps, sizes())?;
            let (a, taus) = (x[0].matrix::<T>(threads)?, x[1].matrix::<T>(threads)?);
            let q = householder::basis(a.view(), &taus.data, threads);
            exactly::<1>(out)?[0].set_matrix(q.view(), threads)
        }
        R::Ormqr { left, adjoint } => {
            // On the right, `c q` is the adjoint of `q* c*`.
            let turned = |c: Matrix<T>| if left { c } else { c.adjoint() };
            let (a, taus) = (x[0].matrix::<T>(threads)?, x[1].matrix::<T>(threads)?);
            let mut c = turned(x[2].matrix(threads)?);
            require_fit(taus.data.len() <= steps && c.rows == rows, sizes())?;
            householder::multiply(a.view(), &taus.data, c.view_mut(), adjoint == left, threads);
            exactly::<1>(out)?[0].set_matrix(turned(c).view(), threads)
        }
        R::Syevd { lower } => {
            let [results @ .., info] = exactly::<3>(out)?;
            info.set_info(eigh::<T>(&x[0], results, lower, true, threads)?)
        }
        R::Eigh { lower, sorts } => eigh::<T>(&x[0], exactly(out)?, lower, sorts, threads).map(drop),
        R::Gesdd(vectors) => svd::<T>(&x[0], exactly(out)?, vectors, threads),
        R::Geqp3 => pivoted_qr::<T::Double>(x, exactly(out)?),
        R::Gehrd { start, end } => {
            let [reduced, scales, _info] = exactly(out)?;
            let mut a = x[0].matrix::<T::Double>(threads)?;
            scales.set_vector(&householder::hessenberg(&mut a, start..end.min(rows)))?;
            reduced.set_matrix(a.view(), threads)
        }
        R::Sytrd { lower } => {
            let [reduced, vectors @ .., _info] = exactly::<5>(out)?;
            let mut a = x[0].matrix::<T::Double>(threads)?;
            let found = tridiagonal::reduce(&mut a, lower);
            vectors.iter_mut().zip(found).try_for_each(|(output, vector)| output.set_vector(&vector))?;
            reduced.set_matrix(a.view(), threads)
        }
        R::Gtsv => {
            let [_, _, _, solution, info] = exactly(out)?;
            info.set_info(gtsv::<T::Double>(x, solution, None)?)
        }
        R::PerturbedGtsv => {
            let epsilon = if x[0].element.real() == ElementType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
            gtsv::<T::Double>(x, &mut exactly::<1>(out)?[0], Some(epsilon)).map(drop)
        }
        R::Gees => gees::<T::Double>(&x[0], out),
        R::Geev { left, right } => geev::<T::Double>(&x[0], out, left, right),
    }
}

/// In place. Gives `info`.
fn cholesky<T: Scalar>(output: &mut Output, lower: bool, clears: bool, threads: &mut dyn Threads) -> Result<usize> {
    let a = output.view_mut::<T>(output.size())?;
    // The transpose of an upper factor is the lower factor of the transpose.
    let mut a = if lower { a } else { a.transpose_mut() };
    if let Err(minor) = triangle::cholesky(a.rb_mut(), threads) {
        output.set_nan()?;
        return Ok(minor);
    }
    if clears {
        (0..a.nrows()).for_each(|row| a.rb_mut().get_mut(row, row + 1..).fill(T::zero()));
    }
    Ok(0)
}

/// In place.
fn trsm<T: Scalar>(a: &Input, b: &mut Output, form: Triangle, threads: &mut dyn Threads) -> Result<()> {
    let (rows, columns) = b.size();
    require_fit(a.size().0 == if form.left_side { rows } else { columns }, [a.size(), b.size()])?;
    triangle::solve::<T>(a.view()?, b.view_mut((rows, columns))?, form, threads);
    Ok(())
}

/// Gives `info`.
fn eigh<T: Scalar>(
    a: &Input,
    [vectors, values]: &mut [Output; 2],
    lower: bool,
    sorts: bool,
    threads: &mut dyn Threads,
) -> Result<usize> {
    let eigh = if sorts { spectral::eigh::<T> } else { spectral::unsorted_eigh::<T> };
    let Some(found) = eigh(a.matrix(threads)?, lower, threads) else {
        vectors.set_nan()?;
        return values.set_nan().map(|()| 1);
    };
    vectors.set_matrix(found.vectors.view(), threads)?;
    values.set_vector(&found.values).map(|()| 0)
}

fn svd<T: Scalar>(a: &Input, out: &mut [Output; 5], vectors: Vectors, threads: &mut dyn Threads) -> Result<()> {
    let [results @ .., info] = out;
    let Some(svd) = spectral::svd(a.matrix::<T>(threads)?, vectors, threads) else { return fail(results, info) };
    let [_, values, u, v_adjoint] = results;
    if vectors != Vectors::None {
        u.set_matrix(svd.u.view(), threads)?;
        v_adjoint.set_matrix(svd.v.adjoint().view(), threads)?;
    }
    values.set_vector(&svd.values)
}

fn pivoted_qr<D: Field>(x: &[Input], [factors, columns, scales]: &mut [Output; 3]) -> Result<()> {
    let mut a = x[0].matrix::<D>(&mut Alone)?;
    require_fit(x[1].count() == a.columns, x.iter().map(Input::size))?;
    let leading = Counted::collect(x[1].matrix::<D>(&mut Alone)?.data.iter().map(|flag| !flag.is_zero()));
    let (taus, order) = householder::pivoted_qr(&mut a, &leading);
    factors.set_matrix(a.view(), &mut Alone)?;
    columns.set_indices(&order, 1)?;
    scales.set_vector(&taus)
}

/// Gives `info`.
fn gtsv<D: Field>(x: &[Input], solution: &mut Output, epsilon: Option<f64>) -> Result<usize> {
    require_fit(x[..3].iter().all(|diagonal| diagonal.count() == x[3].size().0), x.iter().map(Input::size))?;
    let [lower, diagonal, upper, b] = [0, 1, 2, 3].map(|at| x[at].matrix::<D>(&mut Alone));
    let mut b = b?;
    let singular = tridiagonal::solve([&lower?.data, &diagonal?.data, &upper?.data], &mut b, epsilon);
    solution.set_matrix(b.view(), &mut Alone).map(|()| singular)
}

/// One complex vector, or for a real matrix its two parts.
fn set_eigenvalues(parts: &mut [Output], values: &[Complex64]) -> Result<()> {
    parts[0].set_vector(values)?;
    let imaginary = || values.iter().map(|value| value.im).collect::<Vec<_>>();
    parts.get_mut(1).map_or(Ok(()), |part| part.set_vector(&imaginary()))
}

/// The results before `info`, and that. There is one more of them if real eigenvalues come in two parts.
fn with_info<'o, 'a, D: Field, const COMPLEX: usize, const REAL: usize>(
    out: &'o mut [Output<'a>],
) -> Result<(&'o mut [Output<'a>], &'o mut Output<'a>)> {
    let out: &mut [Output] = if D::IS_COMPLEX { exactly::<COMPLEX>(out)? } else { exactly::<REAL>(out)? };
    let (info, results) = out.split_last_mut().expect("the results were counted");
    Ok((results, info))
}

fn gees<D: Field>(a: &Input, out: &mut [Output]) -> Result<()> {
    let (results, info) = with_info::<D, 5, 6>(out)?;
    let Some(schur) = schur::schur(a.matrix::<D>(&mut Alone)?) else { return fail(results, info) };
    let [form, vectors, values @ .., _selected] = results else { unreachable!("the results were counted") };
    form.set_matrix(schur.form.view(), &mut Alone)?;
    vectors.set_matrix(schur.vectors.view(), &mut Alone)?;
    set_eigenvalues(values, &schur.eigenvalues())
}

fn geev<D: Field>(a: &Input, out: &mut [Output], wants_left: bool, wants_right: bool) -> Result<()> {
    let (results, info) = with_info::<D, 4, 5>(out)?;
    let Some(eig) = eig::eig(a.matrix::<D>(&mut Alone)?, wants_left, wants_right) else { return fail(results, info) };
    let [values @ .., left, right] = results else { unreachable!("the results were counted") };
    for (output, vectors) in [(left, eig.left), (right, eig.right)] {
        vectors.map_or(Ok(()), |vectors| output.set_matrix(vectors.view(), &mut Alone))?;
    }
    set_eigenvalues(values, &eig.values)
}
