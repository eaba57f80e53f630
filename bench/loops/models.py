"""Models and numerics at the sizes that people run, in the form of workloads.py. Needs flax and optax.

JAX_PLATFORMS=cpu python compare.py --tandem PATH --workloads models.py
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from numpy.typing import NDArray
from workloads import Workload, dense, normal

WORKLOADS: dict[str, Callable[[], Workload]] = {}


def register(build: Callable[[], Workload]) -> Callable[[], Workload]:
    WORKLOADS[build.__name__] = build
    return build


def integers(seed: int, high: int, *shape: int) -> NDArray[np.int32]:
    return np.random.RandomState(seed).randint(high, size=shape).astype(np.int32)


def rms_norm(x: Array) -> Array:
    wide = x.astype(jnp.float32)
    return (wide * lax.rsqrt(jnp.mean(wide * wide, -1, keepdims=True) + 1e-6)).astype(x.dtype)


def coarse(x: Array) -> Array:
    """A summary of a result in 16 bits, which two correct runtimes round differently."""
    return 100 + jnp.mean(jnp.abs(x.astype(jnp.float32)))


class Gpt(nn.Module):
    layers: int
    width: int
    vocabulary: int
    dropout: float = 0.0

    @nn.compact
    def __call__(self, tokens: Array) -> Array:
        embed = nn.Embed(self.vocabulary, self.width)
        x = embed(tokens) + self.param("places", nn.initializers.normal(0.02), (tokens.shape[1], self.width))
        drop = nn.Dropout(self.dropout, deterministic=False)
        for _ in range(self.layers):
            attend = nn.MultiHeadDotProductAttention(self.width // 64)
            x += drop(attend(nn.LayerNorm()(x), mask=nn.make_causal_mask(tokens)))
            x += drop(nn.Dense(self.width)(nn.gelu(nn.Dense(4 * self.width)(nn.LayerNorm()(x)))))
        return embed.attend(nn.LayerNorm()(x))


@register
def gpt_training() -> Workload:
    """Two AdamW steps of a four-layer GPT with dropout, on 8 sequences of 128."""
    model, optimizer = Gpt(4, 256, 4096, 0.1), optax.chain(optax.clip_by_global_norm(1), optax.adamw(1e-4))
    batches = integers(0, 4096, 2, 8, 129)

    def loss(params: Any, batch: Array) -> Array:
        logits = model.apply(params, batch[:, :-1], rngs={"dropout": jax.random.key(batch[0, 0])})
        return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(logits, batch[:, 1:]))

    def run(params: Any, batches: Array) -> tuple[Array, Array]:
        def step(carry: Any, batch: Array) -> tuple[Any, Array]:
            params, state = carry
            value, grads = jax.value_and_grad(loss)(params, batch)
            updates, state = optimizer.update(grads, state, params)
            return (optax.apply_updates(params, updates), state), value

        (params, _), losses = lax.scan(step, (params, optimizer.init(params)), batches)
        return losses, optax.tree.norm(params)

    return run, (jax.jit(model.init)(jax.random.key(0), batches[0, :, :-1]), batches)


@register
def gpt_prefill() -> Workload:
    """Two layers of GPT-2's width over one prompt of 1,024 tokens."""
    model, tokens = Gpt(2, 768, 2048), integers(0, 2048, 1, 1024)
    params = jax.jit(model.init)(jax.random.key(0), tokens)
    return lambda params, tokens: jax.nn.logsumexp(jnp.asarray(model.apply(params, tokens)), -1), (params, tokens)


def decoder(store: Callable[[Any], Any], product: Callable[[Array, Any], Array], dtype: Any) -> Workload:
    """Twelve steps of a Llama-shaped model of 42M weights in scanned layers, with grouped heads and a cache."""
    layers, width, hidden, groups, head, length = 12, 576, 1536, 3, 64, 256
    shapes = [(width, width + 2 * groups * head), (width, width), (width, 2 * hidden), (hidden, width)]

    def run(weights: Any, inputs: Array) -> Array:
        def step(cache: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
            at, x = token

            def layer(carry: tuple[Array, Array], own: Any) -> tuple[tuple[Array, Array], None]:
                (x, cache), (index, (qkv, out, up, down)) = carry, own
                q, kv = jnp.split(product(rms_norm(x), qkv), [width])
                cache = cache.at[index, :, at].set(kv.reshape(2, groups, head))
                scores = jnp.einsum("gnd,tgd->gnt", q.reshape(groups, -1, head), cache[index, 0]) / 8
                shares = jax.nn.softmax(jnp.where(jnp.arange(length) <= at, scores.astype(jnp.float32), -1e30))
                x += product(jnp.einsum("gnt,tgd->gnd", shares.astype(dtype), cache[index, 1]).ravel(), out)
                gate, value = jnp.split(product(rms_norm(x), up), 2)
                return (x + product(jax.nn.silu(gate) * value, down), cache), None

            (x, cache), _ = lax.scan(layer, (x.astype(dtype), cache), (jnp.arange(layers), weights))
            return cache, coarse(x)

        empty = jnp.zeros((layers, 2, length, groups, head), dtype)
        return lax.scan(step, empty, (jnp.arange(len(inputs)), inputs))[1]

    return run, ([store(dense(seed, layers, *shape)) for seed, shape in enumerate(shapes)], normal(9, 12, width))


@register
def decode_f32() -> Workload:
    return decoder(lambda w: w, jnp.matmul, jnp.float32)


@register
def decode_bf16() -> Workload:
    # An npz file has no bfloat16, so the weights travel as their bits.
    def product(x: Array, bits: Array) -> Array:
        return x @ lax.bitcast_convert_type(bits, jnp.bfloat16)

    return decoder(lambda w: w.astype(jnp.bfloat16).view(np.uint16), product, jnp.bfloat16)


@register
def decode_int8() -> Workload:
    def store(w: NDArray[np.float32]) -> Any:
        scale = np.abs(w).max(1) / 127
        return np.round(w / scale[:, None]).astype(np.int8), scale

    return decoder(store, lambda x, w: x @ w[0].astype(jnp.float32) * w[1], jnp.float32)


class ResNet(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        def convolve(x: Array, features: int, size: int, stride: int) -> Array:
            return jnp.asarray(nn.BatchNorm(False)(nn.Conv(features, (size, size), stride, use_bias=False)(x)))

        x = nn.max_pool(nn.relu(convolve(x, 64, 7, 2)), (3, 3), (2, 2), "SAME")
        for features, stride in ((64, 1), (128, 2), (256, 2)):
            inner = convolve(nn.relu(convolve(x, features, 3, stride)), features, 3, 1)
            x = nn.relu(inner + (x if stride == 1 else convolve(x, features, 1, stride)))
        return nn.Dense(100)(x.mean((1, 2)))


@register
def resnet_gradient() -> Workload:
    """The loss and gradient of a ResNet with batch norm and pooling, on 16 images of 96 by 96."""
    model, images = ResNet(), normal(0, 16, 96, 96, 3)

    def run(variables: Any, images: Array, labels: Array) -> tuple[Array, Array]:
        def loss(params: Any) -> Array:
            logits, _ = model.apply({**variables, "params": params}, images, mutable="batch_stats")
            return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(logits, labels))

        value, grads = jax.value_and_grad(loss)(variables["params"])
        return value, optax.tree.norm(grads)

    return run, (jax.jit(model.init)(jax.random.key(0), images), images, integers(1, 100, 16))


@register
def large_product() -> Workload:
    return lambda a, b: jnp.abs(a @ b).mean(0), (normal(0, 2048, 2048), dense(1, 2048, 2048))


@register
def large_product_bf16() -> Workload:
    def run(a: Array, b: Array) -> Array:
        narrow = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
        return jnp.abs(jnp.matmul(*narrow, preferred_element_type=jnp.float32)).mean(0)

    return run, (normal(0, 2048, 2048), dense(1, 2048, 2048))


@register
def embedding_training() -> Workload:
    """Adagrad on a table of 200,000 rows, with 20 pooled look-ups for each of 1,024 examples."""

    def run(table: Array, top: Array, batches: Array) -> Array:
        def step(carry: tuple[Array, Array], ids: Array) -> tuple[tuple[Array, Array], Array]:
            table, squares = carry
            value, grad = jax.value_and_grad(lambda rows: jnp.mean(jnp.tanh(rows.sum(1) @ top) ** 2))(table[ids])
            squares = squares.at[ids].add(grad * grad)
            return (table.at[ids].add(-0.1 * grad * lax.rsqrt(squares[ids])), squares), value

        return lax.scan(step, (table, jnp.ones_like(table)), batches)[1]

    return run, (normal(0, 200_000, 32, scale=0.1), dense(1, 32, 64), integers(2, 200_000, 16, 1024, 20))


@register
def spectral_flow() -> Workload:
    """Two-dimensional Navier-Stokes on 256 by 256 points, with five FFTs in each step."""

    def run(start: Array, steps: Array) -> Array:
        kx, ky = jnp.fft.fftfreq(256, 1 / 256)[:, None], jnp.fft.rfftfreq(256, 1 / 256)
        square = jnp.maximum(kx**2 + ky**2, 1)

        def step(_: Array, w: Array) -> Array:
            u, v, wx, wy = (jnp.fft.irfft2(1j * each) for each in (ky * w / square, -kx * w / square, kx * w, ky * w))
            return (w - 1e-3 * jnp.fft.rfft2(u * wx + v * wy)) * jnp.exp(-1e-5 * square)

        return jnp.mean(jnp.fft.irfft2(lax.fori_loop(0, steps, step, jnp.fft.rfft2(start))) ** 2)

    return run, (normal(0, 256, 256), np.int32(60))


@register
def gaussian_process() -> Workload:
    """The marginal likelihood of 1,200 points and its gradient, through a Cholesky factorisation."""

    def loss(scales: Array, x: Array, y: Array) -> Array:
        kernel = jnp.exp(-jnp.sum(((x[:, None] - x) * scales) ** 2, -1)) + jnp.eye(len(x))
        factor = jnp.linalg.cholesky(kernel)
        return y @ jax.scipy.linalg.cho_solve((factor, True), y) / 2 + jnp.log(jnp.diag(factor)).sum()

    return jax.value_and_grad(loss), (np.ones(4, np.float32), normal(0, 1200, 4), normal(1, 1200))


@register
def kalman_filters() -> Workload:
    """256 filters of 8 states, side by side: batches of tiny products and solves."""

    def follow(a: Array, h: Array, series: Array) -> Array:
        def step(carry: tuple[Array, Array], y: Array) -> tuple[tuple[Array, Array], None]:
            mean, spread = a @ carry[0], a @ carry[1] @ a.T + jnp.eye(8)
            gain = jnp.linalg.solve(h @ spread @ h.T + jnp.eye(4), h @ spread).T
            return (mean + gain @ (y - h @ mean), spread - gain @ h @ spread), None

        return lax.scan(step, (jnp.zeros(8), jnp.eye(8)), series)[0][0]

    arguments = 0.5 * dense(0, 256, 8, 8), dense(1, 256, 4, 8), normal(2, 256, 150, 4)
    return lambda *each: jnp.abs(jax.vmap(follow)(*each)).mean(0), arguments


@register
def state_space_layer() -> Workload:
    """The gradient of a gated linear recurrence over 4,096 steps, by an associative scan."""

    def loss(w: Array, x: Array) -> Array:
        decay, drive = jnp.split(x @ w, 2, -1)
        _, h = lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (jax.nn.sigmoid(decay), drive))
        return jnp.mean(h * h)

    return lambda w, x: jnp.abs(jax.grad(loss)(w, x)).sum(0), (dense(0, 64, 1024), normal(1, 4096, 64))


@register
def nucleus_sampling() -> Workload:
    """Top-p and top-k filtering of 16 rows of 50,257 logits: a sort, a cumulative sum and random bits."""

    def run(logits: Array, steps: Array) -> Array:
        def step(i: Array, total: Array) -> Array:
            noisy = logits + jax.random.gumbel(jax.random.key(i), logits.shape)
            ordered = -jnp.sort(-noisy)
            kept = jnp.cumsum(jax.nn.softmax(ordered), -1) < 0.9
            return total + jnp.mean(kept) + lax.top_k(noisy, 50)[0].mean()

        return jnp.asarray(lax.fori_loop(0, steps, step, jnp.float32(0)))

    return run, (normal(0, 16, 50_257), np.int32(2))
