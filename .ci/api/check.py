"""Requires that all of the released public API is still there: the crate, the Python package, the flags and the protos.

    python .ci/api/check.py --tandem target/release/tandem

Each of them is listed as facts, one to a line, that a user's program may rely on. Every fact in `released.txt` must
still hold. To make that file from a checkout of the release:

    python .ci/api/check.py --tandem CHECKOUT/target/release/tandem --root CHECKOUT --list > .ci/api/released.txt
"""

from __future__ import annotations

import argparse
import difflib
import sys
from pathlib import Path

import crate
import flags
import package
import protos

HERE = Path(__file__).resolve().parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tandem", required=True)
    parser.add_argument("--root", type=Path, default=HERE.parents[1])
    parser.add_argument("--list", action="store_true", help="print the facts, and check nothing")
    options = parser.parse_args()

    rust = crate.Crate(options.root)
    parts = {
        "crate": rust.facts,
        "python": package.facts(options.root),
        "flags": flags.facts(options.tandem),
        "proto": protos.facts(options.root),
    }
    facts = {f"{part}: {fact}" for part, each in parts.items() for fact in each}
    if options.list:
        print(*sorted(facts), sep="\n")
        return

    released = set((HERE / "released.txt").read_text().splitlines())
    lost = sorted(released - facts)
    for fact in lost:
        print(f"LOST {fact}")
        for similar in difflib.get_close_matches(fact, facts - released, 1):
            print(f" now {similar}")
    for name in sorted(rust.unexported):
        print(f"HIDDEN crate: a public signature names {name}, which `tandem` does not export")
    print(f"{len(released) - len(lost)} of {len(released)} released facts hold, and {len(facts - released)} are new")
    sys.exit(bool(lost or rust.unexported))


if __name__ == "__main__":
    main()
