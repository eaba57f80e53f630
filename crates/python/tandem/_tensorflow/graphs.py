"""A traced graph as the ops that run, in program order, with the functions that they call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tensorflow.python.eager import context
from tensorflow.python.framework import function_def_to_graph, op_def_registry

from tandem._tensorflow.reductions import local_sums

CALLS = {"PartitionedCall": ["f"], "StatefulPartitionedCall": ["f"]}
LOOPS = {"While": ["cond", "body"], "StatelessWhile": ["cond", "body"]}
BRANCHES = {
    "If": ["then_branch", "else_branch"],
    "StatelessIf": ["then_branch", "else_branch"],
    "Case": ["branches"],
    "StatelessCase": ["branches"],
}
# With the attributes that name their functions.
CONTROL_FLOW = CALLS | LOOPS | BRANCHES


@dataclass(eq=False)
class Node:
    """One op at one place in the program."""

    op: Any
    body: Body
    # What it adds up, if it is an all-reduce within the graph.
    terms: list[Any] | None
    callees: dict[str, list[Body]] = field(default_factory=dict)


class Body:
    """A function at one of its call sites. Each site has its own, as it has its own kernels in TensorFlow."""

    def __init__(self, graph: Any, results: int) -> None:
        self.inputs: list[Any] = list(graph.inputs)
        # Differentiation appends outputs to the graph of a function that is already defined.
        self.outputs: list[Any] = list(graph.outputs[:results])
        sums = local_sums(graph)
        self.nodes = [Node(op, self, sums.get(op)) for op in _needed(graph, self.inputs, self.outputs, sums)]
        for node in self.nodes:
            if op_def_registry.get(node.op.type) is None:
                # A call of a `Defun` is an op with the function's name.
                node.callees["f"] = [_callee(graph, node.op.type)]
            for name in CONTROL_FLOW.get(node.op.type, ()):
                named = node.op.get_attr(name)
                functions = named if isinstance(named, list) else [named]
                node.callees[name] = [_callee(graph, function.name) for function in functions]

    @classmethod
    def of(cls, function: Any) -> Body:
        """A `Defun` has no graph, and TensorFlow empties that of a function that Python has let go of."""
        graph = getattr(function, "graph", None)
        if not hasattr(graph, "outputs"):
            return cls.defined_by(function.definition)
        return cls(graph, len(function.function_type.flat_outputs))

    @classmethod
    def defined_by(cls, definition: Any) -> Body:
        return cls(function_def_to_graph.function_def_to_graph(definition), len(definition.signature.output_arg))

    def walk(self) -> Iterator[Node]:
        """Its nodes, and those of all that it calls."""
        for node in self.nodes:
            yield node
            for callees in node.callees.values():
                for callee in callees:
                    yield from callee.walk()


def _callee(caller: Any, name: str) -> Body:
    graph = caller
    while graph is not None and not graph._get_function(name):
        graph = getattr(graph, "outer_graph", None)
    if graph is None:
        return Body.defined_by(context.context().get_function_def(name))
    # A graph that is made from a definition looks for its own callees in the default one.
    with graph.as_default():
        return Body.of(graph._get_function(name))


def _needed(graph: Any, inputs: Sequence[Any], outputs: Sequence[Any], sums: Mapping[Any, list[Any]]) -> list[Any]:
    """What the results and the effects depend on, in the order of its making wherever the edges allow that."""
    sources: dict[Any, list[Any]] = {tensor.op: [] for tensor in inputs}
    done = set(sources)
    pending = [*(tensor.op for tensor in outputs), *graph.control_outputs]
    while pending:
        if (op := pending.pop()) not in sources:
            sources[op] = [*(tensor.op for tensor in sums.get(op, op.inputs)), *op.control_inputs]
            pending += sources[op]

    # Differentiation gives a loop inputs that are made after it.
    ordered = []
    pending = [op for op in reversed(graph.get_operations()) if op in sources]
    opened = set()
    while pending:
        op = pending[-1]
        if missing := [source for source in sources[op] if source not in done]:
            if op in opened:
                raise NotImplementedError("this graph has a version 1 loop; trace it under enable_control_flow_v2()")
            opened.add(op)
            pending += missing
        elif pending.pop() not in done:
            done.add(op)
            ordered.append(op)
    return ordered
