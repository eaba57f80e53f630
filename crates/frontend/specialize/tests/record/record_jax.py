"""Records JAX exports with symbolic shapes, into ../answers/symbolic.jsonl. Usage: python record_jax.py, with jax."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from fixtures import Json, encode, write
from jax import export, lax
from op_case import Array, distinct, small


def reshaping(x: jax.Array, w: jax.Array) -> Any:
    """Reshapes, broadcasts, slices, pads and gathers whose sizes come from the batch."""
    rows = x.shape[0]
    pairs = x.reshape(rows // 2, -1) * jnp.arange(rows // 2)[:, None]
    return pairs, jnp.pad(x @ w, ((rows, 1), (0, 0)))[1:], x[:, jnp.array([2, 0])], jnp.mean(x, 0)


def looping(x: jax.Array, w: jax.Array) -> Any:
    """A scan over the batch, and a branch."""
    last, steps = lax.scan(lambda h, row: (jnp.tanh(h @ w + row), h.sum()), x[0], x)
    return lax.cond(last[0] > 0, lambda: steps, lambda: jnp.zeros(x.shape[0])), lax.dynamic_slice_in_dim(
        x, x.argmin() % 2, x.shape[0] - 1
    )


def windows(x: jax.Array, w: jax.Array) -> Any:
    """The ops that JAX writes as custom calls when their attributes are symbolic."""
    smoothed = lax.conv(x[None, None], w[None, None], (3, 1), "SAME")
    return jnp.cumsum(x, 0), lax.top_k(x[:, 0], x.shape[0] // 2), smoothed


def record(function: Callable[..., Any], arguments: list[Array]) -> Json:
    """The first argument has any even number of rows."""
    specs = export.symbolic_args_specs(arguments, ["2*b, 3", "3, 3"])
    exported = export.export(jax.jit(function))(*specs)
    text = re.sub(r"(?m)^#loc.*\n| loc\((#loc\d*|\"\w+\"|unknown)\)|^ +", "", exported.mlir_module())
    return {
        "name": function.__name__,
        "text": text,
        "arguments": [encode(value) for value in arguments],
        "results": [encode(np.asarray(value)) for value in jax.tree.leaves(function(*map(jnp.asarray, arguments)))],
        "printed": "",
        "static": True,
    }


if __name__ == "__main__":
    write("symbolic.jsonl", [record(each, [distinct(4, 3) / 8, small(3, 3)]) for each in (reshaping, looping, windows)])
