"""The variables that set the plugin up, and what must hold for a whole process."""

import os
import signal
import subprocess
import sys

import pytest


@pytest.fixture
def decoy(tmp_path):
    """Variables under which JAX finds a libtpu that records being loaded."""
    package = tmp_path / "decoy" / "libtpu"
    package.mkdir(parents=True)
    source = '#include <stdio.h>\n__attribute__((constructor)) void loaded(void) { puts("DECOY LOADED"); }'
    subprocess.run(["cc", "-shared", "-x", "c", "-", "-o", package / "libtpu.so"], input=source, text=True, check=True)
    (package / "__init__.py").write_text(
        f"def get_library_path(): return {str(package / 'libtpu.so')!r}\ndef configure_library_path(): pass\n"
    )
    return {"PYTHONPATH": os.pathsep.join([str(package.parent), os.environ.get("PYTHONPATH", "")])}


def test_libtpu_is_never_loaded(script, decoy):
    assert "DECOY LOADED" in script("import ctypes, libtpu; ctypes.CDLL(libtpu.get_library_path())", **decoy)
    code = """
        import contextlib, tandem
        from jax.experimental import topologies
        assert tandem.jit(lambda x: (jax.debug.print("{}", x), jnp.linalg.cholesky(x))[1])(jnp.eye(2))[0, 0] == 1
        if jax.default_backend() == "tpu":
            assert len(jax.devices("tpu")) == 8
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                topologies.get_topology_desc("v5e:2x2", "tpu")
    """
    for platform in "tandem", "cpu":
        assert "DECOY" not in script(code, JAX_PLATFORMS=platform, **decoy)
    assert "DECOY" not in script("jax.devices()", succeeds=False, TANDEM_CHIP="v9", **decoy)
    broken = "import sys; sys.modules['tandem._native'] = None; jax.devices()"
    assert "DECOY" not in script(broken, succeeds=False, **decoy)


def test_without_the_variable_nothing_changes(script):
    code = "import sys; print(jax.default_backend(), jnp.ones(2).sum(), 'tandem' in sys.modules)"
    assert script(code, JAX_PLATFORMS="cpu") == "cpu 2.0 False\n"


def test_the_chip_the_count_and_the_backend_can_be_chosen(script):
    code = "x = jnp.eye(8) * (1 + 2**-12); print(jax.device_count(), jax.devices()[0].device_kind, (x @ x)[0, 0] > 1)"
    assert script(code, TANDEM_CHIP="v6e", TANDEM_DEVICES="4", TANDEM_BACKEND="cpu") == "4 TPU v6 lite True\n"


@pytest.mark.parametrize("name, value", [("TANDEM_DEVICES", "0"), ("TANDEM_CHIP", "v9"), ("TANDEM_BACKEND", "gpu")])
def test_a_wrong_setting_is_named(script, name, value):
    assert name in script("jax.devices()", succeeds=False, **{name: value})


def test_memory_fills_across_calls_and_is_freed(script):
    code = """
        device, make = jax.devices()[0], jax.jit(lambda n: jnp.full((1024, 1024), n, "float32"))
        held = [make(1), make(2), jax.device_put(np.zeros((1024, 1024), "f"))]
        assert device.memory_stats()["bytes_in_use"] == 12 << 20, device.memory_stats()
        assert device.memory_stats()["bytes_limit"] == int(0.015 * 2**30)
        for more in lambda: make(3), lambda: jax.device_put(np.zeros((1024, 1024), "f")):
            try:
                more()
            except (jax.errors.JaxRuntimeError, ValueError) as error:  # The latter once a function has been called.
                print(error)
        held[0] = jax.jit(lambda x: x + 1, donate_argnums=0)(held[0])
        held.append(jax.device_put(held[0], jax.devices()[1]))
        held[1].delete()
        assert make(3)[0, 0] == 3
    """
    printed = script(code, TANDEM_ASSUME="hbm_gib=0.015")
    assert printed.count("RESOURCE_EXHAUSTED") == 2
    assert "8.00 MiB is held by 2 of tensor<1024x1024xf32>, made by jit__lambda" in printed


def test_a_program_too_large_for_this_machine_compiles_and_then_refuses_to_run(script):
    code = """
        compiled = jax.jit(lambda: jnp.arange(1 << 22)).lower().compile()
        print(compiled.memory_analysis().output_size_in_bytes)
        compiled()
    """
    printed = script(code, succeeds=False, TANDEM_MEMORY_LIMIT="8M")
    assert printed.startswith(f"{4 << 22}\n") and "RESOURCE_EXHAUSTED" in printed and "TANDEM_MEMORY_LIMIT" in printed


def test_the_persistent_cache_serves_the_next_process(script, tmp_path):
    code = """
        events = []
        jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
        sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
        result = jax.jit(lambda x: (x * 2, x.sum()), in_shardings=sharding)(np.arange(8))
        print(result[0].addressable_shards[3].data, result[1], "/jax/compilation_cache/cache_hits" in events)
    """
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    assert [script(code, **cache).splitlines()[0] for _ in range(2)] == ["[6] 28 False", "[6] 28 True"]


def test_the_variable_for_reports_profiles_a_whole_process(script, tmp_path):
    printed = script("jax.jit(jnp.linalg.eigvals)(np.eye(2))", TANDEM_PROFILE="reports")
    (folder,) = (tmp_path / "reports").iterdir()
    assert str(folder) in printed and "LAPACK" in (folder / "001-jit_eigvals.txt").read_text()


def test_the_devices_may_be_a_server_s(script):
    command = [sys.executable, "-m", "tandem", "serve", "--listen", "127.0.0.1:0", "--devices", "2", "--backend", "cpu"]
    code = """
        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "x"), jax.P("x"))
        x = jax.device_put(np.eye(8, dtype="f") * (1 + 2**-12), rows)
        step = jax.jit(lambda x: jax.pure_callback(np.negative, x, x @ x), out_shardings=x.sharding)
        print(jax.device_count(), np.asarray(step(step(x)))[7, 7] < -1, np.asarray(x)[0, 1], flush=True)
    """
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = "http://" + server.stdout.readline().split()[-1]
            assert script(code, TANDEM_SERVER=url) == "2 True 0.0\n"
            assert "from 1 to 2" in script("jax.devices()", succeeds=False, TANDEM_SERVER=url, TANDEM_DEVICES="3")
        finally:
            server.terminate()
    assert "TANDEM_SERVER" in script("jax.devices()", succeeds=False, TANDEM_SERVER=url)


def test_ctrl_c_stops_an_endless_loop():
    code = """if True:
        import signal, jax
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def endless(x):
            x = jax.pure_callback(lambda x: print("running", flush=True) or x, x, x)
            return jax.lax.while_loop(lambda x: x >= 0, lambda x: x * x, x)
        try:
            try:
                jax.jit(endless)(1.0)
            finally:
                len([])
        except KeyboardInterrupt:
            print("interrupted", jax.numpy.ones(2).sum())
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "running\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[0] == "interrupted 2.0\n"
        finally:
            child.kill()
