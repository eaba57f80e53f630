"""Cases for arithmetic, reductions, linear algebra, random numbers and strings."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np
import tensorflow as tf
from op_case import Case, Var, complex_normal, distinct, f32, i32, i64, normal, positive, small, text

BF16 = tf.bfloat16.as_numpy_dtype
EDGES = f32([-2.5, -0.5, 0, 0.5, 1.5, np.inf, -np.inf, np.nan])


def cases() -> Iterator[Case]:
    """All of them."""
    for family in (
        unary,
        binary,
        conversions,
        reductions,
        products,
        decompositions,
        diagonals,
        random_numbers,
        strings,
    ):
        yield from family()


def unary() -> Iterator[Case]:
    """Functions of one element."""
    for op in "Acos Asin Atanh Digamma Erfinv Lgamma Log Log1p Ndtri Rsqrt Sqrt".split():
        yield Case(op, positive(4))
    for op in "Asinh Atan Cos Cosh Erf Erfc Exp Expm1 Inv Reciprocal Sigmoid Sin Sinh Square Tan Tanh".split():
        yield Case(op, normal(4))
    for op in "Abs Ceil Floor IsFinite IsInf IsNan Neg OnesLike Rint Round Sign ZerosLike".split():
        yield Case(op, EDGES)
    for op in "Abs Invert Neg PopulationCount Round Sign Square".split():
        yield Case(op, i32([-7, 0, 12]))
    for op in "Angle ComplexAbs Conj Exp Imag Real Reciprocal Square".split():
        yield Case(op, complex_normal(3))
    for op in "DeepCopy GuaranteeConst Identity PreventGradient Snapshot StopGradient XlaSharding".split():
        yield Case(op, small(2))
    for value in (i32(0), f32(2), i32([0]), i32([]), text(""), text("a")):
        yield Case("ToBool", value)
    yield Case("IdentityN", [small(2), i32(3)])
    yield Case("XlaOptimizationBarrier", [small(2), i32(3)])
    yield Case("NoOp")
    yield Case("PlaceholderWithDefault", small(2), shape=[2])
    yield Case("Acosh", positive(3) + 1)
    yield Case("LogicalNot", np.array([True, False]))
    yield Case("Tanh", normal(3, dtype=np.float64))
    yield Case("Sigmoid", normal(3, dtype=np.float16))
    yield Case("CheckNumerics", small(2), message="fine")
    yield Case("CheckNumerics", EDGES, message="not fine").refused("f32")


def binary() -> Iterator[Case]:
    """Functions of several elements, with broadcasting."""
    ints = i32([[7], [-7], [6], [0]]), i32([3, -3])
    for op in "Add AddV2 Div FloorDiv FloorMod Maximum Minimum Mod Mul Sub TruncateDiv TruncateMod".split():
        yield Case(op, normal(2, 1), normal(3))
        yield Case(op, *ints)
    for op in "Atan2 Complex NextAfter RealDiv SquaredDifference".split():
        yield Case(op, normal(2, 1), normal(2))
    for op in "Equal Greater GreaterEqual Less LessEqual NotEqual".split():
        yield Case(op, f32([[1], [2], [np.nan]]), f32([1, 2]))
    for op in "DivNoNan MulNoNan Xdivy Xlog1py Xlogy".split():
        yield Case(op, f32([[0], [2], [np.inf]]), f32([0, 0.5]))
    for op in "InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad".split():
        yield Case(op, positive(3), normal(3))
        yield Case(op, complex_normal(1), complex_normal(1))
    for op in "BitwiseAnd BitwiseOr BitwiseXor".split():
        yield Case(op, *ints)
    for op, dtype in product(("LeftShift", "RightShift"), (np.int32, np.uint8)):
        yield Case(op, i32([[-9], [77]]).astype(dtype), np.array([0, 2, 40], dtype))
    for op in ("LogicalAnd", "LogicalOr"):
        yield Case(op, np.array([[True], [False]]), np.array([True, False]))
    for op in ("Equal", "NotEqual"):
        yield Case(op, text(["a", "b"]), text("a"))
        yield Case(op, small(2), small(3), incompatible_shape_error=False)
    yield Case("SquaredDifference", complex_normal(2), complex_normal(2))
    yield Case("FloorMod", np.array([200, 7], np.uint8), np.array(9, np.uint8))
    yield Case("FloorDiv", i32([1]), i32([0])).refused("i32")
    yield Case("Add", text(["a", "b"]), text("c"))
    yield Case("AddV2", normal(3, dtype=BF16), normal(dtype=BF16))
    yield Case("AddV2", small(0, 2), small(2))
    yield Case("AddV2", small(2), small(3)).refused("f32")
    yield Case("Pow", positive(2, 1), normal(2))
    yield Case("Pow", i32([2, -3]), i32([[0], [3]]))
    yield Case("Pow", i32([2]), i32([-1])).refused("i32")
    yield Case("Polygamma", f32([1, 2]), positive(2))
    yield Case("Zeta", f32([2, 3]), positive(2))
    yield Case("ApproximateEqual", f32([1, 1]), f32([1.05, 2]), tolerance=0.1)
    yield Case("AddN", [small(2), small(2), small(2)])
    yield Case("ClipByValue", normal(5), f32(-0.5), f32(0.5))
    yield Case("Select", np.array([True, False]), small(2, 2), small(2, 2))
    yield Case("Select", np.array(False), small(2), small(2))
    yield Case("SelectV2", np.array([True, False]), small(2, 1), small())
    yield Case("SelectV2", np.array([True, False]), text(["a", "b"]), text("c"))


def conversions() -> Iterator[Case]:
    """Changes of element type."""
    for to in (tf.int32, tf.bool, tf.bfloat16, tf.float16, tf.float64, tf.complex64):
        yield Case("Cast", f32([-2.7, 0, 1.999]), DstT=to)
    yield Case("Cast", f32([-2.7, 1.999]), DstT=tf.bfloat16, Truncate=True)
    yield Case("Cast", i64([-1, 300, 2**40]), DstT=tf.uint8)
    yield Case("Cast", np.array([True, False]), DstT=tf.float32)
    yield Case("Bitcast", f32([1, -2]), type=tf.int32)
    yield Case("Bitcast", i32([258]), type=tf.uint8)
    yield Case("Bitcast", i32([[1, 2]]), type=tf.int64)
    yield Case("Bucketize", f32([[-5, 0], [10, 11]]), boundaries=[0.0, 10.0, 10.5])


def reductions() -> Iterator[Case]:
    """Reductions, running totals and ranking."""
    for op in "EuclideanNorm Max Mean Min Prod Sum".split():
        yield Case(op, normal(2, 3, 2), i32([-1, 0]), keep_dims=True)
        yield Case(op, i32([[1, -8, 3], [4, 5, 7]]), i64(1))
        yield Case(op, normal(0, 2), i32([0]))
    for op in ("All", "Any"):
        yield Case(op, np.array([[True, False], [True, True], [False, False]]), i32(1))
    for op in ("ArgMax", "ArgMin"):
        yield Case(op, f32([[1, 5, 5], [0, 0, 7]]), i32(-1))
        yield Case(op, i32([[1, 5], [3, 0]]), i64(0), output_type=tf.int32)
    for op, exclusive, reverse in product(("Cumprod", "Cumsum"), (False, True), (False, True)):
        yield Case(op, small(2, 5), i32(1), exclusive=exclusive, reverse=reverse)
    for op in ("LowerBound", "UpperBound"):
        yield Case(op, f32([[0, 3, 3, 9, 10], [1, 2, 3, 4, 5]]), f32([[-1, 3, 11], [5, 2.5, 1]]))
    yield Case("CumulativeLogsumexp", normal(5), i32(0))
    yield Case("Sum", small(2, 2), i32([]))
    yield Case("Mean", normal(6, dtype=np.float16), i32(0))
    yield Case("Sum", small(2, 2), i32(2)).refused("f32")
    yield Case("L2Loss", small(2, 2))
    yield Case("TopKV2", f32([[1, 4, 4, 2], [9, 0, 3, 8]]), i32(3))
    yield Case("TopKV2", i32([1, 7, 3]), i32(1), index_type=tf.int64)
    yield Case("InTopKV2", f32([[1, 3, 3], [5, 1, 2], [1, np.nan, 0], [1, 2, 3]]), i32([2, 1, 0, 7]), i32(2))


def products() -> Iterator[Case]:
    """Products, triangular systems and Fourier transforms."""
    for a, b in product((False, True), repeat=2):
        yield Case("MatMul", small(3, 2) if a else small(2, 3), small(3, 3), transpose_a=a, transpose_b=b)
        yield Case("BatchMatMulV2", small(2, 1, 2, 2), small(2, 2, 2), adj_x=a, adj_y=b)
    yield Case("MatMul", small(2, 3), small(2, 3)).refused("f32")
    yield Case("MatMul", small(2, 0), small(0, 2))
    yield Case("BatchMatMul", complex_normal(1, 2, 2), complex_normal(1, 2, 2), adj_x=True)
    yield Case("BatchMatMulV2", small(2, 3, 2), small(2, 3), adj_x=True, adj_y=True)
    yield Case("BatchMatMulV3", np.array([[[100, 90]]], np.int8), np.array([[3], [4]], np.int8), Tout=tf.int32)
    equations: dict[str, list[tuple[int, ...]]] = {
        "ij,jk->ki": [(2, 3), (3, 2)],
        "bhd,bthd->bth": [(2, 2, 2), (2, 3, 2, 2)],
        "...ij,...j->...i": [(2, 1, 2, 3), (2, 3)],
        "i,j->ij": [(2,), (3,)],
        "ijk,j->j": [(2, 3, 2), (3,)],
        "iij->ji": [(2, 2, 3)],
        "ii->": [(3, 3)],
        "ij->iji": [(2, 2)],
        "a...->...": [(2, 3)],
    }
    for equation, shapes in equations.items():
        yield Case("Einsum", [small(*shape) for shape in shapes], equation=equation)
    yield Case("Cross", small(2, 3), small(2, 3))
    yield Case("Cholesky", f32([[[4, 2], [2, 5]]]))
    for lower, adjoint in product((False, True), repeat=2):
        yield Case("MatrixTriangularSolve", f32([[2, 1], [3, 4]]), small(2, 2, 1), lower=lower, adjoint=adjoint)
    for op in "FFT FFT2D FFT3D IFFT IFFT2D IFFT3D".split():
        yield Case(op, complex_normal(2, 1, 3))
    yield Case("RFFT", normal(2, 5), i32([4]))
    yield Case("RFFT3D", normal(2, 1, 2), i32([2, 1, 2]))
    yield Case("IRFFT3D", np.fft.rfftn(small(2, 1, 2)).astype(np.complex64), i32([2, 1, 2]))
    yield Case("RFFT2D", normal(2, 4), i32([2, 4]))
    yield Case("IRFFT", np.fft.rfft(small(4)).astype(np.complex64), i32([4]))
    yield Case("IRFFT2D", np.fft.rfft2(small(2, 4)).astype(np.complex64), i32([2, 4]))


def decompositions() -> Iterator[Case]:
    """Bases are only fixed up to signs, so those of Svd and SelfAdjointEigV2 are left to `programs`."""
    square = f32([[[0, 2, 1], [3, 1, 0], [1, 0, 4]], [[2, 0, 0], [0, 3, 1], [0, 1, 2]]])
    for adjoint in (False, True):
        yield Case("MatrixInverse", square, adjoint=adjoint)
        yield Case("MatrixSolve", square, small(2, 3, 1), adjoint=adjoint)
    yield Case("MatrixInverse", f32([[1, 2], [2, 4]])).refused("f32")
    yield Case("MatrixDeterminant", square)
    yield Case("MatrixDeterminant", complex_normal(2, 2))
    yield Case("LogMatrixDeterminant", square)
    for shape, full in product(((3, 2), (2, 3)), (False, True)):
        yield Case("Qr", normal(*shape), full_matrices=full)
    yield Case("SelfAdjointEigV2", square, compute_v=False).leaving([1])
    yield Case("Svd", normal(1, 2, 3), compute_uv=False).leaving([1, 2])


def diagonals() -> Iterator[Case]:
    """Diagonals, in each alignment."""
    yield Case("Diag", small(2, 1))
    yield Case("DiagPart", distinct(3, 3))
    yield Case("MatrixBandPart", distinct(3, 4), i64(1), i64(0))
    yield Case("MatrixBandPart", distinct(1, 3, 3), i32(-1), i32(1))
    yield Case("MatrixDiagV3", distinct(2, 2), i32(1), i32(-1), i32(-1), f32(9))
    yield Case("MatrixDiagV3", distinct(2), i32(-1), i32(-1), i32(4), f32(0))
    yield Case("MatrixDiagPartV3", distinct(2, 2, 3), i32(0), f32(0))
    for align in ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"):
        yield Case("MatrixDiagV3", distinct(3, 3), i32([-1, 1]), i32(-1), i32(-1), f32(-1), align=align)
        yield Case("MatrixDiagPartV3", distinct(3, 4), i32([-1, 2]), f32(-1), align=align)
        yield Case("MatrixSetDiagV3", small(3, 4), distinct(4, 3), i32([-1, 2]), align=align)


def random_numbers() -> Iterator[Case]:
    """Every distribution, in every type that draws differently."""
    shape, seed = i32([2, 3]), i32([7, -1])
    state = np.array([11], np.uint64), np.array([2**64 - 1, 5], np.uint64), i32(1)
    for op in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"):
        yield Case(op + "V2", shape, *state)
        for dtype in (tf.float32, tf.float64, tf.float16, tf.bfloat16):
            yield Case(op, shape, seed, dtype=dtype)
    yield Case("StatelessTruncatedNormal", i32([60]), i64([1, 2]))
    for bound in (i32, i64):
        yield Case("StatelessRandomUniformInt", shape, seed, bound(-5), bound(1000))
        yield Case("StatelessRandomUniformIntV2", shape, *state, bound(3), bound(9))
    yield Case("StatelessRandomUniformInt", shape, seed, i32(1), i32(1)).refused("i32")
    yield Case("StatelessRandomUniformFullInt", shape, seed, dtype=tf.uint32)
    yield Case("StatelessRandomUniformFullIntV2", shape, *state, dtype=tf.int64)
    yield Case("StatelessRandomGetKeyCounter", i64([2**40, -3]))
    yield Case("StatelessRandomGetKeyCounterAlg", seed)
    yield Case("StatelessRandomGetAlg")
    yield Case("StatelessMultinomial", f32([[0, 1, -np.inf, 2], [1, 1, 1, 1]]), i32(5), seed)
    yield Case("RngReadAndSkip", Var(i64([-10, 3, 8])), i32(1), np.array(6, np.uint64))
    for index, op in enumerate(("RandomUniform", "RandomStandardNormal", "TruncatedNormal")):
        yield Case(op, shape, dtype=tf.float32, seed=index + 1, seed2=9)
    yield Case("RandomUniformInt", shape, i32(0), i32(50), seed=4, seed2=5)


def strings() -> Iterator[Case]:
    """Formatting and reading."""
    numbers = f32([0, -1.5, 1 / 3, 1e-5, 123456789, np.inf, np.nan])
    yield Case("AsString", numbers)
    yield Case("AsString", numbers, precision=2, scientific=True)
    yield Case("AsString", numbers, shortest=True)
    yield Case("AsString", numbers[:3], width=7, precision=1, fill="0")
    for fill in ("", "0", "+", "-", " "):
        yield Case("AsString", i64([-12, 7, 123456]), width=5, fill=fill)
    yield Case("AsString", np.array([True, False]))
    yield Case("AsString", np.array([1 - 2j], np.complex64), precision=1)
    shown = [
        numbers,
        np.array([0.1, 1e22]),
        np.array([True]),
        text(['a"\n', "é"]),
        text("s"),
        i32([]),
        normal(2, dtype=BF16),
    ]
    for value in shown:
        yield Case("StringFormat", [value], template="<{}>", placeholder="{}", summarize=-1)
    yield Case("StringFormat", [i32(distinct(3, 2, 5)), i32(4)], template="%s and %s", summarize=1)
    yield Case("StringFormat", [np.arange(7, dtype=np.int32)])
    words = text([[" Héllo ", "b"], ["", "c d"]])
    yield Case("StringJoin", [words, text("x"), words], separator="-")
    yield Case("ReduceJoin", words, i32(0), separator="+")
    yield Case("ReduceJoin", words, i32([0, 1]), separator="+", keep_dims=True)
    yield Case("StringStrip", words)
    for unit in ("BYTE", "UTF8_CHAR"):
        yield Case("StringLength", words, unit=unit)
        yield Case("Substr", text(["héllo", "world"]), i32([-3, 1]), i32([9, 2]), unit=unit)
    yield Case("Substr", text("ab"), i32(5), i32(1)).refused("!tf_type.string")
    for op, encoding in product(("StringLower", "StringUpper"), ("", "utf-8")):
        yield Case(op, text(["Éé aB"]), encoding=encoding)
    yield Case("StringToNumber", text(["1.5", " -2e3 "]))
    yield Case("StringToNumber", text(["-12"]), out_type=tf.int64)
    yield Case("StringToNumber", text(["x"]), out_type=tf.int32).refused("i32")
    yield Case("StringSplitV2", text([" a  b c ", "", "d"]), text(""))
    yield Case("StringSplitV2", text(["a<>b<><>c", ""]), text("<>"), maxsplit=2)
