"""Runs the StableHLO suite. A file may fail only if upstream disables it or `docs/stablehlo.md` names it, and never
by a panic, a crash or an error that tandem calls its own bug.

python .ci/suite.py --tandem target/release/tandem ../shared/suites/stablehlo/cases.tar.xz
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

CAUSES = Path(__file__).resolve().parents[1] / "docs/stablehlo.md"
# What Rust prints for a panic on any thread, and the help of every internal error.
BUG = re.compile(r"panicked at|this is a bug in tandem")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--tandem", required=True)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, tarfile.open(options.archive) as archive:
        archive.extractall(folder, filter="data")
        files = sorted(Path(folder).rglob("*.mlir"))
        done = subprocess.run([options.tandem, "test", *files], capture_output=True, text=True, check=False)
        failed = [Path(name) for name in re.findall(r"^FAILED (\S+\.mlir):", done.stderr, re.MULTILINE)]
        enabled = [file.stem for file in failed if "RUN-DISABLED" not in file.read_text()]
    if bug := BUG.search(done.stderr):
        sys.exit(f"no listing excuses a bug:\n{done.stderr[max(bug.start() - 1000, 0) : bug.end() + 1000]}")
    summary = f"{len(files) - len(failed)} passed, {len(failed)} failed\n"
    if done.stdout != summary or done.returncode != (1 if failed else 0):
        sys.exit(f"tandem test exited with {done.returncode}:\n{done.stdout}{done.stderr[-2000:]}")
    print(f"of {len(files)} files, {len(enabled)} fail beside {len(failed) - len(enabled)} that upstream disables")
    # The page names a file by its op and its type, without the shape that follows.
    named = re.findall(r"`(\w+_(?:b?float|complex|u?int)\d+\w*)`", CAUSES.read_text())
    if unexplained := [name for name in enabled if not name.startswith(tuple(named))]:
        sys.exit(f"{CAUSES.name} gives no cause for {', '.join(unexplained)}")


if __name__ == "__main__":
    main()
