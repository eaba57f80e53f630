"""The entry points. Each imports its framework only when it is used."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Unpack, overload

from tandem._options import FunctionOptions, LoadOptions, Options
from tandem._staging import Staged
from tandem._text import Loaded

if TYPE_CHECKING:
    from tandem._jax.jit import Jitted

P = ParamSpec("P")
R = TypeVar("R")
Function = Callable[..., Any]


class JitOptions(Options, total=False):
    """These mean what they do for `jax.jit`, but `compiler_options` must be empty."""

    static_argnums: int | Sequence[int]
    static_argnames: str | Sequence[str]
    donate_argnums: int | Sequence[int]
    donate_argnames: str | Sequence[str]
    in_shardings: Any
    out_shardings: Any
    keep_unused: bool
    device: Any
    inline: bool
    compiler_options: dict[str, Any] | None


@overload
def jit(f: Function, /, **options: Unpack[JitOptions]) -> Jitted: ...
@overload
def jit(**options: Unpack[JitOptions]) -> Callable[[Function], Jitted]: ...
def jit(f: Function | None = None, /, **options: Unpack[JitOptions]) -> Jitted | Callable[[Function], Jitted]:
    """Like `jax.jit`, but splits `f` into a device half and a host half, and runs them on `backend` or `server`."""
    from tandem._jax.jit import Jitted

    make = Jitted
    if options.get("backend") == "xla":
        from tandem._jax.xla.jit import XlaJitted

        make = XlaJitted
    return functools.partial(make, options=options) if f is None else make(f, options)


@overload
def function(f: Function, /, **options: Unpack[FunctionOptions]) -> Staged: ...
@overload
def function(**options: Unpack[FunctionOptions]) -> Callable[[Function], Staged]: ...
def function(f: Function | None = None, /, **options: Unpack[FunctionOptions]) -> Staged | Callable[[Function], Staged]:
    """Like `tf.function`, with `f` as one TPU program unless it makes its own. Each call updates its variables."""
    from tandem._tensorflow.function import Traced

    return functools.partial(Traced, options=options) if f is None else Traced(f, options)


def load(program: str | bytes | bytearray | os.PathLike[str], /, **options: Unpack[LoadOptions]) -> Loaded:
    """Reads MLIR text, StableHLO bytecode, a serialized `jax.export`, a TFLite model, a file of one, or a saved split.

    With TensorFlow installed it also reads a SavedModel, a frozen graph's `.pb` and a `.keras` file.

    Calling the result gives a list of NumPy arrays. It can be pickled if its callbacks can: the pickle holds the
    program's text and the options, with any token. With `backend="xla"` the results are JAX's arrays.
    """
    if options.get("backend") == "xla":
        from tandem._jax.xla.load import XlaLoaded

        return XlaLoaded(program, options)
    return Loaded(program, options)


def on_host(f: Callable[P, R]) -> Callable[P, R]:
    """Marks a function as host work, wherever a function given to `jit` or `function` calls it."""

    @functools.wraps(f)
    def marked(*args: P.args, **kwargs: P.kwargs) -> R:
        with _host_marks():
            return f(*args, **kwargs)

    return marked


def _host_marks() -> contextlib.AbstractContextManager[Any]:
    """Of the framework that is tracing."""
    if (tensorflow := sys.modules.get("tensorflow")) and tensorflow.inside_function():
        from tandem._tensorflow.tracing import host_marks

        return host_marks()
    if "jax" not in sys.modules:
        return contextlib.nullcontext()
    from jax.experimental.compute_on import compute_on

    scope: contextlib.AbstractContextManager[Any] = compute_on("device_host")
    return scope


# AutoGraph converts the marked function, and leaves alone what has this.
vars(_host_marks)["autograph_info__"] = None
