"""The form of the recorded answers: JSON lines, in which a tensor is [element type, shape, elements]."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]

NAMES = {"bool": "i1", "bfloat16": "bf16", "complex64": "complex<f32>", "complex128": "complex<f64>"}


def number(value: float) -> float | int | str:
    """As short as possible. JSON has no numbers that are not finite."""
    if not np.isfinite(value):
        return str(value)
    return int(value) if value.is_integer() and abs(value) < 1e9 else value


def encode(value: Any) -> list[Any]:
    """A complex number is two elements."""
    array = np.asarray(value, dtype=object if isinstance(value, bytes) else None)
    flat, name = array.ravel(), array.dtype.name
    if array.dtype.kind in "OSU":
        strings = [item.decode() if isinstance(item, bytes) else str(item) for item in flat]
        return ["!tf_type.string", array.shape, strings]
    element = NAMES.get(name) or name.replace("uint", "ui").replace("int", "i").replace("float", "f")
    if array.dtype.kind in "biu":
        return [element, array.shape, [int(item) for item in flat]]
    parts = flat.view(flat.real.dtype) if array.dtype.kind == "c" else flat
    exact = [float(str(part)) if parts.dtype == np.float32 else float(part) for part in parts]
    return [element, array.shape, [number(part) for part in exact]]


def write(name: str, records: list[Json]) -> None:
    """Replaces a file of answers."""
    lines = [json.dumps(record, separators=(",", ":"), ensure_ascii=False) + "\n" for record in records]
    (Path(__file__).resolve().parent.parent / "answers" / name).write_text("".join(lines), encoding="utf-8")
