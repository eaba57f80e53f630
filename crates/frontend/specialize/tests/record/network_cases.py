"""Cases for convolution, pooling, activations, normalisation and optimizers."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import tensorflow as tf
from op_case import Case, Var, distinct, f32, i32, i64, normal, positive, small


def cases() -> Iterator[Case]:
    """All of them."""
    for family in (convolutions, pooling, resizing, activations, normalization, optimizers):
        yield from family()


def convolutions() -> Iterator[Case]:
    """Each convolution with both of its gradients."""
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 0, 1, 0, 0]}
    settings: list[tuple[str, tuple[int, ...], tuple[int, ...], dict[str, Any]]] = [
        ("Conv2D", (2, 4, 3, 2), (3, 2, 2, 2), {"strides": [1, 2, 1, 1], "padding": "SAME"}),
        ("Conv2D", (1, 6, 5, 1), (2, 2, 1, 2), {"strides": [1, 3, 2, 1], "padding": "VALID"}),
        ("Conv2D", (1, 3, 3, 1), (2, 2, 1, 1), {"strides": [1, 1, 1, 1], **explicit}),
        ("DepthwiseConv2dNative", (2, 4, 3, 2), (2, 2, 2, 2), {"strides": [1, 2, 2, 1], "padding": "SAME"}),
        ("Conv3D", (1, 3, 2, 3, 2), (2, 1, 2, 2, 1), {"strides": [1, 1, 1, 2, 1], "padding": "SAME"}),
    ]
    for op, input_shape, filter_shape, attributes in settings:
        x, kernel, version = small(*input_shape), small(*filter_shape), "V2" if op == "Conv3D" else ""
        dy = small(*getattr(tf.raw_ops, op)(input=x, filter=kernel, **attributes).shape)
        yield Case(op, x, kernel, **attributes)
        yield Case(f"{op}BackpropInput{version}", i32(input_shape), kernel, dy, **attributes)
        yield Case(f"{op}BackpropFilter{version}", x, i32(filter_shape), dy, **attributes)
    ones = [1, 1, 1, 1]
    yield Case("Conv2D", small(1, 5, 3, 1), small(2, 2, 1, 1), strides=ones, padding="SAME", dilations=[1, 3, 1, 1])
    yield Case("Conv2D", small(1, 2, 2, 4), small(1, 2, 2, 4), strides=ones, padding="VALID")
    yield Case("Conv2D", small(1, 2, 2, 3), small(1, 1, 2, 2), strides=ones, padding="VALID").refused("f32")


def pooling() -> Iterator[Case]:
    """Overlapping windows, with and without padding."""
    for rank, padding in product((2, 3), ("SAME", "VALID")):
        x, suffix = (distinct(1, 4, 3, 2), "") if rank == 2 else (distinct(1, 4, 3, 2, 1), "3D")
        size, strides = [1, 3, 2, 1, 1][: rank + 2], [1, 2, 1, 1, 1][: rank + 2]
        window: dict[str, Any] = {"ksize": size, "strides": strides, "padding": padding}
        y = getattr(tf.raw_ops, "MaxPool" + suffix)(input=x, **window).numpy()
        dy = small(*y.shape)
        yield Case("MaxPool" + suffix, x, **window)
        yield Case("AvgPool" + suffix, x, **window)
        yield Case(f"MaxPool{suffix}Grad", x, y, dy, **window)
        yield Case(f"AvgPool{suffix}Grad", i32(x.shape), dy, **window)
        if rank == 2:
            yield Case("MaxPoolV2", x, i32(size), i32(strides), padding=padding)
            yield Case("MaxPoolGradV2", x, y, dy, i32(size), i32(strides), padding=padding)
    ties, pairs = np.ones((1, 2, 2, 1), np.float32), [1, 2, 2, 1]
    yield Case("MaxPoolGrad", ties, ties[:, :1, :1], ties[:, :1, :1], ksize=pairs, strides=pairs, padding="VALID")
    margins = [0, 0, 1, 0, 0, 1, 0, 0]
    yield Case(
        "MaxPool", -distinct(1, 3, 3, 1), ksize=pairs, strides=pairs, padding="EXPLICIT", explicit_paddings=margins
    )


def resizing() -> Iterator[Case]:
    """Larger in one direction and smaller in the other."""
    x, dy = distinct(1, 2, 4, 1), small(1, 5, 3, 1)
    for mode in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        yield Case("ResizeBilinear", x, i32([5, 3]), **mode)
        yield Case("ResizeBilinearGrad", dy, x, **mode)
        yield Case("ResizeNearestNeighbor", x, i32([5, 3]), **mode)
        yield Case("ResizeNearestNeighborGrad", dy, i32([2, 4]), **mode)
    x, transforms = (
        distinct(2, 3, 2, 1),
        f32([[0.75, -1.5, -2.125, 2, 0.5, -1.25, 0, 0], [3, 0, 0.25, 0, 2.25, 0, 0.125, 0]]),
    )
    for fill, interpolation in product(("CONSTANT", "REFLECT", "WRAP", "NEAREST"), ("NEAREST", "BILINEAR")):
        yield Case(
            "ImageProjectiveTransformV3",
            x,
            transforms,
            i32([3, 3]),
            f32(-1),
            fill_mode=fill,
            interpolation=interpolation,
        )
    for padding in ("SAME", "VALID"):
        steps = {"ksizes": [1, 2, 2, 1], "strides": [1, 1, 2, 1], "rates": [1, 2, 1, 1]}
        yield Case("ExtractImagePatches", distinct(1, 3, 3, 2), padding=padding, **steps)


def activations() -> Iterator[Case]:
    """At their corners and far out."""
    x = f32([-40, -0.7, 0, 0.4, 6, 90])
    for op in "Elu LeakyRelu Relu Relu6 Selu Softplus Softsign".split():
        yield Case(op, x)
        yield Case(op + "Grad", normal(6), x)
    yield Case("LeakyRelu", x, alpha=1.5)
    yield Case("Relu", i32([-1, 2]))
    for data_format in ("NHWC", "NCHW"):
        yield Case("BiasAdd", small(1, 2, 2, 2), small(2), data_format=data_format)
        yield Case("BiasAddGrad", small(1, 2, 2, 2), data_format=data_format)
    yield Case("BiasAddV1", small(2, 2), small(2))
    yield Case("BiasAdd", small(2, 2), small(1)).refused("f32")
    for op in ("LogSoftmax", "Softmax"):
        yield Case(op, f32([[[1, 2, 3]], [[1000, 0, -np.inf]]]))
    yield Case("Softmax", normal(1, 3, dtype=np.float16))
    yield Case("SoftmaxCrossEntropyWithLogits", normal(2, 3), positive(2, 3))
    yield Case("SoftmaxCrossEntropyWithLogits", normal(2, 3), positive(1, 3))
    yield Case("SparseSoftmaxCrossEntropyWithLogits", normal(2, 3), i64([2, 0]))
    yield Case("SparseSoftmaxCrossEntropyWithLogits", normal(1, 3), i32([3])).refused("f32", "f32")


def normalization() -> Iterator[Case]:
    """In training and not, in both data formats."""
    x, dy, scale, offset, mean, variance = normal(2, 2, 1, 2), normal(2, 2, 1, 2), *map(positive, [2] * 4)
    for training, data_format in product((True, False), ("NHWC", "NCHW")):
        mode: dict[str, Any] = {"is_training": training, "data_format": data_format, "epsilon": 0.01}
        forward = Case("FusedBatchNormV3", x, scale, offset, mean, variance, exponential_avg_factor=0.25, **mode)
        yield forward.leaving([5] if training else [3, 4, 5])
        saved = tf.raw_ops.FusedBatchNormV3(x=x, scale=scale, offset=offset, mean=mean, variance=variance, **mode)
        statistics = [saved[3].numpy(), saved[4].numpy()] if training else [mean, variance]
        if training or data_format == "NHWC":
            yield Case("FusedBatchNormGradV3", dy, x, scale, *statistics, f32(0), **mode)
    for version in ("", "V2"):
        yield Case("FusedBatchNorm" + version, x, scale, offset, f32([]), f32([]))
        yield Case("FusedBatchNormGrad" + version, dy, x, scale, mean, variance, is_training=False)
    x, response = normal(1, 1, 2, 4), {"depth_radius": 1, "bias": 2.0, "alpha": 0.5, "beta": 0.75}
    yield Case("LRN", x, **response)
    yield Case("LRNGrad", normal(1, 1, 2, 4), x, tf.raw_ops.LRN(input=x, **response).numpy(), **response)


def optimizers() -> Iterator[Case]:
    """In a signature, V is a variable, s a scalar, g the gradient and p a negative power."""
    signatures = {
        "AdaMax": "VVVsssssg",
        "Adadelta": "VVVsssg",
        "Adagrad": "VVsg",
        "AdagradV2": "VVssg",
        "Adam": "VVVssssssg",
        "AdamWithAmsgrad": "VVVVssssssg",
        "AddSign": "VVssssg",
        "CenteredRMSProp": "VVVVssssg",
        "Ftrl": "VVVgsssp",
        "FtrlV2": "VVVgssssp",
        "GradientDescent": "Vsg",
        "KerasMomentum": "VVsgs",
        "Momentum": "VVsgs",
        "PowerSign": "VVssssg",
        "ProximalAdagrad": "VVsssg",
        "ProximalGradientDescent": "Vsssg",
        "RMSProp": "VVVssssg",
    }
    switches = {"Adam": "use_nesterov", "KerasMomentum": "use_nesterov", "Momentum": "use_nesterov"}
    switches |= {"Ftrl": "multiply_linear_by_lr", "FtrlV2": "multiply_linear_by_lr", "AdagradV2": "update_slots"}
    makers: dict[str, Any] = {
        "V": lambda: Var(positive(3)),
        "s": positive,
        "g": lambda: normal(3),
        "p": lambda: -positive(),
    }
    for name, signature in signatures.items():
        for attributes in [{switches[name]: on} for on in (False, True)] if name in switches else [{}]:
            yield Case("ResourceApply" + name, *(makers[kind]() for kind in signature), **attributes)
    for name in (
        "Adadelta Adagrad AdagradV2 CenteredRMSProp Ftrl FtrlV2 KerasMomentum Momentum ProximalAdagrad RMSProp".split()
    ):
        operands = [makers[kind]() for kind in signatures[name]]
        operands.insert(signatures[name].index("g") + 1, i32([2, 0, 2]))
        yield Case("ResourceSparseApply" + name, *operands)
    for op in ("AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp"):
        yield Case(op, Var(small(2)), small(2))
    yield Case("ReadVariableOp", Var(i32([1, 2])), dtype=tf.int32)
    yield Case("VarIsInitializedOp", Var(f32(1)))
    yield Case("DisableCopyOnRead", Var(f32(1)))
