"""Records what JAX's LAPACK kernels answer, for `recorded.rs` to compare with.

Run `JAX_PLATFORMS=cpu python record_jax.py`; it rewrites `jax_answers.txt`. Each call gets a batch of two: an ordinary
matrix, and one that is singular, indefinite or NaN, whichever makes that routine fail.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import jax
import numpy as np
from jaxlib import lapack
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
BATCH = 2
TYPE_NAMES = {
    "float32": "f32",
    "float64": "f64",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
    "int32": "i32",
}


@dataclass
class Result:
    """`rule` is how to compare it: see `recorded.rs`."""

    rule: str
    dtype: Any
    shape: tuple[int, ...] = ()


@dataclass
class Call:
    routine: str
    operands: Sequence[Array]
    results: Sequence[Result]
    settings: dict[str, Any] = field(default_factory=dict)


def codes(**letters: str) -> dict[str, Any]:
    return {name: np.uint8(ord(letter)) for name, letter in letters.items()}


def calls(dtype: np.dtype[Any]) -> Iterator[Call]:
    random = np.random.default_rng(0)
    is_complex = dtype.kind == "c"
    real = np.finfo(dtype).dtype
    wide = np.result_type(dtype, np.complex64)

    def draw(*shape: int) -> Array:
        parts = random.integers(-20, 21, (2, BATCH, *shape))
        return np.asarray(parts[0] + 1j * parts[1] if is_complex else parts[0], dtype)

    def spoilt(a: Array, value: float, where: Any = ...) -> Array:
        a[1][where] = value
        return a

    def same(*shape: int, element: Any = dtype) -> Result:
        return Result("same", element, shape)

    def eigenvalues(size: int) -> list[Result]:
        return [Result("unordered", dtype, (size,))] * (1 if is_complex else 2)

    info = Result("failure", np.int32)
    first_column = np.s_[:, 0]
    for rows, columns in [(3, 2), (2, 3)]:
        matrix, wide_or_tall = same(rows, columns), spoilt(draw(rows, columns), 0, first_column)
        yield Call("getrf", [wide_or_tall], [matrix, same(2, element=np.int32), same(element=np.int32)])
        yield Call("geqrf", [wide_or_tall], [matrix, same(2)])
        free = np.zeros((BATCH, columns), np.int32)
        yield Call("geqp3", [wide_or_tall, free], [matrix, same(columns, element=np.int32), same(2)])
    for routine, mode, rows, columns in [("gesdd", "A", 3, 2), ("gesdd", "S", 2, 3), ("gesvd", "S", 3, 2)]:
        u = Result("columns", dtype, (rows, rows if mode == "A" else 2))
        vt = Result("rows", dtype, (columns if mode == "A" else 2, columns))
        results = [Result("unused", dtype, (rows, columns)), same(2, element=real), u, vt, info]
        yield Call(routine, [spoilt(draw(rows, columns), np.nan)], results, codes(mode=mode))

    reflectors, taus = draw(3, 2) / 16, draw(2) / 16
    prefix = "un" if is_complex else "or"
    yield Call(prefix + "gqr", [reflectors, taus], [same(3, 2)])
    for left, transpose in [(True, True), (False, True), (False, False)]:
        c = draw(3, 1) if left else draw(1, 3)
        yield Call(prefix + "mqr", [reflectors, taus, c], [same(*c.shape[1:])], {"left": left, "transpose": transpose})

    prefix = "he" if is_complex else "sy"
    for uplo in "LU":
        definite = spoilt(draw(3, 3) + 90 * np.eye(3, dtype=dtype), -1, (1, 1))
        yield Call("potrf", [definite], [same(3, 3), info], codes(uplo=uplo))
        results = [Result("columns", dtype, (3, 3)), same(3, element=real), info]
        yield Call(prefix + "evd", [spoilt(draw(3, 3), np.nan)], results, codes(mode="V", uplo=uplo))
        results = [same(3, 3), same(3, element=real), same(2, element=real), same(2), info]
        yield Call(prefix + "trd", [draw(3, 3)], results, codes(uplo=uplo))
    for side, uplo, trans_x, diag in map(list, ["LLNN", "LUTU", "RLCN", "RUNN"]):
        b = draw(3, 1) if side == "L" else draw(1, 3)
        settings = codes(side=side, uplo=uplo, trans_x=trans_x, diag=diag)
        yield Call(
            "trsm", [spoilt(draw(3, 3) + 25 * np.eye(3, dtype=dtype), np.nan), b], [same(*b.shape[1:])], settings
        )

    yield Call("gehrd", [draw(3, 3)], [same(3, 3), same(2), info], {"low": np.int32(1), "high": np.int32(3)})
    diagonals = [spoilt(draw(4), 0, 1) for _ in range(3)]
    yield Call("gtsv", [*diagonals, draw(4, 1)], [*[Result("unused", dtype, (4,))] * 3, same(4, 1), info])
    vectors = Result("eigenvectors", wide, (3, 3))
    settings = codes(compute_left="V", compute_right="V")
    yield Call("geev", [spoilt(draw(3, 3), np.nan)], [*eigenvalues(3), vectors, vectors, info], settings)
    results = [*[Result("unused", dtype, (3, 3))] * 2, *eigenvalues(3), Result("unused", np.int32), info]
    yield Call("gees", [spoilt(draw(3, 3), np.nan)], results, codes(mode="V", sort="N"))


def layout(rank: int) -> list[int]:
    """Column-major matrices, from the major dimension to the minor."""
    return [0, 2, 1] if rank == 3 else list(range(rank))


def line(word: str, array: Array) -> str:
    digits = 6 if array.dtype in (np.float32, np.complex64) else 13
    parts = array.ravel().view(array.real.dtype) if word != "unused" else np.empty(0)
    shape = "x".join(map(str, array.shape))
    return " ".join([word, TYPE_NAMES[array.dtype.name], shape, *(f"{part:.{digits}g}" for part in parts)])


def record(call: Call, dtype: np.dtype[Any]) -> str:
    target = lapack.prepare_lapack_call(call.routine + "_ffi", dtype)
    types = [jax.ShapeDtypeStruct((BATCH, *result.shape), result.dtype) for result in call.results]
    kernel = jax.ffi.ffi_call(
        target,
        types,
        input_layouts=[layout(operand.ndim) for operand in call.operands],
        output_layouts=[layout(result.ndim) for result in types],
    )
    answers = kernel(*call.operands, **call.settings)
    lines = [" ".join([target, *(f"{name}={int(value)}" for name, value in call.settings.items())])]
    lines += [line("operand", operand) for operand in call.operands]
    lines += [line(result.rule, np.asarray(answer)) for result, answer in zip(call.results, answers, strict=True)]
    return "\n".join(lines)


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    dtypes = [np.dtype(name) for name in ("float32", "float64", "complex64", "complex128")]
    records = [record(call, dtype) for dtype in dtypes for call in calls(dtype)]
    heading = f"Written by record_jax.py with JAX {jax.__version__}."
    Path(__file__).with_name("jax_answers.txt").write_text("\n\n".join([heading, *records]) + "\n")


if __name__ == "__main__":
    main()
