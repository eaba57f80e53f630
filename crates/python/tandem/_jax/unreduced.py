"""Arrays of which each device holds one term of a sum. tandem holds such a value as its sum."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray


def is_unreduced(sharding: Any) -> bool:
    return isinstance(sharding, jax.NamedSharding) and bool(sharding.spec.unreduced)


def _terms(sharding: Any) -> dict[Any, tuple[int, ...]]:
    """For each device, its position along the unreduced axes."""
    axes = [at for at, name in enumerate(sharding.mesh.axis_names) if name in sharding.spec.unreduced]
    return {device: tuple(place[axis] for axis in axes) for place, device in np.ndenumerate(sharding.mesh.devices)}


def _indices(sharding: Any, shape: tuple[int, ...]) -> Any:
    return sharding.update(spec=jax.P(*sharding.spec._partitions)).devices_indices_map(shape)


def summed(array: jax.Array) -> NDArray[Any]:
    terms, indices = _terms(array.sharding), _indices(array.sharding, array.shape)
    total, seen = np.zeros(array.shape, array.dtype), set()
    for shard in array.addressable_shards:
        index = indices[shard.device]
        share = terms[shard.device], tuple(part.start for part in index)
        if share not in seen:
            seen.add(share)
            total[index] += np.asarray(shard.data)
    return total


def dealt(total: NDArray[Any], sharding: Any) -> jax.Array:
    """The first term is the sum, and the others are zeros."""
    terms, shards = _terms(sharding), []
    for device, index in _indices(sharding, total.shape).items():
        shards.append(jax.device_put(np.zeros_like(total[index]) if any(terms[device]) else total[index], device))
    return jax.make_array_from_single_device_arrays(total.shape, sharding, shards)
