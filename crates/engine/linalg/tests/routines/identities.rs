//! Factors multiply back to their matrix, at sizes that take the blocked paths and on matrices that stall iterations.

use std::f64::consts::TAU;

use num_complex::Complex64;
use tandem_linalg::{Alone, Routine, Transform, Triangle};
use tandem_tensor::ElementType::{self, C128, F64, I32};
use tandem_tensor::Tensor;

use crate::dense::{numbers, tensor};

/// Row-major.
#[derive(Clone)]
struct Dense {
    columns: usize,
    values: Vec<Complex64>,
}

impl Dense {
    fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> Complex64) -> Self {
        Self { columns, values: (0..rows * columns).map(|at| entry(at / columns, at % columns)).collect() }
    }

    fn of(tensor: &Tensor) -> Self {
        Self { columns: *tensor.shape().last().unwrap(), values: numbers(tensor) }
    }

    fn diagonal(values: &[Complex64]) -> Self {
        Self::new(values.len(), values.len(), |row, column| if row == column { values[row] } else { Complex64::ZERO })
    }

    fn scrambled(element: ElementType, rows: usize, columns: usize) -> Self {
        let noise = |at: usize| ((at * at + 1) as f64).sin();
        let imaginary = f64::from(element.is_complex());
        Self::new(rows, columns, |row, column| {
            Complex64::new(noise(row * 131 + column), imaginary * noise(column * 97 + row))
        })
    }

    fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    fn at(&self, row: usize, column: usize) -> Complex64 {
        self.values[row * self.columns + column]
    }

    fn tensor(&self, element: ElementType) -> Tensor {
        let parts = self.values.iter().flat_map(|z| [z.re, z.im].into_iter().take(element.size() / 8));
        tensor(element, &[self.rows(), self.columns], parts)
    }

    fn times(&self, other: &Self) -> Self {
        Self::new(self.rows(), other.columns, |row, column| {
            (0..self.columns).map(|at| self.at(row, at) * other.at(at, column)).sum()
        })
    }

    fn adjoint(&self) -> Self {
        Self::new(self.columns, self.rows(), |row, column| self.at(column, row).conj())
    }

    /// The first rows, with zeros more than `below` under the diagonal.
    fn upper(&self, rows: usize, below: usize) -> Self {
        Self::new(
            rows,
            self.columns,
            |row, column| if row <= column + below { self.at(row, column) } else { Complex64::ZERO },
        )
    }

    #[track_caller]
    fn assert_near(&self, other: &Self) {
        let scale = other.values.iter().fold(1.0, |scale: f64, value| scale.max(value.norm()));
        assert_eq!(self.values.len(), other.values.len());
        self.values
            .iter()
            .zip(&other.values)
            .for_each(|(a, b)| assert!((a - b).norm() <= 1e-11 * scale, "{a} is not {b}"));
    }
}

/// Every option is `letter`.
fn call(target: &str, letter: u8, operands: &[Tensor], types: &[(ElementType, &[usize])]) -> Vec<Tensor> {
    let types: Vec<_> = types.iter().map(|&(element, shape)| (element, shape.into())).collect();
    let routine = Routine::of_call(target, &|_| Some(letter.into())).unwrap();
    tandem_linalg::call(routine, operands.to_vec(), &types, &mut Alone).unwrap()
}

/// For a routine whose one result is like its last operand.
fn in_place(routine: Routine, operands: Vec<Tensor>) -> Tensor {
    let last = &operands[operands.len() - 1];
    let types = [(last.element(), last.shape().into())];
    tandem_linalg::call(routine, operands, &types, &mut Alone).unwrap().remove(0)
}

#[test]
fn lu_and_qr_multiply_back() {
    for (element, rows, columns) in [(F64, 45, 41), (C128, 35, 44), (F64, 135, 131)] {
        let (a, steps) = (Dense::scrambled(element, rows, columns), rows.min(columns));
        let (input, whole) = ([a.tensor(element)], (element, &[rows, columns][..]));
        let lu = call("LuDecomposition", 0, &input, &[whole, (I32, &[steps]), (I32, &[rows])]);
        let factors = Dense::of(&lu[0]);
        let l = Dense::new(rows, steps, |row, column| {
            if row > column { factors.at(row, column) } else { f64::from(row == column).into() }
        });
        l.times(&factors.upper(steps, 0))
            .assert_near(&Dense::new(rows, columns, |row, column| a.at(lu[2].integer(row) as usize, column)));

        let qr = call("Qr", 0, &input, &[whole, (element, &[steps])]);
        let factors = Dense::of(&qr[0]);
        let operands = [Dense::new(rows, steps, |row, column| factors.at(row, column)).tensor(element), qr[1].clone()];
        let q = call("ProductOfElementaryHouseholderReflectors", 0, &operands, &[(element, &[rows, steps])]);
        Dense::of(&q[0]).times(&factors.upper(steps, 0)).assert_near(&a);
    }
}

#[test]
fn cholesky_and_triangular_solve_undo_products() {
    for element in [F64, C128] {
        let x = Dense::scrambled(element, 37, 50);
        let a = x.times(&x.adjoint());
        let u = in_place(Routine::Cholesky { lower: false }, vec![a.tensor(element)]);
        Dense::of(&u).adjoint().times(&Dense::of(&u)).assert_near(&a);
        let form = Triangle { left_side: true, lower: false, unit_diagonal: false, transpose: true, conjugate: true };
        Dense::of(&in_place(Routine::Trsm(form), vec![u.clone(), a.tensor(element)])).assert_near(&Dense::of(&u));
    }
    let indefinite = in_place(Routine::Cholesky { lower: true }, vec![Tensor::new(&[2, 2], &[1f32, 2.0, 2.0, 1.0])]);
    assert!(indefinite.values::<f32>().iter().all(|value| value.is_nan()));
}

/// A dense matrix, a cycle, a Jordan block, one of rank 1, zeros, and one whose squares overflow.
fn hard_matrices(element: ElementType) -> Vec<Dense> {
    let pattern =
        |holds: fn(usize, usize) -> bool| Dense::new(6, 6, |row, column| f64::from(holds(row, column)).into());
    let dense = Dense::scrambled(element, 20, 20);
    let huge = Dense::new(5, 5, |row, column| dense.at(row, column) * 1e200);
    let cycle = pattern(|row, column| row == (column + 1) % 6);
    let jordan = pattern(|row, column| row == column || row == column + 1);
    vec![dense, cycle, jordan, pattern(|_, _| true), pattern(|_, _| false), huge]
}

#[test]
fn spectral_decompositions_hold_on_hard_matrices() {
    for (element, a) in
        [F64, C128].into_iter().flat_map(|element| hard_matrices(element).into_iter().map(move |a| (element, a)))
    {
        let (size, input, info) = (a.columns, [a.tensor(element)], (I32, &[][..]));
        let (square, line, reals) = ((element, &[size, size][..]), (element, &[size][..]), (F64, &[size][..]));
        let lines = vec![line; if element == F64 { 2 } else { 1 }];

        let schur = call("lapack_dgees_ffi", b'V', &input, &[&[square, square], &lines[..], &[info, info]].concat());
        let (form, vectors) = (Dense::of(&schur[0]).upper(size, lines.len() - 1), Dense::of(&schur[1]));
        vectors.times(&form).times(&vectors.adjoint()).assert_near(&a);

        let vectors = (C128, square.1);
        let eig = call("lapack_dgeev_ffi", b'V', &input, &[&lines[..], &[vectors, vectors, info]].concat());
        let mut values = numbers(&eig[0]);
        values.iter_mut().enumerate().filter(|_| element == F64).for_each(|(at, value)| value.im = eig[1].number(at));
        let (values, left, right) =
            (Dense::diagonal(&values), Dense::of(&eig[lines.len()]).adjoint(), Dense::of(&eig[lines.len() + 1]));
        a.times(&right).assert_near(&right.times(&values));
        left.times(&a).assert_near(&values.times(&left));

        let svd = call("lapack_dgesdd_ffi", b'S', &input, &[square, reals, square, square, info]);
        Dense::of(&svd[2]).times(&Dense::diagonal(&numbers(&svd[1]))).times(&Dense::of(&svd[3])).assert_near(&a);

        let hermitian = Dense::new(size, size, |row, column| a.at(row, column) + a.at(column, row).conj());
        let eigh = call("Eigh", b'L', &[hermitian.tensor(element)], &[square, reals]);
        let vectors = Dense::of(&eigh[0]);
        vectors.times(&Dense::diagonal(&numbers(&eigh[1]))).times(&vectors.adjoint()).assert_near(&hermitian);
    }
}

#[test]
fn large_complex_matrices_are_reduced_and_divided() {
    let (a, size) = (Dense::scrambled(C128, 45, 50), 45);
    let (square, reals, info) = ((C128, &[size, size][..]), (F64, &[size][..]), (I32, &[][..]));
    let wide = (C128, &[size, 50][..]);
    let svd = call("lapack_zgesdd_ffi", b'S', &[a.tensor(C128)], &[wide, reals, square, wide, info]);
    let (u, values) = (Dense::of(&svd[2]), Dense::diagonal(&numbers(&svd[1])));
    u.times(&values).times(&Dense::of(&svd[3])).assert_near(&a);
    u.adjoint().times(&u).assert_near(&Dense::diagonal(&vec![Complex64::ONE; size]));

    let hermitian = a.times(&a.adjoint());
    let eigh = call("Eigh", b'U', &[hermitian.tensor(C128)], &[square, reals]);
    let vectors = Dense::of(&eigh[0]);
    vectors.times(&Dense::diagonal(&numbers(&eigh[1]))).times(&vectors.adjoint()).assert_near(&hermitian);
}

#[test]
fn an_unsorted_eigh_leaves_padding_in_place() {
    let padded = Tensor::new(&[3, 3], &[2.0, 1.0, 0.0, 1.0, 2.0, 0.0, 0.0, 0.0, 0.0]);
    let results = call("Eigh", 0, &[padded], &[(F64, &[3, 3]), (F64, &[3])]);
    Dense::of(&results[1]).assert_near(&Dense::of(&Tensor::new(&[3], &[1.0, 3.0, 0.0])));
    assert_eq!(results[0].values::<f64>()[6..], [0.0, 0.0, 1.0]);
}

#[test]
fn fourier_transforms_match_their_sums() {
    let x = Dense::scrambled(F64, 6, 7);
    let waves =
        |size: usize, kept: usize| Dense::new(size, kept, |a, b| Complex64::cis(-TAU * (a * b) as f64 / size as f64));
    for (element, forward, inverse, kept) in
        [(C128, Transform::Forward, Transform::Inverse, 7), (F64, Transform::Real, Transform::InverseReal, 4)]
    {
        let spectrum = tandem_linalg::fft(&x.tensor(element), forward, &[6, 7]).unwrap();
        Dense::of(&spectrum).assert_near(&waves(6, 6).times(&x).times(&waves(7, kept)));
        Dense::of(&tandem_linalg::fft(&spectrum, inverse, &[6, 7]).unwrap()).assert_near(&x);
    }
}

#[test]
fn operands_of_the_wrong_shape_are_refused() {
    let types = [(F64, [2, 3][..].into()), (I32, [][..].into())];
    let error =
        tandem_linalg::call(Routine::Potrf { lower: true }, vec![Tensor::zeros(F64, &[2, 3])], &types, &mut Alone)
            .unwrap_err();
    assert!(error.ends_with("2 by 3"), "{error}");
}
