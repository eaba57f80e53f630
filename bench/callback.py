"""What a Python callback in a loop costs under `tandem.jit`, beside `jax.jit` on the CPU in the same run."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.experimental import io_callback

import tandem

TRIPS, ROUNDS = 2000, 7
ANSWER = np.ones(8, np.float32)


def printed(x: Array) -> Array:
    jax.debug.callback(lambda _: None, x)
    return x


CALLS: dict[str, Callable[[Array], Any]] = {
    "pure_callback": lambda x: jax.pure_callback(lambda _: ANSWER, x, x),
    "io_callback": lambda x: io_callback(lambda _: ANSWER, x, x, ordered=True),
    "debug.callback": printed,
}


def microseconds(function: Callable[[Any], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(function(ANSWER))
    jax.effects_barrier()
    return (time.perf_counter() - start) / TRIPS * 1e6


def compare(name: str, call: Callable[[Array], Any]) -> None:
    def loop(x: Array) -> Any:
        return lax.fori_loop(0, TRIPS, lambda _, x: call(x * 0.5) + x, x)

    functions = tandem.jit(loop, backend="cpu"), jax.jit(loop)
    rounds = [[microseconds(function) for function in functions] for _ in range(1 + ROUNDS)][1:]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name:15} tandem {ours:5.1f} µs, jax.jit {theirs:5.1f} µs: {ours / theirs:.2f} of the cost")


if __name__ == "__main__":
    for name, call in CALLS.items():
        compare(name, call)
