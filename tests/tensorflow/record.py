"""Exports the programs of programs.py with TensorFlow, and records TensorFlow's own answers beside them.

    python record.py [NAME ...]

Each folder of cases/ gets program.mlir, inputs.npz, expected.npz, case.json, and stdout.txt if the program prints.
The answers come from the same function on the CPU, with every cluster and mark left out.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from programs import CASES, Case, Program, Target

convert = tf.mlir.experimental
DEVICES = [f"/job:localhost/replica:0/task:0/device:{kind}:0" for kind in ("CPU", "TPU_SYSTEM", "TPU")]


def inputs(program: Program) -> list[tf.Tensor]:
    return [tf.constant(value) for value in program.inputs]


def whole(program: Program) -> Callable[..., list[tf.Tensor]]:
    def main(*args: tf.Tensor) -> list[tf.Tensor]:
        return [*tf.nest.flatten(program.main(*args)), *(variable.read_value() for variable in program.variables)]

    return main


def traced(program: Program) -> Any:
    return tf.function(whole(program), autograph=False).get_concrete_function(*inputs(program))


def function(program: Program) -> str:
    return str(convert.convert_function(traced(program)))


def passed_through(pipeline: str) -> Callable[[Program], str]:
    def export(program: Program) -> str:
        text = function(program).replace("attributes {", f"attributes {{tf.devices = {json.dumps(DEVICES)}, ", 1)
        return str(convert.run_pass_pipeline(text, pipeline))

    return export


def graph_def(program: Program) -> str:
    """The nodes `input0`, ... and `output0`, ..., beside a placeholder and a print that no output needs."""
    with tf.Graph().as_default() as graph:
        tf.print(tf.compat.v1.placeholder(tf.float32, (), "spare"), output_stream=sys.stdout, name="report")
        feeds = [tf.compat.v1.placeholder(a.dtype, a.shape, f"input{i}") for i, a in enumerate(program.inputs)]
        for index, value in enumerate(program.main(*feeds)):
            tf.identity(value, f"output{index}")
    return str(convert.convert_graph_def(text_format.MessageToString(graph.as_graph_def()), "", show_debug_info=True))


def saved_model(version: int) -> Callable[[Program], str]:
    """A model that exports the program as `step`, and another function as `total`."""

    def export(program: Program) -> str:
        model = tf.Module()
        model.weights = list(program.variables)
        model.step = tf.function(whole(program), list(map(tf.TensorSpec.from_tensor, inputs(program))), autograph=False)
        model.total = tf.function(lambda: tf.reduce_sum(program.variables[0]), input_signature=[])
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(model, folder, signatures={"step": model.step})
            if version == 1:
                return str(convert.convert_saved_model_v1(folder, "step", "serve", True, False, True, False))
            return str(convert.convert_saved_model(folder, "step,total", False))

    return export


FORMS: dict[str, Callable[[Program], str]] = {
    "function": function,
    "executor": lambda program: str(convert.convert_function(traced(program), pass_pipeline="")),
    "regions": passed_through("tf-functional-control-flow-to-regions,inline"),
    "newer_marks": passed_through("func.func(tf-canonicalize-compile-and-replicate-attributes)"),
    "bridge": passed_through("tf-replicated-clustering-bridge-v2"),
    "graph_def": graph_def,
    "graph_def_v1_loop": graph_def,
    "saved_model": saved_model(2),
    "saved_model_v1": saved_model(1),
}


def answers(program: Program) -> tuple[list[Any], bytes]:
    """The results, and what TensorFlow's kernels write to standard output."""
    with tempfile.TemporaryFile() as file:
        sys.stdout.flush()
        saved = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            results = [result.numpy() for result in traced(program)(*inputs(program))]
        finally:
            os.dup2(saved, 1)
            os.close(saved)
        file.seek(0)
        return results, file.read()


def record(folder: Path, case: Case) -> None:
    tf.config.set_soft_device_placement(case.soft_placement)
    program = case.build(Target(is_tpu=True))
    text = re.sub(r'config_proto = "[^"]*"', 'config_proto = ""', FORMS[case.form](program))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "program.mlir").write_text(text)
    if not case.has_answers:
        return
    arguments = list(program.inputs)
    if case.form not in ("graph_def", "saved_model", "saved_model_v1"):
        by_handle = {id(variable.handle): variable.numpy() for variable in program.variables}
        arguments += [by_handle[id(handle)] for handle in traced(program).captured_inputs]
    results, printed = answers(case.build(Target(is_tpu=False)))
    if case.form == "saved_model_v1":  # Its results are in no fixed order.
        results = [results[int(index)] for index in re.findall(r'index_path = \["output_(\d+)"', text)]
    np.savez(folder / "inputs.npz", **{f"arg{i}": value for i, value in enumerate(arguments)})
    np.savez(folder / "expected.npz", **{f"result{i}": value for i, value in enumerate(results)})
    if printed:
        (folder / "stdout.txt").write_bytes(printed)
    about = {"about": " ".join((case.build.__doc__ or "").split()), "rtol": 1e-4, "atol": 1e-5, "tags": [case.form]}
    (folder / "case.json").write_text(json.dumps(about, indent=2) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        record(Path(__file__).parent / "cases" / name, CASES[name])
