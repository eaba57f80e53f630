"""What a call of a tiny function costs under `tandem.jit`, beside `jax.jit` on the CPU in the same run."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

import tandem

Function = Callable[[list[Array]], list[Array]]

ROUNDS = 9
# The number of leaves, and of calls in a round.
SIZES = (1, 3000), (1000, 15)


def increment(leaves: list[Array]) -> list[Array]:
    return [leaf + 1 for leaf in leaves]


def microseconds(function: Function, leaves: list[Array], calls: int) -> float:
    """Of all threads, since XLA finishes a call on one of its own."""
    start = time.process_time()
    for _ in range(calls):
        results = function(leaves)
    jax.block_until_ready(results)
    return (time.process_time() - start) / calls * 1e6


def compare(name: str, function: Function, count: int, calls: int) -> None:
    leaves, functions = [jnp.ones(4) + at for at in range(count)], (function, jax.jit(increment))
    rounds = [[microseconds(function, leaves, calls) for function in functions] for _ in range(1 + ROUNDS)][1:]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"{count:4} leaves, {name:24} {ours:6.1f} µs, jax.jit {theirs:6.1f} µs: {ours / theirs:.2f} times the cost")


if __name__ == "__main__":
    for count, calls in SIZES:
        for backend in "cpu", "tpu":
            compare(f"tandem.jit, backend {backend}", tandem.jit(increment, backend=backend), count, calls)
