"""The lowering rules that tandem supplies for a TPU. The plugin and `tandem.jit` share them.

- Where JAX has a rule for the CPU and none for a TPU, the CPU's is used. It calls LAPACK or Python, which the
  partitioner moves to the host with that reason. There is no host mark, since `strict` lets marked work pass.
- A Pallas kernel goes through Pallas's interpreter, inside a composite that keeps its name and its cost estimate.
- What XLA's partitioner would call back is left to `sharding_rules`.

Primitives are known by name, so that neither Pallas nor `jax.experimental.sparse` has to be imported first.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from jax._src import config
from jax._src.core import Primitive
from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import hlo

from tandem._jax import private, sharding_rules
from tandem._jax.outlining import Rule, outlined

KERNELS = {"pallas_call", "mpmd_map"}
# The primitives that call LAPACK on a CPU, and so also in a host region of a TPU's program.
LIBRARY_CALLS = {
    value
    for value in vars(linalg).values()
    if isinstance(value, Primitive) and value in mlir._platform_specific_lowerings["cpu"]
}
# JAX's rules for a TPU refuse some settings of these, such as the QR algorithm.
_PARTLY_LOWERED = {"eigh", "svd", "tridiagonal_solve"}


def install() -> None:
    """Registers the rules for the platform `tpu`, for the whole process. It touches no device."""
    rules = mlir._platform_specific_lowerings
    rules["tpu"] = _Installed(rules["tpu"])
    for primitive in LIBRARY_CALLS:
        mlir.register_lowering(primitive, fully_marked(rules["cpu"][primitive].rule), platform="cpu")


class _Installed(dict[Primitive, mlir.LoweringRuleEntry]):
    """JAX's table of rules for a TPU, which also answers for tandem's, even for a primitive that is defined later."""

    def __contains__(self, primitive: Any) -> bool:
        return super().__contains__(primitive) or _for_the_plugin(primitive) is not None

    def __getitem__(self, primitive: Primitive) -> mlir.LoweringRuleEntry:
        rule = _for_the_plugin(primitive)
        return mlir.LoweringRuleEntry(rule, inline=True) if rule else super().__getitem__(primitive)


def _for_the_plugin(primitive: Primitive) -> Rule | None:
    if primitive.name in ("pure_callback", "io_callback") and (own := registered(primitive, "tpu")):
        return functools.partial(_apart_from_the_caller, own)
    return supplied(primitive)


def _apart_from_the_caller(own: Rule, ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Sequence[Any]:
    """A TPU's callbacks run on other threads. The plugin's run on the caller's, and must not see its mesh."""
    return own(ctx, *operands, **{**params, "callback": private.callback_context()(params["callback"])})


def registered(primitive: Primitive, platform: str) -> Rule | None:
    """JAX's own rule."""
    entry = mlir._platform_specific_lowerings[platform].get(primitive) or mlir._lowerings.get(primitive)
    return entry.rule if entry else None


def supplied(primitive: Primitive) -> Rule | None:
    """tandem's rule for a TPU, or `None` where JAX's own will do."""
    on_tpu, on_cpu = registered(primitive, "tpu"), registered(primitive, "cpu")
    if on_tpu is None or on_cpu is None:
        return on_cpu
    if primitive.name in KERNELS:
        return functools.partial(_kernel, on_tpu)
    if primitive.name in sharding_rules.WRAPPERS:
        return functools.partial(sharding_rules.WRAPPERS[primitive.name], on_tpu)
    if primitive.name in _PARTLY_LOWERED:
        return functools.partial(_either, on_tpu, on_cpu)
    return None


def fully_marked(rule: Rule) -> Rule:
    """In a host region, marks every op that the rule emits. JAX marks only the last, and often not the library call."""

    def marked(ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Sequence[Any]:
        block = ir.InsertionPoint.current.block
        earlier = len(block.operations)
        results = rule(ctx, *operands, **params)
        if ctx.jaxpr_eqn_ctx and ctx.jaxpr_eqn_ctx.compute_type == "device_host":
            for op in list(block.operations)[earlier:]:
                mlir.wrap_compute_type_in_place(ctx, op.operation)
        return results

    return marked


def _either(on_tpu: Rule, on_cpu: Rule, ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Sequence[Any]:
    try:
        return on_tpu(ctx, *operands, **params)
    except NotImplementedError:
        return on_cpu(ctx, *operands, **params)


def _kernel(own: Rule, ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Sequence[Any]:
    if params["interpret"]:
        return own(ctx, *operands, **params)
    name = params.get("name") or (params.get("jaxpr") or params["jaxprs"][0]).debug_info.func_name
    if ctx.primitive and ctx.primitive.name == "mpmd_map":
        # Its own rule ignores `interpret` for a TPU.
        from jax._src.pallas.mpmd import _mpmd_map_fallback_lowering

        own = _mpmd_map_fallback_lowering

    def interpret(ctx: mlir.LoweringRuleContext, *operands: Any) -> Sequence[Any]:
        try:
            # The interpreter does not say which of its values vary between shards.
            with config._check_vma(False):
                return own(ctx, *operands, **{**params, "interpret": True})
        except NotImplementedError as error:
            error.add_note(f"tandem runs the kernel `{name}` through Pallas's interpreter, which lacks this")
            raise

    # A composite has no place for tokens or symbolic sizes.
    if ctx.tokens_in or ctx.dim_var_values:
        return interpret(ctx, *operands)
    estimate = dataclasses.asdict(params["cost_estimate"]) if params["cost_estimate"] else {}
    attributes = {"name": ir.StringAttr.get(name), **{key: mlir.i64_attr(count) for key, count in estimate.items()}}
    function = outlined(ctx, name, interpret, operands)
    composite = hlo.CompositeOp(
        function.type.results,
        operands,
        name=ir.StringAttr.get("pallas.kernel"),
        decomposition=ir.FlatSymbolRefAttr.get(function.name.value),
        composite_attributes=ir.DictAttr.get(attributes),
    )
    return list(composite.results)
