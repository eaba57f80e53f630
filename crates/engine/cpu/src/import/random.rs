//! `rng_bit_generator` with Philox, which is also the default, as elementwise integer work.

use tandem_ir::ElementType::{U8, U16, U32, U64};
use tandem_ir::Op;
use tandem_ir::op::RngAlgorithm;
use tandem_kernels::elementwise::Primitive::*;

use super::Importer;
use crate::graph::{NodeId, Special};

const MULTIPLIERS: [u128; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u128; 2] = [0x9e37_79b9, 0xbb67_ae85];

impl Importer<'_> {
    /// The low half of a 64-bit word, then the high half.
    fn halves(&mut self, word: NodeId) -> [NodeId; 2] {
        [word, self.graph.with_bits(ShiftRightLogical, word, 32)].map(|half| self.graph.apply_as(Convert, &[half], U32))
    }

    /// A 128-bit sum.
    fn counter_plus(&mut self, [low, high]: [NodeId; 2], step: NodeId) -> Option<[NodeId; 2]> {
        let sum = self.graph.apply(Add, &[low, step]);
        let wrapped = self.graph.apply(Less, &[sum, low]);
        let carry = self.convert(wrapped, U64)?;
        Some([sum, self.graph.apply(Add, &[high, carry])])
    }

    fn philox(&mut self, key: NodeId, counter: [NodeId; 2]) -> [NodeId; 4] {
        let mut keys = self.halves(key);
        let [[a, b], [c, d]] = counter.map(|word| self.halves(word));
        let mut x = [a, b, c, d];
        for _ in 0..10 {
            let [first, second] = [0, 1].map(|at| {
                let wide = self.graph.apply_as(Convert, &[x[2 * at]], U64);
                let product = self.graph.with_bits(Multiply, wide, MULTIPLIERS[at]);
                self.halves(product)
            });
            let mut mix = |words: [NodeId; 3]| {
                let two = self.graph.apply(Xor, &words[..2]);
                self.graph.apply(Xor, &[two, words[2]])
            };
            x = [mix([second[1], x[1], keys[0]]), second[0], mix([first[1], x[3], keys[1]]), first[0]];
            keys = [0, 1].map(|at| self.graph.with_bits(Add, keys[at], KEY_STEPS[at]));
        }
        x
    }

    pub(super) fn random_bits(&mut self, op: &Op, algorithm: RngAlgorithm) -> Option<Vec<NodeId>> {
        let state_ty = self.ty(op.operands[0]);
        let ty = self.ty(op.results[1]);
        let carrier = [U8, U16, U32, U64].into_iter().find(|word| word.bits() == ty.element.bits())?;
        if algorithm == RngAlgorithm::ThreeFry || state_ty.element != U64 || !(2..=3).contains(&state_ty.count) {
            return None;
        }
        // With two words of state, the key is also the high half of the counter.
        let state = self.graph.strided(self.values[op.operands[0]], &[state_ty.count]);
        let [key, low, high] = [0, 1, 2 % state_ty.count].map(|at| self.graph.view(&state.clone().sliced(0, at, 1, 1)));
        let each = if carrier == U64 { 2 } else { 4 };
        let blocks = ty.count.div_ceil(each);
        let steps = self.graph.iota(U64, &[blocks], 0);
        let counters = self.counter_plus([low, high], steps)?;
        let words = self.philox(key, counters).map(|word| (word, 1));
        let mut bits = self.joined(&words, &[blocks, 4], 1)?;
        if carrier == U64 {
            bits = self.graph.special(Special::Reinterpret, &[bits], U64, 2 * blocks);
        }
        let used = self.graph.strided(bits, &[blocks * each]).sliced(0, 0, ty.count, 1);
        let used = self.graph.view(&used);
        let output = self.convert(used, carrier)?;

        let step = self.graph.scalar(U64, blocks as u128);
        let [low, high] = self.counter_plus([low, high], step)?;
        let next = self.joined(&[(key, 1), (low, 1), (high, 1)][..state_ty.count], &[state_ty.count], 0)?;
        Some(vec![next, self.graph.bitcast(output, ty.element)])
    }
}
