"""Holds the simulated chip's argument and output sizes to those that the real TPU compiler reported.

python .ci/tpu_sizes.py --tandem target/release/tandem ../shared/corpus/jax/*
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = ("argument_bytes", "output_bytes")


def modelled(tandem: Path, folder: Path) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        command: list[str | Path] = [tandem, "run", folder / "program.mlir", "--inputs", folder / "inputs.npz"]
        done = subprocess.run(
            [*command, "--chip", "v5e", "--report", report], capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"FAIL {folder.name}: {done.stderr}")
        figures: dict[str, int] = json.loads(report.read_text())["tpu"]
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--tandem", required=True, type=lambda path: Path(path).resolve())
    options = parser.parse_args()

    passed = failed = 0
    for folder in options.cases:
        case = json.loads((folder / "case.json").read_text())
        real = case.get("tpu_v5e", {})
        if case.get("host_ops") or "argument_bytes" not in real:
            continue
        ours = modelled(options.tandem, folder)
        wrong = [f"{size} is {ours[size]}, not {real[size]}" for size in SIZES if ours[size] != real[size]]
        real_peak = sum(real[size] for size in (*SIZES, "temp_bytes"))
        peak = f"peak {ours['peak_bytes']} beside the compiler's {real_peak}"
        print(f"FAIL {folder.name}: {'; '.join(wrong)}" if wrong else f"ok   {folder.name}: {peak}")
        passed, failed = passed + (not wrong), failed + bool(wrong)
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed or not passed else 0)


if __name__ == "__main__":
    main()
