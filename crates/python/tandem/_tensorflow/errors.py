"""Errors that the handlers of both TensorFlow and tandem catch."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tandem._native import TandemError

_BY_KIND = {
    "Invalid": tf.errors.InvalidArgumentError,
    "Failed": tf.errors.InvalidArgumentError,
    "Unsupported": tf.errors.UnimplementedError,
    "OutOfMemory": tf.errors.ResourceExhaustedError,
    "Limit": tf.errors.ResourceExhaustedError,
    "Cancelled": tf.errors.CancelledError,
    "Internal": tf.errors.InternalError,
}
# What a Python function inside a graph has to raise for the graph to fail with each type.
_IN_GRAPH = {
    tf.errors.InvalidArgumentError: ValueError,
    tf.errors.OutOfRangeError: StopIteration,
    tf.errors.ResourceExhaustedError: MemoryError,
    tf.errors.UnimplementedError: NotImplementedError,
}


@functools.cache
def _also_ours(theirs: type) -> type:
    def reduce(error: Any) -> tuple[Any, ...]:
        return _both, (theirs, error.message, error.kind)

    return type(theirs.__name__, (theirs, TandemError), {"__module__": "tandem", "__reduce__": reduce})


def _both(theirs: type, message: str, kind: str) -> TandemError:
    error: TandemError = _also_ours(theirs)(None, None, message)
    error.kind = kind
    return error


@contextlib.contextmanager
def as_tensorflows() -> Iterator[None]:
    """Any other exception of the user's own Python function comes back as itself."""
    try:
        yield
    except TandemError as error:
        if isinstance(error, tf.errors.OpError):
            raise
        kind = getattr(error, "kind", "")
        raise _both(_BY_KIND.get(kind, tf.errors.UnknownError), str(error), kind) from None
    except tf.errors.OpError as error:
        if type(error) is tf.errors.OpError or not type(error).__module__.startswith("tensorflow."):
            raise
        # The note names the place, and repeats the message.
        raise _both(type(error), getattr(error, "__notes__", [error.message])[-1], "HostFunction") from None


def for_a_graph(error: tf.errors.OpError) -> BaseException:
    """What keeps an error's type on its way through a graph that TensorFlow runs."""
    for theirs, pythons in _IN_GRAPH.items():
        if isinstance(error, theirs):
            return pythons(error.message)
    return error  # type: ignore[no-any-return]
