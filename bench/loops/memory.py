"""Holds the peak resident memory of tandem's whole process against the buffers that XLA:CPU plans.

JAX_PLATFORMS=cpu python memory.py --tandem PATH [--workloads FILE] [NAME ...]

XLA's figure is its arguments, outputs and temporaries. The bound is 1.3 times that, and 50 MiB. It needs Linux.
"""

from __future__ import annotations

import argparse
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import lower, prepare
from workloads import Workload

MIB = 1 << 20
# A child's peak starts at its parent's size, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def measure(binary: str, workload: Workload) -> tuple[int, int]:
    """XLA's bytes, and tandem's."""
    lowered, inputs = lower(workload)
    plan = lowered.compile().memory_analysis()
    assert plan is not None
    with tempfile.TemporaryDirectory() as folder:
        command = prepare(Path(folder), binary, lowered.as_text(), inputs)
        peak = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *command], cwd=folder)
    return plan.argument_size_in_bytes + plan.output_size_in_bytes + plan.temp_size_in_bytes, int(peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--workloads", default=Path(__file__).with_name("models.py"))
    parser.add_argument("--tandem", required=True, type=Path, help="a release build of the CLI")
    options = parser.parse_args()

    workloads = runpy.run_path(str(options.workloads))["WORKLOADS"]
    over = []
    for name in options.names or workloads:
        xla, ours = measure(str(options.tandem.resolve()), workloads[name]())
        bound = 1.3 * xla + 50 * MIB
        print(f"{name:24} xla {xla / MIB:5.0f} | tandem {ours / MIB:5.0f} | bound {bound / MIB:5.0f} MiB", flush=True)
        if ours > bound:
            over.append(name)
    sys.exit(f"over the bound: {', '.join(over)}" if over else None)


if __name__ == "__main__":
    main()
