//! Dense layers, matrix products and convolutions: their shapes. `products` has their numbers.

use tandem_ir::{Attribute, Diagnostic, Shape};

use super::numbers::{Operand, operand, optional, uniform};
use super::products::{Kind, Product, sum_type};
use super::{per_dimension, tensorflow};
use crate::emit::Val;
use crate::tf::{Call, Outcome, Rule, invalid, margins, one};

pub(super) const RULES: &[Rule] = &[
    one("tfl.batch_matmul", batch_matmul),
    one("tfl.conv_2d", conv_2d),
    one("tfl.conv_3d", conv_3d),
    one("tfl.conv_3d_transpose", conv_3d_transpose),
    one("tfl.depthwise_conv_2d", depthwise_conv_2d),
    one("tfl.fully_connected", fully_connected),
    one("tfl.transpose_conv", transpose_conv),
];

/// The attributes of a convolution, for each spatial dimension.
struct Steps {
    strides: &'static [&'static str],
    dilations: &'static [&'static str],
}

const PLANE: Steps =
    Steps { strides: &["stride_h", "stride_w"], dilations: &["dilation_h_factor", "dilation_w_factor"] };
const VOLUME: Steps = Steps {
    strides: &["stride_d", "stride_h", "stride_w"],
    dilations: &["dilation_d_factor", "dilation_h_factor", "dilation_w_factor"],
};

impl Steps {
    fn attributes(&self, op: Call) -> Outcome<Vec<(&'static str, Attribute)>> {
        Ok(vec![("strides", per_dimension(op, self.strides)?), ("dilations", per_dimension(op, self.dilations)?)])
    }

    /// Takes a filter in TensorFlow's layout, and pads the input with `zero`.
    fn convolve<'e>(&self, op: Call<'e>, name: &'static str, [x, filter]: [Val<'e>; 2], zero: f64) -> Outcome<Val<'e>> {
        let (mut attributes, mut amounts) = (self.attributes(op)?, vec![(0, 0, 0); x.rank()]);
        if zero != 0.0 && x.rank() == self.strides.len() + 2 {
            for (at, (stride, dilation)) in self.strides.iter().zip(self.dilations).enumerate() {
                let steps = [op.integer(stride, 1)?, op.integer(dilation, 1)?];
                let (low, high) = margins(op, at + 1, x.size(at + 1), filter.size(at), steps)?;
                amounts[at + 1] = (low, high, 0);
            }
            attributes.push(("padding", Attribute::string("VALID")));
        }
        tensorflow(op, name, &[x.pad(x.scalar(zero), &amounts), filter], &attributes, sum_type(filter))
    }
}

/// Rows by a matrix that has a row for each channel.
pub(super) fn dense<'c, 'e>(x: Operand<'e>, weights: Operand<'e>, is_asymmetric: bool) -> Product<'c, 'e> {
    let contract = &|x: Val<'e>, w: Val<'e>, _| {
        w.ranked::<2>()?;
        Ok(x.dot_into(sum_type(w), w, &[], &[(x.trailing::<1>()?.0.len(), 1)]))
    };
    Product { x, weights, channels: 0, kind: Kind::Dense, is_asymmetric, contract }
}

fn fully_connected(op: Call) -> Outcome<Val> {
    let (x, weights) = (operand(op, 0)?, operand(op, 1)?);
    if op.choice("weights_format", &["DEFAULT", "SHUFFLED4x16INT8"])? != "DEFAULT" {
        return Err(Diagnostic::unsupported("its weights are shuffled, as only old converters leave them").into());
    }
    let [channels, depth] = weights.value.ranked()?;
    let rows = Operand { value: x.value.reshape(&[x.value.count() / depth.max(1), depth]), ..x };
    let result = dense(rows, weights, op.flag("asymmetric_quantize_inputs", false)?).result(op, optional(op, 2)?)?;
    if !op.flag("keep_num_dims", false)? {
        return Ok(result);
    }
    Ok(result.reshape(&x.value.trailing::<1>()?.0.into_iter().chain([channels]).collect::<Shape>()))
}

fn batch_matmul<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    let (mut x, weights) = (operand(op, 0)?, operand(op, 1)?);
    let (rows, columns) = (x.value.trailing::<2>()?.0.len(), weights.value.trailing::<2>()?.0.len() + 1);
    if op.flag("adj_x", false)? {
        x.quantization.map(uniform).transpose()?;
        x.value = x.value.move_axis(rows, rows + 1);
    }
    if x.quantization.is_none() {
        x.value = x.value.cast(sum_type(x.value));
    }
    let as_it_is = [("adj_x", Attribute::Bool(false))];
    let contract = &|x: Val<'e>, w: Val<'e>, _| tensorflow(op, "BatchMatMulV2", &[x, w], &as_it_is, w.element());
    let channels = columns - usize::from(op.flag("adj_y", false)?);
    let is_asymmetric = op.flag("asymmetric_quantize_inputs", false)?;
    Product { x, weights, channels, kind: Kind::BatchedMatrices, is_asymmetric, contract }.result(op, None)
}

fn conv_2d<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    let (x, weights) = (operand(op, 0)?, operand(op, 1)?);
    let [.., depth] = weights.value.ranked::<4>()?;
    // The reference kernel's choice, which no option states.
    let is_asymmetric = depth != x.value.size(3)
        || weights.quantization.is_some_and(|weights| weights.scales.iter().any(|&scale| scale != weights.scales[0]));
    let contract = &|x: Val<'e>, w: Val<'e>, zero| PLANE.convolve(op, "Conv2D", [x, w.move_axis(0, 3)], zero);
    Product { x, weights, channels: 0, kind: Kind::Convolution, is_asymmetric, contract }.result(op, optional(op, 2)?)
}

fn depthwise_conv_2d<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    let (x, weights) = (operand(op, 0)?, operand(op, 1)?);
    let ([1, height, width, channels], [.., depth @ (1..)]) = (weights.value.ranked()?, x.value.ranked::<4>()?) else {
        return invalid(format!("a filter of {:?} does not suit {}", weights.value.dims(), x.value.ty()));
    };
    let contract = &|x: Val<'e>, w: Val<'e>, zero| {
        PLANE.convolve(op, "DepthwiseConv2dNative", [x, w.reshape(&[height, width, depth, channels / depth])], zero)
    };
    let product = Product { x, weights, channels: 3, kind: Kind::Convolution, is_asymmetric: true, contract };
    product.result(op, optional(op, 2)?)
}

fn conv_3d<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    let (x, weights) = (operand(op, 0)?, operand(op, 1)?);
    let contract = &|x: Val<'e>, w: Val<'e>, zero| VOLUME.convolve(op, "Conv3D", [x, w], zero);
    let product = Product { x, weights, channels: 4, kind: Kind::Convolution, is_asymmetric: true, contract };
    product.result(op, optional(op, 2)?)
}

fn transpose_conv<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    operand(op, 1)?.value.ranked::<4>()?;
    transposed(op, "Conv2DBackpropInput", &PLANE, 0)
}

fn conv_3d_transpose<'e>(op: Call<'e>) -> Outcome<Val<'e>> {
    operand(op, 1)?.value.ranked::<5>()?;
    transposed(op, "Conv3DBackpropInputV2", &VOLUME, 3)
}

/// The gradient of a convolution for its input, whose filter has the result's channels last but one.
fn transposed<'e>(op: Call<'e>, name: &'static str, steps: &Steps, channels: usize) -> Outcome<Val<'e>> {
    let (shape, weights, x) = (operand(op, 0)?.value, operand(op, 1)?, operand(op, 2)?);
    let contract = &|x: Val<'e>, w: Val<'e>, _| {
        let filter = w.move_axis(channels, w.rank() - 2);
        tensorflow(op, name, &[shape, filter, x], &steps.attributes(op)?, w.element())
    };
    let product = Product { x, weights, channels, kind: Kind::TransposedConvolution, is_asymmetric: true, contract };
    product.result(op, optional(op, 3)?)
}
