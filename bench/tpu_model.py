"""Sets the simulated v5e's peak memory and time beside the real TPU compiler's, on large programs. Needs jax[tpu].

    JAX_PLATFORMS=cpu python bench/tpu_model.py --tandem target/release/tandem ../shared/corpus/jax_programs

No chip is involved: the compiler's time is its own estimate, which counts a loop's body once, so these have no loops.
"""

from __future__ import annotations

import argparse
import importlib
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


def array(*shape: int, dtype: Any = jnp.float32) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, dtype)


def mlp(weights: list[jax.Array], x: jax.Array) -> jax.Array:
    for w in weights:
        x = jax.nn.relu(x @ w)
    return jnp.mean(x**2)


def attention(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    return jnp.einsum("hqk,hkd->hqd", jax.nn.softmax(jnp.einsum("hqd,hkd->hqk", q, k)), v)


def convolutions(kernels: list[jax.Array], x: jax.Array) -> jax.Array:
    for k in kernels:
        x = jax.nn.relu(jax.lax.conv_general_dilated(x, k, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")))
    return x


def adam(w: jax.Array, g: jax.Array, m: jax.Array, v: jax.Array) -> tuple[jax.Array, ...]:
    m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
    return w - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v


def layer_norm(x: jax.Array) -> jax.Array:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


PROGRAMS: dict[str, tuple[Callable[..., Any], list[Any]]] = {
    "bf16 product": (jnp.matmul, [array(8192, 8192, dtype=jnp.bfloat16)] * 2),
    "MLP gradient": (jax.grad(mlp), [[array(4096, 4096)] * 4, array(16384, 4096)]),
    "attention": (attention, [array(16, 4096, 128)] * 3),
    "convolutions": (convolutions, [[array(3, 3, 128, 128)] * 3, array(128, 56, 56, 128)]),
    "Adam update": (adam, [array(8192, 8192)] * 4),
    "layer norm": (layer_norm, [array(32768, 4096)]),
}


def figure(name: str, text: str) -> float:
    found = re.search(rf"{name} +([\d.]+) (\S+)", text)
    assert found, text
    return float(found[1]) * UNITS[found[2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scripts", type=Path, help="the folder with tpu_compiler.py")
    parser.add_argument("--tandem", required=True, type=lambda path: Path(path).resolve())
    options = parser.parse_args()
    sys.path.append(str(options.scripts))
    compiler = importlib.import_module("tpu_compiler")

    print("| Program | Peak, MiB | Compiler's | Ratio | Time, ms | Compiler's | Ratio |\n|---|---|---|---|---|---|---|")
    for name, (function, arguments) in PROGRAMS.items():
        text = jax.jit(function).lower(*arguments).as_text()
        ours = subprocess.run([options.tandem, "explain", "-"], input=text, capture_output=True, text=True, check=True)
        peak, time = figure("peak memory", ours.stdout) / 2**20, figure("device time", ours.stdout) * 1e3
        executable = compiler.compile_text(text)
        memory = executable.get_compiled_memory_stats()
        real_peak = (memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes) / 2**20
        real_time = executable.cost_analysis()["optimal_seconds"] * 1e3
        sizes = f"{peak:.0f} | {real_peak:.0f} | {peak / real_peak:.2f}"
        print(f"| {name} | {sizes} | {time:.2f} | {real_time:.2f} | {time / real_time:.2f} |", flush=True)


if __name__ == "__main__":
    main()
