"""Python as a client of `tandem serve`: its connection, restarts, forks, the token and the server's defaults."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import tandem

NEGATE = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.negate %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}"""
CALL_BACK = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) {mhlo.backend_config = {index = 0 : ui64}}
    : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}"""
SQUARE = """func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = stablehlo.dot %x, %x : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32>
}"""
X = np.float32([1, -3])

forks = pytest.mark.filterwarnings("ignore:.*fork")


class Server:
    def __init__(self, *flags, address="127.0.0.1:0"):
        command = [sys.executable, "-m", "tandem", "serve", "--listen", address, "--log", "off", *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().split()[-1]
        self.url = f"http://{self.address}"

    def restart(self):
        self.kill()
        self.__init__(address=self.address)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def values(results):
    return np.asarray(results[0]).tolist()


def in_child(job):
    """Fails unless the job ends well in a forked child."""
    if not (child := os.fork()):
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(30)
            job()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_functions_share_a_connection_and_their_arrays():
    with Server("--connections", "1", "--sessions", "1") as server:
        results = [X]
        for function in [tandem.load(NEGATE, server=server.url) for _ in range(5)]:
            results = function(*results)
        assert values(results) == [-1, 3]


def test_a_function_outlives_a_restart_but_an_array_does_not():
    with Server() as server:
        negate = tandem.load(NEGATE, server=server.url)
        (before,) = negate(X)
        server.restart()
        assert values(negate(X)) == [-1, 3]
        for use in (negate, np.asarray):
            with pytest.raises(tandem.TandemError, match="is lost"):
                use(before)


@forks
def test_closed_over_arrays_outlive_a_restart_and_a_fork():
    jnp = pytest.importorskip("jax.numpy")
    weights = jnp.arange(10_000, dtype=jnp.float32)
    with Server() as server:
        scale = tandem.jit(lambda x: x * weights, server=server.url)
        expected = 2 * np.asarray(weights)

        def check():
            np.testing.assert_array_equal(scale(np.float32(2)), expected)

        check()
        server.restart()
        check()
        in_child(check)
        check()


@forks
def test_a_forked_child_has_its_own_session_and_leaves_the_parents_alone(server):
    held = {"negate": tandem.load(NEGATE, server=server)}
    (held["array"],) = held["negate"](X)

    def child():
        assert values(held["negate"](X)) == [-1, 3]
        with pytest.raises(tandem.TandemError, match="forked"):
            np.asarray(held["array"])
        held.clear()

    for job in (child, held.clear):
        in_child(job)
        assert values(held["negate"](held["array"])) == [1, -3]


@forks
def test_a_child_that_returns_from_a_callback_does_not_go_on_with_the_run(server):
    parent, statuses = os.getpid(), []

    def fork(x):
        if child := os.fork():
            statuses.append(os.waitpid(child, 0)[1])
        return x

    message = ""
    try:
        assert values(tandem.load(CALL_BACK, server=server, callbacks={"cb0": fork})(X)) == [1, -3]
    except tandem.TandemError as error:
        message = str(error)
    finally:
        if os.getpid() != parent:
            os._exit(0 if "only the parent" in message else 1)
    assert (message, statuses) == ("", [0])


def test_the_token_comes_from_the_option_or_else_the_environment(monkeypatch):
    monkeypatch.setenv("TANDEM_TOKEN", "the-token")
    with Server() as server:
        assert values(tandem.load(NEGATE, server=server.url)(X)) == [-1, 3]
        with pytest.raises(tandem.TandemError, match="does not accept"):
            tandem.load(NEGATE, server=server.url, token="another")(X)
        monkeypatch.delenv("TANDEM_TOKEN")
        with pytest.raises(tandem.TandemError, match="wants a token") as caught:
            tandem.load(NEGATE, server=server.url)(X)
        assert "--" not in str(caught.value)


def test_the_servers_backend_is_the_default():
    x = np.full((64, 64), 1.001, np.float32)
    with Server("--backend", "cpu") as server:
        np.testing.assert_allclose(tandem.load(SQUARE, server=server.url)(x)[0], x @ x, 1e-5)
        np.testing.assert_array_equal(tandem.load(SQUARE, server=server.url, backend="tpu")(x)[0], 64)
