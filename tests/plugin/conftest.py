"""These tests need a process of their own, since JAX chooses its platform once."""

import os
import subprocess
import sys
import textwrap

import pytest

os.environ["JAX_PLATFORMS"] = "tandem"
os.environ["JAX_NUM_CPU_DEVICES"] = "8"
for name in [name for name in os.environ if name.startswith("TANDEM_")]:
    del os.environ[name]


@pytest.fixture
def script(tmp_path):
    """Runs Python in a new process with more variables, and gives what it printed."""

    def run(code, succeeds=True, **variables):
        command = [sys.executable, "-c", "import jax, jax.numpy as jnp, numpy as np\n" + textwrap.dedent(code)]
        done = subprocess.run(
            command, env=os.environ | variables, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == (0 if succeeds else 1), done.stderr
        return done.stdout + done.stderr

    return run
