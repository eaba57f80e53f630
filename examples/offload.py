"""A training step that fits a v5e only with offloading. It is explained from shapes alone, so any machine will do."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.ad_checkpoint import checkpoint_name

import tandem

LAYERS, WIDTH, HIDDEN, TOKENS = 12, 4096, 16_384, 49_152
OFFLOAD = jax.checkpoint_policies.save_and_offload_only_these_names(
    names_which_can_be_saved=[], names_which_can_be_offloaded=["input"], offload_src="device", offload_dst="pinned_host"
)


def layer(x: Array, w: tuple[Array, Array]) -> Array:
    up, down = (each.astype(jnp.bfloat16) for each in w)
    x = checkpoint_name(x, "input")
    return x + jax.nn.relu(x @ up) @ down


def loss(policy: Any, params: Any, x: Array) -> Array:
    for w in params:
        x = jax.checkpoint(layer, policy=policy)(x, w)
    return jnp.mean(jnp.square(x.astype(jnp.float32)))


def adam(w: Array, grad: Array, mean: Array, square: Array) -> tuple[Array, Array, Array]:
    mean, square = jax.device_put((mean, square), jax.memory.Space.Device)
    mean, square = 0.9 * mean + 0.1 * grad, 0.99 * square + 0.01 * grad * grad
    return w - 1e-4 * mean * lax.rsqrt(square + 1e-12), mean, square


def step(policy: Any, state: Any, x: Array) -> Any:
    params, mean, square = state
    updated = jax.tree.map(adam, params, jax.grad(functools.partial(loss, policy))(params, x), mean, square)
    return jax.tree.transpose(jax.tree.structure(params), None, updated)


def weights(memory: str) -> list[tuple[jax.ShapeDtypeStruct, ...]]:
    sharding = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind=memory)
    shapes = (WIDTH, HIDDEN), (HIDDEN, WIDTH)
    return [tuple(jax.ShapeDtypeStruct(shape, jnp.float32, sharding=sharding) for shape in shapes)] * LAYERS


def show(title: str, moments: str, policy: Any) -> None:
    state = weights("device"), weights(moments), weights(moments)
    kept = jax.tree.map(lambda each: each.sharding, state)
    jitted = tandem.jit(functools.partial(step, policy), donate_argnums=0, out_shardings=kept)
    report = jitted.explain(state, jax.ShapeDtypeStruct((TOKENS, WIDTH), jnp.bfloat16))
    print(title, *report.text.split("\n\n")[0].splitlines()[1:], "", sep="\n")


if __name__ == "__main__":
    show("Everything on the chip", "device", None)
    show("Adam's moments in the host's memory", "pinned_host", None)
    show("The layers' inputs too", "pinned_host", OFFLOAD)
