"""Decodes with distilgpt2 in one `lax.while_loop`. Each token streams to Python, which decides when to stop.

pip install jax huggingface_hub safetensors "tokenizers>=1"
JAX_PLATFORMS=tandem python examples/gpt2.py "The meaning of life is"
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import hf_hub_download
from jax import Array, lax
from jax.experimental import io_callback
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

MODEL = "distilbert/distilgpt2"
PROMPT = "The best way to learn a new language is"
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


def load() -> tuple[CompiledTokenizer, Weights]:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    stored = load_file(hf_hub_download(MODEL, "model.safetensors"))
    return tokenizer, {name.removeprefix("transformer."): jnp.asarray(array) for name, array in stored.items()}


def encode(tokenizer: CompiledTokenizer, prompt: str) -> tuple[Array, Array]:
    """The padded tokens, and their number."""
    tokens = np.array(list(tokenizer.encode(prompt).ids)[:LENGTH], np.int32)
    return jnp.pad(tokens, (0, LENGTH - len(tokens))), jnp.int32(len(tokens))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt", nargs="?", default=PROMPT)
    prompt = parser.parse_args().prompt
    tokenizer, weights = load()
    tokens, length = encode(tokenizer, prompt)
    listener = Listener(tokenizer)

    # The weights are arguments, since XLA would take minutes to compile them as constants.
    @jax.jit
    def decode(weights: Weights, tokens: Array, length: Array) -> Array:
        return decoder(weights, listener)(tokens, length)

    print(tokenizer.decode([int(tokens[0])]), end="")
    decode(weights, tokens, length).block_until_ready()
    print()


if __name__ == "__main__":
    main()
