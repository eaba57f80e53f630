//! Pooling, reductions, running totals and ranking.

use tandem_ir::ElementType::{F32, I32};
use tandem_ir::op::{Binary, Window};
use tandem_ir::{Diagnostic, Shape};

use super::fixed_point::{Multiplier, scaled};
use super::numbers::{of_result, on_bits, on_reals, on_stored, operand, rounded, stored, uniform};
use super::{per_dimension, tensorflow};
use crate::emit::Val;
use crate::tf::{Call, Outcome, Rule, builtin, one};

pub(super) const RULES: &[Rule] = &[
    one("tfl.average_pool_2d", average_pool),
    adapted!(on_reals "l2_pool_2d", |op| Ok(pool(op, "AvgPool", op.arg()?.square())?.sqrt())),
    adapted!(on_stored "max_pool_2d", |op| pool(op, "MaxPool", op.arg()?)),
    one("tfl.mean", |op| total(op, "Mean")),
    one("tfl.sum", |op| total(op, "Sum")),
    adapted!(on_bits "reduce_all", "All"),
    adapted!(on_bits "reduce_any", "Any"),
    adapted!(on_stored "reduce_max", "Max"),
    adapted!(on_stored "reduce_min", "Min"),
    adapted!(on_reals "reduce_prod", "Prod"),
    adapted!(on_reals "reduce_window", reduce_window),
    adapted!(on_bits "arg_max", "ArgMax"),
    adapted!(on_bits "arg_min", "ArgMin"),
    adapted!(on_stored "topk_v2", "TopKV2"),
    adapted!(on_reals "cumsum", "Cumsum"),
    adapted!(on_reals "segment_sum", "SegmentSum"),
    adapted!(on_reals "unsorted_segment_max", "UnsortedSegmentMax"),
    adapted!(on_reals "unsorted_segment_min", "UnsortedSegmentMin"),
    adapted!(on_reals "unsorted_segment_prod", "UnsortedSegmentProd"),
    adapted!(on_reals "unsorted_segment_sum", "UnsortedSegmentSum"),
];

fn pool<'e>(op: Call<'e>, name: &'static str, x: Val<'e>) -> Outcome<Val<'e>> {
    let size = per_dimension(op, &["filter_height", "filter_width"])?;
    let strides = per_dimension(op, &["stride_h", "stride_w"])?;
    tensorflow(op, name, &[x], &[("ksize", size), ("strides", strides)], x.element())
}

/// On integers, a tie rounds away from the integer 0, and not from the zero point.
fn average_pool(op: Call) -> Outcome<Val> {
    match of_result(op, 0).filter(|&to| op.attributes.quantization(0) == Some(to)) {
        Some(to) => stored(op, rounded(pool(op, "AvgPool", op.arg()?.cast(F32))?), to),
        None => Ok(on_reals(op, one("average_pool_2d", |op| pool(op, "AvgPool", op.arg()?)))?[0]),
    }
}

/// A mean or a sum.
fn total<'e>(op: Call<'e>, name: &'static str) -> Outcome<Val<'e>> {
    let (x, [_, axes]) = (operand(op, 0)?, op.args()?);
    let (Some(from), Some(to)) = (x.quantization, of_result(op, 0)) else { return Ok(on_reals(op, builtin(name))?[0]) };
    let (sums, (scale, zero)) = (tensorflow(op, "Sum", &[x.centred(I32), axes], &[], I32)?, uniform(to)?);
    let terms = if name == "Mean" { x.value.count() / sums.count().max(1) } else { 1 };
    stored(op, scaled(sums, &[Multiplier::nearest(uniform(from)?.0 / scale).divided_by(terms)]) + zero, to)
}

fn reduce_window(op: Call) -> Outcome<Val> {
    let [x, first, sizes, strides, dilations] = op.args()?;
    let combine =
        match op.choice("reduce_function", &["UNSUPPORTED", "ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"])? {
            "ADD" => Binary::Add,
            "MUL" => Binary::Multiply,
            "MINIMUM" | "ALL" => Binary::Minimum,
            "MAXIMUM" | "ANY" => Binary::Maximum,
            _ => return Err(Diagnostic::unsupported("it names no function to reduce by").into()),
        };
    let [window_dimensions, window_strides, window_dilations] =
        [sizes, strides, dilations].map(|list| list.shaped(&[x.rank()])?.as_shape());
    let window = Window {
        window_dimensions: window_dimensions?,
        window_strides: window_strides?,
        window_dilations: window_dilations?,
        base_dilations: Shape::from_elem(1, x.rank()),
        padding: vec![(0, 0); x.rank()],
    };
    Ok(x.reduce_window(combine, window).binary(combine, first.single()?))
}
