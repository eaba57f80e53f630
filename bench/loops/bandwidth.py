"""How fast the three decoders of `models.py` read their weights, beside a plain loop over as many bytes.

JAX_PLATFORMS=cpu python bandwidth.py --tandem PATH [--rounds N]

The plain loop is `read.c`, which the C compiler builds for this machine. Every core runs it on its share of an array
of the weights' size, once for each token. Each figure is the fastest of five runs, and then the median of the rounds.
"""

from __future__ import annotations

import argparse
import ctypes
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from compare import REPEATS, lower, on_tandem, timed
from models import WORKLOADS

DECODERS = ("decode_f32", "decode_bf16", "decode_int8")


def plain_loop() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "read.so"), Path(__file__).with_name("read.c")
        subprocess.run(["cc", "-O3", "-march=native", "-shared", "-fPIC", "-o", library, source], check=True)
        return ctypes.CDLL(str(library))


def plain_seconds(library: ctypes.CDLL, size: int, passes: int) -> float:
    shares = np.array_split(np.ones(size // 8, np.uint64), len(os.sched_getaffinity(0)))

    def read(share: np.ndarray) -> None:
        library.read_words(ctypes.c_void_p(share.ctypes.data), ctypes.c_size_t(share.size), passes)

    with ThreadPoolExecutor(len(shares)) as threads:
        return min(timed(lambda: [*threads.map(read, shares)])[0] for _ in range(REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tandem", required=True, type=Path, help="a release build of the CLI")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    library = plain_loop()
    for name in DECODERS:
        lowered, inputs = lower(WORKLOADS[name]())
        *weights, tokens = inputs
        size = sum(each.nbytes for each in weights)
        rounds = []
        for _ in range(options.rounds):
            plain = plain_seconds(library, size, len(tokens))
            ours = on_tandem(str(options.tandem.resolve()), lowered.as_text(), inputs).run
            rounds.append((size * len(tokens) / plain / 1e9, size * len(tokens) / ours / 1e9, plain / ours))
        plain, ours, share = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:12} plain loop {plain:5.1f} GB/s | tandem {ours:5.1f} GB/s | {share:4.0%}", flush=True)


if __name__ == "__main__":
    main()
