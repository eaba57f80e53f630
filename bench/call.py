"""What a call of a tiny function costs through tandem, beside `jax.jit` on the CPU in the same process.

JAX_PLATFORMS=tandem python bench/call.py    # the plugin
JAX_PLATFORMS=cpu python bench/call.py       # tandem.jit
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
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


def leaves_on(device: Any, count: int) -> list[Array]:
    return [jax.device_put(np.full(4, at, "float32"), device) for at in range(count)]


def compare(name: str, function: Function, count: int, calls: int) -> None:
    on_tandem = function, leaves_on(jax.devices()[0], count)
    on_cpu = jax.jit(increment), leaves_on(jax.devices("cpu")[0], count)
    rounds = [(microseconds(*on_tandem, calls), microseconds(*on_cpu, calls)) for _ in range(1 + ROUNDS)][1:]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"{count:4} leaves, {name:24} {ours:6.1f} µs, the CPU {theirs:6.1f} µs: {ours / theirs:.2f} times the cost")


def main() -> None:
    for count, calls in SIZES:
        if jax.default_backend() == "tpu":
            compare("the plugin", jax.jit(increment), count, calls)
            continue
        for backend in "cpu", "tpu":
            compare(f"tandem.jit, backend {backend}", tandem.jit(increment, backend=backend), count, calls)


if __name__ == "__main__":
    main()
