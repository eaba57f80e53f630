"""TensorFlow's own kernels, as host functions."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import kernels, op_def_registry

from tandem import _native
from tandem._arrays import to_numpy, to_tensor
from tandem._tensorflow.spelling import is_plain

_COMMUNICATION = re.compile(r"^_?(Collective|Nccl|Infeed|Outfeed|(Xla)?(Send|Recv)|XlaHostCompute|XlaSpmd)|TPU")


class Objects:
    """Turns tensors into TensorFlow's and back, for one run. A resource or a variant passes as its number here."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._tensors: dict[int, Any] = {}

    def give(self, tensor: Any, slot: Hashable = None) -> _native.Tensor:
        """An object takes the place of the last one in its slot, so that a loop does not keep all that it has made."""
        if tensor.dtype == tf.string:
            return to_tensor(tensor.numpy(), object)
        if is_plain(tensor.dtype):
            return to_tensor(tensor._numpy())
        number = len(self._tensors) if slot is None else self._numbers.setdefault(slot, len(self._tensors))
        self._tensors[number] = tensor
        return to_tensor(np.int64(number))

    def take(self, tensor: _native.Tensor, dtype: tf.DType) -> Any:
        return tf.constant(to_numpy(tensor), dtype) if is_plain(dtype) else self._tensors[int(to_numpy(tensor))]


# A call of a kernel has one more result than its op.
DONE = to_tensor(np.int64(0))


@functools.cache
def has_cpu_kernel(name: str) -> bool:
    return any(
        kernel.device_type in ("CPU", "DEFAULT") for kernel in kernels.get_registered_kernels_for_op(name).kernel
    )


@functools.cache
def can_run_alone(name: str) -> bool:
    """An op that waits for other devices cannot, nor one on a variable of version 1."""
    definition = op_def_registry.get(name)
    if definition is None or _COMMUNICATION.search(name):
        return False
    return not any(each.is_ref for each in [*definition.input_arg, *definition.output_arg])


class Kernel:
    """One op of a graph. `carried` says of each result whether it may outlive the op's next run."""

    def __init__(self, op: Any, carried: Sequence[bool]) -> None:
        self._dtypes = [tensor.dtype for tensor in op.inputs]
        self._carried = carried
        is_random = op.op_def.is_stateful and "seed2" in op.node_def.attr
        self._run = _eagerly(op) if has_cpu_kernel(op.type) and not is_random else _as_function(op)

    def __call__(self, objects: Objects, operands: list[_native.Tensor]) -> list[_native.Tensor]:
        results = self._run(*map(objects.take, operands, self._dtypes))
        replica = _native.current_call().replica
        slots = [None if carried else (self, at, replica) for at, carried in enumerate(self._carried)]
        return [*map(objects.give, results, slots), DONE]


def _eagerly(op: Any) -> Callable[..., Sequence[Any]]:
    attributes: list[Any] = []
    for each in op.op_def.attr:
        value = op.get_attr(each.name)
        if each.type == "shape":
            value = tf.TensorShape(value)
        elif each.type == "list(shape)":
            value = [tf.TensorShape(shape) for shape in value]
        attributes += [each.name, value]
    name, count, settings = op.type.encode(), len(op.outputs), tuple(attributes)
    return lambda *inputs: execute.execute(name, count, list(inputs), settings, context.context()) or []


def _as_function(op: Any) -> Callable[..., Sequence[Any]]:
    """A function of its own gives a random op its own state, and lets XLA compile an op that has no other kernel."""
    attributes = {name: value for name, value in op.node_def.attr.items() if not name.startswith("_")}
    callees = [function.name for value in attributes.values() for function in (value.func, *value.list.func)]

    def alone(*inputs: Any) -> Sequence[Any]:
        graph = tf.compat.v1.get_default_graph()
        for name in filter(None, callees):
            graph._add_function_recursive(op.graph._get_function(name))
        return list(graph.create_op(op.type, list(inputs), attrs=attributes).outputs)

    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in op.inputs]
    function: Callable[..., Sequence[Any]]
    function = tf.function(alone, input_signature=specs, autograph=False, jit_compile=not has_cpu_kernel(op.type))
    return function
