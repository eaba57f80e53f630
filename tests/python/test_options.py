import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tandem
from tandem import _native, _options

EXCHANGE = Path(__file__).parents[1] / "programs/exchange.mlir"
X = np.array([1, -3], np.float32)
SQUARE = """func.func @main(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0]
    : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %0 : tensor<64x64xf32> }"""


def exchange(**options):
    return tandem.load(EXCHANGE, callbacks={"cb0": lambda x: x}, **options)


def test_every_option_has_a_type():
    assert set(_native.OPTIONS) <= _options.Options.__annotations__.keys()


def test_a_wrong_option_is_named():
    with pytest.raises(TypeError, match="bakend"):
        exchange(bakend="cpu")
    with pytest.raises(ValueError, match="cannot set queue"):
        exchange(queue=-1)
    with pytest.raises(tandem.TandemError, match="v5e"):
        exchange(chip="v99")


def test_options_take_effect_and_errors_advise_keywords(tmp_path):
    trace = tmp_path / "trace.json"
    assert exchange(evaluate=True, threading="separate", trace=trace)(X, 3)[0].tolist() == [8, -24]
    assert "wait for host_compute_channel_0_retvals" in {
        e["name"] for e in json.loads(trace.read_text())["traceEvents"]
    }

    with pytest.raises(tandem.TandemError, match="raise `memory_limit=`"):
        tandem.load(SQUARE, memory_limit="1K")(X)
    with pytest.raises(tandem.TandemError, match="larger chip with `chip=`"):
        tandem.load(SQUARE, assume={"hbm_gib": 1e-6})(X)
    with pytest.raises(tandem.TandemError, match="answer it with `callbacks="):
        tandem.load(EXCHANGE)(X, 1)

    exchange().split(X, 1).save(tmp_path)
    host = tmp_path / "host.mlir"
    host.write_text(host.read_text().replace("channel_0_args", "channel_7_args"))
    with pytest.raises(tandem.TandemError, match="`unchecked=True`"):
        tandem.load(tmp_path)(X, 0)
    assert tandem.load(tmp_path, unchecked=True)(X, 0)[0].tolist() == [1, -3]


def test_a_function_is_chosen_by_name():
    function = (
        "func.func @{0}() -> tensor<i32> {{ %0 = stablehlo.constant dense<{1}> : tensor<i32> return %0 : tensor<i32> }}"
    )
    text = function.format("one", 1) + function.format("two", 2)
    with pytest.raises(tandem.TandemError, match="`entry=`"):
        tandem.load(text)()
    assert tandem.load(text, entry="two")() == [2]


def test_a_servers_defaults_count_unless_the_caller_chooses():
    command = [sys.executable, "-m", "tandem", "serve", "--listen", "127.0.0.1:0", "--backend", "cpu", "--chip", "v4"]
    x = np.full((64, 64), 1.001, np.float32)
    with subprocess.Popen([*command, "--log", "off"], stdout=subprocess.PIPE, text=True) as process:
        try:
            url = "http://" + process.stdout.readline().split()[-1]
            np.testing.assert_allclose(tandem.load(SQUARE, server=url)(x)[0], x @ x, 1e-5)
            assert np.all(np.asarray(tandem.load(SQUARE, server=url, backend="tpu")(x)[0]) == 64)
            assert "simulated v4" in tandem.load(SQUARE, server=url).explain(x).text
        finally:
            process.terminate()
