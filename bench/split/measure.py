"""Times `tandem split` beside TensorFlow's bridge, and checks that its time and memory grow linearly.

    python bench/split/measure.py --tandem target/release/tandem [--without-bridge]

tandem is timed as a whole process, from start to exit: reading, splitting, proving and writing. The bridge is timed
from text to text in a process that has loaded TensorFlow already. Exits with 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from program import generate

SMALL, LARGE = 100_000, 1_000_000
LEAST_SPEEDUP, MOST_GROWTH, MOST_MEBIBYTES = 100, 12, 2048


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def write_program(operations: int, file: Path) -> None:
    file.write_text(generate(operations))


def split_once(tandem: Path, program: Path) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(tandem), "split", str(program), "-o", folder]
        silence = [(os.POSIX_SPAWN_OPEN, sys.stdout.fileno(), os.devnull, os.O_WRONLY, 0)]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(tandem, command, os.environ, file_actions=silence), 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def measure(tandem: Path, operations: int, repeats: int) -> Cost:
    """The median time and the highest peak of resident memory."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "program.mlir"
        # In a process of its own, since a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_program, args=(operations, program))
        writer.start()
        writer.join()
        costs = [split_once(tandem, program) for _ in range(repeats)]
    cost = Cost(statistics.median(cost.seconds for cost in costs), max(cost.mebibytes for cost in costs))
    print(f"tandem split  {operations:>9,} ops  {cost.seconds:8.3f} s  {cost.mebibytes:6.0f} MiB", flush=True)
    return cost


def bridge_seconds(operations: int) -> float:
    import tensorflow as tf

    devices = [f"/job:localhost/replica:0/task:0/device:{kind}:0" for kind in ("CPU", "TPU_SYSTEM", "TPU")]

    def run(size: int) -> float:
        text = generate(size).replace("attributes {", f"attributes {{tf.devices = {json.dumps(devices)}, ", 1)
        start = time.perf_counter()
        split = tf.mlir.experimental.run_pass_pipeline(text, "tf-replicated-clustering-bridge-v2")
        seconds = time.perf_counter() - start
        if "tf_device.cluster_func" not in split:
            sys.exit("the bridge did not split the program")
        return seconds

    run(1)
    seconds = run(operations)
    print(f"the bridge    {operations:>9,} ops  {seconds:8.3f} s  (TensorFlow {tf.__version__})")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tandem", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--without-bridge", action="store_true", help="needs no TensorFlow, and checks only growth")
    options = parser.parse_args()

    small, large = (measure(options.tandem, operations, options.repeats) for operations in (SMALL, LARGE))
    slower, larger = large.seconds / small.seconds, large.mebibytes / small.mebibytes
    verdicts = {
        f"time grows {slower:.1f} times (at most {MOST_GROWTH})": slower <= MOST_GROWTH,
        f"memory grows {larger:.1f} times (at most {MOST_GROWTH})": larger <= MOST_GROWTH,
        f"memory peaks at {large.mebibytes:.0f} MiB (under {MOST_MEBIBYTES})": large.mebibytes < MOST_MEBIBYTES,
    }
    if not options.without_bridge:
        speedup = bridge_seconds(SMALL) / small.seconds
        verdicts[f"{speedup:.0f} times faster than the bridge (at least {LEAST_SPEEDUP})"] = speedup >= LEAST_SPEEDUP
    for claim, holds in verdicts.items():
        print("ok  " if holds else "FAIL", claim)
    sys.exit(0 if all(verdicts.values()) else 1)


if __name__ == "__main__":
    main()
