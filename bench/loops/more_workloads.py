"""More loops, in the form of `workloads.py`, over ops and types that those leave out.

JAX_PLATFORMS=cpu python compare.py --workloads more_workloads.py --tandem PATH
"""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from workloads import Workload, dense, normal

# For `orbits`. Every other loop states its types.
jax.config.update("jax_enable_x64", True)

WORKLOADS: dict[str, Callable[[], Workload]] = {}


def _register(build: Callable[[], Workload]) -> Callable[[], Workload]:
    WORKLOADS[build.__name__] = build
    return build


@_register
def attention() -> Workload:
    """Causal self-attention with layer normalisation: 4 heads over 256 positions."""

    def run(x: Array, w: Array, steps: Array) -> Array:
        def body(_: Array, x: Array) -> Array:
            h = (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
            q, k, v = jnp.einsum("tc,cshd->shtd", h, w.reshape(128, 3, 4, 32))
            logits = jnp.where(jnp.tri(256, dtype=bool), jnp.einsum("hqd,hkd->hqk", q, k) * 0.1, -jnp.inf)
            return 0.5 * x + 0.1 * jnp.einsum("hqk,hkd->qhd", jax.nn.softmax(logits), v).reshape(256, 128)

        return lax.fori_loop(0, steps, body, x)

    return run, (normal(0, 256, 128), dense(1, 128, 384), np.int32(50))


@_register
def lstm() -> Workload:
    """A scan of a 128-wide LSTM over 1,000 steps, with a batch of 16."""

    def run(xs: Array, w: Array, b: Array) -> Array:
        def cell(carry: tuple[Array, Array], x: Array) -> tuple[tuple[Array, Array], Array]:
            h, c = carry
            i, f, g, o = jnp.split(jnp.concatenate([x, h], axis=1) @ w + b, 4, axis=1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        zeros = jnp.zeros((16, 128), jnp.float32)
        return lax.scan(cell, (zeros, zeros), xs)[1]

    return run, (normal(0, 1000, 16, 64), dense(1, 192, 512), normal(2, 512, scale=0.1))


@_register
def filter_scan() -> Workload:
    """A four-state linear filter over 200,000 samples, with its output stacked."""

    def run(samples: Array, a: Array, gain: Array) -> Array:
        def step(x: Array, sample: Array) -> tuple[Array, Array]:
            x = a @ x
            x = x + gain * jnp.clip(sample - x[0], -1, 1)
            return x, x[0]

        return lax.scan(step, jnp.zeros(4, jnp.float32), samples)[1]

    return run, (normal(0, 200_000), 0.3 * dense(1, 4, 4), normal(2, 4, scale=0.2))


@_register
def sorts() -> Workload:
    """Sorts, running sums and the ten largest of 16 rows of 2,048 hashed integers."""

    def run(x: Array, steps: Array) -> tuple[Array, Array]:
        def body(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            x, total = carry
            x = jnp.cumsum(jnp.sort(x, axis=1), axis=1, dtype=jnp.int32) * 1_103_515_245 + 12_345
            return x, total ^ lax.top_k(x.astype(jnp.float32), 10)[1]

        return lax.fori_loop(0, steps, body, (x, jnp.zeros((16, 10), jnp.int32)))

    return run, ((1e6 * normal(0, 16, 2048)).astype(np.int32), np.int32(20))


@_register
def page_rank() -> Workload:
    """A gather and a scatter along 200,000 edges."""

    def run(rank: Array, sources: Array, targets: Array, steps: Array) -> Array:
        def body(_: Array, rank: Array) -> Array:
            return 0.15 + 0.085 * jnp.zeros_like(rank).at[targets].add(rank[sources])

        return lax.fori_loop(0, steps, body, rank)

    sources, targets = np.random.RandomState(0).randint(20_000, size=(2, 200_000)).astype(np.int32)
    return run, (np.ones(20_000, np.float32), sources, targets, np.int32(100))


@_register
def kmeans() -> Workload:
    """Lloyd's steps on 8,192 points in 16 well separated clusters."""

    def run(points: Array, centres: Array, steps: Array) -> Array:
        def body(_: Array, centres: Array) -> Array:
            nearest = lax.argmin(jnp.sum((points[:, None] - centres) ** 2, axis=2), 1, np.int32)
            sizes = jax.ops.segment_sum(jnp.ones(8192, jnp.float32), nearest, 16)
            return jax.ops.segment_sum(points, nearest, 16) / jnp.maximum(sizes, 1)[:, None]

        return lax.fori_loop(0, steps, body, centres)

    centres = normal(0, 16, 32, scale=3)
    return run, (np.tile(centres, (512, 1)) + normal(1, 8192, 32), centres, np.int32(30))


@_register
def bf16_tower() -> Workload:
    """Products of 256x256 bfloat16 matrices with small whole entries, so that every sum is exact."""

    def run(x: Array, w: Array, steps: Array) -> Array:
        def body(_: Array, x: Array) -> Array:
            return jnp.clip(jnp.floor((x @ w) * 0.125 + x), -2, 2)

        w = w.astype(jnp.bfloat16)
        return lax.fori_loop(0, steps, body, x.astype(jnp.bfloat16)).astype(jnp.float32)

    return run, (np.sign(normal(0, 256, 256)), np.sign(normal(1, 256, 256)), np.int32(100))


@_register
def orbits() -> Workload:
    """Leapfrog steps of 128 bodies under softened gravity, in float64."""

    def run(x: Array, v: Array, steps: Array) -> tuple[Array, Array]:
        def body(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            x, v = carry
            apart = x[None] - x[:, None]
            near = lax.rsqrt(jnp.sum(apart * apart, axis=2) + 0.1)
            v = v + 1e-4 * jnp.sum(apart * (near**3)[..., None], axis=1)
            return x + 1e-3 * v, v

        return lax.fori_loop(0, steps, body, (x, v))

    return run, (normal(0, 128, 3).astype(np.float64), normal(1, 128, 3).astype(np.float64), np.int32(300))


@_register
def mandelbrot() -> Workload:
    """Complex iteration on a 256x256 grid, inside the main cardioid."""

    def run(re: Array, im: Array, steps: Array) -> Array:
        c = lax.complex(re, im)
        return jnp.abs(lax.fori_loop(0, steps, lambda _, z: z * z + c, c))

    return run, (normal(0, 256, 256, scale=0.04), normal(1, 256, 256, scale=0.04), np.int32(500))


@_register
def viterbi() -> Workload:
    """The best path through 2,000 steps of a 64-state chain, with whole scores."""

    def run(scores: Array, moves: Array) -> tuple[Array, Array]:
        def step(best: Array, score: Array) -> tuple[Array, Array]:
            options = best[:, None] + moves
            return options.max(0) + score, lax.argmax(options, 0, np.int32)

        return lax.scan(step, jnp.zeros(64, jnp.float32), scores)

    return run, (np.round(normal(0, 2000, 64, scale=9)), np.round(normal(1, 64, 64, scale=9)))
