"""Times the distilgpt2 example under `tandem.jit` and under `jax.jit`, and checks that they give the same tokens.

JAX_PLATFORMS=cpu PYTHONPATH=examples python bench/decoding.py
"""

from __future__ import annotations

import statistics
import time

import gpt2
import jax
import numpy as np

import tandem

ROUNDS = 5


def main() -> None:
    tokenizer, weights = gpt2.load()
    arguments, listener = gpt2.encode(tokenizer, gpt2.PROMPT), gpt2.Listener(tokenizer)

    def decode(weights: gpt2.Weights, tokens: jax.Array, length: jax.Array) -> object:
        return gpt2.decoder(weights, listener)(tokens, length)

    runs = {"tandem": tandem.jit(decode, backend="cpu"), "jax.jit": jax.jit(decode)}
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    answers = []
    for name, run in [*runs.items()] * (1 + ROUNDS):
        listener.text, listener.shows, start = "", False, time.perf_counter()
        answers.append(np.asarray(run(weights, *arguments)))  # type: ignore[operator]
        seconds[name].append(time.perf_counter() - start)
        np.testing.assert_array_equal(answers[-1], answers[0], f"{name} gave other tokens")
    ours, theirs = (statistics.median(times[1:]) for times in seconds.values())
    print(f"the same tokens; tandem {ours:.3f} s, jax.jit {theirs:.3f} s: {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
