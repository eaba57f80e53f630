"""Every use of JAX's private parts. Tested with JAX 0.10.2."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax._src import api_util, core, mesh, sharding_impls
from jaxlib import _jax, xla_client
from numpy.typing import NDArray

TESTED_VERSION = "0.10.2"
Function = Callable[..., Any]
# The closures by which JAX's own three kinds of callback reach the user's function.
_LOWERINGS = {"pure_callback_lowering", "io_callback_lowering", "debug_callback_lowering"}


@dataclass(frozen=True)
class Callback:
    """`function` takes and gives flat arrays: JAX's own if `takes_jax_arrays`, and otherwise NumPy's."""

    function: Function
    takes_jax_arrays: bool


@dataclass(frozen=True)
class Lowering:
    """`kept` says which of the constants and then the leaves the text takes as its arguments."""

    text: str
    kept: list[int]
    callbacks: list[Callback]


@contextlib.contextmanager
def blaming_the_version() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError) as error:
        if jax.__version__ != TESTED_VERSION:
            error.add_note(f"tandem is tested with JAX {TESTED_VERSION}, and this is {jax.__version__}")
        raise


def static_arguments(f: Function, options: dict[str, Any]) -> tuple[Sequence[int], Sequence[str]]:
    """The positions and the names of the static arguments, each completed from the other."""
    given = [options.get(name) for name in ("donate_argnums", "donate_argnames", "static_argnums", "static_argnames")]
    *_, numbers, names = api_util.resolve_argnums(f, api_util.fun_signature(f), *given)
    return numbers, names


def lower(traced: jax.stages.Traced, leaves: Sequence[Any]) -> Lowering:
    """Lowers for the CPU, since callbacks do not lower for a TPU that is absent. Constants become arguments."""
    closed = traced.jaxpr
    count = len(closed.consts)

    def main(*flat: Any) -> Any:
        return core.eval_jaxpr(closed.jaxpr, flat[:count], *flat[count:])

    lowered = jax.jit(main).trace(*closed.consts, *leaves).lower(lowering_platforms=("cpu",))
    details = lowered._lowering.compile_args
    if details["mut"] is not None:
        raise NotImplementedError("tandem cannot update a jax.Ref from outside the function; pass and return an array")
    callbacks = [_unwrapped(callback) for callback in details["host_callbacks"]]
    return Lowering(lowered.as_text(debug_info=True), sorted(details["kept_var_idx"]), callbacks)


def _unwrapped(wrapper: Function) -> Callback:
    """Nearly all that a callback costs under `jax.jit` is spent in the wrappers that this takes off."""
    wrapper = inspect.getclosurevars(wrapper).nonlocals.get("callback_without_token", wrapper)
    inner = inspect.getclosurevars(wrapper).nonlocals.get("callback")
    if inspect.isfunction(inner) and inner.__qualname__.split(".")[0] in _LOWERINGS:
        return Callback(inspect.getclosurevars(inner).nonlocals["callback"], takes_jax_arrays=True)
    return Callback(wrapper, takes_jax_arrays=False)


@contextlib.contextmanager
def callback_context() -> Iterator[None]:
    """What JAX sets up around each callback. They all run on the caller's thread, so once around a run will do."""
    with (
        jax.default_device(jax.local_devices(backend="cpu")[0]),
        sharding_impls._internal_use_concrete_mesh(mesh.empty_concrete_mesh),
        mesh.use_abstract_mesh(mesh.empty_abstract_mesh),
    ):
        yield


def array_maker(shape: Sequence[int], dtype: Any, weak_type: bool = False) -> Callable[[NDArray[Any]], jax.Array]:
    """Makes JAX arrays of one type around NumPy's memory, without the checks of `jax.device_put`."""
    devices = [jax.local_devices(backend="cpu")[0]]
    aval, sharding = core.ShapedArray(tuple(shape), dtype, weak_type), jax.sharding.SingleDeviceSharding(devices[0])
    put: Function = xla_client.batched_device_put
    shared = xla_client.HostBufferSemantics.ZERO_COPY
    # Not committed, not copied, and not narrowed to 32 bits. Keywords would take longer to pass.
    return lambda array: put(aval, sharding, [array], devices, False, False, shared, True)


def wrap_key(data: jax.Array, aval: Any) -> jax.Array:
    key: jax.Array = jax.random.wrap_key_data(data, impl=aval.dtype._impl)
    return key


def is_traced(leaves: Sequence[Any]) -> bool:
    return any(isinstance(leaf, core.Tracer) for leaf in leaves)


def release_deleted() -> None:
    """Has JAX let go, now, of the memory behind the arrays that were deleted."""
    _jax.collect_garbage()
