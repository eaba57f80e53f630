import os
import subprocess
import sys

import pytest

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
# On some processors TensorFlow swaps its kernels for oneDNN's, which answer differently at zeros and infinities.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# Keeps Ray on loopback, and from looking for the address of this machine.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


@pytest.fixture(scope="session")
def server():
    command = [sys.executable, "-m", "tandem", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        yield "http://" + process.stdout.readline().split()[-1]
        process.terminate()
