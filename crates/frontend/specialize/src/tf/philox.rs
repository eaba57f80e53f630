//! The distributions that TensorFlow's CPU kernels draw from the Philox generator, bit for bit.

use tandem_ir::{ElementType, Tensor};

/// Words set aside for each output of a distribution that rejects samples.
const RESERVED_WORDS: u128 = 256;

#[derive(Clone, Copy)]
pub(super) struct Philox {
    pub key: u64,
    pub counter: u128,
}

impl Philox {
    /// Scrambles a pair of seeds, so that users need not choose them well.
    pub fn seeded(first: u64, second: u64) -> Self {
        let mixer = Self { key: 0x0246_1e29_3ec8_f720, counter: u128::from(first) | u128::from(second) << 64 };
        let [a, b, c, d] = mixer.block().map(u64::from);
        Self { key: a | b << 32, counter: u128::from(c | d << 32) << 64 }
    }

    fn block(self) -> [u32; 4] {
        let [low, high] = tandem_eval::philox(self.key, self.counter);
        [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32]
    }

    fn skip(self, blocks: u128) -> Self {
        Self { counter: self.counter.wrapping_add(blocks), ..self }
    }

    /// An endless stream of words.
    pub fn words(self) -> Words {
        Words { source: self, block: [0; 4], used: 4 }
    }

    pub fn uniform(self, element: ElementType, dims: &[usize]) -> Tensor {
        let mut words = self.words();
        floats(element, dims, || match element {
            ElementType::F64 => words.double(),
            ElementType::F16 => f64::from(words.word() & 0x3ff) / 1024.0,
            ElementType::BF16 => f64::from(words.word() & 0x7f) / 128.0,
            _ => words.float().into(),
        })
    }

    pub fn normal(self, element: ElementType, dims: &[usize]) -> Tensor {
        let mut samples = self.normals(element);
        floats(element, dims, || samples.next().unwrap_or_default())
    }

    /// Each block's worth of outputs rejects samples in a stretch of the stream of its own.
    pub fn truncated_normal(self, element: ElementType, dims: &[usize]) -> Tensor {
        let group = if element == ElementType::F64 { 2 } else { 4 };
        let accepted = |index: u128| {
            let stretch = self.skip(index * group * RESERVED_WORDS / 4);
            stretch.normals(element).filter(|sample| sample.abs() < 2.0).take(group as usize)
        };
        let mut samples = (0..).flat_map(accepted);
        floats(element, dims, || samples.next().unwrap_or_default())
    }

    /// The Box-Muller transform, in single precision unless `element` is wider.
    fn normals(self, element: ElementType) -> impl Iterator<Item = f64> {
        const LEAST: f64 = 1e-7;
        let mut words = self.words();
        let pair = move || {
            if element == ElementType::F64 {
                let radius = (-2.0 * words.double().max(LEAST).ln()).sqrt();
                let (sin, cos) = (std::f64::consts::TAU * words.double()).sin_cos();
                return [sin * radius, cos * radius];
            }
            let radius = (-2.0 * words.float().max(LEAST as f32).ln()).sqrt();
            let (sin, cos) = ((std::f64::consts::TAU * f64::from(words.float())) as f32).sin_cos();
            [sin * radius, cos * radius].map(f64::from)
        };
        std::iter::repeat_with(pair).flatten()
    }

    /// Integers of 32 or 64 bits: `low` plus the remainder by `range` if there is one, or else any at all.
    pub fn integers(self, element: ElementType, dims: &[usize], low: u64, range: Option<u64>) -> Tensor {
        let (mut words, mut tensor, size) = (self.words(), Tensor::zeros(element, dims), element.size());
        for slot in tensor.bytes_mut().chunks_exact_mut(size) {
            let bits = u64::from(words.word()) | if size == 8 { u64::from(words.word()) << 32 } else { 0 };
            slot.copy_from_slice(&range.map_or(bits, |range| low.wrapping_add(bits % range)).to_le_bytes()[..size]);
        }
        tensor
    }
}

pub(super) struct Words {
    source: Philox,
    block: [u32; 4],
    used: usize,
}

impl Words {
    fn word(&mut self) -> u32 {
        if self.used == 4 {
            (self.block, self.source, self.used) = (self.source.block(), self.source.skip(1), 0);
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    /// In [0, 1).
    fn float(&mut self) -> f32 {
        f32::from_bits(1f32.to_bits() | self.word() & 0x7f_ffff) - 1.0
    }

    /// In [0, 1).
    pub fn double(&mut self) -> f64 {
        f64::from_bits(1f64.to_bits() | u64::from(self.word() & 0xf_ffff) << 32 | u64::from(self.word())) - 1.0
    }
}

fn floats(element: ElementType, dims: &[usize], mut next: impl FnMut() -> f64) -> Tensor {
    let (mut tensor, size) = (Tensor::zeros(element, dims), element.size());
    if element == ElementType::F32 {
        tensor.values_mut::<f32>().fill_with(|| next() as f32);
    } else if let Some(format) = element.float_format() {
        let slots = tensor.bytes_mut().chunks_exact_mut(size);
        slots.for_each(|slot| slot.copy_from_slice(&format.encode(next()).to_le_bytes()[..size]));
    }
    tensor
}
