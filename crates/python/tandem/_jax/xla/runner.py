"""One call of a split whose device half XLA runs."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from tandem._arrays import to_numpy, to_tensor
from tandem._jax import private, unreduced
from tandem._jax.xla import callbacks, inline, layouts
from tandem._jax.xla.device import DeviceHalf
from tandem._native import Tensor, XlaSplit
from tandem._reports import Traffic
from tandem._staging import HostFunction

# How long a failed call waits for the device, which can stop only at its next transfer.
_GRACE_SECONDS = 2.0
_WAITER = "tandem-xla"


@atexit.register
def _end_the_runs_of_daemon_threads() -> None:
    """A thread that comes back from XLA while Python finalizes would abort the process."""
    callbacks.fail_all(SystemExit())
    for thread in threading.enumerate():
        if thread.name == _WAITER and thread.is_alive():
            thread.join(_GRACE_SECONDS)


@dataclass(frozen=True)
class Outcome:
    """A result is a `Tensor` if the host half has made it. `waiting` has the seconds for each key on `device`."""

    results: list[jax.Array | Tensor]
    traffic: Traffic
    waiting: dict[str, float]
    device: str


def _for_the_host(array: Any) -> Tensor:
    return to_tensor(unreduced.summed(array) if unreduced.is_unreduced(getattr(array, "sharding", None)) else array)


def _copy(array: Any) -> Any:
    if not isinstance(array, jax.Array):
        return to_tensor(array)
    if (copy := layouts.laid_out(array, None)) is not array:
        return copy
    with jax.enable_x64(True):
        return jax.device_put(array, array.sharding, may_alias=False)


class Runner:
    """A split that is compiled for certain devices. Any number of threads may run it at once."""

    def __init__(self, split: XlaSplit, devices: Sequence[Any]) -> None:
        self._split = split
        self._host_arguments, self._device_arguments, self._joined, self._results = split.routes()
        self.donors: Collection[int] = {self._device_arguments[at][1] for at in split.signature()[2]}
        """The arguments whose memory XLA may take."""
        self._fills_the_cpu = len(devices) > 1 and devices[0].platform == "cpu"
        with private.blaming_the_version():
            self._device = DeviceHalf(split, devices)

    def run(
        self, arguments: Sequence[Any], functions: Mapping[str, HostFunction], recording: Path | None = None
    ) -> Outcome:
        """Each argument has its parameter's type, and is a `jax.Array` or a NumPy array that nobody will write to."""
        run, returned = self._split.start(), list[jax.Array]()
        waiter: threading.Thread | None = None

        # An execution may block its caller, which has the host half to run.
        def execute(placed: Any) -> None:
            try:
                returned.extend(self._device.execute(placed))
                run.finish([_for_the_host(returned[at]) for at in self._joined])
            except BaseException as error:
                run.fail(error)

        def launch(computed: list[Tensor]) -> None:
            nonlocal waiter
            values = [to_numpy(computed[at]) if by == "host" else arguments[at] for by, at in self._device_arguments]
            placed = self._device.place([*values, ticket])
            waiter = threading.Thread(target=execute, args=(placed,), name=_WAITER, daemon=True)
            waiter.start()

        if functions and self._fills_the_cpu:
            functions = inline.computing_inline(functions)
        given = [_for_the_host(arguments[at]) for at in self._host_arguments]
        try:
            with callbacks.ticket_for(run) as ticket, private.callback_context():
                computed, traffic, waiting = run.run_host(given, functions, launch, recording)
        finally:
            if waiter and waiter.is_alive():
                waiter.join(_GRACE_SECONDS)
        return Outcome(self._gathered(arguments, computed, returned), Traffic(*traffic), waiting, self._device.name)

    def _gathered(self, arguments: Sequence[Any], computed: list[Tensor], returned: list[jax.Array]) -> list[Any]:
        """No two results share memory, nor a result and an argument, since the caller may donate one of them."""
        results, seen = list[Any](), set()
        for by, at in self._results:
            if by == "host":
                results.append(computed[at])
            elif by == "argument":
                results.append(_copy(arguments[at]))
            else:
                results.append(_copy(returned[at]) if at in seen else returned[at])
                seen.add(at)
        return results
