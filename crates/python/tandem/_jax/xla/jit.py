"""`tandem.jit(backend="xla")`."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental.layout import Format
from jax.sharding import SingleDeviceSharding

from tandem._arrays import to_numpy
from tandem._jax import arrays, private
from tandem._jax.call import Call, Specialised
from tandem._jax.jit import Jitted
from tandem._jax.lowering import Result
from tandem._jax.placements import Placement
from tandem._jax.xla import device, layouts
from tandem._jax.xla.options import for_the_host_half
from tandem._jax.xla.runner import Outcome, Runner
from tandem._jax.xla.staged import XlaStaged
from tandem._native import Runtime, Tensor
from tandem._reports import Traffic


def _as_array(value: Any, aval: Any) -> Any:
    """What the program takes for a leaf. One that is on a device stays there."""
    if isinstance(value, jax.Ref):
        return _as_array(private.read_ref(value), aval.inner_aval)
    if aval.dtype == jax.dtypes.float0:
        return np.zeros(aval.shape, bool)
    if arrays.is_key(aval.dtype):
        return private.key_data(value)
    return value if isinstance(value, jax.Array) else np.array(value, aval.dtype)


def _finisher(result: Result, placement: Placement, first_device: Any) -> Callable[[Any], Any]:
    """Makes what the caller gets of an array of the device's, or of a tensor of the host's."""
    sharding: Any = placement.sharding if isinstance(placement, Format) else placement
    layout: Any = placement.layout if isinstance(placement, Format) else None
    finish = device.finisher(result.aval, sharding or SingleDeviceSharding(first_device), layout, sharding is not None)
    readers: list[arrays.Reader] = []

    def either(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return finish(value)
        if not readers:
            readers.append(arrays.reader(value, result, placement, first_device))
        return readers[0](value)

    return either


class _Program:
    """A `Specialised` as XLA runs it."""

    def __init__(self, specialised: Specialised, runtime: Runtime) -> None:
        self._lowering = lowering = specialised.lowering
        self._functions, self._out_tree = specialised.compiled.functions, specialised.out_tree
        platform, devices = device.platform_of(lowering.device), lowering.all_devices
        split = runtime.load_for_xla(specialised.compiled.program, platform, True, list(self._functions))
        self._runner = Runner(split, devices)
        self._closed_over = list(lowering.closed_over)
        # A NumPy array goes to the device once, with the value that it had when the function was lowered.
        for parameter in lowering.parameters:
            if (at := parameter.source) < len(self._closed_over) and arrays.is_mutable(self._closed_over[at]):
                self._closed_over[at] = jax.device_put(to_numpy(specialised.closed_over[at]), lowering.device)
        each = zip(lowering.results, specialised.placements, strict=True)
        with private.blaming_the_version():
            self._finishers = [_finisher(*result, lowering.device) for result in each]

    def _arguments(self, sources: Sequence[Any]) -> list[Any]:
        return [_as_array(sources[parameter.source], parameter.aval) for parameter in self._lowering.parameters]

    def call(self, leaves: list[Any], recording: Path | None) -> tuple[Any, Traffic]:
        sources = self._closed_over + leaves
        outcome = self._runner.run(self._arguments(sources), self._functions, recording)
        results = [finish(value) for finish, value in zip(self._finishers, outcome.results, strict=True)]
        # XLA has taken only those that the device half alone reads.
        for parameter in self._lowering.parameters:
            array = sources[parameter.source]
            if parameter.is_donated and isinstance(array, jax.Array) and not private.checks_results():
                array.delete()
        # The new values of `Ref`s come last.
        for result in reversed(self._lowering.results):
            if result.ref is not None:
                private.write_ref(sources[result.ref], results.pop())
        return self._out_tree.unflatten(results), outcome.traffic

    def try_out(self, leaves: list[Any]) -> Outcome:
        """A run that leaves donated arguments and `Ref`s as they are."""
        arguments = self._arguments(self._closed_over + leaves)
        for at in self._runner.donors:
            arguments[at] = arguments[at].copy()
        return self._runner.run(arguments, self._functions)


class XlaJitted(Jitted, XlaStaged):
    """Tracing and lowering are those of any `tandem.jit` function."""

    def __init__(self, f: Callable[..., Any], options: Mapping[str, Any]) -> None:
        super().__init__(f, for_the_host_half(options))
        self._programs: weakref.WeakKeyDictionary[Specialised, _Program] = weakref.WeakKeyDictionary()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if private.is_left_to_jax():
            return self._jitted(*args, **kwargs)
        call, leaves = self._find(args, kwargs)
        results = self._call(call, leaves)
        if private.checks_results():
            private.check_results(call.specialised.name, results, self._f, args, kwargs)
        return results

    def record(self, folder: str | os.PathLike[str], /, *args: Any, **kwargs: Any) -> Any:
        recording = self._save_call(self._stage(args, kwargs), Path(folder))
        return self._call(*self._find(args, kwargs), recording)

    def _specialise(self, traced: jax.stages.Traced, platform: str | None = None) -> Specialised:
        return super()._specialise(traced, platform or device.platform_of(device.default_device()))

    def _leaf_types(self, leaves: list[Any]) -> Hashable:
        return super()._leaf_types(leaves), *map(layouts.of, leaves)

    def _load(self, specialised: Specialised) -> None:
        if specialised not in self._programs:
            self._programs[specialised] = _Program(specialised, self._runtime)

    def _call(self, call: Call, leaves: list[Any], recording: Path | None = None) -> Any:
        self._load(call.specialised)
        results, self.traffic = self._programs[call.specialised].call(leaves, recording)
        return results

    def _try_out(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        call, leaves = self._find(args, kwargs)
        self._load(call.specialised)
        return self._programs[call.specialised].try_out(leaves)
