//! Random bits, in the same streams as XLA's, and `rng`.

use std::f64::consts::TAU;
use std::sync::atomic::{AtomicU64, Ordering};

use tandem_ir::op::{RngAlgorithm, RngDistribution};
use tandem_ir::{ElementType, Result, Tensor};

use super::elementwise::{bitcast_convert, convert};
use super::strided::{count, require_memory};
use crate::number::{Number, tensor_of};
use crate::require;

fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}

fn joined(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn three_fry(key: u64, counter: u64) -> u64 {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let ([k0, k1], [mut x, mut y]) = (halves(key), halves(counter));
    let keys = [k0, k1, k0 ^ k1 ^ 0x1bd1_1bda];
    (x, y) = (x.wrapping_add(k0), y.wrapping_add(k1));
    for round in 1..=5 {
        for rotation in ROTATIONS[(round - 1) % 2] {
            x = x.wrapping_add(y);
            y = y.rotate_left(rotation) ^ x;
        }
        x = x.wrapping_add(keys[round % 3]);
        y = y.wrapping_add(keys[(round + 1) % 3]).wrapping_add(round as u32);
    }
    joined(x, y)
}

/// One block of Philox 4x32-10: four 32-bit words, the first in the low half of the first result.
pub fn philox(key: u64, counter: u128) -> [u64; 2] {
    let ([mut k0, mut k1], mut x) = (halves(key), [0, 32, 64, 96].map(|shift| (counter >> shift) as u32));
    for _ in 0..10 {
        let [low0, high0] = halves(u64::from(x[0]) * 0xd251_1f53);
        let [low2, high2] = halves(u64::from(x[2]) * 0xcd9e_8d57);
        x = [high2 ^ x[1] ^ k0, low2, high0 ^ x[3] ^ k1, low0];
        (k0, k1) = (k0.wrapping_add(0x9e37_79b9), k1.wrapping_add(0xbb67_ae85));
    }
    [joined(x[0], x[1]), joined(x[2], x[3])]
}

/// Each word gives two neighbours along the first even dimension, or else along the longest.
fn three_fry_halves(state: &mut [u64], shape: &[usize]) -> Vec<u64> {
    let shape = if shape.is_empty() { &[1] } else { shape };
    let longest = shape.iter().position(|size| Some(size) == shape.iter().max());
    let axis = shape.iter().position(|size| size % 2 == 0).or(longest).unwrap_or(0);
    let (size, pairs, inner) = (shape[axis], shape[axis].div_ceil(2), count(&shape[axis + 1..]));
    let values = (0..count(shape)).map(|at| {
        let (outer, along) = (at / inner / size, at / inner % size);
        let word = (outer * pairs + along / 2) * inner + at % inner;
        u64::from(halves(three_fry(state[0], state[1].wrapping_add(word as u64)))[along % 2])
    });
    let values = values.collect();
    state[1] = state[1].wrapping_add((count(&shape[..axis]) * pairs * inner) as u64);
    values
}

/// With two words of state, the key is also the high half of the counter.
fn philox_values(state: &mut [u64], length: usize, is_wide: bool) -> Vec<u64> {
    let counter = u128::from(state[1]) | u128::from(*state.get(2).unwrap_or(&state[0])) << 64;
    let blocks = length.div_ceil(if is_wide { 2 } else { 4 }) as u128;
    let words = (0..blocks).flat_map(|block| philox(state[0], counter.wrapping_add(block)));
    let mut values: Vec<u64> = if is_wide { words.collect() } else { words.flat_map(halves).map(u64::from).collect() };
    values.truncate(length);
    let next = counter.wrapping_add(blocks);
    state[1..].iter_mut().zip([next, next >> 64]).for_each(|(word, next)| *word = next as u64);
    values
}

pub(crate) fn rng_bit_generator(
    initial: &Tensor,
    algorithm: RngAlgorithm,
    element: ElementType,
    shape: &[usize],
) -> Result<Vec<Tensor>> {
    let size = initial.bytes().len();
    require!([16, 24].contains(&size), "expected a state of two or three 64-bit words, found {size} bytes");
    require_memory(shape, size_of::<u64>())?;
    let (mut next, is_wide) = (initial.clone(), element.bits() == 64);
    let state = next.values_mut::<u64>();
    let values = match algorithm {
        RngAlgorithm::ThreeFry if is_wide => {
            let (first, length) = (state[1], count(shape) as u64);
            state[1] = first.wrapping_add(length);
            (0..length).map(|at| three_fry(state[0], first.wrapping_add(at))).collect()
        }
        RngAlgorithm::ThreeFry => three_fry_halves(state, shape),
        RngAlgorithm::Philox | RngAlgorithm::Default => philox_values(state, count(shape), is_wide),
    };
    let carrier = ElementType::ALL.iter().find(|other| other.is_integer() && other.bits() == element.bits());
    let bits = convert(&Tensor::new(shape, &values), *carrier.unwrap_or(&element))?;
    Ok(vec![next, bitcast_convert(&bits, element)?])
}

/// The op has no seed, so all its uses in a process draw from one stream that always starts at the same place.
pub(crate) fn rng(a: &Tensor, b: &Tensor, shape: &[usize], distribution: RngDistribution) -> Result<Tensor> {
    static DRAWN: AtomicU64 = AtomicU64::new(0);
    require_memory(shape, size_of::<Number>())?;
    let (element, length) = (a.element(), count(shape) as u64);
    let first = DRAWN.fetch_add(length, Ordering::Relaxed);
    let fraction = |word: u64| (word >> 11) as f64 / (1u64 << 53) as f64;
    let draw = |[word, other]: [u64; 2]| -> Number {
        if !element.is_float() {
            let span = (b.integer(0) - a.integer(0)).max(0) as u128;
            return ((a.integer(0) + ((u128::from(word) * span) >> 64) as i128) as u64).into();
        }
        let (a, b) = (a.number(0), b.number(0));
        if distribution == RngDistribution::Normal {
            return (a + b * (-2.0 * (-fraction(word)).ln_1p()).sqrt() * (TAU * fraction(other)).cos()).into();
        }
        // Rounding must not reach the end of the interval, which is open.
        let value = Number::from(a + (b - a) * fraction(word)).rounded(element);
        if value.float() < b { value } else { a.into() }
    };
    let numbers: Vec<Number> = (first..first + length).map(|at| draw(philox(0, at.into()))).collect();
    Ok(tensor_of(element, shape, &numbers))
}
