"""Telling TensorFlow's own files from other programs, without importing TensorFlow."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path

from tandem._staging import HostFunction

# The tag of a graph's first node. A serialized `jax.export` never starts with it.
_FIRST_NODE = b"\x0a"


def _is_tensorflows(path: Path) -> bool:
    if not os.path.isfile(path):
        return any(os.path.isfile(path / name) for name in ("saved_model.pb", "saved_model.pbtxt"))
    if path.suffix != ".pb":
        return path.suffix == ".keras"
    with path.open("rb") as file:
        return path.name == "saved_model.pb" or file.read(1) == _FIRST_NODE


def convert(
    path: str | os.PathLike[str], part: tuple[str | None, Sequence[str], Sequence[str]]
) -> tuple[str, dict[str, HostFunction]] | None:
    """The text and the host functions of a saved model. Without TensorFlow, the native reader says what to do."""
    if not _is_tensorflows(Path(path)) or not importlib.util.find_spec("tensorflow"):
        return None
    from tandem._tensorflow import saved

    return saved.convert(Path(path), *part)
