"""A short way through a call whose arrays are all small. They cross as one string of bytes in each direction."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import SingleDeviceSharding

from tandem._jax import arrays, private
from tandem._jax.call import Packed, Specialised
from tandem._native import Tensor
from tandem._reports import Traffic


def _is_small_and_plain(aval: Any) -> bool:
    """Only NumPy's own dtypes can be read through Python's buffer protocol."""
    return isinstance(aval.dtype, np.dtype) and aval.dtype.isbuiltin == 1 and not arrays.is_large(aval)


def _can_be_packed(specialised: Specialised, leaves: Sequence[Any]) -> bool:
    lowering = specialised.lowering
    given = [it for it in lowering.parameters if it.source >= len(specialised.closed_over)]
    return (
        lowering.devices == 1
        and not specialised.compiled.functions
        and not specialised.compiled.executable.is_remote
        and not any(isinstance(value, jax.Ref) for value in specialised.closed_over)
        and all(map(private.is_cpu_array, leaves))
        and all(_is_small_and_plain(it.aval) and not it.is_donated for it in given)
        and all(_is_small_and_plain(result.aval) for result in lowering.results)
        and all(placement in (None, SingleDeviceSharding(lowering.device)) for placement in specialised.placements)
    )


def packed(specialised: Specialised, leaves: Sequence[Any]) -> Packed | None:
    """For leaves of these types, if there is a short way."""
    if not _can_be_packed(specialised, leaves):
        return None
    lowering, first_leaf = specialised.lowering, len(specialised.closed_over)
    sources = [parameter.source for parameter in lowering.parameters]
    constants: list[Tensor] = [specialised.closed_over[source] for source in sources if source < first_leaf]
    used = np.isin(first_leaf + np.arange(len(leaves)), sources).tolist()
    make = private.unpacker(
        [result.aval for result in lowering.results], [at is not None for at in specialised.placements], lowering.device
    )
    run, unflatten = specialised.compiled.executable.run_packed, specialised.out_tree.unflatten
    counts, traffic = (0, 0, 0), Traffic(0, 0, 0)

    def call(leaves: list[Any]) -> tuple[Any, Traffic] | None:
        nonlocal counts, traffic
        try:
            arguments = b"".join(itertools.compress(leaves, used))
        except (TypeError, BufferError):
            return None
        results, counted = run(constants, arguments)
        if counted != counts:
            counts, traffic = counted, Traffic(*counted)
        return unflatten(make(results)), traffic

    return call
