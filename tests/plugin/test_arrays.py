"""Devices, and arrays on their way in, between them and out."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, SingleDeviceSharding
from jax.sharding import PartitionSpec as P

MESH = Mesh(np.array(jax.devices()).reshape(4, 2), ("x", "y"))
SPECS = [P(), P("x"), P(None, "y"), P("y", "x"), P(("x", "y")), P(None, ("y", "x"))]


def test_there_are_eight_chips_in_a_grid():
    devices = jax.devices()
    assert jax.default_backend() == "tpu" and "tandem" in devices[0].client.platform_version
    assert {device.device_kind for device in devices} == {"TPU v5 lite"}
    assert [tuple(device.coords) for device in devices] == [(x, y, 0) for y in range(4) for x in range(2)]
    assert [memory.kind for memory in devices[3].addressable_memories()] == ["device", "pinned_host", "unpinned_host"]
    assert set(jax.make_mesh((8,), ("x",), (jax.sharding.AxisType.Auto,)).devices) == set(devices)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint32", "float16", "complex64", "bfloat16", "int4", "uint4", "float8_e4m3fn"]
)
def test_values_survive_the_round_trip(dtype):
    given = np.array([[0, 1, -2], [3, -4, 5]]).astype(getattr(ml_dtypes, dtype, dtype))
    array = jax.device_put(given)
    assert np.asarray(array).tobytes() == given.tobytes()
    np.testing.assert_array_equal(jax.jit(lambda x: x.astype("complex64"))(array), given.astype("complex64"))


def test_views_are_uploaded_by_value():
    base = np.arange(24, dtype="f").reshape(4, 6)
    views = [base.T, base[::-1, ::2], base[1:, :0], np.broadcast_to(base[0], (3, 6))]
    arrays, copies = jax.device_put(views), [view.copy() for view in views]
    base[:] = -1
    for array, copy in zip(arrays, copies, strict=True):
        np.testing.assert_array_equal(array, copy)
    assert jnp.sum(np.full(9, 255, "u1").view(bool)) == 9


@pytest.mark.parametrize("before", SPECS, ids=str)
@pytest.mark.parametrize("after", SPECS, ids=str)
def test_each_device_gets_its_shard(before, after):
    whole = np.arange(128, dtype="f").reshape(8, 16)
    double = jax.jit(lambda x: 2 * x, out_shardings=NamedSharding(MESH, after))
    given = jax.device_put(whole, NamedSharding(MESH, before))
    result = double(double(given))
    assert result.sharding.spec == after
    for array, expected in (result, 4 * whole), (given, whole):
        for shard in array.addressable_shards:
            np.testing.assert_array_equal(shard.data, expected[shard.index])


def test_shards_of_different_results_make_a_new_array():
    sharding = NamedSharding(MESH, P(("x", "y")))
    count = jax.jit(lambda start: start + jnp.arange(8), out_shardings=sharding)
    low, high = count(0).addressable_shards, count(100).addressable_shards
    mixed = jax.make_array_from_single_device_arrays((8,), sharding, [shard.data for shard in low[:3] + high[3:]])
    assert jax.jit(jnp.cumsum)(mixed).tolist() == np.cumsum([0, 1, 2, 103, 104, 105, 106, 107]).tolist()
    assert (high[5].data + 1).tolist() == [106]


def test_collectives_and_pmap():
    total = jax.shard_map(lambda x: jax.lax.psum(x, "x"), mesh=MESH, in_specs=P("x", "y"), out_specs=P(None, "y"))
    whole = np.arange(8.0).reshape(4, 2)
    result = jax.jit(total)(whole)
    np.testing.assert_array_equal(result, whole.sum(axis=0, keepdims=True))
    assert result.sharding.is_equivalent_to(NamedSharding(MESH, P(None, "y")), 2)
    assert jax.pmap(lambda x: x + jax.lax.pmax(x, "i"), "i")(jnp.arange(8)).tolist() == list(range(7, 15))


def test_arrays_move_between_devices_and_memories():
    pinned = SingleDeviceSharding(jax.devices()[5], memory_kind="pinned_host")
    moved = jax.device_put(jnp.arange(3), pinned)
    assert moved.sharding == pinned and moved.tolist() == [0, 1, 2]
    on_chip = jax.device_put(moved, pinned.with_memory_kind("device"))
    result = jax.jit(jnp.negative, out_shardings=pinned)(on_chip)
    assert result.sharding == pinned and result.tolist() == [0, -1, -2]
    assert jax.device_put(on_chip, jax.devices("cpu")[0]).tolist() == [0, 1, 2]
