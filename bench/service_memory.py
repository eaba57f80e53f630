"""Holds a server's count of compiling against its real peak of resident memory. Linux only.

python bench/service_memory.py --tandem target/release/tandem

For each kind of program, a fresh server gets one twice as large as the last, until it refuses.
"""

from __future__ import annotations

import argparse
import itertools
import subprocess
from collections.abc import Callable
from pathlib import Path

TYPE = "tensor<8x8xf32>"
CALL = "call @CALLEE(ARGUMENT) : (TYPE) -> TYPE"
TF_CALL = '"tf.PartitionedCall"(ARGUMENT) {f = @CALLEE, config = "", config_proto = "", executor_type = ""}'
TF_CALL += " : (TYPE) -> TYPE"
SINE = "%y = stablehlo.sine %x : TYPE"
PRODUCT = "%y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (TYPE, TYPE) -> TYPE"
WIDE = f"""%all = stablehlo.concatenate {", ".join(["%x"] * 50)}, dim = 0
  : ({", ".join(["TYPE"] * 50)}) -> tensor<400x8xf32>
%y = stablehlo.slice %all [0:400:50, 0:8] : (tensor<400x8xf32>) -> TYPE"""
CROSSING = """%a = stablehlo.sine %x : TYPE
%y = stablehlo.cosine %a {mhlo.frontend_attributes = {_xla_compute_type = "host"}} : TYPE"""


def function(name: str, body: str) -> str:
    return f"func.func {name}(%x: TYPE) -> TYPE {{\n{body}\nreturn %y : TYPE\n}}\n".replace("TYPE", TYPE)


def doubling(leaf: str, levels: int, call: str = CALL) -> str:
    """Each function calls the one before twice."""
    text = function("private @f0", leaf)
    for level in range(1, levels + 1):
        first, second = (call.replace("CALLEE", f"f{level - 1}").replace("ARGUMENT", x) for x in ("%x", "%half"))
        text += function("@main" if level == levels else f"private @f{level}", f"%half = {first}\n%y = {second}")
    return text


def chain(count: int) -> str:
    ops = [f"%v{at + 1} = stablehlo.sine %v{at} : TYPE" for at in range(count)]
    return function("@main", "\n".join(["%v0 = stablehlo.sine %x : TYPE", *ops, SINE.replace("%x", f"%v{count}")]))


def with_attribute(value: str) -> str:
    return function("@main", f"%y = stablehlo.sine %x {{acme.value = {value}}} : TYPE")


KINDS: dict[str, Callable[[int], str]] = {
    "elementwise ops": lambda level: chain(2**level),
    "calls of products": lambda level: doubling(PRODUCT, level),
    "calls of wide ops": lambda level: doubling(WIDE, level),
    "calls of host ops": lambda level: doubling(CROSSING, level),
    "calls of a CHLO op": lambda level: doubling("%y = chlo.erf_inv %x : TYPE -> TYPE", level),
    "TensorFlow calls": lambda level: doubling('%y = "tf.LogSoftmax"(%x) : (TYPE) -> TYPE', level, TF_CALL),
    "nested lists": lambda level: with_attribute(f"[{'[1],' * 2 ** (level + 6)}1]"),
    "a long string": lambda level: with_attribute(f'"{"x" * 2 ** (level + 10)}"'),
}


def peak_mebibytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure(tandem: Path, program: Callable[[int], str], mebibytes: int) -> tuple[int, float]:
    """The level that is refused, and how far the server's peak has grown by then."""
    serve = ["serve", "--listen", "127.0.0.1:0", "--log", "off", "--total-memory", f"{mebibytes}M"]
    with subprocess.Popen([tandem, *serve], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        run = ["run", "-", "--inputs", "random", "--server", server.stdout.readline().split()[-1]]
        try:
            subprocess.run([tandem, *run], input=program(1), text=True, capture_output=True, check=True)
            before = peak_mebibytes(server.pid)
            for level in itertools.count(6):
                done = subprocess.run([tandem, *run], input=program(level), text=True, capture_output=True)
                if done.returncode:
                    break
            assert "the server has too little left" in done.stderr, done.stderr
            return level, peak_mebibytes(server.pid) - before
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tandem", type=Path, required=True)
    parser.add_argument("--mebibytes", type=int, default=128, help="the server's total memory")
    arguments = parser.parse_args()
    for name, program in KINDS.items():
        level, grown = measure(arguments.tandem, program, arguments.mebibytes)
        share = grown / arguments.mebibytes
        print(f"{name:20} refused at level {level:2}; grew by {grown:4.0f} MiB, {share:4.0%} of the limit", flush=True)


if __name__ == "__main__":
    main()
