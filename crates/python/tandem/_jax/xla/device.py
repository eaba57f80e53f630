"""The device half as one of XLA's executables, and the private parts of JAX that this takes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import compiler, core, dispatch, pickle_util, sharding_impls, xla_bridge
from jax._src.interpreters import mlir, pxla
from jax._src.lib import xla_client
from jax._src.lib.mlir import ir
from jax.experimental.layout import Layout
from jax.sharding import Sharding, SingleDeviceSharding

from tandem._arrays import dtype_of
from tandem._jax import sharding_rules
from tandem._jax.xla import callbacks, layouts
from tandem._native import TandemError, XlaSplit

_TICKET = ("i32", list[int]())


def platform_of(device: Any) -> str:
    """As lowering rules name it: `cuda` and not `gpu`."""
    platform: str = xla_bridge.canonicalize_platform(device.platform)
    return platform


def name_of(device: Any) -> str:
    """tandem's plugin calls itself a TPU, and what is measured on it must not pass for one's."""
    if "tandem" in device.client.platform_version:
        return "tandem's plugin"
    return "XLA:CPU" if device.platform == "cpu" else str(device.device_kind)


def default_device() -> Any:
    return pxla.get_default_device()


def devices_of(sharding: Any) -> tuple[Any, ...]:
    return tuple(sharding._device_assignment)


class DeviceHalf:
    """Compiled for certain devices. Any number of threads may execute it at once."""

    def __init__(self, split: XlaSplit, devices: Sequence[Any]) -> None:
        parameters, results, _ = split.signature()
        self.name = name_of(devices[0])
        devices = xla_client.DeviceList(tuple(devices))
        self._executable = executable = _compiled(split, devices, len(parameters), len(results))
        self._shardings = given = _shardings(executable.get_parameter_shardings, devices, len(parameters) + 1)
        self._place = pxla.InputsHandler(given, [None] * len(given))
        self._layouts = executable.get_parameter_layouts()
        avals = [core.ShapedArray(tuple(shape), dtype_of(element)) for element, shape in results]
        found = _shardings(executable.get_output_shardings, devices, len(results))
        self._handlers = pxla.global_avals_to_results_handler(avals, found, True).handlers

    def place(self, arguments: Sequence[Any]) -> Any:
        """Moves those arguments that are not where the executable wants them. The ticket comes last."""
        # They have the program's types already, which JAX must not narrow.
        with jax.enable_x64(True):
            placed = self._place([*map(layouts.ready_to_move, arguments, self._shardings)])
            return [*map(_as_read, placed, self._layouts)]

    def execute(self, placed: Any) -> list[jax.Array]:
        """Returns once the device has."""
        outcome = self._executable.execute_sharded(placed, with_tokens=True)
        token = outcome.consume_token()
        results: list[jax.Array] = outcome.consume_with_handlers(self._handlers)
        token.block_until_ready()
        return results


def _as_read(array: Any, layout: Any) -> Any:
    """An executable reads an array in its own order of dimensions, whichever the array has."""
    if array._pjrt_layout == layout:
        return array
    return layouts.copied(array, Layout.from_pjrt_layout(layout))


def _compiled(split: XlaSplit, devices: Any, parameters: int, results: int) -> Any:
    client, assignment = devices[0].client, np.array([list(devices)], object)
    options = compiler.get_compile_options(1, len(devices), assignment, backend=client)
    # Every device has the whole ticket.
    options.executable_build_options.allow_spmd_sharding_propagation_to_parameters = [True] * parameters + [False]
    options.executable_build_options.allow_spmd_sharding_propagation_to_output = [True] * results
    # A TPU takes a very long list of arguments only as a tuple.
    options.parameter_is_tupled_arguments = dispatch.should_tuple_args(parameters + 1, client.platform)
    functions = [_callback(client, len(devices), index, *exchange) for index, exchange in enumerate(split.exchanges())]
    try:
        with mlir.make_ir_context():
            module = ir.Module.parse(split.text())
            return compiler.compile_or_get_cached(client, module, assignment, options, functions, devices)
    except (ir.MLIRError, jax.errors.JaxRuntimeError) as cause:
        error = TandemError(f"XLA cannot compile the device half for {name_of(devices[0])}: {cause}")
        error.kind = "Unsupported"
        raise error from cause


def _callback(
    client: Any,
    devices: int,
    index: int,
    sent: Sequence[callbacks.ArrayType],
    received: Sequence[callbacks.ArrayType],
    channels: Sequence[int],
) -> Any:
    call = callbacks.transfer(index, sent)
    if not channels:
        return callbacks.custom_call(call, received, devices)
    operands, results = (
        [xla_client.Shape.array_shape(dtype_of(element), shape) for element, shape in arrays]
        for arrays in ([*sent, _TICKET], received)
    )
    sends, receives = channels[: len(operands)], channels[len(operands) :]
    return client.make_python_callback_from_host_send_and_recv(
        call, operands, results, sends, receives, pickle_util.dumps
    )


def _shardings(ask: Callable[[], Any], devices: Any, count: int) -> list[Sharding]:
    """What the executable says of its parameters or its results. It gives one answer if all are alike."""
    if len(devices) == 1:
        return [SingleDeviceSharding(devices[0])] * count
    answers = ask() or [xla_client.HloSharding.replicate()]
    answers = answers * count if len(answers) == 1 else answers
    return [sharding_impls.GSPMDSharding(devices, answer) for answer in answers]


def decoded(sharding: bytes, memory: str | None, mesh: jax.sharding.Mesh) -> Sharding:
    message = sharding_rules.decoded(sharding)
    return on_mesh(sharding_impls.GSPMDSharding(tuple(mesh.devices.flat), message, memory_kind=memory), mesh)


def on_mesh(sharding: Sharding, mesh: jax.sharding.Mesh) -> Sharding:
    """One of XLA's shardings, in terms of the mesh's axes if it can be."""
    if isinstance(sharding, sharding_impls.GSPMDSharding):
        with contextlib.suppress(AssertionError, NotImplementedError, ValueError):
            return sharding_impls._gspmd_to_named_sharding_via_mesh(sharding, mesh)
    return sharding


def finisher(aval: Any, sharding: Sharding, layout: Layout | None, committed: bool) -> Callable[[jax.Array], Any]:
    """Gives an array this type, sharding and layout. It is copied only if it has another sharding or layout."""
    wrap = pxla.global_aval_to_result_handler(aval, sharding, committed)

    @functools.cache
    def is_in_place(found: Sharding, rank: int) -> bool:
        return found.is_equivalent_to(sharding, rank)

    def finish(array: Any) -> Any:
        if not is_in_place(array.sharding, array.ndim):
            with jax.enable_x64(True):
                array = jax.device_put(layouts.laid_out(array, None), sharding)
        return wrap(layouts.laid_out(array, layout))

    return finish


def type_of(array: Any) -> Any:
    return core.ShapedArray(array.shape, array.dtype)
