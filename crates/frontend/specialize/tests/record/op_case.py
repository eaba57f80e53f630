"""One use of an op, and short ways to write its operands."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_random = np.random.default_rng(0)


@dataclass
class Var:
    """An operand that is a variable."""

    initial: Array


class Case:
    """Operands are in the op's order; a list stands for a variadic one."""

    def __init__(self, op: str, *operands: Array | Var | list[Array], **attributes: Any) -> None:
        self.op, self.operands, self.attributes = op, operands, attributes
        self.refused_as: list[str] = []
        self.unwritten: list[int] = []

    def leaving(self, results: list[int]) -> Case:
        """Says which results the kernel allocates but never writes."""
        self.unwritten = results
        return self

    def refused(self, *elements: str) -> Case:
        """Says that the kernel fails, and what element types its results would have."""
        self.refused_as = list(elements)
        return self


def normal(*shape: int, dtype: Any = np.float32) -> Array:
    """Random numbers with two decimals, which keeps the file short."""
    return np.asarray(np.round(_random.normal(size=shape), 2)).astype(dtype)


def small(*shape: int) -> Array:
    """Small whole numbers as floats, whose sums of products are exact and short."""
    return _random.integers(-3, 4, shape).astype(np.float32)


def positive(*shape: int) -> Array:
    """Random numbers from 0.1 to 0.9."""
    return np.asarray(np.round(_random.uniform(0.1, 0.9, shape), 2), np.float32)


def distinct(*shape: int) -> Array:
    """Each whole number from 0 once, shuffled."""
    return _random.permutation(int(np.prod(shape))).reshape(shape).astype(np.float32)


def complex_normal(*shape: int) -> Array:
    """Random complex numbers."""
    return (normal(*shape) + 1j * normal(*shape)).astype(np.complex64)


def f32(value: Any) -> Array:
    """Floats."""
    return np.array(value, np.float32)


def i32(value: Any) -> Array:
    """Integers."""
    return np.array(value, np.int32)


def i64(value: Any) -> Array:
    """Long integers."""
    return np.array(value, np.int64)


def text(value: Any) -> Array:
    """Strings."""
    return np.array(value, object)
