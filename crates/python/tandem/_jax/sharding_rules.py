"""Lowering rules for JAX's helpers that XLA's partitioner would call back. Each wraps JAX's own rule, `own`."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import core, debugging, op_shardings, sharding_impls
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import func, hlo

from tandem._jax import ragged
from tandem._jax.outlining import Rule, outlined

Inspector = Callable[[xla_client.HloSharding], None]

_RULE = "sdy.sharding_rule"
# By the key that stands in the program. Each lives as long as the lowering that made it.
_inspectors: weakref.WeakValueDictionary[str, Inspector] = weakref.WeakValueDictionary()
_keys = itertools.count()


def decoded(sharding: bytes) -> xla_client.OpSharding:
    message = xla_client.OpSharding()
    message.ParseFromString(sharding)
    return message


def inspected(key: str, sharding: bytes) -> None:
    """Passes on the sharding that propagation found for an `InspectSharding` call."""
    if key not in _inspectors:
        raise LookupError("it belongs to another process, so lower the function again in this one")
    _inspectors[key](xla_client.HloSharding.from_proto(decoded(sharding)))


def _key_of(inspector: Inspector) -> ir.StringAttr:
    key = str(next(_keys))
    _inspectors[key] = inspector
    return ir.StringAttr.get(key)


def _last_call(target: str) -> ir.Operation | None:
    """The op that was just emitted, if it is this custom call. On one device, JAX's rules emit none."""
    operations = ir.InsertionPoint.current.block.operations
    last = operations[len(operations) - 1].operation if len(operations) else None
    is_call = last is not None and last.name == "stablehlo.custom_call"
    return last if last and is_call and ir.StringAttr(last.attributes["call_target_name"]).value == target else None


def _inspect_sharding(own: Rule, ctx: mlir.LoweringRuleContext, value: Any, **params: Any) -> Sequence[Any]:
    """JAX's key holds addresses of its own process, which tandem would not follow. It gets a plain one."""
    kept = ctx.module_context.keepalives
    earlier = len(kept)
    results = own(ctx, value, **params)
    if len(kept) > earlier and (call := _last_call("InspectSharding")):
        call.attributes["backend_config"] = _key_of(kept[-1])
    return results


def _custom_partitioning(own: Rule, ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Sequence[Any]:
    """Calls the function itself on whole arrays. The call keeps the user's rule, which steers propagation."""
    results = own(ctx, *operands, **params)
    call = _last_call("CustomSPMDPartitioning")
    if call is None or list(call.results) != list(results):
        return results
    rule = call.attributes[_RULE] if _RULE in call.attributes else None
    call.erase()
    body = mlir.lower_fun(core.jaxpr_as_fun(params["call"]), multiple_results=True)
    replacement = func.CallOp(outlined(ctx, "custom_partitioning", body, operands), list(operands))
    if rule is not None:
        replacement.attributes[_RULE] = rule
    return list(replacement.results)


def _debug_callback(own: Rule, ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Sequence[Any]:
    """With `partitioned`, the host gets whole arrays, and calls the function with the shards of each device."""
    primitive, axes = ctx.primitive, ctx.module_context.axis_context
    assert primitive is not None
    is_partitioned, params = params["partitioned"], {**params, "partitioned": False}
    if not is_partitioned or not isinstance(axes, sharding_impls.ShardingContext) or axes.num_devices == 1:
        return own(ctx, *operands, **params)
    devices, shardings = axes.num_devices, [_sharding_of(ctx, operand) for operand in operands]

    def for_each_device(*arrays: Any) -> None:
        indices = [
            op_shardings.op_sharding_to_indices(found[0], array.shape, devices)
            for found, array in zip(shardings, arrays, strict=True)
        ]
        for device in range(devices):
            primitive.impl(*[array[index[device]] for array, index in zip(arrays, indices, strict=True)], **params)

    effect = params.get("effect", debugging.debug_effect)
    results: Sequence[Any] = debugging.debug_callback_lowering(
        ctx, *operands, effect=effect, partitioned=False, callback=for_each_device
    )
    return results


def _sharding_of(ctx: mlir.LoweringRuleContext, value: Any) -> list[xla_client.HloSharding]:
    """A list that gets the value's sharding when the program is compiled."""
    found: list[xla_client.HloSharding] = []

    def inspector(sharding: xla_client.HloSharding) -> None:
        if found and found[0] != sharding:
            raise NotImplementedError(
                "a function with a partitioned callback is called with several shardings; pass `inline=True` to its jit"
            )
        found[:] = [sharding]

    ctx.module_context.add_keepalive(inspector)
    hlo.CustomCallOp(
        [value.type],
        [value],
        call_target_name=ir.StringAttr.get("InspectSharding"),
        has_side_effect=ir.BoolAttr.get(True),
        backend_config=_key_of(inspector),
    )
    return found


# By the name of the primitive.
WRAPPERS: dict[str, Rule] = {
    "inspect_sharding": _inspect_sharding,
    "custom_partitioning": _custom_partitioning,
    "debug_callback": _debug_callback,
    "debug_print": _debug_callback,
    "ragged_all_to_all": lambda _own, *arguments, **params: ragged.lower(*arguments, **params),
}
