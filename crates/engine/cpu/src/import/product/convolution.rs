//! `convolution`, as a product whose left side is a view of the input's windows.

use tandem_ir::Op;
use tandem_ir::op::{Convolution, Window};
use tandem_kernels::Axis;
use tandem_kernels::elementwise::Primitive::Add;

use super::narrow::Reading;
use super::pieces::{Dimension, Piece, pieces};
use super::{Factor, grouped};
use crate::graph::{NodeId, Strided};
use crate::import::{Importer, count};

/// The input is padded and dilated in memory if that takes no more than so many times the operands and the result,
const PADDED_RATIO: usize = 3;
/// or no more than so many elements.
const SMALL_PADDED: usize = 1 << 14;

/// The axes of a view of the input that has a window at each position of the result.
struct Windows {
    view: Strided,
    batch: Axis,
    positions: Vec<Axis>,
    taps: Vec<Axis>,
    features: Axis,
}

/// A convolution with its sizes.
struct Sizes<'a> {
    conv: &'a Convolution,
    /// As `[batch, spatial..., feature]`.
    input: Vec<usize>,
    spatial: Vec<Dimension>,
    /// As `[group, batch, spatial..., feature within the group]`.
    sums: Vec<usize>,
}

fn around(first: usize, middle: impl IntoIterator<Item = usize>, last: usize) -> Vec<usize> {
    [first].into_iter().chain(middle).chain([last]).collect()
}

impl<'a> Sizes<'a> {
    fn new(conv: &'a Convolution, input: Vec<usize>, kernel: &[usize], out: &[usize]) -> Self {
        let dimension = |at: usize| Dimension {
            inputs: input[at + 1],
            taps: kernel[conv.kernel_spatial_dimensions[at]],
            positions: out[conv.output_spatial_dimensions[at]],
            padding: conv.padding[at].0,
            input_dilation: conv.lhs_dilation[at],
            tap_dilation: conv.rhs_dilation[at],
            stride: conv.window_strides[at],
        };
        let spatial: Vec<_> = (0..conv.input_spatial_dimensions.len()).map(dimension).collect();
        let groups = conv.feature_group_count * conv.batch_group_count;
        let mut sums = vec![groups, out[conv.output_batch_dimension]];
        sums.extend(spatial.iter().map(|dimension| dimension.positions));
        sums.push(out[conv.output_feature_dimension] / groups);
        Self { conv, input, spatial, sums }
    }

    fn batch(&self) -> usize {
        self.input[0]
    }

    fn features(&self) -> usize {
        self.input[self.input.len() - 1]
    }

    fn is_worth_padding(&self, weights: usize) -> bool {
        let extents = self.spatial.iter().map(Dimension::padded_extent);
        let padded = extents.fold(self.batch() * self.features(), usize::saturating_mul);
        padded <= SMALL_PADDED.max(PADDED_RATIO * (count(&self.input) + weights + count(&self.sums)))
    }

    /// The axes of `sums` in the order of the result's dimensions.
    fn result_order(&self) -> Vec<usize> {
        let rank = self.spatial.len();
        let mut axes = vec![Vec::new(); rank + 2];
        axes[self.conv.output_batch_dimension] = vec![1];
        axes[self.conv.output_feature_dimension] = vec![0, rank + 2];
        for (at, &dimension) in self.conv.output_spatial_dimensions.iter().enumerate() {
            axes[dimension] = vec![at + 2];
        }
        axes.concat()
    }
}

impl Importer<'_> {
    pub(in crate::import) fn convolution(&mut self, op: &Op, conv: &Convolution) -> Option<NodeId> {
        let input_dims = self.dims(op.operands[0]);
        let kernel_dims = self.dims(op.operands[1]);
        let spatial = conv.input_spatial_dimensions.iter().copied();
        let input_order = around(conv.input_batch_dimension, spatial, conv.input_feature_dimension);
        let spatial = conv.kernel_spatial_dimensions.iter().copied();
        let kernel_order = around(conv.kernel_output_feature_dimension, spatial, conv.kernel_input_feature_dimension);
        let input = input_order.iter().map(|&at| input_dims[at]).collect();
        let sizes = Sizes::new(conv, input, kernel_dims, self.dims(op.results[0]));

        self.in_sum_type(op, &|importer, x, weights| {
            let readings = [x.reading, weights.reading];
            let x = importer.graph.strided(x.node, input_dims).picked(input_order.iter().copied());
            let x = importer.graph.view(&x);
            let mut weights = importer.graph.strided(weights.node, kernel_dims).picked(kernel_order.iter().copied());
            for at in (0..conv.window_reversal.len()).filter(|&at| conv.window_reversal[at]) {
                weights = weights.reversed(at + 1);
            }
            let sums = if sizes.is_worth_padding(count(kernel_dims)) {
                importer.convolve_padded(&sizes, x, &weights, readings)?
            } else {
                importer.convolve_in_pieces(&sizes, x, &weights, readings)?
            };
            Some(importer.graph.view(&sums.picked(sizes.result_order())))
        })
    }

    /// `weights` are `[output feature, spatial..., input feature]`, here and below.
    fn convolve_padded(
        &mut self,
        sizes: &Sizes,
        x: NodeId,
        weights: &Strided,
        readings: [Reading; 2],
    ) -> Option<Strided> {
        let each = |field: fn(&Dimension) -> usize| around(1, sizes.spatial.iter().map(field), 1);
        let window = Window {
            window_dimensions: each(|dimension| dimension.taps).into(),
            window_strides: each(|dimension| dimension.stride).into(),
            base_dilations: each(|dimension| dimension.input_dilation).into(),
            window_dilations: each(|dimension| dimension.tap_dilation).into(),
            padding: [&[(0, 0)], &sizes.conv.padding[..], &[(0, 0)]].concat(),
        };
        let positions = sizes.spatial.iter().map(|dimension| dimension.positions);
        let mut places = around(sizes.batch(), positions, sizes.features());
        let rank = sizes.spatial.len();
        let mut x = self.graph.strided(x, &sizes.input);
        // In the gradient of a depthwise convolution's weights, the batch is the channels. They stay side by side.
        let is_batch_last = sizes.conv.batch_group_count > 1 && x.axes[0].stride == 1;
        let [batch, features] = if is_batch_last { [rank + 1, 0] } else { [0, rank + 1] };
        x.axes.swap(0, batch);
        places.swap(0, batch);
        let dims: Vec<_> = x.axes.iter().map(|axis| axis.size).collect();
        let x = self.graph.view(&x);
        let zero = self.graph.scalar(self.graph.element(x), 0);
        let view = self.slide(x, &dims, zero, &window, &places)?;

        let (outer, inner) = view.axes.split_at(rank + 2);
        let windows = Windows {
            batch: outer[batch],
            positions: outer[1..=rank].to_vec(),
            taps: inner[1..=rank].to_vec(),
            features: outer[features],
            view,
        };
        let sums = self.windows_times_weights(sizes.conv, &windows, weights, readings)?;
        Some(self.graph.strided(sums, &sizes.sums))
    }

    /// Adds up products of the input where it lies. Each leaves out the taps that fall on padding or holes.
    fn convolve_in_pieces(
        &mut self,
        sizes: &Sizes,
        x: NodeId,
        weights: &Strided,
        readings: [Reading; 2],
    ) -> Option<Strided> {
        let pieces = pieces(&sizes.spatial)?;
        let x = self.graph.consecutive(x);
        let x = self.graph.strided(x, &sizes.input);
        // With one spare element no piece covers the whole array, so each is written at once. Additions of whole
        // arrays would be fused into one pass, which would keep all the products until then.
        let length = count(&sizes.sums) + 1;
        let zero = self.graph.scalar(readings[0].sum, 0);
        let zeros = self.graph.splat(zero, length);
        let mut sums = self.graph.whole(zeros);
        for piece in pieces {
            let mut weights = weights.clone();
            let mut place = Strided::dense(sums, &sizes.sums);
            for (at, Piece { positions, taps, .. }) in piece.iter().enumerate() {
                weights = weights.sliced(at + 1, taps.first, taps.count, taps.step);
                place = place.sliced(at + 2, positions.first, positions.count, positions.step);
            }
            let product = self.windows_times_weights(sizes.conv, &Windows::of_piece(&x, &piece), &weights, readings)?;
            let before = self.graph.view(&place);
            let after = self.graph.apply(Add, &[before, product]);
            sums = self.graph.write(Some(sums), length, &place, after);
        }
        Some(Strided::dense(sums, &sizes.sums))
    }

    /// As `[group, batch, positions..., feature within the group]`.
    fn windows_times_weights(
        &mut self,
        conv: &Convolution,
        windows: &Windows,
        weights: &Strided,
        readings: [Reading; 2],
    ) -> Option<NodeId> {
        let (batch_groups, batch) = grouped(windows.batch, conv.batch_group_count);
        let (feature_groups, features) = grouped(windows.features, conv.feature_group_count);
        let lines = [&[batch], &windows.positions[..]].concat();
        let depth = [&windows.taps[..], &[features]].concat();
        let left = Factor::new(&windows.view, readings[0], &[batch_groups, feature_groups], &lines, &depth);

        let (groups, outputs) = grouped(weights.axes[0], conv.feature_group_count * conv.batch_group_count);
        let right = Factor::new(weights, readings[1], &[groups], &[outputs], &weights.axes[1..]);
        self.product(left, right)
    }
}

impl Windows {
    /// `x` is `[batch, spatial..., feature]`.
    fn of_piece(x: &Strided, piece: &[Piece]) -> Self {
        let mut windows = Self {
            view: x.clone(),
            batch: x.axes[0],
            positions: Vec::new(),
            taps: Vec::new(),
            features: x.axes[piece.len() + 1],
        };
        for (piece, axis) in piece.iter().zip(&x.axes[1..]) {
            let stepping = |size, inputs: usize| Axis { size, stride: axis.stride * inputs as isize };
            windows.view.offset += axis.stride * piece.first_input as isize;
            windows.positions.push(stepping(piece.positions.count, piece.inputs_per_position));
            windows.taps.push(stepping(piece.taps.count, piece.inputs_per_tap));
        }
        windows
    }
}
