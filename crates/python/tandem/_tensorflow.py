"""`tandem.function`: TensorFlow traces and exports, and tandem runs. Tested with TensorFlow 2.22."""

from __future__ import annotations

import functools
import re
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.distribute import tpu_util
from tensorflow.python.ops import script_ops

from tandem import _native
from tandem._arrays import to_numpy, to_tensor, unshared
from tandem._frontends import tensorflow_host
from tandem._options import Options
from tandem._staging import Compiled, HostFunction, Invocation, Staged


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, tf.Tensor | np.ndarray | np.generic)


def _on_host(f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Outside a TPU program, as in the first trace, TensorFlow would warn that the mark means nothing."""
    if tpu_util.enclosing_tpu_context() is None:
        return f(*args, **kwargs)
    return tf.compat.v1.tpu.outside_compilation(f, *args, **kwargs)


def _python_function(token: str) -> HostFunction:
    """The function behind a `tf.numpy_function` or a `tf.py_function`, which TensorFlow keeps in a private table."""
    takes_tensors = isinstance(script_ops._py_funcs.get(token), script_ops.EagerFunc)

    def call(operands: list[_native.Tensor]) -> list[_native.Tensor]:
        arrays = [to_numpy(operand) for operand in operands]
        results = script_ops._py_funcs(token, "/CPU:0", [*map(tf.constant, arrays)] if takes_tensors else arrays)
        wanted = len(_native.current_call()._result_elements)
        return [to_tensor(result) for result in tf.nest.flatten(results)] if wanted else []

    return call


class _Specialised:
    """The function for one concrete signature."""

    def __init__(self, plain: Any, leaves: Sequence[Any], call: Callable[..., Any], owner: Traced) -> None:
        self.plain_outputs = plain.structured_outputs
        self.variables = list(plain.variables)
        functions = plain.graph.as_graph_def()
        nodes = [*functions.node, *(node for each in functions.library.function for node in each.node_def)]
        has_clusters = any(node.op == "TPUReplicateMetadata" for node in nodes)

        def device(*tensors: Any) -> list[Any]:
            return [leaf for leaf in tf.nest.flatten(call(*tensors), expand_composites=True) if leaf is not None]

        def main(*tensors: Any) -> list[Any]:
            results = device(*tensors) if has_clusters else tf.compat.v1.tpu.rewrite(device, list(tensors))
            results = [result for result in results if not isinstance(result, tf.Operation)]
            return [*results, *(variable.read_value() for variable in self.variables)]

        # What a TPU cannot run, such as a print, goes to the host without being marked.
        was_soft = tf.config.get_soft_device_placement()
        tf.config.set_soft_device_placement(True)
        try:
            specs = [tf.TensorSpec(leaf.shape, tf.as_dtype(leaf.dtype)) for leaf in leaves]
            self.traced = tf.function(main, autograph=False).get_concrete_function(*specs)
        finally:
            tf.config.set_soft_device_placement(was_soft)
        text = tf.mlir.experimental.convert_function(self.traced, show_debug_info=True)
        callbacks = {f"cb{n}": _python_function(f"pyfunc_{n}") for n in re.findall(r'token = "pyfunc_(\d+)"', text)}
        self.compiled = Compiled(f"{plain.graph.name}.mlir", text, callbacks, owner)

    def captured(self) -> list[Any]:
        """Iterators and summary writers take no argument."""
        by_handle = {id(variable.handle): variable for variable in self.variables}
        inputs = [by_handle.get(id(tensor), tensor) for tensor in self.traced.captured_inputs]
        return [value for value in inputs if value.dtype != tf.resource]

    def finish(self, arguments: list[_native.Tensor], results: list[_native.Tensor]) -> Any:
        values = (tf.constant(to_numpy(result)) for result in unshared(results, arguments))
        leaves = tf.nest.flatten(self.plain_outputs, expand_composites=True)
        outputs = [None if leaf is None else next(values) for leaf in leaves]
        for variable, value in zip(self.variables, values, strict=True):
            variable.assign(value)
        return tf.nest.pack_sequence_as(self.plain_outputs, outputs, expand_composites=True)


class Traced(Staged):
    def __init__(self, f: Callable[..., Any], options: Options) -> None:
        self._function: Any = f if hasattr(f, "get_concrete_function") else tf.function(f)
        functools.update_wrapper(self, getattr(f, "python_function", f), updated=())
        super().__init__(options)
        self._cache: weakref.WeakKeyDictionary[Any, _Specialised] = weakref.WeakKeyDictionary()

    def __get__(self, instance: object, _: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def _stage(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        leaves = tf.nest.flatten((args, kwargs))
        arrays = [leaf for leaf in leaves if _is_array(leaf)]

        def call(*tensors: Any) -> Any:
            given = iter(tensors)
            filled = [next(given) if _is_array(leaf) else leaf for leaf in leaves]
            positional, named = tf.nest.pack_sequence_as((args, kwargs), filled)
            return self._function(*positional, **named)

        marking = tensorflow_host.set(_on_host)
        try:
            plain = self._function.get_concrete_function(*args, **kwargs)
            if plain not in self._cache:
                self._cache[plain] = _Specialised(plain, arrays, call, self)
        finally:
            tensorflow_host.reset(marking)
        specialised = self._cache[plain]
        arguments = [to_tensor(value) for value in [*arrays, *specialised.captured()]]
        return Invocation(specialised.compiled, arguments, functools.partial(specialised.finish, arguments))
