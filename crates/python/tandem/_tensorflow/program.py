"""A graph that is ready to run, with the state that it reads and writes."""

from __future__ import annotations

import functools
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, record
from tensorflow.python.util import _pywrap_util_port

from tandem import _native
from tandem._arrays import to_numpy, to_tensor, unshared
from tandem._staging import HostFunction
from tandem._tensorflow import callbacks, spelling
from tandem._tensorflow.delegation import Delegation, variable_spec
from tandem._tensorflow.graphs import Body, Node
from tandem._tensorflow.kernels import DONE, Kernel, Objects
from tandem._tensorflow.text import Block, Text, Value

# The stateful random ops that have rules. Those count what they have drawn.
_COUNTING = ("RandomStandardNormal", "RandomUniform", "RandomUniformInt", "TruncatedNormal")
_COUNT = tf.TensorSpec([], tf.uint64)
_HANDLE = tf.TensorSpec([], tf.resource)
# Copying a variable of fewer elements costs less than one more op.
_LARGE = 1 << 15


class Program:
    """`main` takes the graph's plain inputs and variables, then the count of each random op. It gives the graph's
    outputs, then the variables that it writes, then the counts.

    `aliases` has for each input the first one that is the same resource. `real` has the inputs that stay TensorFlow's
    own, `constants` the values of those that become a part of the text, and `names` what the others are called.
    """

    def __init__(
        self,
        body: Body,
        bound: Collection[str],
        *,
        aliases: Sequence[int] = (),
        real: Collection[int] = (),
        constants: Mapping[int, Any] | None = None,
        names: Sequence[str] = (),
    ) -> None:
        self._body = body
        # A program with constants starts from them in each run, and takes no other state either.
        self._keeps_counts = constants is None
        self._kernels: dict[str, Kernel] = {}
        self._callbacks: dict[str, HostFunction] = {}
        # By position among the graph's inputs: a variable has its spec, and a plain tensor none.
        self._arguments: dict[int, tf.TensorSpec | None] = {}
        self._objects: dict[str, int] = {}
        self._written: list[int] = []
        # Whether each has a seed.
        self._streams: dict[str, bool] = {}
        self._counts: list[_native.Tensor] = []
        self._seeding: object = None

        delegation = Delegation(body, bound, real)
        shared = {at for at, first in enumerate(aliases) if at != first}
        if any(delegation.is_real(body, body.inputs[at]) for at in shared | {aliases[at] for at in shared}):
            delegation = Delegation(body, bound, {*real, *shared, *(aliases[at] for at in shared)})
        self._delegation = delegation
        self.text = self._write(aliases or range(len(body.inputs)), constants or {}, dict(enumerate(names)))

    def _notes(self, node: Node) -> dict[str, str]:
        op = node.op
        if self._delegation.takes(node):
            name = f"tf.{op.type}.{len(self._kernels)}"
            self._kernels[name] = Kernel(op, [self._delegation.is_carried(node.body, each) for each in op.outputs])
            return {"_tandem_kernel": spelling.string(name)}
        if op.type in callbacks.OPS:
            self._callbacks.update([callbacks.python_function(op)])
        elif op.type in _COUNTING and self._keeps_counts:
            name = f"tandem.stream{len(self._streams)}"
            self._streams[name] = bool(op.get_attr("seed") or op.get_attr("seed2"))
            return {"_tandem_stream": spelling.string(name)}
        elif _is_onednn_pooling_gradient(op):
            return {"_tandem_first_maximum": "true"}
        return {}

    def _write(self, aliases: Sequence[int], constants: Mapping[int, Any], names: Mapping[int, str]) -> str:
        body, main = self._body, Block()
        text = Text({node: self._notes(node) for node in body.walk()})
        operands: list[Value] = []
        for at, first in enumerate(aliases):
            operands.append(self._input(main, at, constants.get(at), names.get(at)) if at == first else operands[first])
        written = {aliases[at] for at, each in enumerate(body.inputs) if self._delegation.is_written(body, each)}
        self._written = sorted(at for at in written if self._arguments.get(at))
        counters = [
            _variable(main, name, main.argument(spelling.tensor_type(_COUNT)), _COUNT) for name in self._streams
        ]

        has_clusters = any(node.op.type == "TPUReplicateMetadata" for node in body.walk())
        call = {"f": text.define(body), "_XlaMustCompile": str(not has_clusters).lower()}
        results = main.op("StatefulPartitionedCall", operands, [*map(spelling.tensor_type, body.outputs)], call)
        state = [*((operands[at], self._arguments[at]) for at in self._written), *((each, _COUNT) for each in counters)]
        for handle, spec in state:
            results += main.op("ReadVariableOp", [handle], [spelling.tensor_type(spec)], {})
        return text.finish(main, results)

    def _input(self, main: Block, at: int, constant: Any, name: str | None) -> Value:
        tensor = self._body.inputs[at]
        if self._delegation.is_real(self._body, tensor):
            function = f"tf._Arg.{at}"
            self._objects[function] = at
            note = {"index": f"{at} : i64", "_tandem_kernel": spelling.string(function)}
            return main.op("_Arg", [], [spelling.tensor_type(tensor)], note)[0]
        if self._delegation.is_stood_in_for(self._body, tensor):
            return main.argument(spelling.tensor_type(tensor))
        spec = variable_spec(tensor)
        if constant is None:
            self._arguments[at] = spec
            return main.argument(spelling.tensor_type(tensor, spec), name)
        held = _value(constant, spec)
        array = np.asarray(held.numpy(), held.dtype.as_numpy_dtype)
        (value,) = main.op("Const", [], [spelling.tensor_type(held)], {"value": spelling.dense(array)})
        return _variable(main, f"tandem.variable{at}", value, spec) if spec else value

    @property
    def writes_variables(self) -> bool:
        return bool(self._written)

    def functions(self, inputs: Sequence[Any], objects: Objects) -> dict[str, HostFunction]:
        """The host functions of one run."""

        def argument(at: int, _: list[_native.Tensor]) -> list[_native.Tensor]:
            return [objects.give(inputs[at], at), DONE]

        kernels = {name: functools.partial(kernel, objects) for name, kernel in self._kernels.items()}
        arguments = {name: functools.partial(argument, at) for name, at in self._objects.items()}
        return {**self._callbacks, **kernels, **arguments}

    def counts(self) -> list[_native.Tensor]:
        """As in TensorFlow, `tf.random.set_seed` starts every op again: at 0 with a seed, and otherwise anywhere."""
        seeding = getattr(context.context(), "_rng", None)
        if not self._counts or seeding is not self._seeding:
            starts = [0 if has_seed else secrets.randbits(64) for has_seed in self._streams.values()]
            self._counts, self._seeding = [to_tensor(np.uint64(start)) for start in starts], seeding
        return self._counts

    def keep_counts(self, results: list[_native.Tensor]) -> list[_native.Tensor]:
        """Takes the counts from the end of a run's results, and gives the rest."""
        others = len(results) - len(self._streams)
        self._counts = [to_tensor(to_numpy(count)) for count in results[others:]]
        return results[:others]

    def start(
        self, inputs: Sequence[Any], objects: Objects
    ) -> tuple[list[_native.Tensor], Callable[[list[_native.Tensor]], list[Any]]]:
        """The arguments of a run, and what turns its results into the graph's outputs and writes the variables."""
        given = {at: objects.give(_value(inputs[at], spec)) for at, spec in self._arguments.items()}
        arguments = [*given.values(), *self.counts()]

        def finish(results: list[_native.Tensor]) -> list[Any]:
            results = self.keep_counts(results)
            outputs, state = results[: len(self._body.outputs)], results[len(self._body.outputs) :]
            for at, value in zip(self._written, unshared(state, arguments), strict=True):
                # The write may be in a branch that did not run, and a callback may have assigned since.
                if not _is_same(value, given[at]):
                    tf.raw_ops.AssignVariableOp(resource=inputs[at], value=tf.constant(to_numpy(value)))
            return [*map(objects.take, unshared(outputs, arguments), (each.dtype for each in self._body.outputs))]

        return arguments, finish


def _is_onednn_pooling_gradient(op: Any) -> bool:
    """TensorFlow's own kernel gives the gradient to every tied maximum, and oneDNN's to the first."""
    is_gradient = op.type == "MaxPool3DGrad" and op.inputs[1].op.type == "MaxPool3D"
    return bool(is_gradient and op.outputs[0].dtype == tf.float32 and _pywrap_util_port.IsMklEnabled())


def _value(tensor: Any, variable: tf.TensorSpec | None) -> Any:
    if not variable:
        return tensor
    with record.stop_recording():
        count = variable.shape.num_elements()
        if count is None or count >= _LARGE:
            # After a gather or a scatter, TensorFlow copies a variable for each read. This has it copy for a write
            # instead, and only while a reader holds the value.
            tf.raw_ops.DisableCopyOnRead(resource=tensor)
        return tf.raw_ops.ReadVariableOp(resource=tensor, dtype=variable.dtype)


def _is_same(one: _native.Tensor, other: _native.Tensor) -> bool:
    (*kind, data), (*other_kind, other_data) = one.contents(), other.contents()
    return kind == other_kind and bool(data == other_data)


def _variable(main: Block, name: str, value: Value, spec: tf.TensorSpec) -> Value:
    names = {"container": '""', "shared_name": spelling.string(name)}
    (handle,) = main.op("VarHandleOp", [], [spelling.tensor_type(_HANDLE, spec)], names)
    main.op("AssignVariableOp", [handle, value], [], {})
    return handle
