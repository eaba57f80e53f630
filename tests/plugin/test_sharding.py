"""Sharded programs give what they give on JAX's CPU devices, through the plugin and through `tandem.jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import tandem

WHOLE = np.arange(64, dtype="f").reshape(8, 8)


def mesh_of(platform, kind=AxisType.Auto):
    return Mesh(np.array(jax.devices(platform)).reshape(4, 2), ("x", "y"), axis_types=(kind, kind))


@pytest.fixture(params=["plugin", "tandem.jit", "tandem.jit on the plugin's arrays"])
def way(request):
    """How to compile, and the platform of the arrays."""
    return jax.jit if request.param == "plugin" else tandem.jit, "cpu" if request.param == "tandem.jit" else "tpu"


def halves(x):
    return jax.lax.scan(lambda total, row: (total + row, row * 2), jnp.zeros(8), x)


@pytest.mark.parametrize("spec", [P("x"), P(None, "y"), P("y", "x"), P(("x", "y"))], ids=str)
@pytest.mark.parametrize(
    "f",
    [
        jnp.transpose,
        lambda x: x.sum(0),
        lambda x: (x > 9).astype("f") @ np.eye(8),
        lambda x: x.reshape(4, 2, 8),
        halves,
    ],
    ids=["transpose", "sum", "product", "reshape", "scan"],
)
def test_results_have_the_shardings_that_jax_gives_them(way, f, spec):
    jit, platform = way
    expected = jax.jit(f)(jax.device_put(WHOLE, NamedSharding(mesh_of("cpu"), spec)))
    found = jit(f)(jax.device_put(WHOLE, NamedSharding(mesh_of(platform), spec)))
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert ours.sharding.spec == theirs.sharding.spec and ours.sharding.mesh == mesh_of(platform)
        for mine, other in zip(ours.addressable_shards, theirs.addressable_shards, strict=True):
            np.testing.assert_array_equal(mine.data, other.data)


def test_a_sharding_can_be_inspected(way):
    jit, platform = way
    seen = []
    x = jax.device_put(WHOLE, NamedSharding(mesh_of(platform), P("x", "y")))
    jit(lambda x: jax.debug.inspect_array_sharding(x.T, callback=seen.append))(x)
    assert [sharding.shard_shape((8, 8)) for sharding in seen] == [(4, 2)]


def test_a_custom_rule_steers_propagation(way):
    jit, platform = way
    # Its rule says that the rows become columns, which the sort alone would not.
    f = custom_partitioning(lambda x: jnp.sort(-x, axis=0))
    f.def_partition(lambda *_: pytest.fail("it is not called"), sharding_rule="i j -> j i")
    result = jit(f)(jax.device_put(WHOLE, NamedSharding(mesh_of(platform), P("x"))))
    np.testing.assert_array_equal(result, -WHOLE[::-1])
    assert result.sharding.spec == P(None, "x")


def test_a_partitioned_callback_gets_each_device_s_shards(way, capsys):
    jit, platform = way
    seen, x = [], jax.device_put(WHOLE, NamedSharding(mesh_of(platform), P("x")))

    def f(x):
        jax.debug.callback(lambda rows, total: seen.append((rows.tolist(), total)), x + 1, x.sum(), partitioned=True)
        jax.debug.print("{}", x[:, 0], partitioned=True)

    jit(f)(x)
    assert seen == [((shard.data + 1).tolist(), WHOLE.sum()) for shard in x.addressable_shards]
    assert capsys.readouterr().out.splitlines() == [str(WHOLE[shard.index][:, 0]) for shard in x.addressable_shards]


def test_partial_sums_pass_between_programs(way):
    jit, platform = way
    with jax.set_mesh(mesh := mesh_of(platform, AxisType.Explicit)):
        partial = P(None, "y", unreduced={"x"})
        terms = jit(jax.shard_map(lambda x: x, in_specs=P("x", "y"), out_specs=partial, check_vma=False))
        total = jit(jax.shard_map(lambda x: jax.lax.psum(x + x, "x"), in_specs=partial, out_specs=P(None, "y")))
        ours = terms(jax.device_put(WHOLE, P("x", "y")))
        shards = [shard.data for shard in jax.device_put(WHOLE, P("x", "y")).addressable_shards]
        given = jax.make_array_from_single_device_arrays((2, 8), NamedSharding(mesh, partial), shards)
        assert ours.sharding == given.sharding
        for array in ours, given:
            np.testing.assert_array_equal(total(array), 2 * WHOLE.reshape(4, 2, 8).sum(0))


@pytest.mark.parametrize(
    "body",
    [lambda x: x, lambda x: jax.lax.psum(x * x, "x"), lambda x: jax.lax.psum(x * jax.lax.axis_index("x"), "x")],
    ids=["returned", "squared", "weighted"],
)
def test_what_depends_on_single_terms_is_refused(way, body):
    jit, platform = way
    with jax.set_mesh(mesh_of(platform, AxisType.Explicit)):
        partial = P(unreduced={"x"})
        terms = jax.shard_map(lambda x: x, in_specs=P("x"), out_specs=partial, check_vma=False)
        use = jax.shard_map(body, in_specs=partial, out_specs=P("x"), check_vma=False)
        with pytest.raises((jax.errors.JaxRuntimeError, tandem.TandemError), match="one term of an unreduced value"):
            jit(lambda x: use(terms(x)))(jax.device_put(WHOLE, P("x")))


def test_a_callback_does_not_see_the_caller_s_mesh(way):
    jit, platform = way
    with jax.set_mesh(mesh_of(platform, AxisType.Explicit)):
        f = jax.shard_map(lambda x: jax.pure_callback(jnp.negative, x, x), out_specs=P("x"), check_vma=False)
        np.testing.assert_array_equal(jit(f)(jax.device_put(WHOLE, P("x"))), -WHOLE)


def test_an_array_counts_by_its_shard():
    rows = NamedSharding(mesh_of("tpu"), P(("x", "y")))
    weights = jax.ShapeDtypeStruct((131072, 65536), "float32", sharding=rows)
    memory = jax.jit(lambda w: w * 0.99, donate_argnums=0).lower(weights).compile().memory_analysis()
    assert (memory.argument_size_in_bytes, memory.alias_size_in_bytes, memory.temp_size_in_bytes) == (
        4 << 30,
        4 << 30,
        0,
    )


def test_ragged_all_to_all_moves_slices_of_any_size(way):
    jit, platform = way
    sizes = np.array([[1, 0, 2, 1], [0, 0, 0, 3], [2, 1, 1, 0], [0, 3, 0, 0]])  # By sender, then by receiver.
    starts, places = sizes.cumsum(1) - sizes, sizes.cumsum(0) - sizes
    sent, expected = np.arange(32.0).reshape(4, 4, 2), np.full((4, 5, 2), -1.0)
    for (sender, receiver), size in np.ndenumerate(sizes):
        expected[receiver, places[sender, receiver] :][:size] = sent[sender, starts[sender, receiver] :][:size]

    def exchange(*shards):
        return jax.lax.ragged_all_to_all(*[shard[0] for shard in shards], axis_name="x")[None]

    f = jax.shard_map(exchange, mesh=mesh_of(platform), in_specs=P("x"), out_specs=P("x"))
    np.testing.assert_array_equal(jit(f)(sent, np.full((4, 5, 2), -1.0), starts, sizes, places, sizes.T), expected)
