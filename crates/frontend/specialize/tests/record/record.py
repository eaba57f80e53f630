"""Records what TensorFlow's CPU kernels answer, into ../answers. It needs tensorflow-cpu.

Usage: TF_ENABLE_ONEDNN_OPTS=0 python record.py

ops.jsonl has single ops: attributes as MLIR, operands, and results, which are null if the kernel refuses.
programs.jsonl has exported functions with their arguments, results and printed text.
"""

from __future__ import annotations

import inspect
import os
import re
import sys
import tempfile
from typing import Any

import array_cases
import edge_cases
import math_cases
import network_cases
import numpy as np
import programs
import tensorflow as tf
import vision_cases
from fixtures import Json, encode, write
from op_case import Case, Var
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.framework import op_def_registry

# The attributes that the MLIR importer derives from types, and so never writes.
DERIVED = {"N", "num", "num_split", "num_partitions"}

# What Python calls an attribute, where that differs.
RENAMED = {"squeeze_dims": "axis"}


def attribute(kind: str, value: Any) -> str:
    """An attribute as MLIR text."""
    if kind.startswith("list("):
        return "[" + ", ".join(attribute(kind[5:-1], item) for item in value) + "]"
    if kind == "shape":
        return "#tf_type.shape<" + "x".join("?" if size is None else str(size) for size in value) + ">"
    if kind == "string":
        return (
            '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in value.encode()) + '"'
        )
    return {"bool": str(value).lower(), "int": f"{value} : i64"}.get(kind) or f"{value:.9e} : f32"


def run_op(case: Case) -> Json:
    """Runs one op eagerly. The new values of its variables follow its own results."""
    definition = op_def_registry.get(case.op)
    variables = {id(value): tf.Variable(value.initial) for value in case.operands if isinstance(value, Var)}
    function = getattr(gen_xla_ops if case.op.startswith("Xla") else tf.raw_ops, case.op)
    handles = tf.nest.map_structure(
        lambda value: variables[id(value)].handle if isinstance(value, Var) else tf.constant(value), case.operands
    )
    inputs = dict(zip(inspect.signature(function).parameters, handles, strict=False))

    def call() -> Any:
        return function(**inputs, **{RENAMED.get(k, k): v for k, v in case.attributes.items()})

    kinds = {each.name: each.type for each in definition.attr if "type" not in each.type and each.name not in DERIVED}
    attributes = [f"{k} = {attribute(kinds[k], v)}" for k, v in sorted(case.attributes.items()) if k in kinds]
    operands = [item for value in case.operands for item in (value if isinstance(value, list) else [value])]
    record: Json = {
        "op": case.op,
        "attributes": ", ".join(attributes),
        "operands": [encode(value.initial if isinstance(value, Var) else value) for value in operands],
        "variables": len(variables),
    }
    try:
        # The ops named after XLA have no other kernel.
        outputs = tf.function(call, jit_compile=True, autograph=False)() if case.op.startswith("Xla") else call()
    except tf.errors.InvalidArgumentError:
        if not case.refused_as:
            raise
        return record | {"results": None, "declared": case.refused_as}
    if case.refused_as:
        raise AssertionError(f"{case.op} did not refuse its operands")
    results = [] if outputs is None else tf.nest.flatten(outputs)
    values = [value.numpy() for value in results + list(variables.values())]
    if case.unwritten:
        values = [np.zeros_like(value) if at in case.unwritten else value for at, value in enumerate(values)]
        record["unwritten"] = case.unwritten
    return record | {"results": [encode(value) for value in values]}


def trimmed(text: str) -> str:
    """The text without the attributes that only name and colocate things, which are most of its size."""
    names = r"_class|tf\._class|tf\._user_specified_name|tf\._input_shapes|output_shapes|T|device|tf\.entry_function"
    text = re.sub(rf'(?<=[{{ ])({names}) = (\[[^\]]*\]|"[^"]*"|{{[^}}]*}})(, )?', "", text)
    return re.sub(r"(?m)^ +| attributes \{\}|(?<=[>)]) \{\}", "", text.replace(", }", "}"))


def run_program(name: str, program: programs.Program) -> Json:
    """Exports a function with its first dimensions left open where it asks for that, and runs it once."""
    specs = [
        tf.TensorSpec((None, *value.shape[1:]) if program.open_batch else value.shape, tf.as_dtype(value.dtype))
        for value in program.inputs
    ]
    function = tf.function(program.function, autograph=False).get_concrete_function(*specs)
    by_handle = {id(variable.handle): variable for variable in function.variables}
    captured = [by_handle.get(id(value), value).numpy() for value in function.captured_inputs]
    with tempfile.TemporaryFile() as printed:
        console = os.dup(1)
        os.dup2(printed.fileno(), 1)
        results = function(*map(tf.constant, program.inputs))
        os.dup2(console, 1)
        printed.seek(0)
        text = printed.read().decode()
    return {
        "name": name,
        "text": trimmed(tf.mlir.experimental.convert_function(function)),
        "arguments": [encode(np.asarray(value)) for value in [*program.inputs, *captured]],
        "results": [encode(value.numpy()) for value in tf.nest.flatten(results)],
        "printed": text,
        "static": program.static,
    }


def all_cases() -> list[Case]:
    """In one order, since their operands come from one stream of random numbers."""
    return [
        *math_cases.cases(),
        *array_cases.cases(),
        *network_cases.cases(),
        *vision_cases.cases(),
        *edge_cases.cases(),
    ]


def main() -> None:
    """Rewrites both files, or the one that is named."""
    if "programs" not in sys.argv:
        write("ops.jsonl", [run_op(case) for case in all_cases()])
    if "ops" not in sys.argv:
        write("programs.jsonl", [run_program(make.__name__, make()) for make in programs.ALL])


if __name__ == "__main__":
    main()
