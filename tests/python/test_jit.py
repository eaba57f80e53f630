import numpy as np
import pytest

import tandem

jax = pytest.importorskip("jax")
jnp, lax, P = jax.numpy, jax.lax, jax.P
X = np.linspace(-1, 1, 8, dtype=np.float32)


def assert_as_jax(f, *args, options=None, **kwargs):
    ours = tandem.jit(f, backend="cpu", **options or {})
    got, want = ours(*args, **kwargs), jax.jit(f, **options or {})(*args, **kwargs)
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert isinstance(a, jax.Array) and (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(np.asarray(a).astype(complex), np.asarray(b).astype(complex), 1e-5, 1e-6)
    return ours


def test_pytrees_keywords_static_and_unused_arguments():
    def f(tree, unused, power, *, scale, mode):
        return {"y": tree["a"][0] ** power * scale, "rest": (None, tree["b"] + len(mode))}

    options = {"static_argnums": 2, "static_argnames": ["power", "mode"]}
    assert_as_jax(f, {"a": [X], "b": 2}, X, 3, scale=0.5, mode="abc", options=options)


@pytest.mark.parametrize("dtype", ["bool", "int4", "uint8", "float8_e4m3fn", "bfloat16", "float16", "complex64"])
def test_element_types(dtype):
    assert_as_jax(lambda x: (x[::-1], x[:0]), jnp.asarray(3 * X).astype(getattr(jnp, dtype)))


def test_prng_keys():
    def f(key):
        key, draw = jax.random.split(key)
        return key, jax.random.uniform(draw, (5,))

    (key, sample), (jax_key, jax_sample) = tandem.jit(f)(jax.random.key(1)), f(jax.random.key(1))
    assert key == jax_key and np.array_equal(sample, jax_sample)


def test_traces_once_for_each_shape():
    shapes = []

    @tandem.jit(backend="cpu")
    def f(x):
        shapes.append(x.shape)
        return x + 1

    assert [f(x).size for x in (X, X + 1, X[:3], X)] == [8, 8, 3, 8]
    assert shapes == [(8,), (3,)]


def test_closed_over_arrays_are_arguments():
    table = np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32)
    row = tandem.on_host(lambda i: jnp.asarray(table)[i] * 2)
    ours = assert_as_jax(lambda x: lax.fori_loop(0, 3, lambda i, x: x + row(i)[:8], x), X)
    assert sum(map(len, ours.split(X).files.values())) < 30_000


def test_donation_deletes_the_argument_and_reuses_its_memory():
    f = tandem.jit(lambda x, i: lax.dynamic_update_slice(x, jnp.ones(1), (i,)), backend="cpu", donate_argnums=0)
    zeros = jnp.zeros(1 << 16)
    first = f(zeros, 0)
    address = first.unsafe_buffer_pointer()
    second = f(first, 1)
    assert zeros.is_deleted() and first.is_deleted()
    assert second.sum() == 2 and second.unsafe_buffer_pointer() == address


def test_callbacks_and_host_regions_work_unchanged(capsys):
    seen = []

    def double(x):
        assert isinstance(x, jax.Array)
        return np.asarray(x, np.float64) * 2

    def step(i, x):
        jax.debug.print("step {}", i, ordered=True)
        jax.experimental.io_callback(lambda tree: seen.append(float(tree["x"][0])), None, {"x": x}, ordered=True)
        return tandem.on_host(jnp.sin)(jax.pure_callback(double, x, x)) * 0.5

    ours = assert_as_jax(lambda x: lax.fori_loop(0, 3, step, x), X)
    jax.effects_barrier()
    assert capsys.readouterr().out == "step 0\nstep 1\nstep 2\n" * 2
    assert seen[:3] == pytest.approx(seen[3:]) and ours.traffic.round_trips == 3
    assert "test_jit.py" in str(ours.explain(X))


def test_an_exception_comes_back_as_itself():
    def fail(x):
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="iteration 0"):
        tandem.jit(lambda x: lax.fori_loop(0, 3, lambda _, x: jax.pure_callback(fail, x, x + 1), x))(X)


def test_under_a_jax_transformation():
    assert jax.grad(tandem.jit(lambda x: x * x))(3.0) == 6


def test_shards_with_host_work_and_nested_meshes():
    mesh = jax.make_mesh((2, 2), ("a", "b"), axis_types=(jax.sharding.AxisType.Auto,) * 2)
    both = P(("a", "b"))
    shard = lambda x: lax.psum(tandem.on_host(jnp.exp)(x * 2) * x, "a")  # noqa: E731
    f = jax.shard_map(shard, mesh=mesh, in_specs=both, out_specs=P("b"))
    np.testing.assert_allclose(tandem.jit(f)(X), (np.exp(2 * X) * X).reshape(2, 4).sum(0), 1e-5)

    inner = jax.shard_map(lambda x: x - lax.psum(x, ("a", "b")), in_specs=P("b"), out_specs=P("b"), axis_names={"b"})
    assert_as_jax(jax.shard_map(inner, mesh=mesh, in_specs=P("a"), out_specs=P("a"), axis_names={"a"}), X)


@pytest.mark.parametrize("platforms", [["cpu"], ["tpu"], ["tpu", "cpu"]])
def test_the_text_of_an_export(platforms):
    exported = jax.export.export(jax.jit(lambda x: jnp.linalg.qr(x)[1] ** 2), platforms=platforms)(X.reshape(4, 2))
    (result,) = tandem.load(exported.mlir_module(), backend="cpu")(X.reshape(4, 2))
    np.testing.assert_allclose(result, np.linalg.qr(X.reshape(4, 2))[1] ** 2, 1e-4)


def test_the_simulated_chip_rounds_a_product():
    a, b = np.float32([[0.3744, 0.1656], [0.4707, 0.1663]]), np.float32([[0.3946, 0.1186], [0.1569, 0.3145]])
    assert tandem.jit(jnp.matmul, chip="v5e")(a, b)[0, 0] == np.float32(0.17405128)


def test_state_stays_on_a_server(server):
    f = tandem.jit(lambda state: {"x": state["x"] + X}, server=server, donate_argnums=0)
    state = f(f({"x": X}))
    assert isinstance(state["x"], tandem.DeviceArray)
    np.testing.assert_allclose(state["x"], 3 * X, 1e-6)
