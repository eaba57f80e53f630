"""What TensorFlow does differently while it traces for tandem."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import tensorflow as tf
from tensorflow.python.autograph.operators import control_flow
from tensorflow.python.distribute import tpu_util
from tensorflow.python.tpu import tpu_replication

_is_tracing = ContextVar("is_tracing", default=False)
_outside_compilation = tpu_replication.outside_compilation_impl


def is_for_tandem() -> bool:
    """Whether the graph that is being made will be run by tandem."""
    return _is_tracing.get() and not tf.executing_eagerly()


def host_marks() -> contextlib.AbstractContextManager[Any]:
    """Marks the ops that are made inside it for the host. TensorFlow's own runtime ignores the mark."""
    mark = {"_xla_outside_compilation": tf.compat.v1.AttrValue(s=b"0")}
    scope: contextlib.AbstractContextManager[Any] = tf.compat.v1.get_default_graph()._attr_scope(mark)
    return scope


def _mark_anywhere(is_map: bool, computation: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Outside `tpu.rewrite`, TensorFlow's `outside_compilation` would leave no mark."""
    if tf.executing_eagerly() or tpu_util.enclosing_tpu_context() is not None:
        return _outside_compilation(is_map, computation, *args, **kwargs)
    with host_marks():
        return computation(*args, **kwargs)


def _loop_over_dataset(dataset: Any, *loop: Any) -> None:
    """AutoGraph would make the body a part of the input pipeline, which never reaches a chip."""
    control_flow._tf_iterator_for_stmt(iter(dataset), *loop)


class _Hooks:
    """They are TensorFlow's globals, so they stay in place until the last thread has finished tracing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._loops = control_flow.for_loop_registry._registry
        self._own_loop = self._loops[tf.data.Dataset]

    def count(self, change: int) -> None:
        with self._lock:
            self._users += change
            tpu_replication.outside_compilation_impl = _mark_anywhere if self._users else _outside_compilation
            self._loops[tf.data.Dataset] = _loop_over_dataset if self._users else self._own_loop


_hooks = _Hooks()


@contextlib.contextmanager
def for_tandem() -> Iterator[None]:
    token = _is_tracing.set(True)
    _hooks.count(1)
    try:
        yield
    finally:
        _hooks.count(-1)
        _is_tracing.reset(token)
