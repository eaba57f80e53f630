//! The operands, settings and results of each custom call, as JAX emits it for a CPU or a TPU.
//!
//! The layouts on those calls only say how XLA stores a matrix for LAPACK, so they change nothing here.

use faer::linalg::svd::ComputeSvdVectors;
use num_complex::Complex64;
use tandem_tensor::{Counted, ElementType, Shape, Tensor};

use crate::batch::{self, Output};
use crate::matrix::{Field, Matrix};
use crate::{Result, Triangle, eig, householder, schur, solve, spectral, tridiagonal};

/// Looks up an integer in a call's configuration. LAPACK's options are character codes, and booleans are 0 or 1.
pub type Settings<'a> = dyn Fn(&str) -> Option<i64> + 'a;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Routine {
    Getrf,
    Potrf,
    Trsm,
    Geqrf,
    Geqp3,
    Orgqr,
    Ormqr,
    Gehrd,
    Sytrd,
    Gtsv,
    Syevd,
    Gesdd,
    Gees,
    Geev,
    PerturbedGtsv,
    /// Gives the permutation in place of `info`, and counts from 0.
    LuDecomposition,
    /// These two have no `info`, and fail with NaN.
    Eigh,
    Cholesky,
}

impl Routine {
    fn named(target: &str) -> Option<Self> {
        let lapack = || target.strip_prefix("lapack_")?.strip_prefix(['s', 'd', 'c', 'z'])?.strip_suffix("_ffi");
        Some(match (target, lapack().unwrap_or_default()) {
            (_, "getrf") => Self::Getrf,
            (_, "potrf") => Self::Potrf,
            (_, "trsm") => Self::Trsm,
            (_, "geqrf") | ("Qr", _) => Self::Geqrf,
            (_, "geqp3") => Self::Geqp3,
            (_, "orgqr" | "ungqr") | ("ProductOfElementaryHouseholderReflectors", _) => Self::Orgqr,
            (_, "ormqr" | "unmqr") => Self::Ormqr,
            (_, "gehrd") => Self::Gehrd,
            (_, "sytrd" | "hetrd") => Self::Sytrd,
            (_, "gtsv") => Self::Gtsv,
            (_, "syevd" | "heevd") => Self::Syevd,
            (_, "gesdd" | "gesvd") => Self::Gesdd,
            (_, "gees") => Self::Gees,
            (_, "geev") => Self::Geev,
            ("tridiagonal_solve_perturbed_ffi", _) => Self::PerturbedGtsv,
            ("LuDecomposition", _) => Self::LuDecomposition,
            ("Eigh", _) => Self::Eigh,
            _ => return None,
        })
    }

    fn operands(self) -> usize {
        match self {
            Self::Trsm | Self::Geqp3 | Self::Orgqr => 2,
            Self::Ormqr => 3,
            Self::Gtsv | Self::PerturbedGtsv => 4,
            _ => 1,
        }
    }

    fn takes_square(self) -> bool {
        use Routine as R;
        matches!(self, R::Potrf | R::Cholesky | R::Trsm | R::Gehrd | R::Sytrd | R::Syevd | R::Eigh | R::Gees | R::Geev)
    }
}

/// Whether [`call`] knows this custom call.
pub fn implements(target: &str) -> bool {
    Routine::named(target).is_some()
}

/// Runs a custom call whose results have these types.
pub fn call(
    target: &str,
    settings: &Settings,
    operands: &[Tensor],
    results: &[(ElementType, Shape)],
) -> Result<Vec<Tensor>> {
    run(Routine::named(target).ok_or(format!("@{target} is not known"))?, settings, operands, results)
}

/// StableHLO's `cholesky`. The other triangle is zero, and a matrix that is not positive definite gives NaN.
pub fn cholesky(a: &Tensor, lower: bool) -> Result<Tensor> {
    let settings = |_: &str| Some(if lower { b'L' } else { b'U' }.into());
    Ok(run(Routine::Cholesky, &settings, std::slice::from_ref(a), &[(a.element(), a.shape().into())])?.remove(0))
}

/// StableHLO's `triangular_solve`.
pub fn triangular_solve(a: &Tensor, b: &Tensor, form: Triangle) -> Result<Tensor> {
    let (operands, types) = ([a.clone(), b.clone()], [(b.element(), b.shape().into())]);
    let results = match a.element().is_complex() {
        true => batch::map::<Complex64>(&operands, &types, &|matrices| trsm(matrices, form)),
        false => batch::map::<f64>(&operands, &types, &|matrices| trsm(matrices, form)),
    };
    Ok(results?.remove(0))
}

fn run(
    routine: Routine,
    settings: &Settings,
    operands: &[Tensor],
    types: &[(ElementType, Shape)],
) -> Result<Vec<Tensor>> {
    if operands.len() != routine.operands() {
        return Err(format!("expected {} operands, found {}", routine.operands(), operands.len()));
    }
    let call = Call { routine, settings, element: operands[0].element() };
    match call.element.is_complex() {
        true => batch::map::<Complex64>(operands, types, &|matrices| call.compute(matrices)),
        false => batch::map::<f64>(operands, types, &|matrices| call.compute(matrices)),
    }
}

struct Call<'a> {
    routine: Routine,
    settings: &'a Settings<'a>,
    element: ElementType,
}

fn info(code: usize) -> Output {
    Output::All(code as f64)
}

/// `count` results of NaN, and an `info` that says so.
fn failure(count: usize) -> Vec<Output> {
    std::iter::repeat_with(|| Output::NAN).take(count).chain([info(1)]).collect()
}

fn require_fit<T>(fits: bool, matrices: &[Matrix<T>]) -> Result<()> {
    if fits {
        return Ok(());
    }
    let shapes: Vec<_> = matrices.iter().map(|a| format!("{} by {}", a.rows, a.columns)).collect();
    Err(format!("the operands do not have the shapes that this routine needs: {}", shapes.join(", ")))
}

fn trsm<T: Field>(mut x: Vec<Matrix<T>>, form: Triangle) -> Result<Vec<Output>> {
    let size = if form.left_side { x[1].rows } else { x[1].columns };
    require_fit((x[0].rows, x[0].columns) == (size, size), &x)?;
    let mut b = x.remove(1);
    solve::triangular(&mut x[0], &mut b, form);
    Ok(vec![Output::matrix(&b)])
}

/// One complex vector, or for a real matrix its two parts.
fn eigenvalues<T: Field>(values: &[Complex64]) -> Vec<Output> {
    let imaginary = (!T::IS_COMPLEX).then(|| Output::vector(&values.iter().map(|z| z.im).collect::<Vec<_>>()));
    std::iter::once(Output::vector(values)).chain(imaginary).collect()
}

impl Call<'_> {
    fn is(&self, name: &str, code: u8) -> bool {
        (self.settings)(name) == Some(code.into())
    }

    fn lower(&self) -> bool {
        !self.is("uplo", b'U')
    }

    fn compute<T: Field>(&self, mut x: Vec<Matrix<T>>) -> Result<Vec<Output>> {
        use Routine as R;
        let (rows, columns) = (x[0].rows, x[0].columns);
        require_fit(rows == columns || !self.routine.takes_square(), &x)?;
        Ok(match self.routine {
            R::Getrf | R::LuDecomposition => self.lu(&mut x[0]),
            R::Potrf => match solve::cholesky(&x[0], self.lower()) {
                Ok(factor) => {
                    let is_factor = |row: usize, column: usize| row == column || (row > column) == self.lower();
                    let entry = |row, column| if is_factor(row, column) { &factor } else { &x[0] }[(row, column)];
                    vec![Output::matrix(&Matrix::from_fn(rows, rows, entry)), info(0)]
                }
                Err(minor) => vec![Output::NAN, info(minor)],
            },
            R::Cholesky => {
                vec![solve::cholesky(&x[0], self.lower()).map_or(Output::NAN, |factor| Output::matrix(&factor))]
            }
            R::Trsm => {
                let (left_side, unit_diagonal) = (self.is("side", b'L'), self.is("diag", b'U'));
                let conjugate = self.is("trans_x", b'C');
                let transpose = conjugate || self.is("trans_x", b'T');
                trsm(x, Triangle { left_side, lower: self.lower(), unit_diagonal, transpose, conjugate })?
            }
            R::Geqrf => {
                let taus = householder::qr(&mut x[0]);
                vec![Output::matrix(&x[0]), Output::vector(&taus)]
            }
            R::Geqp3 => {
                require_fit(x[1].data.len() == columns, &x)?;
                let leading = Counted::collect(x[1].data.iter().map(|flag| !flag.is_zero()));
                let (taus, order) = householder::pivoted_qr(&mut x[0], &leading);
                vec![Output::matrix(&x[0]), Output::indices(&order, 1), Output::vector(&taus)]
            }
            R::Orgqr => {
                require_fit(x[1].data.len() <= rows.min(columns), &x)?;
                let mut q = Matrix::identity(rows, columns);
                householder::multiply(&x[0], &x[1].data, 0, &mut q, false);
                vec![Output::matrix(&q)]
            }
            R::Ormqr => {
                // On the right, `c q` is the adjoint of `q* c*`.
                let (left, adjoint) = (self.is("left", 1), self.is("transpose", 1));
                let mut c = if left { x[2].clone() } else { x[2].adjoint() };
                require_fit(x[1].data.len() <= rows.min(columns) && c.rows == rows, &x)?;
                householder::multiply(&x[0], &x[1].data, 0, &mut c, adjoint == left);
                vec![Output::matrix(&if left { c } else { c.adjoint() })]
            }
            R::Gehrd => {
                let bound = |name: &str, default: usize| (self.settings)(name).map_or(default, |at| at.max(0) as usize);
                let taus =
                    householder::hessenberg(&mut x[0], bound("low", 1).max(1) - 1..bound("high", rows).min(rows));
                vec![Output::matrix(&x[0]), Output::vector(&taus), info(0)]
            }
            R::Sytrd => {
                let [diagonal, neighbour, taus] =
                    tridiagonal::reduce(&mut x[0], self.lower()).map(|v| Output::vector(&v));
                vec![Output::matrix(&x[0]), diagonal, neighbour, taus, info(0)]
            }
            R::Gtsv | R::PerturbedGtsv => self.gtsv(x)?,
            R::Syevd | R::Eigh => {
                let eigh = if self.is("sort", 0) { spectral::unsorted_eigh } else { spectral::eigh };
                let mut outputs = match eigh(&x[0], self.lower()) {
                    Some((vectors, values)) => vec![Output::matrix(&vectors), Output::vector(&values), info(0)],
                    None => failure(2),
                };
                outputs.truncate(if self.routine == R::Eigh { 2 } else { 3 });
                outputs
            }
            R::Gesdd => self.svd(x.remove(0)),
            R::Gees => schur::schur(x.remove(0)).map_or(failure(4 + usize::from(!T::IS_COMPLEX)), |schur| {
                let matrices = [Output::matrix(&schur.form), Output::matrix(&schur.vectors)];
                matrices
                    .into_iter()
                    .chain(eigenvalues::<T>(&schur.eigenvalues()))
                    .chain([Output::UNUSED, info(0)])
                    .collect()
            }),
            R::Geev => match eig::eig(x.remove(0), self.is("compute_left", b'V'), self.is("compute_right", b'V')) {
                Some(eig) => {
                    let vectors =
                        [eig.left, eig.right].map(|side| side.as_ref().map_or(Output::UNUSED, Output::matrix));
                    eigenvalues::<T>(&eig.values).into_iter().chain(vectors).chain([info(0)]).collect()
                }
                None => failure(3 + usize::from(!T::IS_COMPLEX)),
            },
        })
    }

    fn lu<T: Field>(&self, a: &mut Matrix<T>) -> Vec<Output> {
        let pivots = solve::lu(a);
        if self.routine == Routine::Getrf {
            let singular = (0..pivots.len()).position(|at| a[(at, at)].is_zero());
            return vec![Output::matrix(a), Output::indices(&pivots, 1), info(singular.map_or(0, |at| at + 1))];
        }
        let mut permutation = Counted::collect(0..a.rows);
        pivots.iter().enumerate().for_each(|(row, &pivot)| permutation.swap(row, pivot));
        vec![Output::matrix(a), Output::indices(&pivots, 0), Output::indices(&permutation, 0)]
    }

    fn gtsv<T: Field>(&self, mut x: Vec<Matrix<T>>) -> Result<Vec<Output>> {
        require_fit(x[..3].iter().all(|diagonal| diagonal.data.len() == x[3].rows), &x)?;
        let mut b = x.remove(3);
        let diagonals = [0, 1, 2].map(|at| &x[at].data[..]);
        if self.routine == Routine::PerturbedGtsv {
            let epsilon = if self.element.real() == ElementType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
            tridiagonal::solve(diagonals, &mut b, Some(epsilon));
            return Ok(vec![Output::matrix(&b)]);
        }
        let singular = tridiagonal::solve(diagonals, &mut b, None);
        Ok(vec![Output::UNUSED, Output::UNUSED, Output::UNUSED, Output::matrix(&b), info(singular)])
    }

    fn svd<T: Field>(&self, a: Matrix<T>) -> Vec<Output> {
        let wanted = match () {
            _ if self.is("mode", b'A') => ComputeSvdVectors::Full,
            _ if self.is("mode", b'N') => ComputeSvdVectors::No,
            _ => ComputeSvdVectors::Thin,
        };
        let Some(svd) = spectral::svd(a, wanted) else { return failure(4) };
        let basis = |a: &Matrix<T>| if wanted == ComputeSvdVectors::No { Output::UNUSED } else { Output::matrix(a) };
        vec![Output::UNUSED, Output::vector(&svd.values), basis(&svd.u), basis(&svd.v.adjoint()), info(0)]
    }
}
