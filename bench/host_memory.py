"""Modelled steps of four full-size loops that use the host's memory, beside their lower bounds. Nothing is run.

    python bench/host_memory.py --tandem target/release/tandem

The bound is the longest of the chip's, the host's and each link's own work. Every time is an estimate.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name
from jax.experimental.compute_on import compute_on

WIDTH, HIDDEN, TOKENS, STEPS = 4096, 16_384, 32_768, 10
CHIP, HOST = jax.memory.Space.Device, jax.memory.Space.Host
ALLOWED = 1.15
UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0}
WITHOUT_OVERLAP = ["--no-optimize", "--assume", "staging_share=0"]

Layer = tuple[Array, Array]
Loop = tuple[Callable[..., Any], tuple[Any, ...]]


def array(dtype: Any, *shape: int, memory: str = "device") -> jax.ShapeDtypeStruct:
    sharding = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind=memory)
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)


def weights(dtype: Any, *layers: int, memory: str = "device") -> tuple[jax.ShapeDtypeStruct, ...]:
    return array(dtype, *layers, WIDTH, HIDDEN, memory=memory), array(dtype, *layers, HIDDEN, WIDTH, memory=memory)


def layer(x: Array, w: Layer) -> Array:
    up, down = (each.astype(jnp.bfloat16) for each in w)
    x = checkpoint_name(x, "input")
    return x + jax.nn.relu(x @ up) @ down


def size(x: Array) -> Array:
    return jnp.mean(jnp.square(x.astype(jnp.float32)))


def adam(w: Array, grad: Array, mean: Array, square: Array) -> tuple[Array, Array, Array]:
    mean, square = 0.9 * mean + 0.1 * grad, 0.99 * square + 0.01 * grad * grad
    return w - 1e-4 * mean * lax.rsqrt(square + 1e-12), mean, square


def offloaded_activations() -> Loop:
    policy = jax.checkpoint_policies.save_and_offload_only_these_names(
        names_which_can_be_saved=[],
        names_which_can_be_offloaded=["input"],
        offload_src="device",
        offload_dst="pinned_host",
    )
    body = jax.checkpoint(lambda x, w: (layer(x, w), None), policy=policy, prevent_cse=False)
    gradient = jax.grad(lambda w, x: size(lax.scan(body, x, w)[0]))

    def train(w: Layer, x: Array) -> Any:
        return lax.fori_loop(0, STEPS, lambda _, w: jax.tree.map(lambda w, g: w - 1e-4 * g, w, gradient(w, x)), w)

    return train, (weights(jnp.bfloat16, 16), array(jnp.bfloat16, TOKENS, WIDTH))


def streamed_weights() -> Loop:
    def score(w: Layer, x: Array) -> Array:
        def forward(_: Array, x: Array) -> Array:
            return lax.scan(lambda x, w: (layer(x, jax.device_put(w, CHIP)), None), x, w)[0]

        return size(lax.fori_loop(0, STEPS, forward, x))

    return score, (weights(jnp.bfloat16, 96, memory="pinned_host"), array(jnp.bfloat16, TOKENS // 2, WIDTH))


def training(update: Callable[..., tuple[Array, Array, Array]], tokens: int) -> Loop:
    """Each layer has arrays of its own, so its update can start while the backward pass goes on."""

    def loss(params: list[Layer], x: Array) -> Array:
        for w in params:
            x = jax.checkpoint(layer)(x, w)
        return size(x)

    def train(state: Any, x: Array) -> Any:
        def step(_: Array, state: Any) -> Any:
            params, mean, square = state
            updated = jax.tree.map(update, params, jax.grad(loss)(params, x), mean, square)
            return jax.tree.transpose(jax.tree.structure(params), None, updated)

        return lax.fori_loop(0, STEPS, step, jax.device_put(state[:1], CHIP) + jax.device_put(state[1:], HOST))

    moment = [weights(jnp.float32, memory="pinned_host")] * 10
    return train, (([weights(jnp.float32)] * 10, moment, moment), array(jnp.bfloat16, tokens, WIDTH))


def by_copies(w: Array, grad: Array, mean: Array, square: Array) -> tuple[Array, Array, Array]:
    w, mean, square = adam(w, grad, *jax.device_put((mean, square), CHIP))
    return w, jax.device_put(mean, HOST), jax.device_put(square, HOST)


def on_host(w: Array, grad: Array, mean: Array, square: Array) -> tuple[Array, Array, Array]:
    w, mean, square = compute_on("device_host")(jax.jit(adam))(*jax.device_put((w, grad), HOST), mean, square)
    return jax.device_put(w, CHIP), mean, square


LOOPS: dict[str, Callable[[], Loop]] = {
    "Offloaded activations": offloaded_activations,
    "Streamed weights": streamed_weights,
    "Optimizer state copied in and out": lambda: training(by_copies, TOKENS),
    "Optimizer on the host": lambda: training(on_host, 3 * TOKENS // 2),
}


def explain(tandem: str, text: str, *flags: str) -> dict[str, str]:
    """The rows of the summary."""
    done = subprocess.run([tandem, "explain", "-", *flags], input=text, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    return {line[:14].strip(): line[15:] for line in done.stdout.split("\n\n")[0].splitlines()}


def per_step(row: str) -> list[float]:
    return [float(number) * UNITS[unit] / STEPS for number, unit in re.findall(r"([\d.]+) (ns|µs|ms|s)\b", row)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tandem", required=True)
    tandem = parser.parse_args().tandem
    print("| Loop | Chip | Host | Link in | Link out | Step | Over the bound | Without overlap | Peak |")
    print("|---" * 9 + "|")
    worst = 0.0
    for name, make in LOOPS.items():
        function, arguments = make()
        donated = () if make is streamed_weights else (0,)
        text = jax.jit(function, donate_argnums=donated).trace(*arguments).lower(lowering_platforms=("tpu",)).as_text()
        rows = explain(tandem, text)
        own, [step] = per_step(rows["own work"]), per_step(rows["step time"])
        [plain] = per_step(explain(tandem, text, *WITHOUT_OVERLAP)["step time"])
        worst = max(worst, step / max(own))
        cells = [*(f"{it:.2f}" for it in (*own, step)), f"{step / max(own) - 1:.0%}", f"{plain:.2f}"]
        print("|", " | ".join([name, *cells, rows["peak memory"].split(" of ")[0]]), "|")
    sys.exit(worst > ALLOWED)


if __name__ == "__main__":
    main()
