"""`backend="xla"`, with `jax.jit` as the oracle. `tests/plugin` runs these on the path for a TPU too."""

import functools
import gc
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
import tomllib
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental import io_callback
from jax.experimental.layout import Format, Layout

import tandem
from tandem import measure
from tandem._jax.xla import callbacks

PROGRAMS = Path(__file__).parents[1] / "programs"
X = np.arange(8, dtype=np.float32)
xla = tandem.jit(backend="xla")
host_sin = tandem.on_host(jnp.sin)


@pytest.fixture
def mesh():
    return jax.sharding.Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("x", "y"))


def put(value, mesh, *axes):
    return jax.device_put(value, jax.NamedSharding(mesh, P(*axes)))


def plain(leaf):
    return jax.random.key_data(leaf) if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) else leaf


def assert_like_jax(f, *args, **options):
    ours, theirs = tandem.jit(f, backend="xla", **options), jax.jit(f, **options)
    for _ in range(2):
        found, expected = ours(*args), theirs(*args)
        assert jax.tree.structure(found) == jax.tree.structure(expected)
        for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
            assert (jax.typeof(a), a.committed) == (jax.typeof(b), b.committed)
            assert a.sharding.is_equivalent_to(b.sharding, a.ndim)
            np.testing.assert_allclose(np.asarray(plain(a), complex), np.asarray(plain(b), complex), 1e-5, 1e-6)
    return ours


def ask(function, x):
    return io_callback(function, jax.ShapeDtypeStruct(x.shape, x.dtype), x)


def looping(function, trips=5):
    return lambda x: lax.fori_loop(0, trips, lambda _, x: jnp.cos(ask(function, jnp.sin(x))), x)


def sharded_looping(function, mesh, trips=5):
    """Each trip has a collective, in which a device could be left waiting for one that has failed."""

    def step(_, x):
        return jnp.cos(x + lax.psum(ask(function, jnp.sin(x)), "x"))

    loop = lambda x: lax.fori_loop(0, trips, step, x)  # noqa: E731
    return jax.shard_map(loop, mesh=mesh, in_specs=P(("x", "y")), out_specs=P(("x", "y")), check_vma=False)


def branching_looping(function, mesh, trips=5):
    """Whether a trip has a collective depends on the host's answer, which a device that is to stop does not get."""

    def step(_, x):
        is_answered = ask(function, jnp.cos(x) + 2)[0] > 0
        return lax.cond(is_answered, lambda x: jnp.cos(lax.psum(x, ("x", "y"))), jnp.sin, x)

    loop = lambda x: lax.fori_loop(0, trips, step, x)  # noqa: E731
    return jax.shard_map(loop, mesh=mesh, in_specs=P(("x", "y")), out_specs=P(("x", "y")), check_vma=False)


def gathered_looping(function, mesh, trips=5):
    """Only device 0 talks to the host."""
    return lambda x: looping(function, trips)(lax.with_sharding_constraint(x, jax.NamedSharding(mesh, P(("x", "y")))))


LOOPS = pytest.mark.parametrize(
    "loop",
    [lambda function, _, **trips: looping(function, **trips), sharded_looping, branching_looping, gathered_looping],
    ids=["one device", "shards", "branches", "gathered"],
)


def waiters():
    return [thread for thread in threading.enumerate() if thread.name == "tandem-xla"]


def test_a_loop_gives_jaxs_answer_with_the_cpu_backends_traffic():
    def f(x, limit):
        def step(state):
            i, x = state
            return i + 1, lax.cond(i % 2 == 0, host_sin, jnp.tanh, x * 1.5) + 1

        return lax.while_loop(lambda state: tandem.on_host(jnp.sqrt)(state[0] + state[1][0]) < limit, step, (0, x))

    reference = tandem.jit(f, backend="cpu")
    reference(X, 3.0)
    assert assert_like_jax(f, X, 3.0).traffic == reference.traffic
    assert reference.traffic.round_trips > 5


def test_every_kind_of_leaf_passes():
    constant, on_device = np.arange(8.0), jnp.ones(8)

    def f(tree, key, scale, unused):
        y = jnp.cos(host_sin(tree["x"] * constant)) * on_device
        key, other = jax.random.split(key)
        return y, y, tree, key, jax.random.normal(other), scale * 2, host_sin(y), 3

    assert_like_jax(f, {"x": X, "b": jnp.ones(2, jnp.bfloat16)}, jax.random.key(1), 2.0, X)


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "complex64", "float64"])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 700)])
def test_messages_of_every_type_and_size_cross(dtype, shape):
    def f(x):
        step = lambda _, x: jnp.cos(ask(np.flip, (jnp.sin(x.T) * 9).astype(dtype)).T.astype(complex).real)  # noqa: E731
        return lax.fori_loop(0, 2, step, x)

    with jax.enable_x64(dtype == "float64"):
        assert_like_jax(f, np.random.default_rng(0).normal(size=shape))


def test_what_only_the_device_touches_never_reaches_the_host(monkeypatch):
    downloaded, to_tensor = [], tandem._arrays.to_tensor
    monkeypatch.setattr("tandem._jax.xla.runner.to_tensor", lambda x: downloaded.append(x.shape) or to_tensor(x))
    xla(lambda w, x, kept: (jnp.cos(w) * host_sin(x).sum(), kept))(jnp.ones((5, 5)), jnp.ones(3), jnp.ones(7))
    assert downloaded == [(3,)]


@pytest.mark.parametrize("queue", [1, 2, 5])
@pytest.mark.parametrize("sender", ["host", "device"])
def test_a_sender_runs_ahead_by_no_more_than_its_queue(sender, queue, monkeypatch):
    counts, leads, transfer = Counter(), [], callbacks.transfer

    def note(side):
        """The receiver dawdles, so that the queue fills."""
        counts[side] += 1
        if side == sender:
            leads.append(2 * counts[side] - counts.total())
        else:
            time.sleep(0.002)
        return X

    def noting(*exchange):
        call = transfer(*exchange)
        return lambda *operands: (note("device"), call(*operands))[1]

    def step(_, x):
        if sender == "host":
            return jnp.cos(x + io_callback(lambda: note("host"), jax.typeof(X), ordered=True))
        jax.debug.callback(lambda _: note("host"), x := jnp.cos(x), ordered=True)
        return x

    monkeypatch.setattr(callbacks, "transfer", noting)
    tandem.jit(lambda x: lax.fori_loop(0, 30, step, x), backend="xla", queue=queue)(X)
    assert counts == {"host": 30, "device": 30}
    # One more message is about to be sent, and one may have been read without having been noted.
    assert queue // 2 <= max(leads) <= queue + 2


JITS = functools.partial(tandem.jit, backend="xla"), jax.jit
MATRIX = np.arange(32, dtype=np.float32).reshape(4, 8)


def by_columns(sharding=None):
    return Format(Layout((1, 0)), sharding or jax.sharding.SingleDeviceSharding(jax.devices()[0]))


def from_everywhere(x):
    """A result of the device's, the same again, one of the host's, and the argument."""
    y = jnp.cos(host_sin(x * 2))
    return y, y, host_sin(x), x


def assert_stored_alike(found, expected):
    for a, b in zip(found, expected, strict=True):
        assert (a.format.layout, a.sharding.device_set) == (b.format.layout, b.sharding.device_set)
        # NumPy and XLA can disagree about an array that claims the wrong layout.
        np.testing.assert_allclose([a, a + 0], [b, b], 1e-5, 1e-6)


@pytest.mark.parametrize("is_sharded", [False, True])
@pytest.mark.parametrize("stated", [(), (0, 2), (1, 3)])
def test_results_have_the_layouts_that_jax_gives_them(stated, is_sharded, mesh, tmp_path):
    columns = by_columns(jax.NamedSharding(mesh, P("x")) if is_sharded else None)
    results = tuple(columns if at in stated else columns.sharding for at in range(4))
    ours, theirs = (jit(from_everywhere, out_shardings=results) for jit in JITS)
    x = jax.device_put(MATRIX, columns)
    text = theirs.lower(x).as_text()
    tandem.load(text).split(MATRIX).save(tmp_path)
    for f in ours, tandem.load(text, backend="xla"), tandem.load(tmp_path, backend="xla"):
        for argument in x, jax.device_put(MATRIX, columns.sharding):
            assert_stored_alike(f(argument), theirs(argument))


def test_a_layout_can_change_under_a_mesh():
    with jax.set_mesh(mesh := jax.make_mesh((4,), ("x",), devices=jax.devices()[:4])):
        x = jax.device_put(MATRIX, by_columns(jax.NamedSharding(mesh, P("x"))))
        assert_stored_alike(xla(from_everywhere)(x), jax.jit(from_everywhere)(x))


def test_the_device_half_takes_and_gives_stated_layouts_without_a_copy(monkeypatch):
    x = jax.device_put(MATRIX, by_columns())
    f = lambda x: [jnp.cos(x) * host_sin(x.sum())]  # noqa: E731
    ours, theirs = (jit(f, out_shardings=by_columns(), donate_argnums=0) for jit in JITS)
    ours(MATRIX)
    expected = theirs(jax.device_put(MATRIX, by_columns()))
    with monkeypatch.context() as patch:
        patch.setattr(jax, "device_put", lambda *_, **__: pytest.fail("an array was copied"))
        found = ours(x)
    assert_stored_alike(found, expected)
    assert x.is_deleted()


@pytest.mark.parametrize("jit", JITS, ids=["tandem", "jax"])
def test_an_argument_must_have_its_stated_layout_if_it_is_committed(jit):
    f = jit(lambda x: [x * 2], in_shardings=by_columns())
    for argument in MATRIX, jax.device_put(MATRIX, by_columns()):
        assert_stored_alike(f(argument), [jnp.asarray(MATRIX * 2)])
    with pytest.raises(ValueError, match="does not match the layout"):
        f(jax.device_put(MATRIX, by_columns().sharding))


def test_an_argument_with_another_layout_may_have_to_change_its_device():
    text = jax.jit(lambda x, y: x + y * 2).lower(MATRIX, MATRIX).as_text()
    x, y = jax.device_put(MATRIX, jax.devices()[1]), jax.device_put(MATRIX, by_columns())
    assert_stored_alike(tandem.load(text, backend="xla")(x, y), [x * 3])


def test_results_keep_their_shardings(mesh):
    def f(w, x):
        w = lax.fori_loop(0, 3, lambda _, w: jnp.cos(w) * host_sin(jnp.cos(w).sum()), w)
        return w, w.sum(0), host_sin(w), x, lax.with_sharding_constraint(w + 1, jax.NamedSharding(mesh, P("y")))

    w, x = put(np.ones((4, 4), np.float32), mesh, "x", "y"), put(X, mesh, "y")
    found = assert_like_jax(f, w, x)(w, x)
    assert (found[0].sharding, found[3].sharding) == (w.sharding, x.sharding)
    assert_like_jax(lambda w: jnp.cos(host_sin(w * 1.5)), w, out_shardings=jax.NamedSharding(mesh, P(None, "x")))


def test_explicit_axes_stay_in_the_types():
    with jax.set_mesh(mesh := jax.make_mesh((4,), ("x",), devices=jax.devices()[:4])):
        assert_like_jax(lambda x: jnp.cos(x) * host_sin(jnp.cos(x).sum()), put(X, mesh, "x"))


def test_an_inspected_sharding_is_answered_once(mesh):
    seen = []
    xla(lambda x: jax.debug.inspect_array_sharding(x * 2, callback=seen.append) or x * 2)(put(X, mesh, "x"))
    assert [sharding.shard_shape(X.shape) for sharding in seen] == [(4,)]


def test_each_shard_talks_to_its_own_replica(mesh):
    shuffled = jax.sharding.Mesh(mesh.devices[::-1, ::-1], mesh.axis_names)
    seen = {}

    def note(x):
        seen.setdefault(tandem.current_call().replica, np.asarray(x))
        return x

    assert_like_jax(sharded_looping(lambda x: x * 2, shuffled), X)
    xla(sharded_looping(note, shuffled))(X)
    np.testing.assert_allclose([seen[replica] for replica in range(4)], np.sin(X).reshape(4, 2), 1e-5)


def test_shards_may_make_different_numbers_of_trips(mesh):
    def f(x):
        return lax.fori_loop(0, 1 + lax.axis_index("x"), lambda _, x: jnp.cos(lax.psum(host_sin(x * 1.5), "y")), x)

    spec = P(("x", "y"))
    assert_like_jax(jax.shard_map(f, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False), X)


def test_host_work_under_automatic_axes_is_refused(mesh):
    f = jax.shard_map(
        lambda x: jnp.cos(host_sin(x * 1.5)), mesh=mesh, in_specs=P("x"), out_specs=P("x"), axis_names={"x"}
    )
    with pytest.raises(tandem.TandemError, match="must have only manual axes"):
        xla(f)(X)


def test_donated_arrays_are_deleted_and_their_memory_reused():
    f = tandem.jit(lambda w, x: (w * host_sin(x).sum(), jnp.cos(x)), backend="xla", donate_argnums=(0, 1))
    w, x = jnp.ones(4096), jnp.ones(2)
    for _ in range(2):
        given, address, expected = (w, x), w.unsafe_buffer_pointer(), w * jnp.sin(x).sum()
        w, x = f(w, x)
        assert [array.is_deleted() for array in given] == [True, True]
        assert w.unsafe_buffer_pointer() == address
        np.testing.assert_allclose(w, expected, 1e-6)
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        f(*given)


def test_a_ref_is_updated():
    total = jax.new_ref(jnp.zeros(8))

    @xla
    def add(x):
        total[...] += jnp.cos(host_sin(x * 1.5))

    add(X), add(X)
    np.testing.assert_allclose(total[...], 2 * np.cos(np.sin(X * 1.5)), 1e-5)


def test_a_function_compiled_ahead_of_time_runs_on_xla():
    seen = []
    compiled = xla(looping(lambda x: seen.extend(waiters()) or x)).lower(jax.typeof(X)).compile()
    np.testing.assert_allclose(compiled(X), jax.jit(looping(lambda x: x))(X), 1e-5)
    assert seen


@LOOPS
def test_callbacks_run_on_the_callers_thread_and_may_use_jax(loop, mesh):
    threads = set()

    def callback(x):
        threads.add(threading.get_ident())
        return x + jnp.linalg.matrix_power(jnp.eye(300), 2)[0, 1]

    np.testing.assert_allclose(xla(loop(callback, mesh))(X), jax.jit(loop(lambda x: x, mesh))(X), 1e-5, 1e-6)
    assert threads == {threading.get_ident()}


@LOOPS
def test_threads_call_one_function_at_once(loop, mesh):
    f = loop(lambda x: np.asarray(x) * 2, mesh, trips=20)
    ours, inputs = xla(f), [X + i for i in range(12)]
    expected = [np.asarray(jax.jit(f)(x)) for x in inputs]
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_allclose(list(pool.map(ours, inputs)), expected, 1e-3, 1e-4)


def test_a_callback_calls_the_function_again():
    def callback(x):
        return f(x - 1) if x > 1 else x

    f = xla(lambda x: jnp.exp2(ask(callback, jnp.log2(x))))
    assert f(8.0) == pytest.approx(4.0)


@LOOPS
def test_a_failed_callback_ends_both_halves(loop, mesh):
    def callback(x):
        call = tandem.current_call()
        if call.iteration == 3 and (call.replica == 2 or x.size == X.size):
            raise ZeroDivisionError
        return x

    endless = xla(loop(callback, mesh, trips=2**31 - 1))
    for _ in range(3):
        with pytest.raises(ZeroDivisionError) as raised:
            endless(X)
        assert "in iteration 3, after the key `host_compute_channel_0_args`" in raised.value.__notes__[0]
        assert not waiters()
    assert_like_jax(loop(lambda x: x, mesh), X)


@LOOPS
def test_ctrl_c_ends_both_halves(loop, mesh):
    def callback(x):
        if (tandem.current_call().iteration, tandem.current_call().replica) == (2, 0):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        return x

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as raised:
        xla(loop(callback, mesh, trips=2**31 - 1))(X)
    assert "in iteration" in raised.value.__notes__[0]
    assert "host_compute_channel_0" in raised.value.__notes__[0]
    assert not waiters()
    assert_like_jax(loop(lambda x: x, mesh), X)


def test_a_failed_device_ends_both_halves(monkeypatch):
    """XLA fails an execution whose callback returns too little."""
    transfer = callbacks.transfer

    def breaking(*exchange):
        call, calls = transfer(*exchange), iter(range(3))
        return lambda *operands: (next(calls), call(*operands))[1]

    with monkeypatch.context() as patch, pytest.raises(jax.errors.JaxRuntimeError) as raised:
        patch.setattr(callbacks, "transfer", breaking)
        xla(looping(lambda x: x))(X)
    assert "waits to receive `host_compute_channel_0_args` in iteration 3" in raised.value.__notes__[-1]
    assert_like_jax(looping(lambda x: x), X)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("loop", [lambda function, _: looping(function), sharded_looping], ids=["one device", "shards"])
def test_a_thousand_failing_runs_leave_nothing_behind(loop, mesh):
    def callback(x):
        raise ZeroDivisionError

    def usage_after(runs):
        for _ in range(runs):
            with pytest.raises(ZeroDivisionError):
                f(x)
        gc.collect()
        return np.array(
            [len(os.listdir("/proc/self/task")), len(jax.live_arrays()), len(gc.get_objects()), resident_bytes()]
        )

    f, x = xla(loop(callback, mesh)), np.ones(1 << 15, np.float32)
    before = usage_after(50)
    threads, arrays, objects, memory = usage_after(1000) - before
    # A thread that has been joined may still be listed for a moment.
    assert threads <= 1 and arrays <= 0 and objects < 100
    assert memory < 1000 * x.nbytes / 8
    assert not waiters() and not callbacks._runs

    kept = weakref.ref(callback)
    f = callback = None
    jax.clear_caches()
    gc.collect()
    assert kept() is None


def test_python_exits_quietly_while_a_daemon_thread_runs():
    script = (
        "import threading, numpy, tandem\n"
        "started = threading.Event()\n"
        "f = tandem.load('exchange.mlir', backend='xla', callbacks={'cb0': lambda x: started.set() or x})\n"
        "threading.Thread(target=f, args=(numpy.zeros(2, 'f4'), -1), daemon=True).start()\n"
        "assert started.wait(60)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=PROGRAMS, capture_output=True, text=True, timeout=90)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "option",
    [{"server": "http://127.0.0.1:1"}, {"trace": "t.json"}, {"threading": "shared"}, {"memory_limit": "1G"}]
    + [{name: True} for name in ("whole", "unchecked", "evaluate", "check_nan")],
    ids=lambda option: next(iter(option)),
)
def test_an_option_that_cannot_be_honoured_is_refused(option):
    with pytest.raises(ValueError, match=f"cannot honour `{next(iter(option))}`"):
        tandem.jit(jnp.sin, backend="xla", **option)
    with pytest.raises(ValueError, match="cannot honour"):
        tandem.load(PROGRAMS / "exchange.mlir", backend="xla", **option)


def test_load_takes_and_gives_jaxs_arrays(mesh, tmp_path):
    def f(w, scale):
        return jnp.cos(w) * host_sin(jnp.cos(w).sum() * scale), host_sin(jnp.cos(w))

    w = put(X, mesh, "y")
    lowered = jax.jit(f, donate_argnums=0).lower(w, 2.0)
    loaded = pickle.loads(pickle.dumps(tandem.load(lowered.as_text(debug_info=True), backend="xla")))
    tandem.load(lowered.as_text()).split(X, 2.0).save(tmp_path)
    for found in loaded(w, scale=2.0), loaded(X, 2.0), tandem.load(tmp_path, backend="xla")(w, 2.0):
        np.testing.assert_allclose(found, f(X, 2.0), 1e-5, 1e-6)
        assert found[0].sharding.is_equivalent_to(w.sharding, 1)
    assert not w.is_deleted()
    with pytest.raises(tandem.TandemError, match="but the program takes"):
        loaded(w[:4], 2.0)
    with jax.enable_x64(True), pytest.raises(TypeError, match="takes no float64"):
        loaded(jnp.ones(8), 2.0)


@pytest.mark.parametrize(
    ("body", "options", "complaint"),
    [
        ("stablehlo.custom_call @mine(%x) : (T) -> T", {"callbacks": {"mine": abs}}, "@mine is in the device half"),
        ("stablehlo.custom_call @CustomSPMDPartitioning(%x) : (T) -> T", {}, "cannot be loaded from text"),
    ],
)
def test_what_xla_cannot_run_is_refused(body, options, complaint):
    text = f"func.func @main(%x: T) -> T {{\n%y = {body}\nreturn %y : T\n}}".replace(" T", " tensor<8xf32>")
    with pytest.raises(tandem.TandemError, match=complaint):
        tandem.load(text.replace("(T)", "(tensor<8xf32>)"), backend="xla", **options)(X)


def test_the_report_has_measured_waiting_beside_the_modelled():
    x, slow = jnp.ones(8), looping(lambda x: time.sleep(0.02) or x)
    report = tandem.jit(slow, backend="xla", donate_argnums=0).explain(x)
    row = re.search(r"host_compute_channel_0_retvals +the device +[\d.]+ µs +([\d.]+) (m?s) ", report.text)
    # The device cannot have waited for less time than the host slept.
    assert float(row[1]) >= {"ms": 90, "s": 0.09}[row[2]]
    assert re.search(r"key +who waits +modelled +measured", report.text)
    assert re.search(r"device half on (XLA:CPU|tandem's plugin)\.", report.text)
    assert not x.is_deleted()
    assert (
        "who waits"
        in tandem.load(PROGRAMS / "exchange.mlir", backend="xla", callbacks={"cb0": abs}).explain(X[:2], 3).text
    )


def test_a_recorded_call_replays_without_jax(tmp_path):
    xla(looping(lambda x: x * 2)).record(tmp_path, X)
    command = ["run", "program.mlir", "--inputs", "inputs.npz", "--replay", "callbacks.npz"]
    subprocess.run([sys.executable, "-m", "tandem", *command], cwd=tmp_path, check=True, capture_output=True)


def test_the_measured_link_replaces_the_assumed_one(tmp_path):
    subprocess.run([sys.executable, "-m", "tandem.measure", "link.toml", "--chip", "v6e"], cwd=tmp_path, check=True)
    measured = tomllib.loads((tmp_path / "link.toml").read_text())
    command = [sys.executable, "-m", "tandem", "chip", "--chip", "link.toml"]
    chip = tomllib.loads(subprocess.check_output(command, cwd=tmp_path, text=True))
    assert chip["name"].startswith("v6e, with the link measured on") and chip["bf16_tflops"] == 918
    for figure in "transfer_us", "pcie_gb_per_second":
        assert chip[figure] == measured[figure] > 0


def test_the_loop_that_measures_bandwidth_sends_its_whole_array():
    bounce = tandem.jit(measure._bounce, backend="xla")
    bounce(x := np.ones(1000, np.float32), 10)
    assert bounce.traffic == tandem.Traffic(20, 20 * x.nbytes, 10)
