"""Decodes with distilgpt2 in one `lax.while_loop`. Each token streams to Python, which decides when to stop.

pip install jax huggingface_hub safetensors "tokenizers>=1"
python examples/gpt2.py "The meaning of life is" [--backend tpu] [--server URL] [--compare]
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from jax import Array, lax
from jax.experimental import io_callback
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

import tandem

MODEL = "distilbert/distilgpt2"
LAYERS, HEADS, WIDTH, LENGTH = 6, 12, 768, 64
Weights = Mapping[str, Array]
Caches = list[tuple[Array, Array]]


def next_logits(weights: Weights, token: Array, position: Array, caches: Caches) -> tuple[Array, Caches]:
    def norm(name: str, x: Array) -> Array:
        return (x - x.mean()) * lax.rsqrt(x.var() + 1e-5) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def dense(name: str, x: Array) -> Array:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x, updated = weights["wte.weight"][token] + weights["wpe.weight"][position], []
    for layer, (keys, values) in enumerate(caches):
        query, key, value = dense(f"h.{layer}.attn.c_attn", norm(f"h.{layer}.ln_1", x)).reshape(3, HEADS, -1)
        keys = lax.dynamic_update_slice(keys, key[:, None], (0, position, 0))
        values = lax.dynamic_update_slice(values, value[:, None], (0, position, 0))
        scores = jnp.einsum("hd,htd->ht", query, keys) * (WIDTH // HEADS) ** -0.5
        attention = jax.nn.softmax(jnp.where(jnp.arange(LENGTH) <= position, scores, -1e30))
        x += dense(f"h.{layer}.attn.c_proj", jnp.einsum("ht,htd->hd", attention, values).reshape(WIDTH))
        x += dense(f"h.{layer}.mlp.c_proj", jax.nn.gelu(dense(f"h.{layer}.mlp.c_fc", norm(f"h.{layer}.ln_2", x))))
        updated.append((keys, values))
    return weights["wte.weight"] @ norm("ln_f", x), updated


def decoder(weights: Weights, on_token: Callable[[Array], bool]) -> Callable[[Array, Array], Array]:
    """Greedy decoding of a padded prompt, for as long as `on_token` says to go on."""
    state = tuple[Array, Array, Array, Caches]

    def decode(tokens: Array, prompt_length: Array) -> Array:
        def step(carry: state) -> state:
            _, position, tokens, caches = carry
            logits, caches = next_logits(weights, tokens[position], position, caches)
            token = jnp.where(position + 1 < prompt_length, tokens[position + 1], logits.argmax())
            go_on = io_callback(on_token, jax.ShapeDtypeStruct((), bool), token, ordered=True)
            return go_on, position + 1, tokens.at[position + 1].set(token), caches

        empty = jnp.zeros((HEADS, LENGTH, WIDTH // HEADS))
        start = jnp.bool(True), jnp.int32(0), tokens, [(empty, empty)] * LAYERS
        return lax.while_loop(lambda carry: carry[0] & (carry[1] + 1 < LENGTH), step, start)[2]

    return decode


class Listener:
    """Shows each token as it comes, and stops the loop after two sentences."""

    def __init__(self, tokenizer: CompiledTokenizer) -> None:
        self.tokenizer, self.text, self.shows = tokenizer, "", True

    def __call__(self, token: Array) -> bool:
        piece = self.tokenizer.decode([int(token)])
        self.text += piece
        if self.shows:
            print(piece, end="", flush=True)
        return self.text.count(".") < 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--backend", default="cpu", choices=["cpu", "tpu"])
    parser.add_argument("--server", help="the URL of a `tandem serve`")
    parser.add_argument("--compare", action="store_true", help="also run `jax.jit`, and compare tokens and speed")
    options = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    stored = load_file(hf_hub_download(MODEL, "model.safetensors"))
    weights = {name.removeprefix("transformer."): jnp.asarray(array) for name, array in stored.items()}
    prompt, listener = list(tokenizer.encode(options.prompt).ids)[:LENGTH], Listener(tokenizer)
    arguments = np.pad(np.array(prompt, np.int32), (0, LENGTH - len(prompt))), np.int32(len(prompt))

    ours = tandem.jit(decoder(weights, listener), backend=options.backend, server=options.server)
    print(tokenizer.decode(prompt[:1]), end="")
    tokens = np.asarray(ours(*arguments))
    print(f"\n{ours.traffic}")
    if options.compare:
        # XLA is given the weights as arguments, since it would take minutes to compile them as constants.
        theirs = jax.jit(lambda weights, *arguments: decoder(weights, listener)(*arguments))
        compare({"tandem": lambda: ours(*arguments), "jax.jit": lambda: theirs(weights, *arguments)}, tokens, listener)


def compare(runs: Mapping[str, Callable[[], Any]], tokens: Any, listener: Listener, rounds: int = 5) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for name, run in [*runs.items()] * (1 + rounds):
        listener.text, listener.shows, start = "", False, time.perf_counter()
        np.testing.assert_array_equal(run(), tokens, f"{name} gave other tokens")
        seconds[name].append(time.perf_counter() - start)
    ours, theirs = (statistics.median(times[1:]) for times in seconds.values())
    print(f"the same tokens; tandem {ours:.3f} s, jax.jit {theirs:.3f} s: {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
