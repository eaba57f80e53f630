"""Times the simulated chip beside the cpu backend on the same loops, and the test simulator's seeds. Needs JAX.

JAX_PLATFORMS=cpu python bench/tpu_overhead.py --tandem target/release/tandem ../shared/bench
"""

from __future__ import annotations

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

WITH_PRODUCTS = ("conjugate_gradient", "mlp_adam", "transformer_decode", "convnet", "host_offload")
WITHOUT_PRODUCTS = ("collatz", "rk4")
ROUNDS, REPEATS = 2, 2
SEEDS = 10_000
EXCHANGE = Path(__file__).resolve().parents[1] / "tests/programs/exchange.mlir"


def fastest_run(tandem: Path, folder: Path, backend: str) -> float:
    flags = f"--backend {backend} --inputs in.npz --report report.json --repeat {REPEATS}"
    subprocess.run([tandem, "run", "program.mlir", *flags.split()], cwd=folder, capture_output=True, check=True)
    return float(min(json.loads((folder / "report.json").read_text())["run_seconds"]))


def seeds_per_second(tandem: Path) -> float:
    flags = f"--inputs random --arg steps=50 --mock --seeds {SEEDS}"
    start = time.perf_counter()
    subprocess.run([tandem, "sim", EXCHANGE, *flags.split()], capture_output=True, check=True)
    return SEEDS / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", type=Path, help="the folder with workloads.py")
    parser.add_argument("--tandem", required=True, type=lambda path: Path(path).resolve())
    options = parser.parse_args()
    sys.path.append(str(options.workloads))
    workloads = importlib.import_module("workloads").WORKLOADS

    print(f"sim: {seeds_per_second(options.tandem):.0f} seeds a second")
    for name in WITH_PRODUCTS + WITHOUT_PRODUCTS:
        function, arguments = workloads[name]()
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "program.mlir").write_text(jax.jit(function, keep_unused=True).lower(*arguments).as_text())
            np.savez(folder / "in.npz", *jax.tree.leaves(arguments))
            rounds = [[fastest_run(options.tandem, folder, it) for it in ("cpu", "tpu")] for _ in range(ROUNDS)]
        cpu, tpu = np.min(rounds, axis=0)
        print(f"{name:19} cpu {cpu * 1e3:8.1f} ms   tpu {tpu * 1e3:8.1f} ms   {tpu / cpu:.2f} times", flush=True)


if __name__ == "__main__":
    main()
