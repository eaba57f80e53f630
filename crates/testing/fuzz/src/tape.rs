//! The source of every random choice.

use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// More than a program uses.
const LENGTH: usize = 2048;

/// Past its end it gives zeros, which always choose the simplest thing.
pub struct Tape {
    bytes: Vec<u8>,
    at: usize,
}

impl Tape {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, at: 0 }
    }

    pub fn random(seed: u64) -> Self {
        let mut bytes = vec![0; LENGTH];
        Pcg64Mcg::seed_from_u64(seed).fill_bytes(&mut bytes);
        Self::new(bytes)
    }

    pub fn used(mut self) -> Vec<u8> {
        self.bytes.truncate(self.at);
        self.bytes
    }

    /// Grows with the next byte.
    pub fn below(&mut self, count: usize) -> usize {
        let byte = self.bytes.get(self.at).copied().unwrap_or(0);
        self.at += 1;
        usize::from(byte) * count / 256
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) + percent >= 100
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}
