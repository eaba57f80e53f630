//! Plain, grouped and depthwise convolutions in two and three dimensions, and their gradients.

use tandem_ir::Shape;
use tandem_ir::op::Convolution;

use super::call::sizes;
use super::{Call, Outcome, Rule, invalid, one};
use crate::emit::Val;

pub(super) const RULES: &[Rule] = &[
    one("Conv2D", |op| forward(op, Kind::Plane)),
    one("Conv2DBackpropFilter", |op| filter_gradient(op, Kind::Plane)),
    one("Conv2DBackpropInput", |op| input_gradient(op, Kind::Plane)),
    one("Conv3D", |op| forward(op, Kind::Volume)),
    one("Conv3DBackpropFilterV2", |op| filter_gradient(op, Kind::Volume)),
    one("Conv3DBackpropInputV2", |op| input_gradient(op, Kind::Volume)),
    one("DepthwiseConv2dNative", |op| forward(op, Kind::Depthwise)),
    one("DepthwiseConv2dNativeBackpropFilter", |op| filter_gradient(op, Kind::Depthwise)),
    one("DepthwiseConv2dNativeBackpropInput", |op| input_gradient(op, Kind::Depthwise)),
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plane,
    Volume,
    Depthwise,
}

/// The dimension that holds the channels, by the op's `data_format`.
pub(super) fn channel_axis(op: Call, rank: usize) -> Outcome<usize> {
    let format = op.choice("data_format", &["NHWC", "NCHW", "NDHWC", "NCDHW"])?;
    if rank < 2 {
        return invalid(format!("expected at least 2 dimensions, found {rank}"));
    }
    Ok(if format.ends_with('C') { rank - 1 } else { 1 })
}

/// One positive size for each dimension; all 1 if the list is empty.
pub(super) fn steps(list: &[i64], rank: usize) -> Outcome<Shape> {
    match sizes(list)? {
        steps if steps.is_empty() => Ok(Shape::from_elem(1, rank)),
        steps if steps.len() == rank && !steps.contains(&0) => Ok(steps),
        _ => invalid(format!("expected {rank} positive sizes, found {list:?}")),
    }
}

/// The padding on each side of one dimension, and how many windows of width `reach` fit along it.
pub(super) fn fit(op: Call, axis: usize, length: usize, reach: usize, stride: usize) -> Outcome<((i64, i64), usize)> {
    let (low, high) = match op.choice("padding", &["VALID", "SAME", "EXPLICIT"])? {
        "VALID" => (0, 0),
        "SAME" => {
            let needed = (length.div_ceil(stride) * stride + reach).saturating_sub(stride + length);
            (needed / 2, needed - needed / 2)
        }
        _ => match op.integers("explicit_paddings")?.get(2 * axis..2 * axis + 2) {
            Some(pair) => (super::call::size(pair[0])?, super::call::size(pair[1])?),
            None => return invalid("expected two explicit paddings for each dimension"),
        },
    };
    match (length + low + high + stride).checked_sub(reach) {
        Some(room) => Ok(((low as i64, high as i64), room / stride)),
        None => invalid(format!("a window of {reach} does not fit in dimension {axis}, which has {length} elements")),
    }
}

/// The padding of one dimension for a filter of so many taps, with a stride and a dilation.
pub(crate) fn margins(op: Call, axis: usize, length: usize, taps: usize, by: [i64; 2]) -> Outcome<(i64, i64)> {
    let by = steps(&by, 2)?;
    let reach = super::call::size((taps.saturating_sub(1) as i64).saturating_mul(by[1] as i64))? + 1;
    Ok(fit(op, axis, length, reach, by[0])?.0)
}

struct Geometry {
    /// The forward convolution.
    conv: Convolution,
    input: Shape,
    /// With a depthwise filter's channels and multipliers merged into the output features.
    filter: Shape,
    output: Shape,
}

impl Geometry {
    fn new(op: Call, kind: Kind, input: Shape, mut filter: Shape) -> Outcome<Self> {
        let rank = if kind == Kind::Volume { 5 } else { 4 };
        if input.len() != rank || filter.len() != rank {
            return invalid(format!(
                "expected {rank} dimensions, found an input of {input:?} and a filter of {filter:?}"
            ));
        }
        let channels = channel_axis(op, rank)?;
        let (depth, matching) = (filter[rank - 2], filter[rank - 2] == input[channels]);
        if kind == Kind::Depthwise {
            (filter[rank - 2], filter[rank - 1]) = (1, depth * filter[rank - 1]);
        }
        let groups = input[channels].checked_div(filter[rank - 2]).unwrap_or(0);
        let divides =
            groups > 0 && groups * filter[rank - 2] == input[channels] && filter[rank - 1].is_multiple_of(groups);
        if !divides || (kind == Kind::Depthwise && !matching) || filter[..rank - 2].contains(&0) {
            return invalid(format!("a filter of {filter:?} does not suit an input with {} channels", input[channels]));
        }
        let (strides, dilations) = (steps(&op.integers("strides")?, rank)?, steps(&op.integers("dilations")?, rank)?);
        if [0, channels].iter().any(|&axis| strides[axis] != 1 || dilations[axis] != 1) {
            return invalid("expected strides and dilations of 1 along the batch and the channels");
        }
        let spatial: Shape = (1..rank).filter(|&axis| axis != channels).collect();
        let (mut output, mut padding) = (input.clone(), Vec::new());
        output[channels] = filter[rank - 1];
        for (at, &axis) in spatial.iter().enumerate() {
            let reach = super::call::size(((filter[at] - 1) as i64).saturating_mul(dilations[axis] as i64))? + 1;
            let (margins, count) = fit(op, axis, input[axis], reach, strides[axis])?;
            padding.push(margins);
            output[axis] = count;
        }
        let conv = Convolution {
            window_strides: spatial.iter().map(|&axis| strides[axis]).collect(),
            padding,
            lhs_dilation: Shape::from_elem(1, rank - 2),
            rhs_dilation: spatial.iter().map(|&axis| dilations[axis]).collect(),
            window_reversal: vec![false; rank - 2],
            input_batch_dimension: 0,
            input_feature_dimension: channels,
            input_spatial_dimensions: spatial.clone(),
            kernel_input_feature_dimension: rank - 2,
            kernel_output_feature_dimension: rank - 1,
            kernel_spatial_dimensions: (0..rank - 2).collect(),
            output_batch_dimension: 0,
            output_feature_dimension: channels,
            output_spatial_dimensions: spatial,
            feature_group_count: groups,
            batch_group_count: 1,
            precision_config: Vec::new(),
        };
        Ok(Self { conv, input, filter, output })
    }

    /// For each spatial dimension: the low padding, the filter's reach less one, and how much of the input lies past
    /// the start of the last window.
    fn extents(&self) -> impl Iterator<Item = (i64, i64, i64)> {
        self.conv.input_spatial_dimensions.iter().enumerate().map(|(at, &axis)| {
            let reach = (self.filter[at] - 1) * self.conv.rhs_dilation[at];
            let last_start =
                (self.output[axis] as i64 - 1) * self.conv.window_strides[at] as i64 - self.conv.padding[at].0;
            (self.conv.padding[at].0, reach as i64, self.input[axis] as i64 - 1 - last_start)
        })
    }
}

fn forward(op: Call, kind: Kind) -> Outcome<Val> {
    let [x, filter] = op.args()?;
    let geometry = Geometry::new(op, kind, x.dims(), filter.dims())?;
    Ok(x.convolve_into(op.element(0)?, filter.reshape(&geometry.filter), geometry.conv))
}

fn input_gradient(op: Call, kind: Kind) -> Outcome<Val> {
    let [input, filter, dy] = op.args()?;
    let mut input = input.as_shape()?;
    if input.len() == 2 {
        // Only the height and the width are given.
        input.insert(0, dy.size(0));
        input.insert(channel_axis(op, 4)?, filter.size(2));
    }
    let geometry = Geometry::new(op, kind, input, filter.dims())?;
    if dy.shaped(&geometry.output)?.count() == 0 {
        return Ok(op.out.zeros(dy.element(), &geometry.input));
    }
    // Each group's filter, with input and output features swapped and every spatial dimension reversed.
    let (conv, groups) = (&geometry.conv, geometry.conv.feature_group_count);
    let (window, features) = geometry.filter.split_at(geometry.filter.len() - 2);
    let grouped = filter.reshape(&[window, &[features[0], groups, features[1] / groups]].concat());
    let swapped = grouped.move_axis(window.len(), window.len() + 2);
    let swapped = swapped.move_axis(window.len(), window.len() + 1);
    let kernel = swapped.reshape(&[window, &[features[1] / groups, groups * features[0]]].concat());
    let backward = Convolution {
        window_strides: conv.lhs_dilation.clone(),
        lhs_dilation: conv.window_strides.clone(),
        padding: geometry.extents().map(|(low, reach, rest)| (reach - low, rest)).collect(),
        ..conv.clone()
    };
    Ok(dy.convolve(kernel.reverse(&conv.kernel_spatial_dimensions), backward))
}

fn filter_gradient(op: Call, kind: Kind) -> Outcome<Val> {
    let [x, filter, dy] = op.args()?;
    let filter = filter.as_shape()?;
    let geometry = Geometry::new(op, kind, x.dims(), filter.clone())?;
    if dy.shaped(&geometry.output)?.count() == 0 {
        return Ok(op.out.zeros(dy.element(), &filter));
    }
    // The batch is contracted, and the gradient slides over the input as the kernel.
    let conv = &geometry.conv;
    let backward = Convolution {
        window_strides: conv.rhs_dilation.clone(),
        rhs_dilation: conv.window_strides.clone(),
        padding: geometry.extents().map(|(low, reach, rest)| (low, reach - rest)).collect(),
        input_batch_dimension: conv.input_feature_dimension,
        input_feature_dimension: 0,
        kernel_input_feature_dimension: 0,
        kernel_output_feature_dimension: conv.output_feature_dimension,
        kernel_spatial_dimensions: conv.output_spatial_dimensions.clone(),
        output_batch_dimension: conv.kernel_input_feature_dimension,
        output_feature_dimension: conv.kernel_output_feature_dimension,
        output_spatial_dimensions: conv.kernel_spatial_dimensions.clone(),
        feature_group_count: 1,
        batch_group_count: conv.feature_group_count,
        ..conv.clone()
    };
    Ok(x.convolve(dy, backward).reshape(&filter))
}
