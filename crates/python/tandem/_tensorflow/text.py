"""Writes a graph as MLIR text in TensorFlow's dialect.

TensorFlow's own converter is not used: its passes fold some ops wrongly, and without them it loses every shape.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tandem._tensorflow import spelling
from tandem._tensorflow.graphs import CONTROL_FLOW, Body, Node

# The notes that tandem reads. The others are for TensorFlow's runtime.
_NOTES = {
    *("_tpu_replicate", "_replication_info", "_xla_compile_device_type", "_XlaMustCompile", "_XlaSharding"),
    *("_xla_outside_compilation", "_xla_map_outside_compilation"),
}

# A name, and a type.
Value = tuple[str, str]


class Block:
    """The lines of one function."""

    def __init__(self) -> None:
        self._arguments: list[str] = []
        self._lines: list[str] = []

    def argument(self, ty: str, name: str | None = None) -> Value:
        value = f"%arg{len(self._arguments)}"
        named = f" {{tf._user_specified_name = {spelling.string(name)}}}" if name else ""
        self._arguments.append(f"{value}: {ty}{named}")
        return value, ty

    def op(
        self, name: str, operands: Sequence[Value], types: Sequence[str], attributes: Mapping[str, str], place: str = ""
    ) -> list[Value]:
        own = f"%{len(self._lines)}"
        results = [(f"{own}#{at}" if len(types) > 1 else own, ty) for at, ty in enumerate(types)]
        defined = f"{own}:{len(types)} = " if len(types) > 1 else f"{own} = " * len(types)
        names, given = (", ".join(value[part] for value in operands) for part in (0, 1))
        settings = ", ".join(f"{key} = {value}" for key, value in sorted(attributes.items()))
        self._lines.append(f'{defined}"tf.{name}"({names}) {{{settings}}} : ({given}) -> ({", ".join(types)}) {place}')
        return results

    def function(self, heading: str, results: Sequence[Value]) -> str:
        names, types = (", ".join(value[part] for value in results) for part in (0, 1))
        lines = [*self._lines, f"return {names} : {types}" if results else "return"]
        body = "".join(f"    {line.rstrip()}\n" for line in lines)
        return f"  func.func {heading}({', '.join(self._arguments)}) -> ({types}) {{\n{body}  }}\n"


class Text:
    """A module. `notes` has the attributes that tandem adds to some nodes."""

    def __init__(self, notes: Mapping[Node, Mapping[str, str]]) -> None:
        self._notes = notes
        self._functions: list[str] = []

    def define(self, body: Body) -> str:
        """Adds a private function, and gives its symbol."""
        block = Block()
        values = {tensor.name: block.argument(spelling.tensor_type(tensor)) for tensor in body.inputs}
        for node in body.nodes:
            op = node.op
            name, attributes = ("AddN", {}) if node.terms else (op.type, self._attributes(node))
            if node.callees and name not in CONTROL_FLOW:
                name = "StatefulPartitionedCall"
            operands = [values[tensor.name] for tensor in node.terms or op.inputs]
            results = block.op(name, operands, _result_types(op), attributes, spelling.location(op))
            values.update(zip((tensor.name for tensor in op.outputs), results, strict=True))
        symbol = f"@function{len(self._functions)}"
        self._functions.append(block.function(f"private {symbol}", [values[tensor.name] for tensor in body.outputs]))
        return symbol

    def finish(self, main: Block, results: Sequence[Value]) -> str:
        versions = f"{{bad_consumers = [], min_consumer = 12 : i32, producer = {tf.version.GRAPH_DEF_VERSION} : i32}}"
        functions = "".join([main.function("@main", results), *self._functions])
        return f"module attributes {{tf.versions = {versions}}} {{\n{functions}}}\n"

    def _attributes(self, node: Node) -> dict[str, str]:
        own = node.op.node_def.attr.items()
        written = {name: spelling.attribute(value) for name, value in own if name in _NOTES or name[0] != "_"}
        for name, callees in node.callees.items():
            symbols = ", ".join(map(self.define, callees))
            written[name] = f"[{symbols}]" if name == "branches" else symbols
        if node.op.type == "TPUReplicateMetadata":
            # What a TPU cannot run, such as a print, goes to the host without being marked.
            written["allow_soft_placement"] = "true"
        return written | dict(self._notes.get(node, {}))


def _result_types(op: Any) -> list[str]:
    makes_list = op.type in ("EmptyTensorList", "TensorListReserve", "TensorListScatterV2", "TensorListFromTensor")
    items = tf.TensorSpec(None, op.get_attr("element_dtype")) if makes_list else None
    return [spelling.tensor_type(tensor, items) for tensor in op.outputs]
