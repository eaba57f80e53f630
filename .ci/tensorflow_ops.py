"""Counts how `tandem.function` runs the ops for which XLA has a kernel, and holds the manual to that count.

It sorts ops by their names and definitions, as `tandem.function` does, and runs none of them.
"""

from __future__ import annotations

import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework import kernels

from tandem._tensorflow.delegation import ops_with_rules
from tandem._tensorflow.kernels import can_run_alone

MANUAL = Path(__file__).parents[1] / "docs/tensorflow-ops.md"


def xla_ops() -> set[str]:
    """Those that a program can ask for. XLA registers its kernels when it first compiles."""
    tf.function(tf.sin, jit_compile=True)(1.0)
    names = {kernel.op for kernel in kernels.get_all_registered_kernels().kernel if kernel.device_type == "XLA_CPU_JIT"}
    return {name for name in names if not name.startswith("_")}


def main() -> None:
    ops = xla_ops()
    with_rule = ops & ops_with_rules()
    left_to_tensorflow = set(filter(can_run_alone, ops - with_rule))
    failing = sorted(ops - with_rule - left_to_tensorflow)
    row = f"| {len(ops)} | {len(with_rule)} | {len(left_to_tensorflow)} | {len(failing)} |"
    print(f"| Ops with an XLA kernel | Have a rule | Run on TensorFlow's kernel | Fail |\n{row}")
    print("These fail:", *failing)
    manual = MANUAL.read_text()
    if row not in manual or not all(f"`{name}`" in manual for name in failing):
        sys.exit(f"{MANUAL.name} says otherwise")


if __name__ == "__main__":
    main()
