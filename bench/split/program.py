"""Large TensorFlow programs, in the form that convert_function exports. Writing one needs no TensorFlow.

A program is a chain of three-trip loops over one tensor<16xf32>. Every body asks the host twice; every second body
also prints under a conditional, and every fourth holds an inner loop.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

VECTOR, FLOAT, INT = "tensor<16xf32>", "tensor<f32>", "tensor<i32>"
BOOL, STRING = "tensor<i1>", "tensor<!tf_type.string>"
CLUSTER = '_tpu_replicate = "cluster_main"'
METADATA = (
    "allow_soft_placement = false, computation_shape = [], device_assignment = [], host_compute_core = [], "
    "num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, padding_map = [], "
    'step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", use_spmd_for_xla_partitioning = false, '
    "use_tpu = true"
)


@dataclass(frozen=True)
class Value:
    name: str
    type: str


def _names(values: Sequence[Value]) -> str:
    return ", ".join(value.name for value in values)


def _types(values: Sequence[Value]) -> str:
    return ", ".join(value.type for value in values)


class Function:
    """A function under construction; `attribute` goes on each operation that is added."""

    def __init__(self, *types: str) -> None:
        self.args = [Value(f"%arg{i}", type_) for i, type_ in enumerate(types)]
        self.lines: list[str] = []
        self.attribute = ""

    def emit(self, name: str, operands: Sequence[Value], types: Sequence[str], properties: str = "") -> list[Value]:
        stem = f"%{len(self.lines)}"
        results = [Value(stem if len(types) == 1 else f"{stem}#{i}", type_) for i, type_ in enumerate(types)]
        binding = {0: "", 1: f"{stem} = "}.get(len(types), f"{stem}:{len(types)} = ")
        attributes = f" <{{{properties}}}>" * bool(properties) + f" {{{self.attribute}}}" * bool(self.attribute)
        returns = types[0] if len(types) == 1 else f"({_types(results)})"
        self.lines.append(f'{binding}"tf.{name}"({_names(operands)}){attributes} : ({_types(operands)}) -> {returns}')
        return results

    def apply(self, name: str, *operands: Value) -> Value:
        return self.emit(name, operands, [operands[0].type])[0]

    def constant(self, number: float, type_: str) -> Value:
        return self.emit("Const", [], [type_], f"value = dense<{number}> : {type_}")[0]

    def text(self, symbol: str, results: Sequence[Value], attributes: str = "") -> str:
        args = ", ".join(f"{arg.name}: {arg.type}" for arg in self.args)
        lines = [*self.lines, f"return {_names(results)} : {_types(results)}"]
        body = "".join(f"    {line}\n" for line in lines)
        return f"  func.func {symbol}({args}) -> ({_types(results)}){attributes} {{\n{body}  }}\n"


class Program:
    """The private functions so far, and the number of operations in them."""

    def __init__(self) -> None:
        self.functions: list[str] = []
        self.operations = 0

    def add(self, kind: str, function: Function, *results: Value) -> str:
        symbol = f"@{kind}_{len(self.functions)}"
        self.functions.append(function.text(f"private {symbol}", results))
        self.operations += len(function.lines)
        return symbol

    def report_first_step(self, parent: Function, step: Value, x: Value) -> Value:
        taken, skipped = Function(INT, VECTOR), Function(INT, VECTOR)
        halved = taken.apply("Mul", taken.args[1], taken.constant(0.5, FLOAT))
        taken.attribute = '_xla_outside_compilation = "2"'
        line = taken.emit("AsString", taken.args[:1], [STRING])
        taken.emit("PrintV2", line, [], r'end = "\0A", output_stream = "stdout"')
        (first,) = parent.emit("Less", [step, parent.constant(1, INT)], [BOOL])
        properties = (
            f"else_branch = {self.add('cond_false', skipped, skipped.apply('Tanh', skipped.args[1]))}, "
            f"is_stateless = false, then_branch = {self.add('cond_true', taken, halved)}"
        )
        return parent.emit("If", [first, step, x], [VECTOR], properties)[0]

    def loop(self, parent: Function, x: Value, *, prints: bool, nested: bool) -> Value:
        cond, body = Function(INT, VECTOR), Function(INT, VECTOR)
        (more,) = cond.emit("Less", [cond.args[0], cond.constant(3, INT)], [BOOL])
        step, v = body.args
        for cluster, host_ops in enumerate([("Sin", "Square"), ("Cos",)]):
            scaled = body.apply("Tanh", body.apply("Mul", v, body.constant(0.75 + cluster / 8, FLOAT)))
            body.attribute = f'_xla_outside_compilation = "{cluster}"'
            reply = scaled
            for name in host_ops:
                reply = body.apply(name, reply)
            body.attribute = ""
            v = body.apply("AddV2", body.apply("Mul", reply, body.constant(0.25, FLOAT)), scaled)
        if prints:
            v = self.report_first_step(body, step, v)
        if nested:
            v = self.loop(body, v, prints=False, nested=False)
        following = body.apply("AddV2", step, body.constant(1, INT))
        properties = (
            f"body = {self.add('while_body', body, following, v)}, cond = {self.add('while_cond', cond, more)}, "
            "is_stateless = false, parallel_iterations = 10 : i64, shape_invariant"
        )
        return parent.emit("While", [parent.constant(0, INT), x], [INT, VECTOR], properties)[1]


def generate(operations: int) -> str:
    program, entry = Program(), Function(VECTOR)
    x = entry.apply("TPUReplicatedInput", entry.args[0])
    entry.attribute = CLUSTER
    entry.emit("TPUReplicateMetadata", [], [], METADATA)
    x = entry.apply("Identity", x)
    index = 0
    while program.operations + len(entry.lines) < operations:
        x = program.loop(entry, x, prints=index % 2 == 1, nested=index % 4 == 2)
        index += 1
    x = entry.apply("Identity", x)
    entry.attribute = ""
    x = entry.apply("TPUReplicatedOutput", x)
    signature = ' attributes {tf.entry_function = {control_outputs = "", inputs = "x", outputs = "y"}}'
    versions = "tf.versions = {bad_consumers = [], min_consumer = 0 : i32, producer = 2474 : i32}"
    return f"module attributes {{{versions}}} {{\n{entry.text('@main', [x], signature)}{''.join(program.functions)}}}\n"
