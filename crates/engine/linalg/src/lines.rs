//! Fourier transforms of consecutive lines in their own precision, by rustfft.

use std::f64::consts::PI;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};
use tandem_tensor::ElementType;

use crate::Transform;
use crate::scalar::{lanes, vectorised};

/// So many complex numbers are worked on together.
const GROUP: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineTransform {
    pub transform: Transform,
    /// Of the complex side.
    pub element: ElementType,
    /// Of the side that is not halved. It is not 0.
    pub length: usize,
}

pub trait LinePlan: Send + Sync {
    fn scratch_bytes(&self) -> usize;

    /// Transforms each line, times `scale`. All three slices are aligned for the elements.
    fn apply(&self, from: &[u8], to: &mut [u8], scratch: &mut [u8], scale: f64);
}

impl LineTransform {
    pub(crate) fn new_plan(self) -> Arc<dyn LinePlan> {
        if self.element == ElementType::C64 { self.new_plan_in::<f32>() } else { self.new_plan_in::<f64>() }
    }

    fn new_plan_in<T: FftNum + Pod>(self) -> Arc<dyn LinePlan> {
        let is_forward = matches!(self.transform, Transform::Forward | Transform::Real);
        let direction = if is_forward { FftDirection::Forward } else { FftDirection::Inverse };
        // A planner never lets go of what it has planned, so each plan has its own.
        let fft = |length| FftPlanner::<T>::new().plan_fft(length, direction);
        match self.transform {
            Transform::Forward | Transform::Inverse => Arc::new(Whole(fft(self.length))),
            _ if self.length % 2 == 1 => Arc::new(OddReal(fft(self.length))),
            _ => Arc::new(EvenReal::new(fft(self.length / 2))),
        }
    }
}

fn number<T: FftNum>(value: f64) -> T {
    T::from_f64(value).expect("a float converts to a float")
}

fn scale_by<T: FftNum>(values: &mut [T], scale: f64) {
    if scale != 1.0 {
        let scale: T = number(scale);
        vectorised(
            #[inline(always)]
            || values.iter_mut().for_each(|value| *value = *value * scale),
        );
    }
}

/// From complex numbers to complex numbers.
struct Whole<T>(Arc<dyn Fft<T>>);

impl<T: FftNum + Pod> LinePlan for Whole<T> {
    fn scratch_bytes(&self) -> usize {
        self.0.get_immutable_scratch_len() * size_of::<Complex<T>>()
    }

    fn apply(&self, from: &[u8], to: &mut [u8], scratch: &mut [u8], scale: f64) {
        self.0.process_immutable_with_scratch(cast_slice(from), cast_slice_mut(to), cast_slice_mut(scratch));
        scale_by::<T>(cast_slice_mut(to), scale);
    }
}

/// To or from real numbers, as complex ones.
struct OddReal<T>(Arc<dyn Fft<T>>);

impl<T: FftNum + Pod> LinePlan for OddReal<T> {
    fn scratch_bytes(&self) -> usize {
        (self.0.len() + self.0.get_inplace_scratch_len()) * size_of::<Complex<T>>()
    }

    fn apply(&self, from: &[u8], to: &mut [u8], scratch: &mut [u8], scale: f64) {
        let length = self.0.len();
        let kept = length / 2 + 1;
        let (line, scratch) = cast_slice_mut::<_, Complex<T>>(scratch).split_at_mut(length);
        if self.0.fft_direction() == FftDirection::Forward {
            let lines = cast_slice::<_, T>(from).chunks_exact(length).zip(cast_slice_mut(to).chunks_exact_mut(kept));
            for (reals, spectrum) in lines {
                line.iter_mut().zip(reals).for_each(|(slot, &real)| *slot = real.into());
                self.0.process_with_scratch(line, scratch);
                spectrum.copy_from_slice(&line[..kept]);
                spectrum[0].im = T::zero();
            }
        } else {
            let lines = cast_slice(from).chunks_exact(kept).zip(cast_slice_mut::<_, T>(to).chunks_exact_mut(length));
            for (spectrum, reals) in lines {
                line[..kept].copy_from_slice(spectrum);
                line[0].im = T::zero();
                line[kept..].iter_mut().zip(spectrum.iter().rev()).for_each(|(slot, value)| *slot = value.conj());
                self.0.process_with_scratch(line, scratch);
                reals.iter_mut().zip(&*line).for_each(|(real, value)| *real = value.re);
            }
        }
        scale_by::<T>(cast_slice_mut(to), scale);
    }
}

/// To or from real numbers, two of which pass for one complex number in a transform of half the length.
///
/// In that transform's spectrum `z`, those of the even and the odd numbers are `z[k] + conj z[-k]` and
/// `(z[k] - conj z[-k]) / i`, both halved. One more step of the FFT joins the two, and its inverse has the same form.
struct EvenReal<T> {
    half: Arc<dyn Fft<T>>,
    /// From `k = 1` on, the root of unity of that step, with the factor of `i`.
    twiddles: Vec<Complex<T>>,
}

impl<T: FftNum + Pod> EvenReal<T> {
    fn new(half: Arc<dyn Fft<T>>) -> Self {
        let length = half.len() as f64;
        let sign = if half.fft_direction() == FftDirection::Forward { -1.0 } else { 1.0 };
        let twiddle = |k: f64| {
            // Both come from angles of at most a quarter turn, so that they are symmetric and zeros are exact.
            let sine = (PI * k.min(length - k) / length).sin();
            let cosine = (PI * (length / 2.0 - k) / length).sin();
            Complex::new(number(-sine), number(sign * cosine))
        };
        Self { twiddles: (1..half.len()).map(|k| twiddle(k as f64)).collect(), half }
    }

    /// Both sides go from `k = 1` to just before half the length.
    #[inline(always)]
    fn join(&self, from: &[Complex<T>], to: &mut [Complex<T>], scale: T) {
        let count = self.twiddles.len();
        let (from, to) = (&from[..count], &mut to[..count]);
        if count < GROUP {
            return (0..count).for_each(|at| self.join_group::<2>(from, to, at, scale));
        }
        // The last group overlaps the one before it.
        for at in (0..count.div_ceil(GROUP)).map(|group| (group * GROUP).min(count - GROUP)) {
            self.join_group::<{ 2 * GROUP }>(from, to, at, scale);
        }
    }

    /// On real and imaginary parts in turn, which the Rust compiler makes one vector of.
    #[inline(always)]
    fn join_group<const PARTS: usize>(&self, from: &[Complex<T>], to: &mut [Complex<T>], at: usize, scale: T) {
        let parts = |values: &[Complex<T>], at: usize| -> [T; PARTS] {
            cast_slice(&values[at..][..PARTS / 2]).try_into().expect("a number has two parts")
        };
        let (own, twiddles) = (parts(from, at), parts(&self.twiddles, at));
        let backwards = parts(from, from.len() - at - PARTS / 2);
        let conjugate = |part: usize| if part % 2 == 1 { -T::one() } else { T::one() };
        let own: [T; PARTS] = lanes(|part| own[part] * scale);
        let mirrored: [T; PARTS] = lanes(|part| backwards[(PARTS - 1 - part) ^ 1] * (scale * conjugate(part)));
        let difference: [T; PARTS] = lanes(|part| own[part] - mirrored[part]);
        let straight: [T; PARTS] = lanes(|part| twiddles[part & !1] * difference[part]);
        let crossed: [T; PARTS] = lanes(|part| twiddles[part | 1] * difference[part ^ 1] * conjugate(part));
        let joined: [T; PARTS] = lanes(|part| own[part] + mirrored[part] + (straight[part] - crossed[part]));
        cast_slice_mut(&mut to[at..][..PARTS / 2]).copy_from_slice(&joined);
    }
}

impl<T: FftNum + Pod> LinePlan for EvenReal<T> {
    fn scratch_bytes(&self) -> usize {
        (self.half.len() + self.half.get_immutable_scratch_len()) * size_of::<Complex<T>>()
    }

    fn apply(&self, from: &[u8], to: &mut [u8], scratch: &mut [u8], scale: f64) {
        let half = self.half.len();
        let (from, to) = (cast_slice::<_, Complex<T>>(from), cast_slice_mut::<_, Complex<T>>(to));
        let (z, scratch) = cast_slice_mut::<_, Complex<T>>(scratch).split_at_mut(half);
        let [scale, half_scale] = [scale, scale / 2.0].map(number::<T>);
        if self.half.fft_direction() == FftDirection::Forward {
            for (pairs, spectrum) in from.chunks_exact(half).zip(to.chunks_exact_mut(half + 1)) {
                self.half.process_immutable_with_scratch(pairs, z, scratch);
                spectrum[0] = ((z[0].re + z[0].im) * scale).into();
                spectrum[half] = ((z[0].re - z[0].im) * scale).into();
                vectorised(
                    #[inline(always)]
                    || self.join(&z[1..], &mut spectrum[1..], half_scale),
                );
            }
        } else {
            for (spectrum, pairs) in from.chunks_exact(half + 1).zip(to.chunks_exact_mut(half)) {
                let (first, last) = (spectrum[0].re * scale, spectrum[half].re * scale);
                z[0] = Complex::new(first + last, first - last);
                vectorised(
                    #[inline(always)]
                    || self.join(&spectrum[1..], &mut z[1..], scale),
                );
                self.half.process_immutable_with_scratch(z, pairs, scratch);
            }
        }
    }
}
