"""Puts what a lowering rule emits into a function of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import func

Rule = Callable[..., Sequence[Any]]


def outlined(ctx: mlir.LoweringRuleContext, name: str, rule: Rule, operands: Sequence[Any]) -> func.FuncOp:
    """A new function of the module, which takes such operands, and whose body is what `rule` emits."""
    types = [operand.type for operand in operands]
    function = func.FuncOp(mlir.sanitize_name(name), (types, []), visibility="private", ip=ctx.module_context.ip)
    ctx.module_context.symbol_table.insert(function)
    body = function.add_entry_block()
    with ir.InsertionPoint(body):
        results = list(rule(ctx.replace(const_lowering={}), *body.arguments))
        func.ReturnOp(results)
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(types, [it.type for it in results]))
    return function
