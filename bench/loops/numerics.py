"""Linear algebra and Fourier transforms, in the form of `workloads.py`.

JAX_PLATFORMS=cpu python compare.py --workloads numerics.py --tandem PATH

No result depends on the sign of an eigenvector or a singular vector.
"""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from workloads import Workload, normal

WORKLOADS: dict[str, Callable[[], Workload]] = {}


def _register(build: Callable[[], Workload]) -> Callable[[], Workload]:
    WORKLOADS[build.__name__] = build
    return build


def _definite(x: Array) -> Array:
    return x @ x.mT / x.shape[-1] + jnp.eye(x.shape[-2])


@_register
def least_squares() -> Workload:
    """A QR factorisation of 2,000 by 500, and the solution for 16 right-hand sides."""

    def run(a: Array, b: Array) -> Array:
        q, r = jnp.linalg.qr(a)
        return jnp.abs(jax.scipy.linalg.solve_triangular(r, q.T @ b)).sum(0)

    return run, (normal(0, 2000, 500), normal(1, 2000, 16))


@_register
def dense_inverse() -> Workload:
    """The inverse of 1,024 by 1,024, through LU."""
    return lambda a: jnp.abs(jnp.linalg.inv(a + 64 * jnp.eye(len(a)))).sum(0), (normal(0, 1024, 1024),)


def _whitening(x: Array) -> Array:
    values, vectors = jnp.linalg.eigh(_definite(x))
    return jnp.abs(vectors * lax.rsqrt(values)[..., None, :] @ vectors.mT).mean((0, -1))


def _nearest_rotation(a: Array) -> tuple[Array, Array]:
    u, values, vt = jnp.linalg.svd(a, full_matrices=False)
    return jnp.abs(u @ vt).mean((0, -1)), values.mean(0)


@_register
def whitening() -> Workload:
    """The inverse root of a covariance of 600 by 600, by its eigenvectors."""
    return _whitening, (normal(0, 1, 600, 800),)


@_register
def preconditioners() -> Workload:
    """The same for 24 blocks of 96 by 96, as in Shampoo."""
    return _whitening, (normal(0, 24, 96, 128),)


@_register
def diffusion_tensors() -> Workload:
    """The same for 20,000 matrices of 3 by 3."""
    return _whitening, (normal(0, 20_000, 3, 6),)


@_register
def polar_factor() -> Workload:
    """The nearest orthogonal matrix to one of 600 by 400, by its SVD."""
    return _nearest_rotation, (normal(0, 1, 600, 400),)


@_register
def nearest_rotations() -> Workload:
    """The same for 20,000 matrices of 3 by 3."""
    return _nearest_rotation, (normal(0, 20_000, 3, 3),)


@_register
def lyapunov_exponents() -> Workload:
    """100 steps of a product and a QR factorisation, on 128 matrices of 6 by 6."""

    def run(maps: Array) -> Array:
        def step(q: Array, jacobian: Array) -> tuple[Array, Array]:
            q, r = jnp.linalg.qr((jacobian + 4 * jnp.eye(6)) @ q)
            return q, jnp.log(jnp.abs(jnp.diagonal(r, axis1=1, axis2=2)))

        return lax.scan(step, jnp.broadcast_to(jnp.eye(6), maps.shape[1:]), maps)[1].mean((0, 1))

    return run, (normal(0, 100, 128, 6, 6),)


@_register
def ridge_regressions() -> Workload:
    """512 systems of 48 unknowns by Cholesky's factorisation, as in alternating least squares."""

    def run(x: Array, y: Array) -> Array:
        return jnp.abs(jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(_definite(x)), True), y)).mean(0)

    return run, (normal(0, 512, 48, 32), normal(1, 512, 48, 1))


@_register
def newton_steps() -> Workload:
    """20 steps of Newton's method on 1,000 systems of 12 unknowns."""

    def run(a: Array, b: Array, steps: Array) -> Array:
        def solve(a: Array, b: Array) -> Array:
            def residual(x: Array) -> Array:
                return a @ jnp.tanh(x) + 8 * x - b

            def step(_: Array, x: Array) -> Array:
                change: Array = jnp.linalg.solve(jax.jacfwd(residual)(x), residual(x))
                return x - change

            root: Array = lax.fori_loop(0, steps, step, b)
            return root

        return jnp.abs(jax.vmap(solve)(a, b)).mean(0)

    return run, (normal(0, 1000, 12, 12), normal(1, 1000, 12), np.int32(20))


@_register
def split_step() -> Workload:
    """Ten steps of the nonlinear Schrodinger equation on 64 by 64 by 64 points."""

    def run(start: Array, steps: Array) -> Array:
        k = jnp.fft.fftfreq(64) ** 2
        drift = jnp.exp(-1j * (k[:, None, None] + k[:, None] + k))

        def step(_: Array, psi: Array) -> Array:
            return jnp.fft.ifftn(drift * jnp.fft.fftn(psi * jnp.exp(-0.01j * jnp.abs(psi) ** 2)))

        return jnp.abs(lax.fori_loop(0, steps, step, start.astype(jnp.complex64))).mean((1, 2))

    return run, (normal(0, 64, 64, 64), np.int32(10))


@_register
def odd_lengths() -> Workload:
    """Ten rounds of filtering an image of 243 by 375 points, and 64 signals of prime length."""

    def run(image: Array, signals: Array, steps: Array) -> tuple[Array, Array]:
        def step(_: Array, both: tuple[Array, Array]) -> tuple[Array, Array]:
            image, signals = both
            image = jnp.fft.irfft2(jnp.fft.rfft2(image) * jnp.exp(-jnp.fft.rfftfreq(375)), image.shape)
            return image, jnp.fft.irfft(jnp.fft.rfft(signals) * jnp.exp(-jnp.fft.rfftfreq(1009)), 1009)

        image, signals = lax.fori_loop(0, steps, step, (image, signals))
        return jnp.abs(image).mean(0), jnp.abs(signals).mean(0)

    return run, (normal(0, 243, 375), normal(1, 64, 1009), np.int32(10))


@_register
def long_convolution() -> Workload:
    """256 channels of 4,096 steps, each with a filter as long."""

    def run(x: Array, filters: Array) -> Array:
        return jnp.abs(jnp.fft.irfft(jnp.fft.rfft(x, 8192) * jnp.fft.rfft(filters, 8192))[:, :4096]).mean(1)

    return run, (normal(0, 256, 4096), normal(1, 256, 4096))
