"""Ctrl-C, and the interpreter's exit."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import tandem

PROGRAMS = Path(__file__).parents[1] / "programs"
X = np.array([1, -3], np.float32)


def assert_ctrl_c_stops(call):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can only raise the signal if the call has let go of the GIL.
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        call()


def test_ctrl_c_stops_a_run(capsys):
    program = tandem.load(PROGRAMS / "endless.mlir")
    assert_ctrl_c_stops(lambda: program(0.5))
    assert capsys.readouterr().out == "cb0: 0.5\n"
    assert_ctrl_c_stops(lambda: program.explain(0.5))


def test_ctrl_c_stops_a_sweep_of_short_runs():
    program = tandem.load(PROGRAMS / "exchange.mlir", callbacks={"cb0": lambda x: x})
    assert_ctrl_c_stops(lambda: program.simulate(X, 1, seeds=10**12))


def test_ctrl_c_stops_a_load_that_never_looks_for_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "program.mlir")
    assert_ctrl_c_stops(lambda: tandem.load(pipe))
    pipe.write_text("")


@pytest.mark.parametrize(
    "call",
    [
        "tandem.load('exchange.mlir', callbacks={'cb0': lambda x: started.set() or x})(x, -1)",
        "tandem.load('exchange.mlir', callbacks={'cb0': lambda x: started.set() or time.sleep(99)})(x, 1)",
        "tandem.load('endless.mlir', callbacks={'cb0': lambda x: started.set()})(0.5)",
        "[tandem.load('endless.mlir').split(0.5) and started.set() for _ in range(10**9)]",
    ],
    ids=["calling back", "stuck in a callback", "computing", "many short calls"],
)
def test_python_exits_quietly_while_a_daemon_thread_is_busy(call):
    script = (
        "import threading, time, numpy, tandem\n"
        "started, x = threading.Event(), numpy.zeros(2, 'f4')\n"
        f"threading.Thread(target=lambda: {call}, daemon=True).start()\n"
        "assert started.wait(60)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=PROGRAMS, capture_output=True, text=True, timeout=90)
    assert (done.returncode, done.stderr) == (0, "")
