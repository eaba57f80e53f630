"""`lax.ragged_all_to_all`, which JAX lowers to a custom call of XLA's, written in collectives that tandem has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax._src import config
from jax._src.interpreters import mlir


def lower(ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Sequence[Any]:
    # The user's strictness is meant for the user's own code.
    with config._check_vma(False), jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        results: Sequence[Any] = mlir.lower_fun(_exchange, multiple_results=False)(ctx, *operands, **params)
    return results


def _exchange(
    operand: Array,
    output: Array,
    input_offsets: Array,
    send_sizes: Array,
    output_offsets: Array,
    recv_sizes: Array,
    **group: Any,
) -> Array:
    """Each device gathers all operands, and picks out the rows that are meant for it."""
    if not operand.size or not output.size:
        return output
    operands = lax.all_gather(operand, **group)
    # For each slice that arrives: where its sender has it, and where it goes.
    sources, targets = (
        lax.all_to_all(offsets, split_axis=0, concat_axis=0, tiled=True, **group)
        for offsets in (input_offsets, output_offsets)
    )
    rows = jnp.arange(len(output))
    is_in_slice = (targets <= rows[:, None]) & (rows[:, None] < targets + recv_sizes)
    slices = is_in_slice.argmax(axis=1)
    senders = slices // (len(send_sizes) // len(operands))
    arrived = operands[senders, sources[slices] + rows - targets[slices]]
    return jnp.where(jnp.expand_dims(is_in_slice.any(axis=1), range(1, output.ndim)), arrived, output)
