"""Pallas kernels that were written for a TPU."""

import numpy as np
import pytest

import tandem

jax = pytest.importorskip("jax")
pl = pytest.importorskip("jax.experimental.pallas")
pltpu = pytest.importorskip("jax.experimental.pallas.tpu")
jnp, P = jax.numpy, jax.P
X = np.arange(16 * 16, dtype=np.float32).reshape(16, 16) % 7


def double(x, out):
    out[...] = 2 * x[...]


@pytest.mark.parametrize("backend", ["tpu", "cpu"])
def test_a_grid_with_blocks_and_scratch(backend):
    def matmul(a, b, out, total):
        @pl.when(pl.program_id(2) == 0)
        def _():
            total[...] = jnp.zeros_like(total)

        total[...] += a[...] @ b[...]
        out[...] = total[...]

    call = pl.pallas_call(
        matmul,
        X,
        grid=(2, 2, 2),
        in_specs=[pl.BlockSpec((8, 8), lambda i, j, k: (i, k)), pl.BlockSpec((8, 8), lambda i, j, k: (k, j))],
        out_specs=pl.BlockSpec((8, 8), lambda i, j, k: (i, j)),
        scratch_shapes=[pltpu.VMEM((8, 8), jnp.float32)],
        compiler_params=pltpu.CompilerParams(dimension_semantics=("parallel", "parallel", "arbitrary")),
        cost_estimate=pl.CostEstimate(flops=10**12, transcendentals=0, bytes_accessed=3072),
    )
    f = tandem.jit(lambda x: call(x, x), backend=backend, strict=True)
    assert np.array_equal(f(X), X @ X) and f.traffic.messages == 0
    (line,) = [line for line in f.split(X).files["device.mlir"].splitlines() if "pallas.kernel" in line]
    assert '"matmul"' in line and "flops = 1000000000000" in line


def test_scalar_prefetch_and_aliasing():
    rows = pl.BlockSpec((4, 16), lambda i, chosen: (chosen[i], 0))
    spec = pltpu.PrefetchScalarGridSpec(num_scalar_prefetch=1, grid=(2,), in_specs=[rows], out_specs=rows)
    call = pl.pallas_call(lambda _, x, out: double(x, out), X, grid_spec=spec, input_output_aliases={1: 0})
    assert np.array_equal(tandem.jit(call)(jnp.array([3, 1]), X), X * np.repeat([1, 2, 1, 2], 4)[:, None])


def test_copies_semaphores_and_rolls():
    def kernel(x, out, near, done):
        pltpu.async_copy(x.at[pl.ds(8, 8)], near, done).wait()
        out[...] = pltpu.roll(near[...], 3, 1)

    scratch = [pltpu.VMEM((8, 16), jnp.float32), pltpu.SemaphoreType.DMA]
    call = pl.pallas_call(kernel, X[:8], in_specs=[pl.BlockSpec(memory_space=pl.ANY)], scratch_shapes=scratch)
    assert np.array_equal(tandem.jit(call)(X), np.roll(X[8:], 3, 1))


def test_a_kernel_on_a_mesh_of_cores():
    mesh = pltpu.create_tensorcore_mesh("core", num_cores=1)
    assert np.array_equal(tandem.jit(lambda x: pl.kernel(pltpu.sync_copy, x, mesh=mesh)(x))(X), X)


def test_in_a_loop_under_vmap_and_in_shards():
    call = lambda x: pl.pallas_call(double, jax.ShapeDtypeStruct(x.shape, x.dtype))(x)  # noqa: E731
    assert np.array_equal(tandem.jit(lambda x: jax.lax.fori_loop(0, 3, lambda _, x: jax.vmap(call)(x), x))(X), 8 * X)
    mesh = jax.sharding.Mesh(jax.devices(), "rows")
    sharded = jax.shard_map(call, mesh=mesh, in_specs=P("rows"), out_specs=P("rows"), check_vma=False)
    assert np.array_equal(tandem.jit(sharded)(X), 2 * X)


def test_a_kernel_prints(capsys):
    def kernel(x, out):
        pl.debug_print("corner {}", x[0, 1])
        double(x, out)

    tandem.jit(pl.pallas_call(kernel, X))(X)
    assert capsys.readouterr().out == "corner 1.0\n"


def test_what_the_interpreter_lacks_is_refused():
    def draw(out):
        pltpu.prng_seed(1)
        out[...] = pltpu.prng_random_bits(out.shape)

    with pytest.raises(NotImplementedError, match="the kernel `draw` through Pallas's interpreter"):
        tandem.jit(pl.pallas_call(draw, X.astype(np.int32)))()
