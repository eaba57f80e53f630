//! Ops that report or make shapes, or move elements without computing on them.

use tandem_ir::ElementType::{F32, I32, I64};

use super::numbers::{
    Operand, of_result, on_bits, on_one_scale, on_reals, on_stored, operand, optional, scales, uniform,
};
use super::tensorflow;
use crate::emit::Val;
use crate::tf::{Call, Outcome, Rule, invalid, one};

pub(super) const RULES: &[Rule] = &[
    adapted!(on_bits "broadcast_args", "BroadcastArgs"),
    adapted!(on_bits "one_hot", "OneHot"),
    adapted!(on_bits "range", "Range"),
    adapted!(on_bits "rank", "Rank"),
    adapted!(on_bits "shape", "Shape"),
    adapted!(on_bits "unique", "Unique"),
    adapted!(on_bits "where", "Where"),
    adapted!(on_bits "zeros_like", "ZerosLike"),
    adapted!(on_stored "batch_to_space_nd", "BatchToSpaceND"),
    adapted!(on_stored "broadcast_to", "BroadcastTo"),
    adapted!(on_one_scale "concatenation", |op| along_axis(op, "ConcatV2")),
    adapted!(on_stored "depth_to_space", "DepthToSpace"),
    adapted!(on_stored "dilate", dilate),
    adapted!(on_stored "dynamic_update_slice", "XlaDynamicUpdateSlice").updating(),
    adapted!(on_stored "expand_dims", "ExpandDims"),
    adapted!(on_stored "fill", "Fill"),
    adapted!(on_stored "gather", |op| along_axis(op, "GatherV2")),
    adapted!(on_stored "gather_nd", "GatherNd"),
    adapted!(on_stored "matrix_set_diag", matrix_set_diag),
    adapted!(on_stored "mirror_pad", "MirrorPad"),
    adapted!(on_one_scale "pack", "Pack"),
    adapted!(on_stored "pad", pad),
    adapted!(on_stored "padv2", pad),
    adapted!(on_stored "reshape", reshape),
    adapted!(on_stored "resize_nearest_neighbor", "ResizeNearestNeighbor"),
    adapted!(on_stored "reverse_sequence", "ReverseSequence"),
    adapted!(on_stored "reverse_v2", "ReverseV2"),
    adapted!(on_stored "select", "Select"),
    adapted!(on_stored "select_v2", "SelectV2"),
    adapted!(on_stored "slice", "Slice"),
    adapted!(on_stored "space_to_depth", "SpaceToDepth"),
    adapted!(on_stored "sparse_to_dense", "SparseToDense"),
    adapted!(on_stored "split", "Split"),
    adapted!(on_stored "split_v", "SplitV"),
    adapted!(on_stored "squeeze", "Squeeze"),
    adapted!(on_stored "strided_slice", strided_slice),
    adapted!(on_stored "tile", "Tile"),
    adapted!(on_stored "transpose", "Transpose"),
    adapted!(on_stored "unpack", "Unpack"),
    // These add zeros, which are the zero point among quantized integers.
    adapted!(on_reals "matrix_diag", matrix_diag),
    adapted!(on_reals "scatter_nd", "ScatterNd"),
    adapted!(on_reals "space_to_batch_nd", "SpaceToBatchND"),
    adapted!(on_reals "resize_bilinear", |op| {
        Ok(tensorflow(op, "ResizeBilinear", op.operands, &[], F32)?.cast(op.element(0)?))
    }),
    one("tfl.embedding_lookup", embedding_lookup),
];

/// For an op whose axis TensorFlow takes as a last operand.
fn along_axis<'e>(op: Call<'e>, name: &'static str) -> Outcome<Val<'e>> {
    let axis = op.out.integers(I64, &[], &[op.integer("axis", None)?]);
    tensorflow(op, name, &[op.operands, &[axis]].concat(), &[], op.element(0)?)
}

fn dilate(op: Call) -> Outcome<Val> {
    let [x, dilations, fill] = op.args()?;
    let dilations = dilations.shaped(&[x.rank()])?.as_shape()?;
    if dilations.contains(&0) {
        return invalid(format!("expected positive dilations, found {dilations:?}"));
    }
    Ok(x.pad(fill.single()?, &dilations.iter().map(|dilation| (0, 0, dilation - 1)).collect::<Vec<_>>()))
}

fn matrix_diag(op: Call) -> Outcome<Val> {
    let (x, square) = (op.arg()?, op.out.integers(I32, &[], &[-1]));
    tensorflow(op, "MatrixDiagV3", &[x, op.out.index(0), square, square, x.scalar(0.0)], &[], x.element())
}

fn matrix_set_diag(op: Call) -> Outcome<Val> {
    let [x, diagonal] = op.args()?;
    tensorflow(op, "MatrixSetDiagV3", &[x, diagonal, op.out.index(0)], &[], x.element())
}

fn pad(op: Call) -> Outcome<Val> {
    let (x, amounts) = (operand(op, 0)?, operand(op, 1)?);
    let zero = x.quantization.map(uniform).transpose()?.map_or(0.0, |(_, zero)| zero);
    let fill = optional(op, 2)?.map_or_else(|| x.value.scalar(zero), |fill| fill.value);
    tensorflow(op, "PadV2", &[x.value, amounts.value, fill], &[], fill.element())
}

/// Older converters give the shape as an option, and write that of a scalar as `[0]`.
fn reshape(op: Call) -> Outcome<Val> {
    let x = operand(op, 0)?.value;
    let shape = match optional(op, 1)?.filter(|shape| shape.value.rank() == 1) {
        Some(shape) => shape.value,
        None => match &op.integers("new_shape")?[..] {
            [0] => op.out.sizes(I64, &[]),
            sizes => op.out.integers(I64, &[sizes.len()], sizes),
        },
    };
    tensorflow(op, "Reshape", &[x, shape], &[], x.element())
}

fn strided_slice(op: Call) -> Outcome<Val> {
    let [x, begin, end, strides] = op.args()?;
    let end = if op.flag("offset", false)? { begin + end } else { end };
    tensorflow(op, "StridedSlice", &[x, begin, end, strides], &[], x.element())
}

/// Only the rows that are looked up are dequantized.
fn embedding_lookup(op: Call) -> Outcome<Val> {
    let (ids, table) = (operand(op, 0)?.value, operand(op, 1)?);
    let rows = tensorflow(op, "Gather", &[table.value, ids], &[], table.value.element())?;
    match table.quantization.filter(|_| of_result(op, 0).is_none()) {
        Some(each_row) if each_row.dimension == Some(0) && each_row.zero_points.iter().all(|&zero| zero == 0) => {
            let scales = op.out.constant(tandem_ir::Tensor::new(&[each_row.scales.len()], &scales(each_row)));
            let scales = scales.take(ids, 0, 0).cast(F32);
            Ok(rows.cast(F32) * scales.broadcast(&rows.dims(), &(0..ids.rank()).collect::<Vec<_>>()))
        }
        quantization => {
            quantization.map(uniform).transpose()?;
            Ok(Operand { value: rows, quantization }.real())
        }
    }
}
