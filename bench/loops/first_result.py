"""Times text to first result on small programs: the wait that a test suite feels.

    JAX_PLATFORMS=cpu python first_result.py --tandem PATH FOLDER...

Each folder holds `program.mlir` and `inputs.npz`. XLA:CPU's time is parsing, compiling and one run, in a process
that is already warm. tandem's is its whole process, files included, and counts only if it gives XLA's answer. Where a
folder has a `case.json`, that sets the tolerances, and a case that needs a callback, LAPACK or a second device is
left out.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from compare import timed
from jax.extend import backend
from workloads import ATOL, RTOL

KINDS = {"host-region", "device-only"}


def arrays(path: Path, prefix: str) -> list[np.ndarray]:
    """NumPy stores bfloat16 as two opaque bytes."""
    with np.load(path) as file:
        stored = [file[f"{prefix}{i}"] for i in range(len(file))]
    return [array.view(jnp.bfloat16) if array.dtype.kind == "V" else array for array in stored]


def on_xla(folder: Path) -> tuple[float, list[np.ndarray]]:
    client, text = backend.get_backend("cpu"), (folder / "program.mlir").read_text()
    inputs = jax.device_put(arrays(folder / "inputs.npz", "arg"))
    seconds, results = timed(
        lambda: jax.block_until_ready(client.compile_and_load(text, client.devices()[:1]).execute(inputs))
    )
    return seconds, [np.asarray(result) for result in results]


def on_tandem(binary: Path, folder: Path) -> tuple[float, list[np.ndarray]]:
    with tempfile.TemporaryDirectory() as name:
        output = Path(name) / "out.npz"
        flags = ["--backend", "cpu", "--inputs", "inputs.npz", "--output", str(output)]
        command = [str(binary), "run", "program.mlir", *flags]
        seconds, _ = timed(lambda: subprocess.run(command, cwd=folder, capture_output=True, check=True))
        return seconds, arrays(output, "result")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--tandem", required=True, type=Path, help="a release build of the CLI")
    options = parser.parse_args()

    jax.config.update("jax_enable_x64", True)  # Keeps 64-bit inputs as they are.
    jax.jit(lambda x: x + 1)(0)
    ratios = []
    for folder in options.folders:
        case: dict[str, Any] = {"tags": ["device-only"], "rtol": RTOL, "atol": ATOL}
        if (folder / "case.json").exists():
            case = json.loads((folder / "case.json").read_text())
        if case["tags"][0] not in KINDS or "lapack" in case["tags"]:
            continue
        xla, wanted = on_xla(folder)
        ours, found = min((on_tandem(options.tandem.resolve(), folder) for _ in range(2)), key=lambda run: run[0])
        for a, b in zip(found, wanted, strict=True):
            if b.dtype.kind in "biu":
                np.testing.assert_array_equal(a, b, folder.name)
            else:
                wide = a.astype(complex), b.astype(complex)
                np.testing.assert_allclose(*wide, case["rtol"], case["atol"], err_msg=folder.name)
        ratios.append(xla / ours)
        print(
            f"{folder.name:32} xla {xla * 1e3:7.1f} ms | tandem {ours * 1e3:6.1f} ms | {ratios[-1]:5.1f}x", flush=True
        )
    print(f"first_result {statistics.geometric_mean(ratios):.1f} worst {min(ratios):.1f}")


if __name__ == "__main__":
    main()
