"""More programs of real sizes, of the kinds that `models.py` leaves out.

JAX_PLATFORMS=cpu python compare.py --tandem PATH --workloads more_models.py
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from models import coarse, integers, rms_norm
from workloads import Workload, dense, normal

WORKLOADS: dict[str, Callable[[], Workload]] = {}

_CHANNELS_LAST = ("NHWC", "HWIO", "NHWC")


def _register(build: Callable[[], Workload]) -> Callable[[], Workload]:
    WORKLOADS[build.__name__] = build
    return build


def _convolution_gradient(convolve: Callable[[Array, Array], Array], x: Any, kernel: Any) -> Workload:
    def run(x: Array, kernel: Array) -> tuple[Array, Array]:
        to_x, to_kernel = jax.grad(lambda *both: jnp.sum(jnp.tanh(convolve(*both)) ** 2), (0, 1))(x, kernel)
        return jnp.abs(to_x).mean(), jnp.abs(to_kernel).mean()

    return run, (x, kernel)


def _in_groups(groups: int) -> Callable[[Array, Array], Array]:
    return lambda x, kernel: lax.conv_general_dilated(
        x, kernel, (1, 1), "SAME", dimension_numbers=_CHANNELS_LAST, feature_group_count=groups
    )


@_register
def depthwise_convolution() -> Workload:
    """With both gradients, like the two below."""
    return _convolution_gradient(_in_groups(96), normal(0, 8, 56, 56, 96), normal(1, 3, 3, 1, 96, scale=0.3))


@_register
def grouped_convolution() -> Workload:
    return _convolution_gradient(_in_groups(8), normal(0, 8, 28, 28, 256), normal(1, 3, 3, 32, 256, scale=0.06))


@_register
def transposed_convolution() -> Workload:
    def convolve(x: Array, kernel: Array) -> Array:
        return lax.conv_transpose(x, kernel, (2, 2), "SAME", dimension_numbers=_CHANNELS_LAST)

    return _convolution_gradient(convolve, normal(0, 8, 32, 32, 128), normal(1, 4, 4, 128, 64, scale=0.04))


@_register
def mixture_of_experts() -> Workload:
    """2,048 tokens are sorted by their choice among eight experts, each of which takes an equal share."""

    def run(x: Array, choices: Array, up: Array, down: Array) -> Array:
        order = jnp.argsort(choices)
        hidden = jax.nn.gelu(x[order].reshape(8, 256, -1) @ up)
        return jnp.abs(x.at[order].add((hidden @ down).reshape(x.shape))).mean(0)

    return run, (normal(0, 2048, 512), integers(1, 8, 2048), dense(2, 8, 512, 1024), dense(3, 8, 1024, 512))


@_register
def long_attention() -> Workload:
    """Causal attention with eight heads over 4,096 positions."""

    def run(q: Array, k: Array, v: Array) -> Array:
        return jnp.abs(jax.nn.dot_product_attention(q, k, v, is_causal=True)).mean((0, 1, 2))

    return run, tuple(normal(seed, 1, 4096, 8, 64) for seed in range(3))


@_register
def training_in_bf16() -> Workload:
    """The gradient of four gated layers of width 512, on 1,024 examples, in bf16 throughout."""

    def loss(weights: tuple[Array, Array], x: Array) -> Array:
        def layer(x: Array, own: tuple[Array, Array]) -> tuple[Array, None]:
            gate, value = jnp.split(rms_norm(x) @ own[0], 2, -1)
            return x + (jax.nn.silu(gate) * value) @ own[1], None

        return jnp.sum(lax.scan(layer, x, weights)[0].astype(jnp.float32) ** 2) / 1024

    def run(*arguments: Array) -> list[Array]:
        up, down, x = (each.astype(jnp.bfloat16) for each in arguments)
        return [*map(coarse, jax.grad(loss)((up, down), x))]

    return run, (dense(0, 4, 512, 2048), dense(1, 4, 1024, 512), normal(2, 1024, 512))


@_register
def int8_product() -> Workload:
    def run(a: Array, b: Array) -> Array:
        return lax.dot(a, b, preferred_element_type=jnp.int32).max(0)

    return run, tuple((integers(seed, 255, 2048, 2048) - 127).astype(np.int8) for seed in range(2))


@_register
def batched_decoding() -> Workload:
    """Eight sequences at once through 16 layers of int4 weights."""

    def run(x: Array, weights: Array) -> Array:
        def layer(x: Array, w: Array) -> tuple[Array, None]:
            return rms_norm(x @ w.astype(jnp.float32)), None

        return jnp.abs(lax.scan(layer, x, weights.astype(jnp.int4))[0]).mean(1)

    return run, (normal(0, 8, 1536), (integers(1, 15, 16, 1536, 1536) - 7).astype(np.int8))


@_register
def wave_in_three_dimensions() -> Workload:
    def run(start: Array, steps: Array) -> Array:
        def step(_: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            before, now = pair
            around = sum(jnp.roll(now, shift, axis) for axis in range(3) for shift in (-1, 1))
            return now, 2 * now - before + 0.1 * (around - 6 * now)

        return jnp.mean(lax.fori_loop(0, steps, step, (start, start))[1] ** 2)

    return run, (normal(0, 128, 128, 128), np.int32(20))


@_register
def batched_ode() -> Workload:
    """4,096 damped pendulums, each with a step size of its own, until the last has reached the end."""

    def solve(start: Array, rate: Array) -> Array:
        def slope(y: Array) -> Array:
            return jnp.stack([y[1], -jnp.sin(y[0]) - 0.1 * y[1]])

        def step(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            steps, y = carry
            return steps + 1, y + slope(y + slope(y) / (2 * rate)) / rate

        return lax.while_loop(lambda carry: carry[0] < 5 * rate, step, (jnp.int32(0), start))[1]

    return jax.vmap(solve), (normal(0, 4096, 2, scale=0.5), 100 + integers(1, 200, 4096))


@_register
def edit_distances() -> Workload:
    """Of 256 pairs of strings of 512 letters, row by row."""

    def distance(a: Array, b: Array) -> Array:
        places = jnp.arange(len(b) + 1)

        def next_row(row: Array, letter: Array) -> tuple[Array, None]:
            best = jnp.concatenate([row[:1] + 1, jnp.minimum(row[1:] + 1, row[:-1] + (b != letter))])
            return lax.cummin(best - places) + places, None

        return lax.scan(next_row, places, a)[0][-1]

    return jax.vmap(distance), (integers(0, 4, 256, 512), integers(1, 4, 256, 512))
