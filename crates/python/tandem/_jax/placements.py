"""Where the results of a `tandem.jit` function go: the shardings that `jax.jit` would give them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jax
from jax._src.interpreters import pxla
from jax._src.layout import Layout
from jax.experimental.layout import Format
from jax.sharding import Sharding, SingleDeviceSharding

from tandem import _native
from tandem._jax import sharding_rules
from tandem._jax.lowering import Lowering

# `None` leaves a result uncommitted.
Placement = Sharding | Format | None


def of_results(lowering: Lowering, program: _native.Program) -> list[Placement]:
    """For several devices, this also answers the program's `inspect_array_sharding` calls."""
    computation: Any = lowering.lowered._lowering
    details, devices = computation.compile_args, computation._device_list
    if devices is not None and len(devices) > 1:
        shardings: list[Sharding | None] = [*_propagated(details, devices, program)]
    else:
        committed_to = SingleDeviceSharding(lowering.device) if details["committed"] else None
        pairs = zip(details["global_out_avals"], details["out_shardings"], strict=True)
        shardings = [_on_one_device(aval, stated, committed_to, devices) for aval, stated in pairs]
    return [
        Format(layout, sharding) if sharding and isinstance(layout, Layout) else sharding
        for layout, sharding in zip(details["out_layouts"], shardings, strict=True)
    ]


def _on_one_device(aval: Any, stated: Any, otherwise: Sharding | None, devices: Any) -> Sharding | None:
    if not isinstance(stated, Sharding):
        is_on_host = aval.memory_space == jax.memory.Space.Host
        return otherwise.with_memory_kind("pinned_host") if otherwise and is_on_host else otherwise
    if isinstance(stated, jax.NamedSharding):
        axes = [None if axis is jax.P.UNCONSTRAINED else axis for axis in stated.spec._partitions]
        stated = stated.update(spec=stated.spec.update(partitions=axes))
    sharding: Sharding = pxla.maybe_concretize_mesh(stated, devices) if devices else stated
    return sharding


@dataclass(frozen=True)
class _Executable:
    """As much of XLA's executable as JAX asks about shardings."""

    parameters: list[bytes]
    results: list[tuple[bytes, str | None]]

    def get_parameter_shardings(self) -> list[Any]:
        return [*map(sharding_rules.decoded, self.parameters)]

    def get_output_shardings(self) -> list[Any]:
        return [sharding_rules.decoded(sharding) for sharding, _ in self.results]

    def get_output_memory_kinds(self) -> list[list[str | None]]:
        return [[kind for _, kind in self.results]]


def _propagated(details: dict[str, Any], devices: Any, program: _native.Program) -> list[Sharding]:
    """Takes the steps by which JAX turns a compiler's answers into shardings on the user's own meshes."""
    parameters, results, inspections = program.shardings(len(devices))
    for key, sharding in inspections:
        sharding_rules.inspected(key, sharding)
    executable, tokens = _Executable(parameters, results), len(details["ordered_effects"])
    in_avals, out_avals = details["global_in_avals"], details["global_out_avals"]
    given, stated = (
        [pxla.maybe_concretize_mesh(sharding, devices) for sharding in details[name]]
        for name in ("in_shardings", "out_shardings")
    )
    given = pxla._maybe_get_and_check_in_shardings(executable, given, devices, in_avals, tokens)
    found = pxla._maybe_get_and_check_out_shardings(executable, stated, devices, out_avals, tokens)
    hints = details["intermediate_shardings"], details["context_mesh"]
    return list(pxla.maybe_recover_user_shardings(given, found, in_avals, out_avals, *hints))
