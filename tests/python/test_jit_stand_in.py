"""`tandem.jit` in the place of `jax.jit`. A test that takes `jit` runs under both, so JAX is its oracle."""

import functools
import gc
import inspect
import logging
import weakref

import numpy as np
import pytest

import tandem

jax = pytest.importorskip("jax")
jnp, lax, P = jax.numpy, jax.lax, jax.P
X = np.linspace(-1, 1, 8, dtype=np.float32)


@pytest.fixture(params=["jax", "tandem"])
def jit(request):
    return jax.jit if request.param == "jax" else tandem.jit


def aligned_ones():
    """Large and aligned, so that it could be used where it lies."""
    memory = np.ones(4096 + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:4096]


def test_every_keyword_is_taken_with_its_default(jit):
    parameters = inspect.signature(jax.jit).parameters.values()
    defaults = {it.name: it.default for it in parameters if it.kind == it.KEYWORD_ONLY}
    assert jit(lambda x: x + 1, **defaults)(1) == 2


def test_options_for_xla_are_refused():
    with pytest.raises(ValueError, match="xla_cpu_enable_fast_math"):
        tandem.jit(jnp.sin, compiler_options={"xla_cpu_enable_fast_math": True})


def test_keep_unused(jit):
    for keep in False, True:
        text = jit(lambda x, unused: x + 1, keep_unused=keep).lower(X, X[:3]).as_text()
        assert ("tensor<3xf32>" in text) == keep


def test_what_traces_again(jit):
    traces = []

    @functools.partial(jit, static_argnums=-1, static_argnames="mode")
    def f(x, mode):
        traces.append(mode)
        return x

    calls = [(X, 1), (jnp.asarray(X), 1), (X.astype(float), 1), (X, True), ([X], 1), (1.0, 1), (2.0, 1), (X[0], 1)]
    counts = [(f(*call), len(traces))[1] for call in calls * 2]
    assert counts == [1, 1, 1, 2, 3, 4, 4, 5] + [5] * 8
    assert f(1.0, 1).weak_type and not f(X[0], 1).weak_type
    with jax.enable_x64():
        assert f(X.astype(float), 1).dtype == np.float64
    for clear in f.clear_cache, jax.clear_caches:
        traces.clear(), clear(), f(X, 1)
        assert traces == [1]


def test_wrong_arguments(jit):
    f = jit(lambda x, mode=0: x + 1, static_argnames="mode")
    gone = jnp.ones(8)
    gone.delete()
    for error, call in [
        (TypeError, lambda: f("text")),
        (TypeError, lambda: f(jax.ShapeDtypeStruct((8,), "float32"))),
        (OverflowError, lambda: f(1 << 40)),
        (ValueError, lambda: f(X, mode=[])),
        (RuntimeError, lambda: f(gone)),
    ]:
        f(X), f(1)
        with pytest.raises(error):
            call()


def test_a_method_and_an_argument_named_self(jit):
    class Scale:
        @functools.partial(jit, static_argnums=0)
        def apply(self, x):
            return 2 * x

    assert Scale().apply(2) == 4 and jit(lambda self: self + 1)(self=1) == 2


def test_a_function_is_not_kept_alive():
    f = tandem.jit(lambda x: x + 1)
    f(X)
    alive = weakref.ref(f)
    del f
    gc.collect()
    assert alive() is None


def test_only_a_usable_donation_is_deleted(jit):
    used, small, unused = jnp.ones(8), jnp.ones(3), jnp.ones(8)
    with pytest.warns(UserWarning, match="not usable"):
        result = jit(lambda a, b, c: a + b.sum(), donate_argnums=(0, 1, 2))(used, small, unused)
    assert result[0] == 4 and [it.is_deleted() for it in (used, small, unused)] == [True, False, False]


def test_results_are_where_jax_puts_them(jit):
    first, second, *_ = jax.devices()
    f = jit(lambda x: x + 1)
    place = lambda x: (x.devices(), x.committed)  # noqa: E731
    for _ in range(2):
        assert place(f(X)) == ({first}, False)
        assert place(f(jax.device_put(X, second))) == ({second}, True)
        with jax.default_device(second):
            assert place(f(X)) == ({second}, False)
    with pytest.warns(DeprecationWarning):
        assert place(jit(lambda x: x + 1, device=second)(X)) == ({second}, True)
    with pytest.raises(ValueError, match="incompatible devices"):
        jit(jnp.add)(jax.device_put(X, first), jax.device_put(X, second))


def test_shardings(jit):
    mesh = jax.sharding.Mesh(jax.devices(), "rows")
    rows, whole = jax.NamedSharding(mesh, P("rows")), jax.NamedSharding(mesh, P())
    f = jit(lambda x: (x * 2, x + 1), in_shardings=rows, out_shardings=(rows, whole))
    doubled, raised = f(f(X)[0])
    assert (doubled.sharding, raised.sharding) == (rows, whole) and np.array_equal(doubled, 4 * X)
    with pytest.raises(ValueError, match="does not match"):
        f(raised)

    with jax.set_mesh(jax.make_mesh((4,), ("rows",), axis_types=(jax.sharding.AxisType.Explicit,))):
        x = jax.device_put(X, P("rows"))
        result = jit(lambda y: x * y)(x)
        assert jax.typeof(result) == jax.typeof(x) and np.array_equal(result, X * X)


def test_refs(jit):
    count, total = jax.new_ref(jnp.zeros((), int)), jax.new_ref(jnp.zeros(8))

    @jit
    def add(unused, into, x):
        count[...] += 1
        into[...] += x * X
        return count[...] * 10

    assert [add(0, total, 1), add(0, total, 1)] == [10, 20]
    count[...] = 5
    assert add(0, total, 2) == 60 and count[...] == 6 and np.array_equal(total[...], 4 * X)


def test_ahead_of_time(jit):
    f = jit(lambda x, power, *, scale: {"y": x**power * scale}, static_argnums=1)
    shape = jax.ShapeDtypeStruct(X.shape, X.dtype)
    traced = f.trace(shape, 2, scale=1.0)
    assert f.eval_shape(shape, 2, scale=1.0)["y"].shape == traced.out_info["y"].shape == (8,)
    assert "integer_pow" in str(traced.jaxpr)
    for lowered in traced.lower(), f.lower(X, 2, scale=1.0):
        assert "stablehlo.multiply" in lowered.as_text() and lowered.in_tree == traced.in_tree
        compiled = lowered.compile()
        assert "multiply" in compiled.as_text()
        assert compiled.output_shardings["y"] == compiled.input_shardings[0][0] == jnp.ones(1).sharding
        for x in X, jnp.asarray(X), X:
            np.testing.assert_allclose(compiled(x, scale=3.0)["y"], 3 * X * X, 1e-6)
        for wrong in lambda: compiled(X[:3], scale=3.0), lambda: compiled(X, 2, scale=3.0):  # noqa: B023
            with pytest.raises(TypeError):
                wrong()
        with pytest.raises(TypeError):
            jax.grad(lambda scale: compiled(X, scale=scale)["y"].sum())(1.0)  # noqa: B023


def test_a_compiled_function_runs_through_tandem():
    f = tandem.jit(lambda x: jnp.sin(jax.pure_callback(np.exp, x, jnp.sin(x))))
    f.trace(X).lower().compile()(X)
    assert f.traffic.round_trips == 1


def test_export(jit):
    assert jax.export.export(jit(lambda x: x + 1))(1.0).call(2.0) == 3


def test_explain_and_split_need_no_values():
    f, huge = tandem.jit(lambda w, x: w @ w * x), jax.ShapeDtypeStruct((32768, 32768), "bfloat16")
    assert "peak memory" in f.explain(huge, 2.0).text and "32768x32768" in f.split(huge, 2.0).files["device.mlir"]


def test_outer_traces(jit):
    from jax.experimental import checkify, io_callback

    counter = iter(range(9))
    fetch = jit(lambda: io_callback(lambda: np.int32(next(counter)), jnp.int32(0), ordered=True))
    assert jit(lambda: lax.scan(lambda _, __: (0, fetch()), 0, length=3)[1])().tolist() == [0, 1, 2]
    assert jax.grad(lambda a: jit(lambda x: x * a)(2.0))(3.0) == 2
    assert jax.vmap(jit(jnp.sum))(X.reshape(2, 4)).shape == (2,)
    error, _ = checkify.checkify(jit(lambda x: checkify.check(x < 1, "too big")))(2)
    assert "too big" in error.get()


def test_disable_jit(jit):
    f = jit(lambda x: isinstance(x, jax.core.Tracer))
    assert f(X)
    with jax.disable_jit():
        assert not f(X)


@pytest.mark.parametrize(("flag", "bad", "kind"), [("debug_nans", -1.0, "nan"), ("debug_infs", 0.0, "inf")])
def test_debug_nans_and_infs(jit, flag, bad, kind):
    f = jit(lambda x: jnp.log(x) * 2)
    f(bad)
    with getattr(jax, flag)(True):
        assert f(1.0) == 0
        with pytest.raises(FloatingPointError, match=rf"\({kind}\) encountered in log"):
            f(bad)


def test_log_compiles_and_no_tracing(jit, caplog):
    def logged(x):
        return x + 1

    f = jit(logged)
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        f(X), f(X)
    assert sum("Compiling jit(logged)" in line for line in caplog.messages) == 1
    with jax.no_tracing():
        f(X)
        with pytest.raises(RuntimeError, match="no_tracing"):
            f(X[:3])


def test_a_closed_over_array_keeps_its_value(jit):
    table = aligned_ones()
    f = jit(lambda x: (x + table, jnp.asarray(table)))
    _, returned = jax.block_until_ready(f(1.0))
    table[:] = 5
    assert f(1.0)[0][0] == 2 and returned[0] == 1


def test_nothing_stays_shared_with_a_numpy_argument():
    seen = []
    for f in lambda x: (x, x.reshape(2, -1)), lambda x: jax.debug.callback(seen.append, x):
        argument = aligned_ones()
        results = tandem.jit(f)(argument)
        argument[:] = 5
        assert all(np.all(array == 1) for array in results or seen)
    assert len(seen) == 1


def test_repeated_calls_with_small_arrays_follow_their_arguments_and_the_flags():
    offset = jnp.arange(3.0)

    def f(flag, unused, empty, count, wave, sign, *, matrix):
        return ~flag, tandem.on_host(jnp.sqrt)(matrix) + offset, empty, count * sign, wave * 1j, 1.5

    ours, theirs = tandem.jit(f, backend="cpu", static_argnums=5), jax.jit(f, static_argnums=5)
    last, outcomes = jax.devices()[-1], []
    for step, (device, sign) in enumerate([(None, 1)] * 3 + [(None, -1)] * 2 + [(last, -1)] * 3):
        arrays = np.array([step % 2], bool), np.ones(5), np.ones((0, 2)), np.int8(step), np.full(3, step, "complex64")
        arguments, matrix = (*jax.device_put(arrays, device), sign), jnp.full((2, 3), step**2, "float32")
        outcomes += zip(ours(*arguments, matrix=matrix), theirs(*arguments, matrix=matrix), strict=True)
    for found, expected in outcomes:
        np.testing.assert_array_equal(found, expected, strict=True)
        assert (found.aval, found.sharding, found.committed) == (expected.aval, expected.sharding, expected.committed)

    negative = -matrix
    with jax.debug_nans(), pytest.raises(FloatingPointError):
        ours(*arguments, matrix=negative)
    assert "sqrt" in str(jax.make_jaxpr(lambda: ours(*arguments, matrix=matrix))())
    matrix.delete()
    with pytest.raises(RuntimeError, match="deleted"):
        ours(*arguments, matrix=matrix)
