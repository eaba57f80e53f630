"""The keyword options. The native module defines most of them, and checks their values."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict


class Options(TypedDict, total=False):
    """The keyword options of `jit`, `function` and `load`."""

    callbacks: Mapping[str, Callable[..., Any]]

    # Those of `_native.OPTIONS`.
    backend: str
    chip: str | os.PathLike[str]
    assume: Mapping[str, float] | str
    whole: bool
    optimize: bool
    strict: bool
    unchecked: bool
    evaluate: bool
    check_nan: bool
    trace: str | os.PathLike[str]
    queue: int
    threads: int
    threading: str
    memory_limit: int | str

    # Those of the connection.
    server: str | Sequence[str] | None
    token: str
    ca_certificate: str | os.PathLike[str]
    selector: str
    field_selector: str
    deadline: float


class TracingOptions(TypedDict, total=False):
    """These mean what they do for `tf.function`. Whatever `jit_compile` says, the function is a TPU program."""

    input_signature: Sequence[Any] | None
    autograph: bool
    jit_compile: bool | None
    reduce_retracing: bool
    experimental_implements: Any
    experimental_autograph_options: Any
    experimental_attributes: Mapping[str, Any] | None
    experimental_relax_shapes: bool | None
    experimental_compile: bool | None
    experimental_follow_type_hints: bool | None


class FunctionOptions(Options, TracingOptions, total=False):
    """The keyword options of `function`."""


class LoadOptions(Options, total=False):
    """These say which part of a module is the program."""

    entry: str
    feeds: str | Sequence[str]
    fetches: str | Sequence[str]


def portable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were chosen, in a form that needs no chip's file and that the native module reads."""
    chosen = {name: value for name, value in options.items() if value is not None}
    if "chip" in chosen:
        chip = os.fspath(chosen["chip"])
        # A line end is what tells a description from a name.
        chosen["chip"] = Path(chip).read_text("utf-8") + "\n" if chip.endswith(".toml") else chip
    if isinstance(chosen.get("assume"), Mapping):
        chosen["assume"] = ",".join(f"{name}={float(value)}" for name, value in chosen["assume"].items())
    if isinstance(chosen.get("trace"), bool):
        raise TypeError("`trace` takes the path of the file to write")
    return chosen
