"""The private parts of JAX that a call needs."""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import api_util, config, core, dispatch, mesh, sharding_impls, tree_util, util
from jax._src.array import ArrayImpl
from jax._src.lib import _jax, jax_jit, xla_client
from numpy.typing import NDArray

from tandem._arrays import DeviceArray

TESTED_VERSIONS = ("0.9.2", "0.10.2")
Function = Callable[..., Any]
# Gives a call's leaves, or `None` if it is not the kind of call that is looked for.
Matcher = Callable[[tuple[Any, ...], dict[str, Any]], list[Any] | None]
# JAX 0.9 has only the default one.
_REGISTRY = getattr(tree_util, "tracing_registry", tree_util.default_registry)


@contextlib.contextmanager
def blaming_the_version() -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError) as error:
        if jax.__version__ not in TESTED_VERSIONS:
            error.add_note(f"tandem is tested with JAX {' and '.join(TESTED_VERSIONS)}, and this is {jax.__version__}")
        raise


def is_left_to_jax() -> bool:
    """Whether a call is part of an outer trace, or a flag says that no compiled program is to run."""
    return not core.trace_state_clean() or config.disable_jit.value or config.no_execution.value


def require_tracing(jitted: Any) -> None:
    if config.no_tracing.value:
        raise RuntimeError(f"{jitted._jit_info.fun_sourceinfo} would be traced again, and 'no_tracing' is set")


def argument_parser(jitted: Any) -> Callable[[tuple[Any, ...], dict[str, Any]], tuple[Hashable, list[Any]]]:
    """Parts a call into its leaves and all the rest that a trace depends on: structure, static values and flags."""
    numbers, names = jitted._jit_info.static_argnums, jitted._jit_info.static_argnames

    def parse(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Hashable, list[Any]]:
        structure, leaves = jax_jit.parse_arguments(args, (*kwargs.values(),), (*kwargs,), numbers, names, _REGISTRY)
        # The trace context leaves out the mesh's devices, and the flags that turn donation off.
        return (structure, config.trace_context(), config.device_context.value, checks_results()), leaves

    return parse


def matcher(jitted: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Matcher:
    """Recognises calls that differ from this one only in the values of their arrays. All its leaves are arrays."""
    numbers, names = jitted._jit_info.static_argnums, jitted._jit_info.static_argnames
    traces, flags = core.trace_ctx, (config.device_context, config.debug_nans, config.debug_infs)
    value, kind = operator.attrgetter("value"), operator.attrgetter("__class__", "aval", "_committed", "_sharding")
    parse, context = jax_jit.parse_arguments, config.trace_context
    structure, leaves = parse(args, (*kwargs.values(),), (*kwargs,), numbers, names, _REGISTRY)
    settings, kinds = (traces.trace, context(), *map(value, flags)), [*map(kind, leaves)]

    def leaves_if_alike(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any] | None:
        if (traces.trace, context(), *map(value, flags)) != settings:
            return None
        given, leaves = parse(args, (*kwargs.values(),), (*kwargs,), numbers, names, _REGISTRY)
        try:
            return leaves if given == structure and [*map(kind, leaves)] == kinds else None
        except AttributeError:
            return None

    return leaves_if_alike


def leaf_types(leaves: Sequence[Any]) -> tuple[Hashable, ...]:
    """All that a call depends on of each leaf, but for its value."""
    return (
        *[
            (leaf.aval, leaf._committed and leaf._sharding) if type(leaf) is ArrayImpl else _other_type(leaf)
            for leaf in leaves
        ],
    )


def _other_type(leaf: Any) -> Any:
    if isinstance(leaf, DeviceArray):
        return DeviceArray, leaf.shape, leaf.dtype
    try:
        return type(leaf), core.shaped_abstractify(leaf), committed_sharding(leaf)
    except (TypeError, OverflowError):
        # Tracing comes next, and says which argument is wrong.
        return None


def committed_sharding(leaf: Any) -> jax.sharding.Sharding | None:
    return getattr(leaf, "sharding", None) if getattr(leaf, "_committed", True) else None


def clear_with_jax(cache: Any) -> None:
    """Has `jax.clear_caches` call `cache.cache_clear` too."""
    util.register_cache(cache, "tandem.jit")


def checks_results() -> bool:
    return bool(config.debug_nans.value or config.debug_infs.value)


def check_results(name: str, results: Any, f: Function | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Raises at a NaN or an infinity, as the flags ask. JAX runs `f` again op by op, to name the one that made it."""
    try:
        dispatch.check_special(name, jax.tree.leaves(results))
    except api_util.InternalFloatingPointError as error:
        found = FloatingPointError(f"invalid value ({error.ty}) encountered in {name}")
        if f is None:
            raise found from None
        api_util.maybe_recursive_nan_check(found, f, args, kwargs)


@contextlib.contextmanager
def callback_context() -> Iterator[None]:
    """What JAX sets up around each callback. They all run on the caller's thread, so once around a run will do."""
    with (
        jax.default_device(cpu()),
        sharding_impls._internal_use_concrete_mesh(mesh.empty_concrete_mesh),
        mesh.use_abstract_mesh(mesh.empty_abstract_mesh),
    ):
        yield


def cpu() -> Any:
    return jax.local_devices(backend="cpu")[0]


def array_maker(
    shape: Sequence[int], dtype: Any, device: Any, weak_type: bool = False, committed: bool = False
) -> Callable[[NDArray[Any]], jax.Array]:
    """Makes JAX arrays of one type around NumPy's memory, without the checks of `jax.device_put`."""
    aval, sharding = core.ShapedArray(tuple(shape), dtype, weak_type), jax.sharding.SingleDeviceSharding(device)
    put: Function = xla_client.batched_device_put
    devices, shared = [device], xla_client.HostBufferSemantics.ZERO_COPY
    # Not copied, and not narrowed to 32 bits. Keywords would take longer to pass.
    return lambda array: put(aval, sharding, [array], devices, committed, False, shared, True)


def unpacker(avals: Sequence[Any], committed: Sequence[bool], device: Any) -> Callable[[bytes], list[jax.Array]]:
    """Copies JAX arrays of these types out of bytes in which they follow each other."""
    sharding, devices = jax.sharding.SingleDeviceSharding(device), [device]
    put: Function = xla_client.batched_device_put
    copied = xla_client.HostBufferSemantics.IMMUTABLE_ONLY_DURING_CALL
    offsets = [0, *itertools.accumulate(aval.size * aval.dtype.itemsize for aval in avals)]
    # Each is some memory, with the arguments of `put` for the arrays in it. Calls that overlap take one each.
    spares: list[tuple[bytearray, list[tuple[Any, ...]]]] = []

    def new_spare() -> tuple[bytearray, list[tuple[Any, ...]]]:
        memory, puts = bytearray(offsets[-1]), []
        for aval, offset, is_committed in zip(avals, offsets[:-1], committed, strict=True):
            plain = core.ShapedArray(aval.shape, aval.dtype, aval.weak_type)
            view = np.ndarray(aval.shape, aval.dtype, memory, offset)
            puts.append((plain, sharding, [view], devices, is_committed, True, copied, True))
        return memory, puts

    spares.append(new_spare())

    def unpack(data: bytes) -> list[jax.Array]:
        try:
            spare = spares.pop()
        except IndexError:
            spare = new_spare()
        memory, puts = spare
        memory[:] = data
        arrays = [*itertools.starmap(put, puts)]
        spares.append(spare)
        return arrays

    return unpack


def is_cpu_array(value: Any) -> bool:
    return type(value) is ArrayImpl and all(device.platform == "cpu" for device in value.sharding.device_set)


def wrap_key(data: jax.Array, dtype: Any) -> jax.Array:
    key: jax.Array = jax.random.wrap_key_data(data, impl=dtype._impl)
    return key


def key_data(key: Any) -> Any:
    return key._base_array


def read_ref(ref: Any) -> Any:
    return ref._refs._buf


def write_ref(ref: Any, value: jax.Array) -> None:
    ref._refs._buf = value


def release_deleted() -> None:
    """Has JAX let go, now, of the memory behind the arrays that were deleted."""
    _jax.collect_garbage()
