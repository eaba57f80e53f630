"""Sweeps the corpus through `tandem sim`.

    python .ci/simulate.py --tandem target/release/tandem ../shared/corpus

Each case with host work must pass its seeds without faults and with each kind of fault, which must fire in every seed.
Each broken split that hangs must be caught, with what its halves wait for.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

PASSING = ("delay", "slow-host")
FATAL = ("host-error", "device-lost", "disconnect", "out-of-memory", "cancel")


def read_case(folder: Path) -> dict[str, Any]:
    case: dict[str, Any] = json.loads((folder / "case.json").read_text())
    return case


def has_host_work(folder: Path) -> bool:
    return bool(read_case(folder)["host_ops"]) or (folder / "callbacks.npz").exists()


def sim(tandem: Path, program: Path, folder: Path, *flags: str) -> subprocess.CompletedProcess[str]:
    command: list[str | Path] = [tandem, "sim", program, "--backend", "cpu", "--inputs", folder / "inputs.npz", *flags]
    if (folder / "callbacks.npz").exists():
        command += ["--replay", folder / "callbacks.npz"]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def count(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    return int(found[1]) if found else 0


def sweep(tandem: Path, folder: Path, seeds: int) -> str | None:
    """Gives what went wrong, if anything did."""
    for fault in (None, *PASSING, *FATAL):
        done = sim(
            tandem, folder / "program.mlir", folder, f"--seeds={seeds}", *([f"--fault={fault}"] if fault else [])
        )
        ended = count(r"(\d+) ended with" if fault in FATAL else r"(\d+) gave the fault-free", done.stdout)
        if done.returncode or ended != seeds or (fault and count(rf"{fault} fired (\d+)", done.stdout) < seeds):
            return f"with {fault or 'no fault'}: {done.stdout}{done.stderr}"
    return None


def catch(tandem: Path, folder: Path) -> str | None:
    done = sim(tandem, folder, folder, "--unchecked", "--queue=1", "--seeds=20")
    halves = [("the host waits",), ("the device waits", "the device has returned", "has started the device")]
    says_all = all(any(text in done.stderr for text in half) for half in halves)
    if done.returncode == 1 and says_all and read_case(folder)["key"] in done.stderr and "seed" in done.stderr:
        return None
    return f"exit status {done.returncode}: {done.stdout}{done.stderr}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tandem", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--seeds", type=int, default=200)
    options = parser.parse_args()

    cases = [path.parent for dialect in ("jax", "tf") for path in sorted(options.corpus.glob(f"{dialect}/*/case.json"))]
    broken = [path.parent for path in sorted(options.corpus.glob("splits/broken/*/case.json"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sweeps = {it: pool.submit(sweep, options.tandem, it, options.seeds) for it in cases if has_host_work(it)}
        hangs = {it: pool.submit(catch, options.tandem, it) for it in broken if read_case(it)["hangs"]}
    failures = {folder: problem for folder, job in (sweeps | hangs).items() if (problem := job.result())}
    for folder, problem in failures.items():
        print(f"FAIL {folder.name}: {problem}")
    print(f"{len(sweeps)} cases of {options.seeds} seeds and {len(hangs)} hanging splits: {len(failures)} failed")
    sys.exit(1 if failures or not sweeps or not hangs else 0)


if __name__ == "__main__":
    main()
