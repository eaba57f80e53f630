//! `fft`, as one pass for each dimension.

use tandem_eval::transform_of;
use tandem_ir::Op;
use tandem_ir::op::FftType;
use tandem_linalg::{LineTransform, Transform};

use super::{Importer, count};
use crate::graph::{NodeId, Special};
use crate::library::FourierPass;

impl Importer<'_> {
    pub(super) fn fft(&mut self, op: &Op, kind: FftType, lengths: &[usize]) -> Option<NodeId> {
        let transform = transform_of(kind);
        let (operand, result) = (op.operands[0], op.results[0]);
        let (signal, spectrum) = match transform {
            Transform::Forward | Transform::Real => (operand, result),
            Transform::Inverse | Transform::InverseReal => (result, operand),
        };
        let element = self.ty(spectrum).element;
        let (full, dims) = (self.dims(signal), self.dims(spectrum));
        if !full.ends_with(lengths) || lengths.is_empty() || self.ty(signal).element.real() != element.real() {
            return None;
        }
        let last = dims.len() - 1;
        let pass = |transform, axis: usize, divisor| FourierPass {
            line: LineTransform { transform, element, length: full[axis] },
            outer: count(&dims[..axis]),
            inner: count(&dims[axis + 1..]),
            divisor,
        };
        // The other dimensions are transformed on the complex side of the last.
        let others = dims.len() - lengths.len()..last;
        let passes: Vec<_> = if signal == operand {
            let others = others.rev().map(|axis| pass(Transform::Forward, axis, 1));
            [pass(transform, last, 1)].into_iter().chain(others).collect()
        } else {
            let others = others.map(|axis| pass(Transform::Inverse, axis, 1));
            others.chain([pass(transform, last, count(lengths))]).collect()
        };

        let mut x = self.graph.consecutive(self.values[operand]);
        for pass in passes {
            let element = if pass.line.transform == Transform::InverseReal { element.real() } else { element };
            let count = pass.outer * pass.lines().lengths[1] * pass.inner;
            x = self.graph.special(Special::Fourier(pass), &[x], element, count);
        }
        Some(x)
    }
}
