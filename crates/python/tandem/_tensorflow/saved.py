"""SavedModels, frozen graphs and Keras files, as programs."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from tandem import _native
from tandem._staging import HostFunction
from tandem._tensorflow import tracing
from tandem._tensorflow.graphs import Body
from tandem._tensorflow.kernels import Objects
from tandem._tensorflow.program import Program
from tandem._tensorflow.spelling import is_plain


def convert(
    path: Path, entry: str | None, feeds: Sequence[str], fetches: Sequence[str]
) -> tuple[str, dict[str, HostFunction]]:
    """The text of a model, whose variables are constants in it, and the host functions that it calls."""
    folder = path.parent if path.name == "saved_model.pb" else path
    is_graph = folder.is_file() and path.suffix == ".pb"
    if (feeds or fetches) and not is_graph:
        raise ValueError("feeds and fetches name the tensors of a graph, but this model has signatures")
    if entry and not folder.is_dir():
        raise ValueError("an entry names a signature of a SavedModel, but this is a single function")
    with tracing.for_tandem():
        if is_graph:
            model, function, names = _graph(path, feeds, fetches)
        else:
            model, function, names = _signature(folder, entry) if folder.is_dir() else _keras(path)

    body = Body.of(function._inference_function)
    inputs = [*(None for _ in names), *function.captured_inputs]
    if unfit := [name for name, tensor in zip(names, body.inputs, strict=False) if not is_plain(tensor.dtype)]:
        raise ValueError(f"no array can be given for the inputs {unfit}")
    program = Program(body, (), constants=dict(enumerate(inputs)), names=names)
    functions = program.functions(inputs, Objects())
    return program.text, {
        name: functools.partial(_holding, (model, function), each) for name, each in functions.items()
    }


def _holding(_: object, function: HostFunction, operands: list[_native.Tensor]) -> list[_native.Tensor]:
    """A model destroys its tables when Python lets go of it."""
    return function(operands)


def _signature(folder: Path, entry: str | None) -> tuple[Any, Any, list[str]]:
    model = tf.saved_model.load(os.fspath(folder))
    known = sorted(model.signatures)
    name = entry or (known[0] if len(known) == 1 else tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY)
    if name not in known:
        raise ValueError(f"the model has no signature `{name}`; it has {known}")
    function = model.signatures[name]
    return model, function, list(function._arg_keywords)


def _keras(path: Path) -> tuple[Any, Any, list[str]]:
    import keras

    model = keras.saving.load_model(path, compile=False)
    if not (inputs := getattr(model, "inputs", None)):
        raise ValueError("the model does not say what its inputs are; export it as a SavedModel with `model.export`")
    structure = getattr(getattr(model, "_functional", None) or model, "_inputs_struct", inputs)

    def predict(*tensors: Any) -> Any:
        return model(keras.tree.pack_sequence_as(structure, tensors), training=False)

    specs = [tf.TensorSpec(each.shape, each.dtype) for each in inputs]
    return model, tf.function(predict, autograph=False).get_concrete_function(*specs), [each.name for each in inputs]


def _graph(path: Path, feeds: Sequence[str], fetches: Sequence[str]) -> tuple[Any, Any, list[str]]:
    """Without feeds the placeholders are fed, and without fetches the nodes that nothing reads are fetched."""
    definition = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(definition, name=""), [])
    ops = whole.graph.get_operations()
    if not feeds:
        feeds = [op.name for op in ops if op.type == "Placeholder"]
    if not fetches:
        read = {source for op in ops for source in [*(tensor.op for tensor in op.inputs), *op.control_inputs]}
        fetches = [op.name for op in ops if op not in read and op.outputs and op.inputs]

    def element(name: str) -> Any:
        found = whole.graph.as_graph_element(name)
        return found.outputs[0] if isinstance(found, tf.Operation) and found.outputs else found

    return whole, whole.prune([*map(element, feeds)], [*map(element, fetches)]), list(feeds)
