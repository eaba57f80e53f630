"""Trains a small network in one device loop, with its optimizer on the host and its loss printed as it goes.

Run it with JAX to write `train.mlir` and `train.npz` again.
"""

from __future__ import annotations

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.compute_on import compute_on

Weights = dict[str, Array]


def loss(weights: Weights, x: Array, y: Array) -> Array:
    hidden = jnp.tanh(x @ weights["hidden"] + weights["bias"])
    return jnp.mean((hidden @ weights["out"] - y) ** 2)


@compute_on("device_host")
@jax.jit
def momentum(weights: Weights, velocity: Weights, gradients: Weights) -> tuple[Weights, Weights]:
    velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, gradients)
    return jax.tree.map(lambda w, v: w - 0.05 * v, weights, velocity), velocity


def train(weights: Weights, x: Array, y: Array, steps: Array) -> tuple[Array, Weights]:
    def step(i: Array, state: tuple[Weights, Weights]) -> tuple[Weights, Weights]:
        value, gradients = jax.value_and_grad(loss)(state[0], x, y)
        lax.cond(i % 100 == 0, lambda: jax.debug.print("step {} loss {}", i, value), lambda: None)
        updated: tuple[Weights, Weights] = momentum(*state, gradients)
        return updated

    weights, _ = lax.fori_loop(0, steps, step, (weights, jax.tree.map(jnp.zeros_like, weights)))
    return loss(weights, x, y), weights


def main() -> None:
    random = np.random.default_rng(0)
    shapes = {"hidden": (4, 32), "bias": (32,), "out": (32,)}
    weights = {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes.items()}
    x = random.normal(size=(128, 4)).astype(np.float32)
    arguments = weights, x, np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 2, np.int32(500)

    folder = Path(__file__).resolve().parent
    text = jax.jit(train).lower(*arguments).as_text(debug_info=True)
    (folder / "train.mlir").write_text(text.replace(f"{folder.parent}/", ""))
    np.savez(folder / "train.npz", *jax.tree.leaves(arguments))
    print("JAX's final loss:", jax.jit(train)(*arguments)[0])


if __name__ == "__main__":
    main()
