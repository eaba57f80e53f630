"""Runs files of JAX's own test suite on the plugin. A test may fail only if `docs/jax.md` names it, and none may crash.

python .ci/jax_suite.py ../shared/suites/jax/run.py NAME...
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CAUSES = Path(__file__).resolve().parents[1] / "docs/jax.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner")
    parser.add_argument("names", nargs="+")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        failures = Path(folder, "failures.txt")
        command = [sys.executable, options.runner, "--failures", str(failures), *options.names]
        printed = subprocess.check_output(command, text=True)
        failed = [line.split(".")[-1] for line in failures.read_text().splitlines()]
    print(printed, end="")
    if re.search(r"passed 0 |crashed [1-9]", printed):
        sys.exit("a test crashed, or a whole file did not run")
    # The page names a test without the suffix that its parameters give it.
    named = re.findall(r"`(test\w+)`", CAUSES.read_text())
    if unexplained := [name for name in failed if not name.startswith(tuple(named))]:
        sys.exit(f"{CAUSES.name} gives no cause for {', '.join(unexplained)}")


if __name__ == "__main__":
    main()
