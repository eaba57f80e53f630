"""Programs that never name tandem give the CPU's results under the variable, within the chip's precision."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"
# One rounding to bf16 is within 2**-8, and a product rounds both of its operands.
CHIP_PRECISION = 2**-7


def printed(program, **variables):
    assert "import tandem" not in program.read_text()
    environment = os.environ | variables
    done = subprocess.run([sys.executable, program], env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def numbers(text):
    return [float(number) for number in re.findall(r"\d+\.\d+(?:e-?\d+)?", text)]


@pytest.mark.parametrize(
    "library, program", [("flax", EXAMPLES / "flax_training.py"), ("keras", HERE / "programs/keras_fit.py")]
)
def test_training_reaches_the_same_losses(library, program):
    expected = numbers(printed(program, JAX_PLATFORMS="cpu"))
    assert len(expected) == 4 and expected[2] < expected[0], library
    np.testing.assert_allclose(numbers(printed(program)), expected, rtol=CHIP_PRECISION)


def test_diffrax_shows_progress_and_solves():
    program = HERE / "programs/diffrax_solve.py"
    (progress, got), (_, expected) = (printed(program, JAX_PLATFORMS=name).split("y:") for name in ("tandem", "cpu"))
    assert numbers(progress) == sorted(numbers(progress)) and progress.endswith("100.00%\n")
    np.testing.assert_allclose(numbers(got), numbers(expected), rtol=CHIP_PRECISION)


def test_distilgpt2_writes_the_same_text():
    expected = printed(EXAMPLES / "gpt2.py", JAX_PLATFORMS="cpu")
    assert len(expected.split()) > 12 and printed(EXAMPLES / "gpt2.py") == expected
