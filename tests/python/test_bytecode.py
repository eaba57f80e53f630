"""Bytecode and serialized exports. jaxlib writes them, and its own deserializer says what they hold."""

import functools
import io
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax._src import core, effects
from jax._src.interpreters import mlir
from jax._src.lib import _jax
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

import tandem

X = np.linspace(-1, 2, 32, dtype=np.float32).reshape(4, 8)
NEWEST = stablehlo.get_current_version()
MESH = jax.make_mesh((2, 2), ("x", "y"), axis_types=(AxisType.Auto,) * 2)
EXPLICIT_MESH = jax.make_mesh((2, 2), ("x", "y"), axis_types=(AxisType.Explicit,) * 2)


def control_flow(x):
    def step(state, row):
        state = lax.switch(jnp.argmax(row) % 3, [jnp.tanh, jnp.exp, jnp.negative], state + row)
        return state, lax.cond(state.sum() > 0, jnp.sort, jnp.cumsum, state)

    return lax.while_loop(lambda y: y.max() > 0.1, lambda y: y / 2, lax.scan(step, x[0], x)[1])


def indexing(x):
    at = jnp.array([3, 0])
    return x[at, 1:3], x.at[at].add(1), jnp.pad(x.T[::2], 1)[::-1], lax.dynamic_slice(x, at, (1, 2))


def windows(x):
    def pooled(image):
        image = lax.conv_general_dilated(image, jnp.ones((2, 1, 2, 2)), (1, 2), "SAME", rhs_dilation=(2, 1))
        return lax.reduce_window(image, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 1), "SAME").sum()

    return jax.grad(pooled)(x[None, None])


def algebra(x):
    lower = jnp.tril(jnp.dot(x, x.T, precision="highest")) + jnp.eye(4)
    solved = lax.linalg.triangular_solve(lower, x, left_side=True, lower=True)
    return jnp.fft.rfft(solved), lax.reduce_precision(x, 5, 2), lax.top_k(x, 2), lax.erf(x)


def constants(x):
    numbers = np.random.default_rng(0).integers(-8, 8, 150)
    dtypes = [bool, jnp.int4, jnp.uint8, jnp.int32, jnp.float8_e4m3fn, jnp.bfloat16, jnp.float32, jnp.complex64]
    arrays = [numbers[:count].astype(dtype) for dtype in dtypes for count in (1, 7, 8, 150)]
    return [lax.optimization_barrier(array) for array in [*arrays, np.array([np.nan, -np.inf, -0.0, 1e-45], "f4")]]


def tolerances(x):
    exponential = lax.exp(x, accuracy=lax.Tolerance(atol=1e-3, ulps=2))
    product = jnp.dot(x, x.T, precision="BF16_BF16_F32_X3")
    return exponential, product, lax.sin(x, accuracy=lax.AccuracyMode.HIGHEST)


def callbacks(x):
    jax.debug.print("{}", x, ordered=True)
    return jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x)


def collectives(x):
    @functools.partial(jax.shard_map, mesh=MESH, in_specs=P("x", "y"), out_specs=P("x", "y"))
    def each(x):
        x = lax.ppermute(x, "x", [(0, 1), (1, 0)]) + lax.psum(x, "y") + lax.axis_index("x")
        return lax.psum_scatter(
            lax.all_gather(lax.all_to_all(x, "y", 0, 1, tiled=True), "x", tiled=True), "x", tiled=True
        )

    return lax.with_sharding_constraint(each(x), NamedSharding(MESH, P(P.UNCONSTRAINED, ("y", "x"))))


def explicit_shardings(x):
    x = jax.reshard(x, NamedSharding(EXPLICIT_MESH, P(None, "x")))
    partial = jnp.einsum("ij,kj->ik", x, x, out_sharding=NamedSharding(EXPLICIT_MESH, P(unreduced={"x"})))
    return jax.reshard(partial, NamedSharding(EXPLICIT_MESH, P()))


PORTABLE = [control_flow, indexing, windows, algebra, constants]
RECENT = [tolerances, callbacks, collectives, explicit_shardings]


@functools.cache
def lowered(f):
    x = jax.device_put(X, NamedSharding(EXPLICIT_MESH, P("y"))) if f is explicit_shardings else X
    return jax.jit(f).lower(x).as_text(debug_info=True)


def write(text, version):
    """The bytecode that a plugin of this version receives, and jaxlib's reading of it."""
    with mlir.make_ir_context() as context:
        module = ir.Module.parse(text)
        if version == "plain":
            module.operation.write_bytecode(file := io.BytesIO())
            bytecode = file.getvalue()
        else:
            bytecode = _jax.mlir.serialize_portable_artifact(module, version, True)
            module = stablehlo.deserialize_portable_artifact(context, bytecode)
        return bytecode, module.operation.get_asm(enable_debug_info=True)


@pytest.mark.parametrize(
    ("f", "version"),
    [(f, version) for f in PORTABLE for version in ["0.19.0", "1.0.0", "1.8.0"]]
    + [(f, version) for f in PORTABLE + RECENT for version in ["1.13.7", NEWEST, "plain"]],
)
def test_reads_what_jaxlib_reads(f, version):
    bytecode, expected = write(lowered(f), version)
    ((_, text),) = tandem._native.Program.from_files([("program", bytecode)], (None, [], [])).files()
    with mlir.make_ir_context():
        assert ir.Module.parse(text.decode()).operation.get_asm(enable_debug_info=True) == expected


@pytest.mark.parametrize("f", [*PORTABLE, callbacks, collectives])
def test_splits_as_its_text_does(f, tmp_path):
    halves, arguments = [], [] if f is constants else [X]
    for name, program in zip(["bytecode", "text"], write(lowered(f), NEWEST), strict=True):
        tandem.load(program).split(*arguments).save(tmp_path / name)
        halves.append([(tmp_path / name / half).read_text() for half in ["host.mlir", "device.mlir"]])
    assert halves[0] == halves[1]


def serialized(f, *args, **options):
    return export.export(jax.jit(f), **options)(*args).serialize()


def assert_close(results, expected):
    for result, wanted in zip(results, jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5)


def test_an_export_takes_the_arguments_that_it_does_not_use():
    def f(unused, pair, key, flags):
        return pair["b"] * 2

    key, flags = jax.random.key(0), np.ones((2, 1), bool)
    program = tandem.load(serialized(f, np.int32(1), {"a": X, "b": X[0]}, key, flags))
    assert_close(program(1, X, X[0], jax.random.key_data(key), flags), X[0] * 2)
    with pytest.raises(tandem.TandemError, match="arg1 is tensor<8xf32>, but the program takes tensor<4x8xf32>"):
        program(1, X[0], X[0], jax.random.key_data(key), flags)


@pytest.mark.parametrize(
    ("platforms", "factor"), [(["cpu", "tpu", "cuda"], 3), (["cuda", "cpu"], 2), (["rocm", "cuda"], 4), (["cuda"], 4)]
)
def test_an_export_for_several_platforms_runs_as_for_the_nearest(platforms, factor):
    def f(x):
        return lax.platform_dependent(x, cpu=lambda x: x * 2, tpu=lambda x: x * 3, default=lambda x: x * 4)

    assert_close(tandem.load(serialized(f, X, platforms=platforms))(X), X * factor)


def test_another_platforms_kernels_are_no_obstacle():
    matrix = X @ X.T + np.eye(4, dtype=np.float32)
    program = tandem.load(serialized(jnp.linalg.eigvalsh, matrix, platforms=["cuda", "cpu"]), backend="cpu")
    assert_close(program(matrix), np.linalg.eigvalsh(matrix))


def test_an_export_works_out_its_symbolic_dimensions():
    def f(x, y):
        return x.reshape(-1) / x.shape[0] + y.sum()

    b, c = export.symbolic_shape("b, c")
    shapes = jax.ShapeDtypeStruct((b, 2 * c), X.dtype), jax.ShapeDtypeStruct((b,), X.dtype)
    program = tandem.load(serialized(f, *shapes, platforms=["cpu", "tpu"]))
    for x in [X, X[:3, :2]]:
        assert_close(program(x, x[:, 0]), f(x, x[:, 0]))
    with pytest.raises(tandem.TandemError, match="remainder"):
        program(X[:, :3], X[:, 0])


class Ordered(effects.Effect):
    """An effect that can be serialized, which those of JAX's callbacks cannot."""

    def __eq__(self, other):
        return isinstance(other, Ordered)

    def __hash__(self):
        return 0


def test_an_export_takes_no_tokens():
    for registry in [effects.ordered_effects, effects.lowerable_effects]:
        registry.add_type(Ordered)
    primitive = core.Primitive("ordered")
    primitive.def_effectful_abstract_eval(lambda x: (x, {Ordered()}))
    mlir.register_lowering(primitive, lambda context, x: context.set_tokens_out(context.tokens_in) or [x])
    artifact = serialized(lambda unused, x: primitive.bind(x) + 1, X[0], X, platforms=["cpu", "tpu"])
    assert_close(tandem.load(artifact)(X[0], X), X + 1)


def test_a_file_the_command_line_and_a_server_take_it(tmp_path, server):
    path = tmp_path / "program"
    for artifact in [serialized(indexing, X, platforms=["tpu"]), write(lowered(indexing), NEWEST)[0]]:
        path.write_bytes(artifact)
        assert_close(tandem.load(path, server=server)(X), indexing(jnp.array(X)))
        np.savez(tmp_path / "inputs.npz", X)
        command = ["run", "-", "--inputs", tmp_path / "inputs.npz", "--output", tmp_path / "results.npz"]
        subprocess.run([sys.executable, "-m", "tandem", *command], input=artifact, check=True)
        assert_close(np.load(tmp_path / "results.npz").values(), indexing(jnp.array(X)))


def test_half_of_an_export_is_refused():
    artifact = serialized(jnp.sin, X)
    with pytest.raises(tandem.TandemError, match=r"as a serialized jax\.export: at byte \d+") as error:
        tandem.load(artifact[: len(artifact) // 2])
    assert error.value.kind == "Invalid"
