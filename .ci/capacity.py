"""Holds the model of memory to the real compiler's figures for full-size programs.

python .ci/capacity.py ../shared/capacity --tandem target/release/tandem
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

LIMITS = {
    "median": 1.10,
    "worst": 1.5,
    "wrong_verdicts": 1,
    "missed_overflows": 0,
    "wrong_arguments": 0,
    "wrong_host": 0,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tandem", required=True)
    options = parser.parse_args()

    command = [sys.executable, options.folder / "check.py", "--tandem", options.tandem]
    printed = subprocess.check_output([*command, *sorted(options.folder.iterdir())], text=True)
    print(printed, end="")
    words = printed.splitlines()[-1].split()
    figures = dict(zip(words[::2], map(float, words[1::2]), strict=True))
    if beyond := [name for name, limit in LIMITS.items() if figures[name] > limit]:
        sys.exit(f"beyond the limit: {', '.join(beyond)}")


if __name__ == "__main__":
    main()
