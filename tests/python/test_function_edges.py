"""Each op that has a rule, beside TensorFlow's kernel, on seeded operands from the edges of their range.

The recorded cases say which attributes and shapes each op takes. Here their floats are replaced.
"""

import inspect
import itertools
import os
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import tandem

tf = pytest.importorskip("tensorflow")
sys.path.append(str(Path(__file__).parents[2] / "crates/frontend/specialize/tests/record"))
import record  # noqa: E402
from op_case import Var  # noqa: E402

BF16 = tf.bfloat16.as_numpy_dtype
DRAWS = 6
POOLS = {
    "zeros": [0.0, -0.0],
    "ties": [0.0, -0.0, 1.0, 1.0, -1.0, 0.5, 2.0],
    "infinities": [np.inf, -np.inf, 0.0, 1.0, -2.0, 0.5],
}
# Where no answer is compared, and why. docs/tensorflow-ops.md lists these.
LEFT_OUT = [
    (
        "the kernel never returns, or C++ leaves it open",
        ["infinities"],
        "AdjustHue AdjustSaturation Cast Range LinSpace",
    ),
    ("no place or range is infinite", ["infinities"], "ImageProjectiveTransformV3 Polygamma"),
    ("the same", ["infinities"], "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient"),
    ("the kernel starts from the lowest finite number", ["infinities"], "MaxPool"),
    (
        "which results are NaN and which infinite follows from the order of the kernel's steps",
        ["infinities"],
        "Conv2DBackpropInput Conv3DBackpropInputV2 LRN RFFT RFFT2D RFFT3D Svd SelfAdjointEigV2 Qr "
        "MatrixTriangularSolve ResourceApplyAdamWithAmsgrad ResourceApplyAddSign ResourceApplyPowerSign "
        "ResourceSparseApplyRMSProp ResourceSparseApplyCenteredRMSProp",
    ),
    ("the same, after a division by a zero rate or pivot", list(POOLS), "ResourceApplyFtrl"),
    ("the same", ["ties"], "MatrixTriangularSolve"),
    ("the signs of the factors are not unique", ["ties"], "Qr"),
]


def cases_by_op():
    cases = [case for case in record.all_cases() if not case.refused_as and not case.op.startswith("Xla")]
    cases = [case for case in cases if any(map(is_float, tf.nest.flatten(case.operands)))]
    return {op: list(group) for op, group in itertools.groupby(sorted(cases, key=lambda c: c.op), lambda c: c.op)}


def is_float(operand):
    array = operand.initial if isinstance(operand, Var) else operand
    return array.dtype in (np.float32, np.float64)


class Both:
    """One case as a function of its floats, for TensorFlow's kernel and for tandem's rule."""

    def __init__(self, case):
        self.case, self.leaves = case, tf.nest.flatten(case.operands)
        self.floats = [at for at, leaf in enumerate(self.leaves) if is_float(leaf)]
        self.rule = tandem.function(self.apply, backend="cpu", autograph=False)

    def apply(self, given):
        function = getattr(tf.raw_ops, self.case.op)
        leaves = [given.get(at, leaf) for at, leaf in enumerate(self.leaves)]
        leaves = [leaf.handle if isinstance(leaf, tf.Variable) else tf.convert_to_tensor(leaf) for leaf in leaves]
        operands = tf.nest.pack_sequence_as(self.case.operands, leaves)
        inputs = dict(zip(inspect.signature(function).parameters, operands, strict=False))
        results = function(**inputs, **{record.RENAMED.get(k, k): v for k, v in self.case.attributes.items()})
        results = [] if results is None or isinstance(results, tf.Operation) else tf.nest.flatten(results)
        if self.case.op == "Cholesky":  # If it fails, the kernel does not write above the diagonal.
            return [tf.linalg.band_part(results[0], -1, 0)]
        return [result for at, result in enumerate(results) if at not in self.case.unwritten]

    def run(self, function, arrays):
        """The results and the variables, or nothing if the operands are refused."""
        given = {at: tf.Variable(leaf.initial) for at, leaf in enumerate(self.leaves) if isinstance(leaf, Var)}
        given |= {at: tf.Variable(array) if at in given else tf.constant(array) for at, array in arrays.items()}
        try:
            results = function(given)
        except tf.errors.InvalidArgumentError:
            return None
        return [np.asarray(each) for each in [*results, *(v for v in given.values() if isinstance(v, tf.Variable))]]

    def draw(self, random, pool):
        like = {at: getattr(self.leaves[at], "initial", self.leaves[at]) for at in self.floats}
        arrays = {at: np.asarray(random.choice(pool, array.shape), array.dtype) for at, array in like.items()}
        if self.case.op in ("LowerBound", "UpperBound"):
            arrays[0].sort()
        return arrays


def agree(found, expected, roundings=16):
    """As in the recorded answers: floats within a few roundings of the larger of the answer and 1."""
    if found.shape != expected.shape or found.dtype != expected.dtype:
        return False
    if expected.dtype.kind not in "fc":
        return np.array_equal(found, expected)
    tolerance = roundings * np.finfo(expected.dtype).eps
    with np.errstate(invalid="ignore"):
        near = np.abs(found - expected) <= tolerance * np.maximum(np.abs(expected), 1)
    return np.all((found == expected) | (np.isnan(found) & np.isnan(expected)) | (near & np.isfinite(expected)))


CASES = cases_by_op()


@pytest.mark.parametrize("op", CASES)
def test_zeros_ties_and_infinities(op):
    random, faults = np.random.default_rng(zlib.crc32(op.encode())), {}
    for both in map(Both, CASES[op][:3]):
        for (name, pool), _ in itertools.product(POOLS.items(), range(DRAWS)):
            if any(name in pools and op in ops.split() for _, pools, ops in LEFT_OUT):
                continue
            arrays = both.draw(random, pool)
            expected = both.run(both.apply, arrays)
            if expected is None:
                continue
            found = both.run(both.rule, arrays)
            if found is None or not all(map(agree, found, expected)):
                faults.setdefault(name, (both.case.attributes, arrays, found, expected))
    assert not faults


LONG = 3000
IDS = np.zeros(LONG, np.int32)
SUMS = {
    "Sum": tf.reduce_sum,
    "Mean": tf.reduce_mean,
    "Cumsum": lambda x: tf.cumsum(x)[-1],
    "EuclideanNorm": tf.math.reduce_euclidean_norm,
    "L2Loss": tf.nn.l2_loss,
    "MatMul": lambda x: tf.matmul(x, x, transpose_a=True),
    "BiasAddGrad": lambda x: tf.raw_ops.BiasAddGrad(out_backprop=x),
    "Softmax": lambda x: tf.nn.softmax(x, axis=0)[0],
    "AvgPool": lambda x: tf.nn.avg_pool1d(x[None], LONG, 1, "VALID"),
    "Conv2D": lambda x: tf.nn.conv1d(x[None], x[:, :, None], 1, "VALID"),
    "SegmentSum": lambda x: tf.math.segment_sum(x, IDS),
    "SegmentMean": lambda x: tf.math.segment_mean(x, IDS),
    "UnsortedSegmentSum": lambda x: tf.math.unsorted_segment_sum(x, IDS, 1),
    "SparseSegmentSum": lambda x: tf.sparse.segment_sum(x, IDS, IDS),
    "SparseSegmentMean": lambda x: tf.sparse.segment_mean(x, IDS, IDS),
    "SparseSegmentSqrtN": lambda x: tf.sparse.segment_sqrt_n(x, IDS, IDS),
}


@pytest.mark.parametrize("op", SUMS)
@pytest.mark.parametrize("dtype, rounding", [(BF16, 2**-7), (np.float16, 2**-10)])
def test_a_long_sum_in_a_narrow_type_is_no_worse_than_the_kernel(op, dtype, rounding):
    x = np.random.default_rng(0).uniform(0.5, 1.5, (LONG, 1)).astype(dtype)
    exact = np.asarray(SUMS[op](tf.constant(x.astype(np.float32))))
    kernel, rule = (
        np.asarray(f(tf.constant(x)), np.float32) for f in (SUMS[op], tandem.function(SUMS[op], backend="cpu"))
    )
    assert np.abs(rule - exact) <= np.abs(kernel - exact) + rounding * np.abs(exact)


TIED_POOLING = """
import numpy as np, tensorflow as tf, tandem

def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.max_pool3d(x, 3, 2, "SAME")
    return tape.gradient(y, x)

x = tf.constant(np.random.default_rng(0).integers(0, 3, (2, 5, 4, 6, 3)), tf.float32)
np.testing.assert_array_equal(tandem.function(gradient)(x), tf.function(gradient)(x))
"""


def test_tied_maxima_in_three_dimensions_where_onednn_is_on():
    subprocess.run([sys.executable, "-c", TIED_POOLING], env={**os.environ, "TF_ENABLE_ONEDNN_OPTS": "1"}, check=True)
