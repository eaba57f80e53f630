"""The order in which a device stores an array's dimensions. A layout of `None` is the device's default.

XLA:CPU scrambles the elements of an array in any other layout when it copies that to a device, even to the same one.
So such an array is given the default layout before it is moved.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import Any

import jax
from jax._src.interpreters import pxla
from jax._src.lib import xla_client
from jax.experimental.layout import Format, Layout
from jax.sharding import Sharding

from tandem._jax import private


def parsed(text: str, rank: int) -> Layout:
    """Reads XLA's notation, such as `{0,1:T(8,128)}`, which XLA itself reads only as a part of a shape."""
    layout = xla_client.Shape(f"f32{[1] * rank}{text}").layout()
    return Layout(tuple(layout.minor_to_major()[::-1]), tuple(layout.tiling()) or None, layout.element_size_in_bits())


def of(leaf: Any) -> Hashable:
    """Tells arguments apart that `jax.jit` compiles for separately."""
    return getattr(leaf, "_pjrt_layout", None) if isinstance(leaf, jax.Array) and not leaf.is_deleted() else None


@functools.lru_cache(4096)
def _agree(found: Any, wanted: Layout | None, sharding: Sharding, aval: Any) -> bool:
    layout = Layout.from_pjrt_layout(found)
    if wanted is None:
        return bool(pxla.is_default_layout(layout, sharding, aval))
    return bool(pxla.is_user_xla_layout_equal(wanted, layout))


def copied(array: Any, layout: Layout | None) -> Any:
    """On the same devices. It goes shard by shard, since JAX cannot compile for every sharding that XLA reports."""
    # As around a callback, the mesh that the caller has set must not apply.
    with jax.enable_x64(True), private.callback_context():
        shards = [jax.device_put(it.data, Format(layout, it.data.sharding)) for it in array.addressable_shards]
        return jax.make_array_from_single_device_arrays(array.shape, array.sharding, shards)


def laid_out(array: Any, layout: Layout | None) -> Any:
    """The array itself if it has this layout, or else a copy."""
    return array if _agree(array._pjrt_layout, layout, array.sharding, array.aval) else copied(array, layout)


def ready_to_move(array: Any, sharding: Sharding) -> Any:
    """An argument that is not on a device yet, or that is in place already, stays as it is."""
    if not isinstance(array, jax.Array) or array.sharding.is_equivalent_to(sharding, array.ndim):
        return array
    return laid_out(array, None)
