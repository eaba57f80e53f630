"""Which ops are left to TensorFlow's kernels.

An op is if tandem has no rule for it. A kernel needs the real object behind a resource or a variant, so then every
other op on that object is too. Handles are followed through identities, calls, loops and branches.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import handle_data_util

from tandem import _native
from tandem._tensorflow.graphs import BRANCHES, CONTROL_FLOW, LOOPS, Body, Node
from tandem._tensorflow.kernels import can_run_alone
from tandem._tensorflow.spelling import is_plain

# What tandem reads as structure, and so has no rule for.
STRUCTURE = {
    *CONTROL_FLOW,
    *("Const", "TPUCompilationResult", "TPUReplicateMetadata", "TPUReplicatedInput", "TPUReplicatedOutput"),
    *("StackV2", "StackPushV2", "StackPopV2", "StackCloseV2"),
}
_IDENTITIES = {"Identity", "IdentityN", "Snapshot", "StopGradient", "PreventGradient", "XlaOptimizationBarrier"}
_REPLICATION = {"TPUReplicatedInput", "TPUReplicatedOutput"}
# The ops of any type whose rules take handles too.
_ON_HANDLES = {*_IDENTITIES, *_REPLICATION, "AddN", "ZerosLike", "OptionalFromValue", "OptionalGetValue"}
_READS = {
    *("ReadVariableOp", "VariableShape", "ResourceGather", "ResourceGatherNd", "VarIsInitializedOp"),
    "DisableCopyOnRead",
}
# The rules of these are for programs without TensorFlow: they would not touch the user's own variables.
_LIFETIME = {"VarHandleOp", "DestroyResourceOp"}


@functools.cache
def ops_with_rules() -> frozenset[str]:
    return frozenset({*_native.tensorflow_ops(), *STRUCTURE})


def _stand_in(op: Any) -> str | None:
    """How the host function starts that stands in for an op's resource, if the op's rule calls one."""
    if op.type.startswith("IteratorGetNext"):
        return "iterator"
    return "summary" if op.type.endswith(("Summary", "Writer")) else None


def _lacks_rule(op: Any, callbacks: Collection[str]) -> bool:
    if op.type not in ops_with_rules() or op.type in _LIFETIME:
        return True
    if prefix := _stand_in(op):
        return not any(name.startswith(prefix) for name in callbacks)
    if op.type == "PrintV2":
        return bool(op.get_attr("output_stream").startswith(b"file://"))
    if op.type == "XlaCallModule" and op.get_attr("function_list"):
        return True
    types = [op.get_attr(each.name) for each in op.op_def.attr if each.type in ("type", "list(type)")]
    allowed = (tf.resource, tf.variant) if op.type in _ON_HANDLES else ()
    return not all(is_plain(dtype) or dtype in allowed for dtype in tf.nest.flatten(types))


def variable_spec(handle: Any) -> tf.TensorSpec | None:
    """What a handle's variable holds, if it is of one."""
    match handle_data_util.get_resource_handle_data(handle).shape_and_type if handle.dtype == tf.resource else []:
        case data if len(data) == 1 and is_plain(tf.as_dtype(data[0].dtype)):
            return tf.TensorSpec(tf.TensorShape(data[0].shape), data[0].dtype)
    return None


class _Object:
    """All the handles that may refer to one thing."""

    def __init__(self) -> None:
        self.merged_into: _Object | None = None
        self.facts: set[str] = set()

    def root(self) -> _Object:
        root = self
        while root.merged_into is not None:
            root = root.merged_into
        if root is not self:
            self.merged_into = root
        return root


class Delegation:
    """`real` has the positions of the inputs that have to stay TensorFlow's own, whatever is done with them."""

    def __init__(self, body: Body, callbacks: Collection[str], real: Iterable[int]) -> None:
        self._objects: dict[tuple[Body, str], _Object] = {}
        self._without_rule = {node for node in body.walk() if not node.callees and _lacks_rule(node.op, callbacks)}
        for node in body.walk():
            self._follow(node)
        self._join(self._of(body, body.outputs), together=False, fact="real")
        self._join(self._of(body, [body.inputs[at] for at in real]), together=False, fact="real")
        for tensor in body.inputs:
            if not is_plain(tensor.dtype) and not variable_spec(tensor) and not self.is_stood_in_for(body, tensor):
                self._join(self._of(body, [tensor]), fact="real")

    def takes(self, node: Node) -> bool:
        """Whether TensorFlow's kernel runs the op."""
        if node in self._without_rule:
            return can_run_alone(node.op.type)  # Otherwise the runtime refuses it by name.
        if node.callees or node.op.type in _IDENTITIES or node.op.type in _REPLICATION:
            return False
        return any(self.is_real(node.body, tensor) for tensor in [*node.op.inputs, *node.op.outputs])

    def is_real(self, body: Body, tensor: Any) -> bool:
        """Whether a handle refers to TensorFlow's own object."""
        facts = self._facts(body, tensor)
        # tandem has no sums of optionals, which gradients of gradients make.
        return "real" in facts or {"optional", "summed"} <= facts

    def is_written(self, body: Body, tensor: Any) -> bool:
        return "written" in self._facts(body, tensor)

    def is_stood_in_for(self, body: Body, tensor: Any) -> bool:
        """Whether a callback of the user's takes the place of the iterator or writer."""
        return "stood in for" in self._facts(body, tensor)

    def is_carried(self, body: Body, tensor: Any) -> bool:
        """Whether what one trip of a loop makes may be read in a later one."""
        return "carried" in self._facts(body, tensor)

    def _facts(self, body: Body, tensor: Any) -> set[str]:
        return {fact for found in self._of(body, [tensor]) for fact in found.root().facts}

    def _of(self, body: Body, tensors: Iterable[Any]) -> list[_Object]:
        handles = (tensor for tensor in tensors if not is_plain(tensor.dtype))
        return [self._objects.setdefault((body, tensor.name), _Object()) for tensor in handles]

    def _join(self, objects: list[_Object], together: bool = True, fact: str | None = None) -> None:
        for each in objects:
            first, root = objects[0].root(), each.root()
            if together and root is not first:
                first.facts |= root.facts
                root.merged_into = first
            each.root().facts.update([fact] if fact else [])

    def _pair(self, outer: Body, given: Iterable[Any], inner: Body, taken: Iterable[Any]) -> None:
        for one, other in zip(given, taken, strict=False):
            self._join(self._of(outer, [one]) + self._of(inner, [other]))

    def _follow(self, node: Node) -> None:
        op, body = node.op, node.body
        if node.callees:
            self._follow_callees(node)
        elif op.type in _IDENTITIES:
            self._pair(body, op.inputs, body, op.outputs)
        elif node in self._without_rule:
            self._join(self._of(body, [*op.inputs, *op.outputs]), together=False, fact="real")
        else:
            self._join(self._of(body, [*op.inputs, *op.outputs]), fact=_fact_from(op))

    def _follow_callees(self, node: Node) -> None:
        op, body = node.op, node.body
        operands = op.inputs[1:] if op.type in BRANCHES else op.inputs
        for name, callees in node.callees.items():
            for callee in callees:
                self._pair(body, operands, callee, callee.inputs)
                if name != "cond":
                    self._pair(body, op.outputs, callee, callee.outputs)
        if op.type in LOOPS:
            self._pair(body, op.inputs, body, op.outputs)
            (loop,) = node.callees["body"]
            for state, result in zip(loop.inputs, loop.outputs, strict=True):
                while result.op.type == "Identity":
                    result = result.op.inputs[0]
                if result is not state:
                    self._join(self._of(loop, [state]), fact="carried")


def _fact_from(op: Any) -> str | None:
    """What an op with a rule says about the objects that it touches."""
    if _stand_in(op):
        return "stood in for"
    if op.type.startswith("Optional"):
        return "optional"
    if op.type in ("AddN", "ZerosLike"):
        return "summed"
    return None if op.type in _READS or op.type in _REPLICATION else "written"
