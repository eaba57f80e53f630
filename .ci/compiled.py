"""Requires that the compiler leaves no op inside a loop to the evaluator.

python .ci/compiled.py --tandem target/release/tandem ../shared/corpus/jax/*
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path


def evaluated_ops(tandem: str, case: Path) -> int:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        flags = ["--backend", "cpu", "--inputs", str(case / "inputs.npz"), "--report", str(report)]
        if (case / "callbacks.npz").exists():
            flags += ["--replay", str(case / "callbacks.npz")]
        subprocess.run([tandem, "run", case / "program.mlir", *flags], capture_output=True, check=True)
        return int(json.loads(report.read_text())["evaluated_ops_in_loops"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--tandem", required=True)
    options = parser.parse_args()

    counts = {case.name: evaluated_ops(options.tandem, case) for case in options.cases}
    failed = {name: count for name, count in counts.items() if count}
    for name, count in failed.items():
        print(f"FAIL {name}: {count} ops in loops are evaluated")
    print(f"{len(counts) - len(failed)} passed, {len(failed)} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
