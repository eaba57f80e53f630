"""The example client against a real server. $TANDEM names the command, which is otherwise the release build."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import grpc
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "examples"))

import grpc_client  # noqa: E402


@contextlib.contextmanager
def serve(*flags, token=None):
    command = [os.environ.get("TANDEM", ROOT / "target/release/tandem"), "serve", "--listen", "127.0.0.1:0"]
    environment = {**os.environ, "TANDEM_TOKEN": token} if token else None
    with subprocess.Popen(
        [*command, "--log", "off", *flags], env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def address():
    with serve("--devices", "120", "--label", "10-119:pool=ci") as address:
        yield address


@pytest.fixture
def client(address):
    with grpc.insecure_channel(address) as channel:
        yield grpc_client.Client(channel)


def test_the_example_runs(address):
    printed = subprocess.check_output([sys.executable, grpc_client.__file__, address], text=True)
    assert printed.splitlines()[1:] == ["state: [ 15. -17.]", "state: [ 127. -129.]"]


def test_devices_come_in_pages(client):
    assert [int(device.id) for device in client.devices("pool in (ci)")] == list(range(10, 120))


def test_tensors_may_be_larger_than_a_message(client):
    x = np.arange(2_000_000, dtype=np.float32)
    key = client.load(grpc_client.PROGRAM.replace("<2xf32>", f"<{x.size}xf32>"))
    for argument in (x, client.upload(x)):
        (result,) = client.run(key, [argument, np.array(1, np.int32)], {"cb0": lambda x: [x[::-1]]})
        np.testing.assert_array_equal(client.download(result), 2 * x[::-1])


def test_a_health_watch_without_the_token_outlasts_the_wait_for_a_first_request():
    with serve(token="the-token") as address, grpc.insecure_channel(address) as channel:
        statuses = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"", timeout=11.5)
        assert next(statuses) == b"\x08\x01"  # SERVING
        with pytest.raises(grpc.RpcError) as caught:
            next(statuses)
        assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED


def test_an_error_has_its_code_and_its_place(client):
    with pytest.raises(grpc.RpcError) as caught:
        client.load(grpc_client.PROGRAM.replace("%x, %x", "%x, %y"))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert grpc_client.diagnostic_of(caught.value).labels[0].place.line == 10


def test_an_exception_in_a_callback_frees_the_device(client):
    key, arguments = client.load(grpc_client.PROGRAM), [np.zeros(2, np.float32), np.array(1, np.int32)]
    with pytest.raises(ZeroDivisionError):
        client.run(key, arguments, {"cb0": lambda x: 1 / 0})
    free = grpc_client.service.DEVICE_STATE_FREE
    assert any(all(device.state == free for device in client.devices()) for _ in range(1000))
