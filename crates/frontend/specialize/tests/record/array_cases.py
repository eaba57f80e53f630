"""Cases for shapes, layout, slices, gathers, scatters and segments."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np
import tensorflow as tf
from op_case import Case, Var, complex_normal, distinct, f32, i32, i64, small, text


def cases() -> Iterator[Case]:
    """All of them."""
    for family in (shapes, layout, slices, gathers, segments, selections):
        yield from family()


def shapes() -> Iterator[Case]:
    """Ops that report, make or change shapes."""
    for a, b in (([2, 1, 3], [4, 1]), ([1, 2], [1, 2]), ([], [1, 3])):
        yield Case("BroadcastArgs", i32(a), i32(b))
        yield Case("BroadcastGradientArgs", i32(a), i32(b))
    for op in ("Rank", "Shape", "Size"):
        yield Case(op, small(2, 1))
    yield Case("Shape", text(["a"]), out_type=tf.int64)
    yield Case("ShapeN", [small(2, 1), small()])
    yield Case("VariableShape", Var(small(2, 1)))
    yield Case("BroadcastTo", small(2, 1), i64([2, 2, 2]))
    yield Case("BroadcastTo", small(2), i32([3])).refused("f32")
    yield Case("ConcatOffset", i32(-1), [i32([2, 3]), i32([2, 1]), i32([2, 4])])
    yield Case("Empty", i32([2]), dtype=tf.float32, init=True)
    yield Case("EnsureShape", small(2, 1), shape=[None, 1])
    yield Case("EnsureShape", small(2), shape=[3]).refused("f32")
    yield Case("ExpandDims", small(2), i32(-1))
    yield Case("FakeParam", dtype=tf.float32, shape=[2]).leaving([0])
    yield Case("UnravelIndex", i32([5, 1]), i32([2, 3]))
    yield Case("Fill", i32([2, 1]), f32(3))
    yield Case("Fill", i64([2]), text("a"))
    yield Case("InvertPermutation", i32([2, 0, 1]))
    yield Case("InvertPermutation", i32([1, 1])).refused("i32")
    yield Case("LinSpace", f32(1), f32(2), i32(4))
    yield Case("OneHot", i32([0, -1, 2]), i32(3), f32(5), f32(-1))
    yield Case("OneHot", np.array([[1, 0]], np.uint8), i32(2), np.array(True), np.array(False), axis=1)
    yield Case("Range", i32(9), i32(0), i32(-4))
    yield Case("Range", f32(0), f32(1), f32(0.3))
    yield Case("Range", i64(2), i64(2), i64(1))
    yield Case("Range", i32(0), i32(3), i32(-1)).refused("i32")
    yield Case("Reshape", distinct(2, 3), i32([-1, 2]))
    yield Case("Reshape", small(0, 4), i64([0, -1, 2]))
    yield Case("Reshape", small(3), i32([-1, 2])).refused("f32")
    yield Case("Squeeze", small(1, 2, 1))
    yield Case("Squeeze", small(1, 2, 1), squeeze_dims=[-1])


def layout() -> Iterator[Case]:
    """Ops that join, split, pad, repeat or reorder."""
    x = distinct(2, 3)
    yield Case("Concat", i32(0), [x, small(1, 3)])
    yield Case("ConcatV2", [x, small(2, 0), small(2, 1)], i32(-1))
    yield Case("ConcatV2", [text(["a"]), text(["b", "c"])], i32(0))
    yield Case("ConcatV2", [x, small(3, 1)], i32(1)).refused("f32")
    yield Case("Pack", [small(2), small(2)], axis=-1)
    yield Case("Unpack", x, num=3, axis=1)
    yield Case("Split", i32(-1), distinct(2, 4), num_split=2)
    yield Case("SplitV", distinct(5), i32([1, -1, 2]), i32(0), num_split=3)
    yield Case("Transpose", distinct(2, 3, 2), i32([1, 2, 0]))
    yield Case("ConjugateTranspose", complex_normal(1, 2), i32([1, 0]))
    yield Case("Tile", x, i32([2, 2]))
    yield Case("Tile", small(2, 1), i32([1, 3]))
    yield Case("Pad", x, i32([[1, 0], [0, 2]]))
    yield Case("PadV2", small(2), i64([[1, 2]]), f32(9))
    for mode in ("REFLECT", "SYMMETRIC"):
        yield Case("MirrorPad", x, i32([[1, 0], [1, 2]]), mode=mode)
        yield Case("MirrorPadGrad", distinct(3, 6), i32([[1, 0], [1, 2]]), mode=mode)
    yield Case("ReverseV2", x, i32([-1]))
    yield Case("ReverseSequence", distinct(2, 4), i64([3, 0]), seq_dim=1)
    yield Case("ReverseSequence", distinct(3, 2, 2), i32([2, 3]), seq_dim=0, batch_dim=2)
    yield Case("Roll", x, i32([-4, 1]), i32([1, 0]))
    yield Case("Roll", distinct(5), i32(2), i32(0))
    yield Case("SpaceToBatchND", distinct(2, 3, 4, 1), i32([2, 3]), i32([[1, 0], [0, 2]]))
    yield Case("BatchToSpaceND", distinct(12, 2, 2), i32([2, 3]), i32([[1, 0], [0, 2]]))
    yield Case("SpaceToDepth", distinct(1, 2, 4, 2), block_size=2)
    yield Case("DepthToSpace", distinct(1, 1, 2, 8), block_size=2)


def slices() -> Iterator[Case]:
    """Each mask of a strided slice, forwards, backwards and as an update."""
    x = distinct(3, 4, 2)
    yield Case("Slice", x, i32([1, 2, 0]), i32([2, -1, 1]))
    yield Case("Slice", x, i32([2, 0, 0]), i32([2, 1, 1])).refused("f32")
    specs: list[tuple[list[int], list[int], list[int], dict[str, int]]] = [
        ([1, -3], [9, 4], [1, 2], {}),
        ([0, 3], [0, 0], [-1, -2], {"begin_mask": 1, "end_mask": 1}),
        ([-1, 0, 0], [0, 0, 1], [1, 1, 1], {"shrink_axis_mask": 5, "begin_mask": 2, "end_mask": 2}),
        ([0, 0, 1], [0, 0, 2], [1, 1, 1], {"new_axis_mask": 1, "ellipsis_mask": 2, "shrink_axis_mask": 4}),
        ([2], [1], [1], {}),
    ]
    for begin, end, strides, masks in specs:
        bounds = i32(begin), i32(end), i32(strides)
        shape = tf.strided_slice(x, *bounds, **masks).shape
        yield Case("StridedSlice", x, *bounds, **masks)
        yield Case("StridedSliceGrad", i32(x.shape), *bounds, distinct(*shape) + 1, **masks)
        yield Case("TensorStridedSliceUpdate", x, *bounds, -distinct(*shape), **masks)
    yield Case("StridedSlice", text(["a", "b"]), i32([1]), i32([2]), i32([1]), shrink_axis_mask=1)
    yield Case("StridedSlice", small(2), i32([2]), i32([3]), i32([1]), shrink_axis_mask=1).refused("f32")
    yield Case("ResourceStridedSliceAssign", Var(small(4)), i32([0]), i32([4]), i32([2]), f32([8, 9]))
    yield Case("XlaDynamicSlice", distinct(3, 3), i32([2, 1]), i32([2, 1]))
    yield Case("XlaDynamicUpdateSlice", distinct(4), f32([8, 9]), i32([1]))


def gathers() -> Iterator[Case]:
    """Gathers and scatters, with repeated indices where the kernel defines them."""
    x, rows = distinct(3, 2), i32([2, 0, 2])
    yield Case("Gather", x, i32([[2], [0]]))
    yield Case("GatherV2", x, i64(1), i32(-1))
    yield Case("GatherV2", distinct(2, 2, 3), i32([[2, 0], [1, 1]]), i32(2), batch_dims=1)
    yield Case("GatherV2", text(["a", "b"]), i32([1, 1, 0]), i32(0))
    yield Case("GatherV2", x, i32([]), i32(0))
    yield Case("GatherV2", x, i32([0, 3]), i32(0)).refused("f32")
    yield Case("GatherNd", x, i32([[2, 1], [0, 0]]))
    yield Case("GatherNd", x, i64([[[1]], [[2]]]))
    yield Case("GatherNd", x, i32([[0, 2], [1, 1]]), bad_indices_policy="IGNORE")
    yield Case("GatherNd", x, i32([[0, 2]])).refused("f32")
    yield Case("ResourceGather", Var(x), rows, dtype=tf.float32)
    yield Case("ResourceGather", Var(x), i32([1, 0, 1]), dtype=tf.float32, batch_dims=1)
    yield Case("ResourceGatherNd", Var(x), i32([[2, 1]]), dtype=tf.float32)
    yield Case("ScatterNd", i32([[1], [1], [3]]), small(3, 2), i32([4, 2]))
    yield Case("ScatterNd", i32([[4], [1]]), f32([1, 2]), i32([3]), bad_indices_policy="IGNORE")
    yield Case("ScatterNd", i32([[4]]), small(1), i32([3])).refused("f32")
    yield Case("SparseToDense", i32([[0, 1], [1, 0]]), i32([2, 2]), f32([5, 6]), f32(-1))
    yield Case("SparseToDense", i64([0, 2]), i64([4]), i32(7), i32(0))
    for merge in ("Add", "Max", "Min", "Sub", "Update"):
        yield Case("TensorScatter" + merge, x, i32([[2, 1], [0, 0], [2, 1]]), f32([7, -1, 3]))
        yield Case("ResourceScatterNd" + merge, Var(x), i32([[2], [0]]), small(2, 2))
    for merge in ("Add", "Div", "Max", "Min", "Mul", "Sub", "Update"):
        yield Case("ResourceScatter" + merge, Var(x), rows, distinct(3, 2) + 1)
    yield Case("ResourceScatterAdd", Var(x), i32([1]), f32(5))
    for op in ("InplaceAdd", "InplaceSub", "InplaceUpdate"):
        yield Case(op, distinct(3, 2), i32([-1, 0]), small(2, 2))
    for op in ("DynamicStitch", "ParallelDynamicStitch"):
        yield Case(op, [i32(2), i32([[0, 3], [1, 4]])], [small(2), small(2, 2, 2)])
    yield Case("DynamicStitch", [i32([0, 1, 2]), i32([1])], [i32([5, 6, 7]), i32([1])])


def segments() -> Iterator[Case]:
    """Each reduction, with an empty segment."""
    for name in ("Max", "Mean", "Min", "Prod", "Sum"):
        yield Case("Segment" + name, small(4, 2), i32([0, 0, 2, 3]))
    for name, cast in product(("Max", "Min", "Prod", "Sum"), (f32, i32)):
        yield Case("UnsortedSegment" + name, cast(small(2, 2, 2)), i32([[2, -1], [0, 2]]), i32(3))
    for name in ("Mean", "SqrtN", "Sum"):
        yield Case("SparseSegment" + name, small(3, 2), i32([2, 0, 1]), i32([0, 0, 2]))
    yield Case("UnsortedSegmentSum", small(2), i32([0, 2]), i32(2)).refused("f32")
    yield Case("Bincount", i32([1, 1, 3, 9]), i32(4), f32([]))
    yield Case("DenseBincount", i32([[1, 1], [0, 5]]), i32(3), f32([[1, 2], [3, 4]]))
    yield Case("DenseBincount", i64([1, 1, 2]), i64(3), i32([]), binary_output=True)


def selections() -> Iterator[Case]:
    """Results whose sizes depend on the data."""
    yield Case("Where", np.array([[True, False, True], [False, False, True]]))
    yield Case("Where", f32([0, 0]))
    yield Case("Unique", i32([4, 1, 4, 2, 1]))
    yield Case("Unique", text(["b", "a", "b"]), out_idx=tf.int64)
    yield Case("UniqueWithCounts", f32([0, 2.5, 0, 2.5, 1]))
    yield Case("UniqueV2", i32([[1, 2, 1], [3, 4, 3]]), i32([1]))
    yield Case("UniqueWithCountsV2", i32([[1, 2], [1, 2], [2, 1]]), i32([0]))
    yield Case("ListDiff", i32([1, 2, 3, 2]), i32([3, 9]))
    yield Case("DynamicPartition", distinct(2, 2, 2), i32([[0, 2], [2, 0]]), num_partitions=3)
