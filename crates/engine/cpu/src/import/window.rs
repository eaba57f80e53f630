//! Sliding windows, as views of a padded array.

use tandem_ir::ElementType::I64;
use tandem_ir::Op;
use tandem_ir::op::{Pad, Window};
use tandem_kernels::elementwise::{self, Primitive, Primitive::*};
use tandem_kernels::{Axis, Layout};

use super::reduce::SHORT;
use super::{Importer, LARGEST_COUNT, count};
use crate::graph::{NodeId, Special, Strided};

/// A window with a body of its own is unrolled, up to this many places.
const UNROLLED_PLACES: usize = 128;

impl Importer<'_> {
    /// A view of `x` with the dimensions of the result, `out`, and then those of the window. `filler` pads it.
    pub(super) fn slide(
        &mut self,
        x: NodeId,
        dims: &[usize],
        filler: NodeId,
        window: &Window,
        out: &[usize],
    ) -> Option<Strided> {
        let reach = |at: usize| {
            let across = (window.window_dimensions[at] - 1).checked_mul(window.window_dilations[at])?;
            (out[at] - 1).checked_mul(window.window_strides[at])?.checked_add(across)?.checked_add(1)
        };
        let padded = (0..dims.len()).map(reach).collect::<Option<Vec<_>>>()?;
        let mut sizes = padded.iter().chain(&window.window_dimensions);
        sizes.try_fold(1usize, |product, &size| product.checked_mul(size)).filter(|&all| all < LARGEST_COUNT << 8)?;
        let pad = Pad {
            edge_padding_low: window.padding.iter().map(|padding| padding.0).collect(),
            edge_padding_high: Vec::new(),
            interior_padding: window.base_dilations.iter().map(|dilation| dilation - 1).collect(),
        };
        let x = self.pad(x, dims, filler, &pad, &padded);
        let view = self.graph.strided(x, &padded);
        let axes = |sizes: &[usize], steps: &[usize]| -> Vec<Axis> {
            let stride = |at: usize| view.axes[at].stride.wrapping_mul(steps[at] as isize);
            (0..dims.len()).map(|at| Axis { size: sizes[at], stride: stride(at) }).collect()
        };
        Some(view.with_axes(
            [axes(out, &window.window_strides), axes(&window.window_dimensions, &window.window_dilations)].concat(),
        ))
    }

    /// For each place in the window, its element in every window.
    fn taps(&mut self, slid: &Strided) -> Option<Vec<NodeId>> {
        let (out, window) = slid.axes.split_at(slid.axes.len() / 2);
        let window = Layout::new(window.iter().copied());
        let out = slid.with_axes(out.iter().copied());
        let tap = |at| self.graph.view(&Strided { offset: out.offset + window.offset(at), ..out.clone() });
        (window.count() <= UNROLLED_PLACES).then(|| (0..window.count()).map(tap).collect())
    }

    /// For each place in the window, the offset in an array of shape `dims` that every window has there, or -1.
    fn tap_offsets(&mut self, dims: &[usize], window: &Window, out: &[usize]) -> Option<Vec<NodeId>> {
        let offsets = self.graph.iota(I64, &[count(dims)], 0);
        let outside = self.graph.offset(-1);
        let slid = self.slide(offsets, dims, outside, window, out)?;
        self.taps(&slid)
    }

    /// Padding is skipped, and not folded in.
    pub(super) fn reduce_window(&mut self, op: &Op, window: &Window) -> Option<Vec<NodeId>> {
        let (inputs, mut sums) = self.promoted(op)?;
        let body = op.regions[0];
        let dims = self.dims(op.operands[0]);
        let out = self.dims(op.results[0]);
        let element = self.graph.element(inputs[0]);
        if let Some(primitive) = self.foldable(body, &inputs).filter(|_| !element.is_complex()) {
            let rounds_each_step = element.is_float() && element.size() < 4 && matches!(primitive, Add | Multiply);
            if !rounds_each_step || count(&window.window_dimensions) > SHORT {
                let x = self.widened(inputs[0])?;
                let start = self.widened(sums[0])?;
                let result = self.fold_windows(primitive, [x, start], dims, window, out)?;
                return Some(vec![self.convert(result, element)?]);
            }
        }
        let mut taps = Vec::new();
        for (&input, &start) in inputs.iter().zip(&sums) {
            let slid = self.slide(input, dims, start, window, out)?;
            taps.push(self.taps(&slid)?);
        }
        for (at, offsets) in self.tap_offsets(dims, window, out)?.into_iter().enumerate() {
            let arguments: Vec<_> = sums.iter().copied().chain(taps.iter().map(|taps| taps[at])).collect();
            let next = self.lanewise(body, &arguments)?;
            let outside = self.graph.with_bits(Less, offsets, 0);
            sums.iter_mut().zip(next).for_each(|(sum, next)| *sum = self.graph.apply(Select, &[outside, *sum, next]));
        }
        Some(sums.into_iter().map(|sum| self.graph.splat(sum, count(out))).collect())
    }

    fn fold_windows(
        &mut self,
        op: Primitive,
        [x, start]: [NodeId; 2],
        dims: &[usize],
        window: &Window,
        out: &[usize],
    ) -> Option<NodeId> {
        let element = self.graph.element(x);
        // A scan would take a suffix from its far end, and short ones keep the order that XLA gives them.
        if let Some((dimension, backwards)) = cumulative(window, dims).filter(|&(at, back)| !back || dims[at] > SHORT) {
            let oriented = |importer: &mut Self, x| {
                let view = importer.graph.strided(x, dims);
                importer.graph.view(&if backwards { view.reversed(dimension) } else { view })
            };
            let input = oriented(self, x);
            let input = self.graph.consecutive(input);
            let shape = [count(&dims[..dimension]), dims[dimension], count(&dims[dimension + 1..])];
            let totals = self.graph.special(Special::Scan(op, shape), &[input], element, count(dims));
            let totals = oriented(self, totals);
            return Some(self.graph.apply(op, &[start, totals]));
        }
        let identity = self.graph.scalar(element, elementwise::identity(op, element).into());
        let slid = self.slide(x, dims, identity, window, out)?;
        let places = count(&window.window_dimensions);
        if places <= SHORT {
            return Some(self.taps(&slid)?.into_iter().fold(start, |sum, tap| self.graph.apply(op, &[sum, tap])));
        }
        let rank = dims.len();
        let (order, shape) = match slid.with_axes(slid.axes[rank..].iter().copied()).layout().inner().stride {
            1 => (slid, [count(out), places, 1]),
            _ => (slid.picked((rank..2 * rank).chain(0..rank)), [1, places, count(out)]),
        };
        let all = self.graph.view(&order);
        Some(self.graph.reduce(op, all, start, shape))
    }

    pub(super) fn select_and_scatter(&mut self, op: &Op, window: &Window) -> Option<NodeId> {
        let dims = self.dims(op.operands[0]);
        let out = self.dims(op.operands[1]);
        let x = self.values[op.operands[0]];
        let filler = self.graph.scalar(self.graph.element(x), 0);
        let slid = self.slide(x, dims, filler, window, out)?;
        let mut candidates = self.taps(&slid)?.into_iter().zip(self.tap_offsets(dims, window, out)?);
        let (mut best, mut place) = candidates.next()?;
        for (value, offset) in candidates {
            let preferred = self.lanewise(op.regions[0], &[best, value])?[0];
            let graph = &mut self.graph;
            let zero = graph.offset(0);
            let outside = graph.with_bits(Less, offset, 0);
            let found = graph.apply(LessOrEqual, &[zero, place]);
            let wins = graph.apply(And, &[found, preferred]);
            let stays = graph.apply(Or, &[outside, wins]);
            (best, place) = (graph.apply(Select, &[stays, best, value]), graph.apply(Select, &[stays, place, offset]));
        }
        let element = self.ty(op.results[0]).element;
        let source = self.convert(self.values[op.operands[1]], element)?;
        let start = self.convert(self.values[op.operands[2]], element)?;
        let base = self.graph.splat(start, count(dims));
        // This changes no place. It lets the verifier see that they all lie inside.
        let place = self.graph.with_bits(Minimum, place, count(dims) as u128 - 1);
        self.put(self.combiner(op.regions[1], 0)?, base, place, &Layout::dense(1), source)
    }
}

/// The dimension along which the windows are all prefixes, or all suffixes; and which of the two.
fn cumulative(window: &Window, dims: &[usize]) -> Option<(usize, bool)> {
    let dimension = window.window_dimensions.iter().position(|&size| size > 1)?;
    let size = dims[dimension];
    let padding = window.padding[dimension];
    let steps = [&window.window_strides, &window.base_dilations, &window.window_dilations];
    let plain = steps.into_iter().flatten().all(|&step| step == 1)
        && (0..dims.len())
            .all(|at| at == dimension || (window.window_dimensions[at], window.padding[at]) == (1, (0, 0)));
    let whole =
        window.window_dimensions[dimension] == size && [(size as i64 - 1, 0), (0, size as i64 - 1)].contains(&padding);
    (plain && whole).then_some((dimension, padding.0 == 0))
}
