"""What `tandem.jit` makes of the ops that JAX lowers differently for a TPU, or not at all."""

import subprocess
import sys

import numpy as np
import pytest

import tandem

jax = pytest.importorskip("jax")
jnp, lax, P = jax.numpy, jax.lax, jax.P
linalg = lax.linalg


def matrix(dtype="float32", shape=(2, 4, 4)):
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def assert_as_jax(f, *args, **options):
    ours = tandem.jit(f, **options)
    with jax.default_matmul_precision("highest"):
        got, want = ours(*args), jax.jit(f)(*args)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert a.dtype == b.dtype
        np.testing.assert_allclose(np.asarray(a).astype(complex), np.asarray(b).astype(complex), 1e-4, 1e-4)
    return ours


def rebuilt_from_eigh(a):
    values, vectors = jnp.linalg.eigh(a)
    return values, vectors * values[..., None, :] @ vectors.mT.conj()


def rebuilt_from_svd(a):
    u, s, vh = jnp.linalg.svd(a[0, :3], full_matrices=False)
    return s, u * s @ vh


ON_THE_CHIP = {
    "cholesky": lambda a: jnp.linalg.cholesky(a @ a.mT.conj() + jnp.eye(4)),
    "eigh": rebuilt_from_eigh,
    "lu": linalg.lu,
    "qr": jnp.linalg.qr,
    "solve": lambda a: jnp.linalg.solve(a, a.mT),
    "svd": rebuilt_from_svd,
}


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("name", ON_THE_CHIP)
def test_linear_algebra_stays_on_the_chip(name, dtype):
    with jax.enable_x64(dtype == "float64"):
        assert assert_as_jax(ON_THE_CHIP[name], matrix(dtype), strict=True).traffic.messages == 0


def test_marked_linear_algebra_is_all_on_the_host():
    f = lambda a: jnp.sin(tandem.on_host(linalg.cholesky)(a @ a.mT))  # noqa: E731
    assert assert_as_jax(f, matrix(), strict=True).traffic.round_trips == 1


@pytest.mark.parametrize("name", ["eigh", "lu", "qr"])
def test_linear_algebra_in_complex128_moves_to_the_host(name):
    with jax.enable_x64():
        ours = assert_as_jax(ON_THE_CHIP[name], matrix("complex128"))
        assert "no complex128" in ours.explain(matrix("complex128")).text


ON_THE_HOST = {
    "eig": lambda a: jnp.sort(abs(jnp.linalg.eigvals(a))),
    "schur": lambda a: jnp.linalg.norm(linalg.schur(a)[0]),
    "hessenberg": linalg.hessenberg,
    "tridiagonal": lambda a: linalg.tridiagonal(a + a.mT),
    "pivoted qr": lambda a: linalg.qr(a, pivoting=True),
    "svd by qr": lambda a: linalg.svd(a, compute_uv=False, algorithm=linalg.SvdAlgorithm.QR),
}


@pytest.mark.parametrize("name", ON_THE_HOST)
def test_what_no_tpu_runs_moves_to_the_host_with_its_reason(name):
    f, a = lambda a: ON_THE_HOST[name](a * 2), matrix()
    assert "which only a CPU has" in assert_as_jax(f, a).explain(a).text
    with pytest.raises(tandem.TandemError, match="the device cannot run"):
        tandem.jit(f, strict=True)(a)
    assert_as_jax(tandem.on_host(f), a, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_approximate_top_k_and_ragged_products(dtype):
    x = jnp.arange(-6.0, 6.0).reshape(3, 4).astype(dtype)
    assert_as_jax(lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, 1, reduction_dimension=0)), x, strict=True)
    assert_as_jax(lambda x: lax.ragged_dot(x, jnp.stack([x.T, -x.T]), jnp.array([1, 2])), x, strict=True)


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg", "unsafe_rbg"])
def test_random_numbers(generator):
    draw = lambda key: jax.random.bits(jax.random.split(key)[1], (5,)) % 1000  # noqa: E731
    assert_as_jax(draw, jax.random.key(3, impl=generator), strict=True)


@pytest.mark.parametrize("backend", ["tpu", "cpu"])
def test_the_backend_is_the_platform(backend):
    pick = lambda: lax.platform_dependent(tpu=lambda: 1, cpu=lambda: 2)  # noqa: E731
    assert tandem.jit(pick, backend=backend)() == {"tpu": 1, "cpu": 2}[backend]


@pytest.mark.parametrize("backend", ["tpu", "cpu"])
@pytest.mark.parametrize("dtype", ["int32", "float32", "complex64"])
def test_sparse_products(backend, dtype):
    from jax.experimental import sparse

    dense = np.array([[0, 2, 0], [0, 0, 0], [3, 0, 4], [0, 5, 0]], dtype)
    padded, x = sparse.BCSR.fromdense(dense, nse=6), np.arange(6).reshape(3, 2).astype(dtype)
    by_matrix, by_vector = tandem.jit(lambda m, x: (m @ x, m @ x[:, 1]), backend=backend)(padded, x)
    assert np.array_equal(by_matrix, dense @ x) and np.array_equal(by_vector, dense @ x[:, 1])


def test_a_rule_that_calls_python():
    from jax.experimental.sparse.linalg import spsolve
    from jax.extend.core import Primitive
    from jax.interpreters import mlir

    solve = lambda b: spsolve(jnp.array([2.0, 4.0]), jnp.array([0, 1]), jnp.array([0, 1, 2]), b)  # noqa: E731
    assert tandem.jit(solve)(jnp.ones(2)).tolist() == [0.5, 0.25]

    def rule(ctx, x):
        arguments = ctx, lambda x: (2 * x,), None, [x], ctx.avals_in, ctx.avals_out
        return mlir.emit_python_callback(*arguments, has_side_effect=False)[0]

    double = Primitive("double")
    double.def_abstract_eval(lambda x: x)
    mlir.register_lowering(double, rule)
    assert tandem.jit(double.bind)(jnp.ones(2)).tolist() == [2, 2]


def test_callbacks_keep_their_numbers():
    names = []

    def note(x):
        names.append(tandem.current_call().name)
        return x

    f = lambda x: jax.pure_callback(note, x, jax.pure_callback(note, x, x))  # noqa: E731
    assert tandem.jit(f, callbacks={"cb0": lambda x: x + 1})(jnp.zeros(())) == 1 and names == ["cb1"]


def test_a_replica_has_the_shard_at_its_place_in_the_mesh():
    mesh, shards = jax.sharding.Mesh(np.array(jax.devices())[[2, 0, 3, 1]].reshape(2, 2), ("a", "b")), {}

    @jax.shard_map(mesh=mesh, in_specs=P("b", "a"), out_specs=None)
    def note(x):
        jax.debug.callback(lambda shard: shards.update({tandem.current_call().replica: shard.item()}), x)

    tandem.jit(note)(np.arange(4).reshape(2, 2))
    assert shards == {0: 0, 1: 2, 2: 1, 3: 3}


def test_jax_itself_is_left_as_it_was():
    tandem.jit(jnp.linalg.eigvals)(matrix())
    with pytest.raises(NotImplementedError, match="not found for platform tpu"):
        jax.jit(jnp.linalg.eigvals).trace(matrix()).lower(lowering_platforms=("tpu",))


def test_installed_rules_reach_primitives_that_are_defined_later():
    script = """
import sys, jax, numpy as np
from tandem._jax import tpu_rules
tpu_rules.install()
assert not jax._src.xla_bridge.backends_are_initialized() and "jax._src.pallas" not in sys.modules
from jax.experimental import pallas
def copy(x, out):
    out[...] = x[...]
f = jax.jit(lambda x: jax.numpy.linalg.eigvals(pallas.pallas_call(copy, x)(x)))
print(f.trace(np.eye(2, dtype="float32")).lower(lowering_platforms=("tpu",)).as_text())
"""
    text = subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE, text=True).stdout
    assert "pallas.kernel" in text and "lapack_sgeev" in text
