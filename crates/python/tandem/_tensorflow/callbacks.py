"""The Python functions behind `tf.numpy_function` and `tf.py_function`, as host functions."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import script_ops

from tandem import _native
from tandem._arrays import to_numpy, to_tensor
from tandem._staging import HostFunction

OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")


def _own_array(tensor: _native.Tensor) -> Any:
    """TensorFlow hands a function arrays that it may write to, and a single string as bytes."""
    array = to_numpy(tensor)
    return array.item() if array.dtype == object and not array.ndim else np.array(array)


def python_function(op: Any) -> tuple[str, HostFunction]:
    """With the name that it is bound by. TensorFlow keeps the function in a private table."""
    token, has_results = op.get_attr("token").decode(), bool(op.outputs)
    convert = (lambda operand: tf.constant(to_numpy(operand))) if op.type == "EagerPyFunc" else _own_array

    def call(operands: list[_native.Tensor]) -> list[_native.Tensor]:
        results = script_ops._py_funcs(token, "/CPU:0", [convert(operand) for operand in operands])
        return [to_tensor(result) for result in tf.nest.flatten(results)] if has_results else []

    return token.replace("pyfunc_", "cb"), call
