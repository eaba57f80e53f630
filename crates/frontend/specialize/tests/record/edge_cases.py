"""Cases at which the obvious formula for an op is wrong."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from math_cases import BF16
from op_case import Case, f32, i32, text


def cases() -> Iterator[Case]:
    """All of them."""
    for op in ("InvGrad", "ReciprocalGrad", "RsqrtGrad", "SqrtGrad"):
        yield Case(op, f32([0, np.inf, 2]), f32([0, 0, 1]))
    for dtype, least in ((np.float32, 1e-30), (np.float64, 1e-300)):
        yield Case("Ndtri", np.array([0, least, 1e-8, 1e-3, 0.019, 0.021, 0.5, 0.999, 1, 2], dtype))
    yield Case("Cumprod", f32([0, 1e30, 1e30, 1e30]), i32(0))
    yield Case("Cumprod", f32([1e30, 1e30, 1e30, 0, 2]), i32(0), reverse=True, exclusive=True)
    yield Case("MatrixDeterminant", np.diag(f32([2**64, 2**64, 2**-64, 2**-64])))
    yield Case("TopKV2", f32([-0.0, 0, -0.0, 0]), i32(3))
    window = {"ksize": [1, 2, 2, 1, 1], "strides": [1, 1, 2, 1, 1], "padding": "SAME"}
    pooled = np.ones((1, 2, 2, 1, 1), np.float32)
    yield Case("MaxPool3DGrad", np.ones((1, 2, 3, 1, 1), np.float32), pooled, pooled, **window)
    for most in (0, 1, 2):
        yield Case("StringSplitV2", text(["a ", " a b", "a  b c", ""]), text(""), maxsplit=most)
        yield Case("StringSplitV2", text(["a,", "a,b,c", ""]), text(","), maxsplit=most)
    yield Case("SparseSegmentMean", np.ones((1, 1), BF16), i32([0] * 300), i32([0] * 300))
