"""Device servers and seed sweeps on a Ray cluster. Ray does the scheduling, the restarts and the clean-up."""

from __future__ import annotations

import tempfile
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from tandem import _native
from tandem._arrays import to_numpy, to_tensor
from tandem._reports import Simulation
from tandem._staging import Staged, seed_range

__all__ = ["DeviceServers", "sweep"]

_TASKS_PER_CORE = 4


class _DeviceServer:
    def __init__(self, devices: int, tls: tuple[bytes, bytes] | None, token: str | None) -> None:
        address = ray.util.get_node_ip_address() if tls else "127.0.0.1"
        self._server = _native.Server(address, 0, devices, tls, token)

    def url(self) -> str:
        return self._server.url


class DeviceServers:
    """Starts `count` servers as actors, on different nodes where it can, each with `devices` devices and `cpus` cores.

    They listen on loopback, unless `tls` (a certificate and its key, in PEM) and `token` are given. `timeout` is how
    many seconds to wait for Ray to start or restart them.
    """

    def __init__(
        self,
        count: int,
        *,
        devices: int = 4,
        cpus: float = 1,
        tls: tuple[bytes, bytes] | None = None,
        token: str | None = None,
        timeout: float = 120,
    ) -> None:
        self._timeout = timeout
        self._group = placement_group([{"CPU": cpus}] * count, strategy="SPREAD")
        actor: Any = ray.remote(num_cpus=cpus, max_restarts=-1, max_task_retries=-1)(_DeviceServer)
        strategies = [PlacementGroupSchedulingStrategy(self._group, bundle) for bundle in range(count)]
        self._actors = [actor.options(scheduling_strategy=each).remote(devices, tls, token) for each in strategies]

    @property
    def urls(self) -> list[str]:
        """Waits until every server is up. One that Ray has restarted has a new URL, so ask again after a failure."""
        urls: list[str] = ray.get([actor.url.remote() for actor in self._actors], timeout=self._timeout)
        return urls

    def close(self) -> None:
        remove_placement_group(self._group)

    def __enter__(self) -> DeviceServers:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _simulate(job: dict[str, Any], seeds: range, faults: list[str]) -> list[tuple[str, int]]:
    program, arguments = _native.Program.from_files(*job["program"]), [*map(to_tensor, job["arguments"])]
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "callbacks.npz")
        recording.write_bytes(job["recording"])
        runtime = _native.Runtime([], job["settings"])
        return runtime.simulate(program, arguments, recording, (seeds.start, len(seeds)), faults)


def sweep(
    f: Staged, /, *args: Any, seeds: int | range, faults: Iterable[str] = (), seeds_per_task: int = 500, **kwargs: Any
) -> Simulation:
    """Does what `f.simulate` does, as Ray tasks. Callbacks run once, here, so the workers need only tandem."""
    invocation, seeds, kinds = f._stage(args, kwargs), seed_range(seeds), list(faults)
    with f._recorded(invocation) as recording:
        arguments = [to_numpy(argument) for argument in invocation.arguments]
        calls = recording.read_bytes()
    program = (invocation.compiled.program.files(), invocation.compiled.program.part())
    settings = {name: value for name, value in f._settings.items() if name not in ("token", "ca_certificate", "trace")}
    job = ray.put({"program": program, "arguments": arguments, "recording": calls, "settings": settings})

    task: Any = ray.remote(_simulate)
    waiting = deque(seeds[at : at + seeds_per_task] for at in range(0, len(seeds), seeds_per_task))
    started: deque[Any] = deque()
    fired: Counter[str] = Counter()
    while waiting or started:
        # Few tasks are out at a time, so that a failure leaves little to finish. They are never cancelled: Ray aborts
        # the whole process if a task ends while it is being cancelled.
        while waiting and len(started) < _TASKS_PER_CORE * max(1, ray.cluster_resources().get("CPU", 0)):
            started.append(task.remote(job, waiting.popleft(), kinds))
        fired.update(dict(ray.get(started.popleft())))
    return Simulation(len(seeds), dict(fired))
