"""Programs of the size that a test suite runs, whose time is nearly all spent before the first result.

JAX_PLATFORMS=cpu python compare.py --tandem PATH --workloads small_programs.py
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.experimental.ode import odeint
from workloads import Workload, dense, normal

WORKLOADS: dict[str, Callable[[], Workload]] = {}


def _register(build: Callable[[], Workload]) -> Callable[[], Workload]:
    WORKLOADS[build.__name__] = build
    return build


def _training(loss: Callable[[Any, Array], Array], optimizer: Any, params: Any, batches: Any) -> Workload:
    def run(params: Any, batches: Array) -> Array:
        def step(carry: Any, batch: Array) -> tuple[Any, Array]:
            value, grads = jax.value_and_grad(loss)(carry[0], batch)
            updates, state = optimizer.update(grads, carry[1], carry[0])
            return (optax.apply_updates(carry[0], updates), state), value

        return lax.scan(step, (params, optimizer.init(params)), batches)[1]

    return run, (params, batches)


@_register
def autoencoder() -> Workload:
    def loss(params: list[Array], x: Array) -> Array:
        return jnp.mean((jnp.tanh(x @ params[0]) @ params[1] - x) ** 2)

    return _training(loss, optax.adam(1e-2), [dense(0, 16, 4), dense(1, 4, 16)], normal(2, 10, 8, 16))


@_register
def recurrent_training() -> Workload:
    def loss(w: Array, xs: Array) -> Array:
        states = lax.scan(lambda h, x: (jnp.tanh(h @ w + x),) * 2, jnp.zeros(8), xs)[1]
        return jnp.mean((states[:-1] - xs[1:]) ** 2)

    return _training(loss, optax.sgd(0.1, momentum=0.9), dense(0, 8, 8), normal(1, 5, 12, 8))


@_register
def image_classifier() -> Workload:
    def loss(kernel: Array, images: Array) -> Array:
        logits = jax.nn.relu(lax.conv(images, kernel, (1, 1), "SAME")).mean((2, 3))
        return -jax.nn.log_softmax(logits)[:, 0].mean()

    return _training(loss, optax.rmsprop(1e-2), normal(0, 4, 2, 3, 3, scale=0.3), normal(1, 4, 2, 2, 8, 8))


@_register
def adaptive_ode() -> Workload:
    def slope(y: Array, _: Array) -> Array:
        return jnp.stack([y[1], (1 - y[0] ** 2) * y[1] - y[0]])

    return lambda y: odeint(slope, y, jnp.linspace(0, 2, 5), rtol=1e-6, atol=1e-6), (np.ones(2, np.float32),)


@_register
def metropolis() -> Workload:
    def step(x: Array, key: Array) -> tuple[Array, Array]:
        proposal = x + 0.5 * jax.random.normal(key, x.shape)
        threshold = jnp.log(jax.random.uniform(jax.random.fold_in(key, 1)))
        x = jnp.where(threshold < (x @ x - proposal @ proposal) / 2, proposal, x)
        return x, x

    return lambda x: lax.scan(step, x, jax.random.split(jax.random.key(0), 50))[1], (normal(0, 3),)


@_register
def greedy_decoding() -> Workload:
    def run(table: Array, w: Array) -> Array:
        def step(h: Array, _: None) -> tuple[Array, Array]:
            token = jnp.argmax(table @ h)
            return jnp.tanh(jnp.concatenate([h, table[token]]) @ w), token

        return lax.scan(step, table[0], length=16)[1]

    return run, (normal(0, 50, 16), dense(1, 32, 16))


@_register
def linear_solver() -> Workload:
    def run(a: Array, b: Array) -> Array:
        return jnp.asarray(jax.scipy.sparse.linalg.cg(a @ a.T + jnp.eye(12), b, maxiter=12)[0])

    return run, (dense(0, 12, 12), normal(1, 12))


@_register
def clustering() -> Workload:
    def run(points: Array) -> Array:
        def step(_: Array, centres: Array) -> Array:
            nearest = jax.nn.one_hot(((points[:, None] - centres) ** 2).sum(-1).argmin(1), 4)
            return nearest.T @ points / jnp.maximum(nearest.sum(0), 1)[:, None]

        return jnp.asarray(lax.fori_loop(0, 10, step, points[:4]))

    return run, (normal(0, 64, 3),)
