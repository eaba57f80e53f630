"""Sums across the devices of a `MirroredStrategy`, whose replicas are all in one graph."""

from __future__ import annotations

import collections
from typing import Any

import tensorflow as tf


def local_sums(graph: Any) -> dict[Any, list[Any]]:
    """For each all-reduce whose members are all in this graph, the tensors that it adds up.

    Their instance keys are known only at run time, but a group's devices meet in the order of their ops.
    """
    groups: dict[tuple[int, int], dict[str, list[Any]]] = collections.defaultdict(dict)
    for op in graph.get_operations():
        if op.type == "CollectiveReduceV2":
            size, key = map(tf.get_static_value, op.inputs[1:3])
            if size is not None and key is not None:
                groups[int(size), int(key)].setdefault(op.device, []).append(op)
    sums = {}
    for (size, _), by_device in groups.items():
        if len(by_device) == size and len({*map(len, by_device.values())}) == 1:
            for members in zip(*by_device.values(), strict=True):
                if all((op.get_attr("merge_op"), op.get_attr("final_op")) == (b"Add", b"Id") for op in members):
                    sums.update(dict.fromkeys(members, [op.inputs[0] for op in members]))
    return sums
