//! The four types of number, and sums over slices of them.

use bytemuck::Pod;
use faer::traits::ComplexField;
use num_complex::{Complex, Complex64, ComplexFloat};
use num_traits::NumAssign;
use tandem_tensor::ElementType;

/// Long sums are made in this many parts, which the Rust compiler keeps in vectors.
const PARTS: usize = 16;

pub(crate) trait Scalar: ComplexField + ComplexFloat + NumAssign + Pod {
    /// The real type of the same precision, and the same kind in double precision.
    type Part: Scalar;
    type Double: Field;

    const TYPE: ElementType;
    const EPSILON: f64;
    const IS_COMPLEX: bool;
    /// Two to this power, and its inverse, are normal numbers.
    const SAFE_EXPONENT: i32;

    /// A real type takes the real part.
    fn of(value: Complex64) -> Self;
    fn widened(self) -> Complex64;

    #[inline(always)]
    fn real(value: f64) -> Self {
        Self::of(value.into())
    }
}

/// The two of double precision.
pub(crate) trait Field: Scalar + ComplexFloat<Real = f64> {}
impl Field for f64 {}
impl Field for Complex64 {}

macro_rules! precision {
    ($T:ty, $real:ident, $complex:ident, $exponent:literal) => {
        impl Scalar for $T {
            type Part = $T;
            type Double = f64;

            const TYPE: ElementType = ElementType::$real;
            const EPSILON: f64 = <$T>::EPSILON as f64;
            const IS_COMPLEX: bool = false;
            const SAFE_EXPONENT: i32 = $exponent;

            #[inline(always)]
            fn of(value: Complex64) -> Self {
                value.re as $T
            }

            #[inline(always)]
            fn widened(self) -> Complex64 {
                f64::from(self).into()
            }
        }

        impl Scalar for Complex<$T> {
            type Part = $T;
            type Double = Complex64;

            const TYPE: ElementType = ElementType::$complex;
            const EPSILON: f64 = <$T>::EPSILON as f64;
            const IS_COMPLEX: bool = true;
            const SAFE_EXPONENT: i32 = $exponent;

            #[inline(always)]
            fn of(value: Complex64) -> Self {
                Self::new(value.re as $T, value.im as $T)
            }

            #[inline(always)]
            fn widened(self) -> Complex64 {
                Complex64::new(self.re.into(), self.im.into())
            }
        }
    };
}
precision!(f32, F32, C64, 120);
precision!(f64, F64, C128, 1000);

/// Runs a job with the machine's wide vectors, if all of it is inlined. That changes no result.
#[inline(always)]
pub(crate) fn vectorised<R>(job: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(job)
}

/// Like [`std::array::from_fn`], but sure to be inlined. `N` is not 0.
#[inline(always)]
pub(crate) fn lanes<T: Copy, const N: usize>(lane: impl Fn(usize) -> T) -> [T; N] {
    let mut all = [lane(0); N];
    for (at, slot) in all.iter_mut().enumerate().skip(1) {
        *slot = lane(at);
    }
    all
}

/// The sum of a function of the pairs of two slices of one length.
#[inline(always)]
fn sum_of<T: Copy, S: Copy + NumAssign>(a: &[T], b: &[T], term: impl Fn(T, T) -> S) -> S {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<PARTS>(), b.as_chunks::<PARTS>());
    let mut sum = S::zero();
    if !a_chunks.is_empty() {
        let mut parts = [S::zero(); PARTS];
        for (a, b) in a_chunks.iter().zip(b_chunks) {
            for at in 0..PARTS {
                parts[at] += term(a[at], b[at]);
            }
        }
        // The barrier keeps the last additions from deciding how the loop is vectorised.
        sum = std::hint::black_box(parts).into_iter().fold(sum, |sum, part| sum + part);
    }
    a_rest.iter().zip(b_rest).fold(sum, |sum, (&a, &b)| sum + term(a, b))
}

/// Conjugates `a`.
#[inline(always)]
pub(crate) fn dot<T: Scalar>(a: &[T], b: &[T]) -> T {
    sum_of(a, b, |a, b| a.conj() * b)
}

/// `values -= other * factor`
#[inline(always)]
pub(crate) fn subtract_multiple<T: Scalar>(values: &mut [T], other: &[T], factor: T) {
    values.iter_mut().zip(other).for_each(|(value, &other)| *value -= other * factor);
}

/// Of the real and imaginary parts.
pub(crate) fn largest<T: Scalar>(values: &[T]) -> f64 {
    let larger = |a: f64, b: f64| if b > a { b } else { a };
    let with = |largest: f64, value: &T| larger(larger(largest, value.widened().re.abs()), value.widened().im.abs());
    let (chunks, rest) = values.as_chunks::<PARTS>();
    let parts = chunks.iter().fold([0.0; PARTS], |parts, chunk| lanes(|at| with(parts[at], &chunk[at])));
    rest.iter().fold(parts.into_iter().fold(0.0, larger), with)
}

/// The Euclidean length, free of overflow and underflow.
#[inline(always)]
pub(crate) fn norm<T: Scalar>(values: &[T]) -> f64 {
    let squares = sum_of(values, values, |value, _| value.widened().norm_sqr());
    if (1e-200..1e200).contains(&squares) {
        return squares.sqrt();
    }
    match largest(values) {
        0.0 => squares,
        unit => unit * values.iter().map(|value| (value.widened() / unit).norm_sqr()).sum::<f64>().sqrt(),
    }
}

/// The position of the first of the largest sizes.
#[inline(always)]
pub(crate) fn first_largest<S: PartialOrd>(mut sizes: impl Iterator<Item = S>) -> usize {
    let Some(mut largest) = sizes.next() else { return 0 };
    let mut position = 0;
    for (at, size) in (1..).zip(sizes) {
        if size > largest {
            std::hint::cold_path();
            (position, largest) = (at, size);
        }
    }
    position
}

/// `1 / value`, which stays finite where the square of a complex number's size would not.
pub(crate) fn inverse<T: Scalar>(value: T) -> T {
    T::of(if T::IS_COMPLEX { value.widened().finv() } else { value.widened().re.recip().into() })
}

/// Divides by a number whose inverse single precision may not hold.
#[inline(always)]
pub(crate) fn divide<T: Scalar>(values: &mut [T], divisor: T) {
    if T::IS_COMPLEX {
        let factor = divisor.widened().finv();
        values.iter_mut().for_each(|value| *value = T::of(value.widened() * factor));
    } else {
        values.iter_mut().for_each(|value| *value /= divisor);
    }
}
