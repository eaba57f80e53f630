"""`tandem.load(backend="xla")`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, Sharding, SingleDeviceSharding

from tandem._arrays import to_numpy, to_tensor
from tandem._jax import private
from tandem._jax.xla import device, layouts
from tandem._jax.xla.options import for_the_host_half
from tandem._jax.xla.runner import Outcome, Runner
from tandem._jax.xla.staged import XlaStaged
from tandem._native import TandemError, Tensor, XlaSplit
from tandem._options import LoadOptions
from tandem._text import Files, Loaded, as_argument

# A result's sharding, and its layout in XLA's notation.
_Stated = tuple[Sharding, str | None]


class XlaLoaded(Loaded, XlaStaged):
    """Takes JAX's arrays or NumPy's, and gives a list of JAX's. It donates none."""

    def __init__(self, program: str | bytes | bytearray | os.PathLike[str] | Files, options: LoadOptions) -> None:
        super().__init__(program, for_the_host_half(options))
        self._options["backend"] = "xla"
        self._splits: dict[str, XlaSplit] = {}
        # By where they run.
        self._runners: dict[Any, tuple[Runner, list[_Stated]]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> list[jax.Array]:
        return self._call(args, kwargs, None)

    def record(self, folder: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> Any:
        return self._call(args, kwargs, self._save_call(self._stage(args, kwargs), Path(folder)))

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], recording: Path | None) -> list[jax.Array]:
        runner, stated, arguments, committed = self._prepare(args, kwargs)
        outcome = runner.run(arguments, self._compiled.functions, recording)
        self.traffic = outcome.traffic
        return [_placed(result, *how, committed) for result, how in zip(outcome.results, stated, strict=True)]

    def _try_out(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        runner, _, arguments, _ = self._prepare(args, kwargs)
        return runner.run(arguments, self._compiled.functions)

    def _prepare(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Runner, list[_Stated], list[Any], bool]:
        """As under `jax.jit`, the program runs where its committed arguments are."""
        arrays = [value for value in (*args, *kwargs.values()) if isinstance(value, jax.Array)]
        committed = [sharding for sharding in map(private.committed_sharding, arrays) if sharding]
        first = device.devices_of(committed[0])[0] if committed else device.default_device()
        split = self._split_for(device.platform_of(first))
        count, axes = split.mesh()
        where = first if count == 1 else _mesh(first, count, axes, committed)
        if where not in self._runners:
            runner = Runner(split, [where] if count == 1 else list(where.devices.flat))
            stated = split.result_layouts()
            self._runners[where] = runner, [*zip(self._result_shardings(where, len(stated)), stated, strict=True)]
        return *self._runners[where], _bound(split, args, kwargs), bool(committed) or count > 1

    def _split_for(self, platform: str) -> XlaSplit:
        if platform not in self._splits:
            bound = list(self._compiled.functions)
            self._splits[platform] = self._runtime.load_for_xla(self._compiled.program, platform, False, bound)
        return self._splits[platform]

    def _result_shardings(self, where: Any, count: int) -> list[Sharding]:
        if not isinstance(where, Mesh):
            return [SingleDeviceSharding(where)] * count
        results = self._compiled.program.shardings(where.size)[1]
        # Tokens come first, and are not returned.
        return [device.decoded(*result, where) for result in results[len(results) - count :]]


def _mesh(first: Any, count: int, axes: Sequence[tuple[str, int]], committed: Sequence[Sharding]) -> Mesh:
    """An argument's mesh, or else the program's axes over an argument's devices or over the backend's first."""
    fitting = [sharding for sharding in committed if sharding.num_devices == count]
    if fitting and isinstance(mesh := getattr(fitting[0], "mesh", None), Mesh):
        return mesh
    devices = device.devices_of(fitting[0]) if fitting else jax.local_devices(backend=first.client)[:count]
    if len(devices) < count:
        error = TandemError(
            f"the program needs {count} devices, and JAX's backend has {len(devices)}; "
            "on a CPU, JAX_NUM_CPU_DEVICES sets their number"
        )
        error.kind = "Unavailable"
        raise error
    names, sizes = zip(*axes or [("devices", count)], strict=True)
    return Mesh(np.array(devices, object).reshape(sizes), names)


def _bound(split: XlaSplit, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The arguments in the program's order. Zeros that nobody touches stand in for JAX's arrays, which stay put."""
    stand_ins: dict[int, jax.Array] = {}

    def described(value: Any) -> Any:
        if not isinstance(value, jax.Array) or not value.size:
            return as_argument(value if np.isscalar(value) else np.array(value))
        zeros = to_tensor(np.zeros(value.shape, value.dtype))
        stand_ins[zeros.address] = value
        return zeros

    positional, named = [*map(described, args)], {name: described(value) for name, value in kwargs.items()}
    tensors = split.bind(positional, named)
    arguments = [stand_ins.pop(it.address) if it.address in stand_ins else to_numpy(it) for it in tensors]
    for array in stand_ins.values():
        raise TypeError(f"the program takes no {jax.typeof(array)}; convert it with `astype`")
    return arguments


def _placed(result: Any, sharding: Sharding, stated_layout: str | None, committed: bool) -> jax.Array:
    if isinstance(result, Tensor):
        with jax.enable_x64(True):
            result = jax.device_put(to_numpy(result), sharding)
    elif isinstance(mesh := getattr(sharding, "mesh", None), Mesh) and result.sharding.num_devices == mesh.size:
        # XLA knows best, since the host half of a saved split does not say how the device's results are sharded.
        sharding = device.on_mesh(result.sharding, mesh).with_memory_kind(sharding.memory_kind or "device")
    layout = layouts.parsed(stated_layout, result.ndim) if stated_layout else None
    placed: jax.Array = device.finisher(device.type_of(result), sharding, layout, committed)(result)
    return placed
