"""Cases for colours, blocks of pixels and fake quantization."""

from __future__ import annotations

from collections.abc import Iterator

from op_case import Case, distinct, f32, i32, normal, positive


def cases() -> Iterator[Case]:
    """All of them."""
    yield Case("RGBToHSV", positive(2, 4, 3))
    yield Case("RGBToHSV", f32([[0, 0, 0], [0.5, 0.5, 0.5], [1, 0, 1], [0, 1, 1]]))
    yield Case("HSVToRGB", positive(2, 4, 3))
    yield Case("AdjustContrastv2", positive(2, 2, 3, 2), f32(1.5))
    for amount in (0.3, -0.8):
        yield Case("AdjustHue", normal(2, 4, 3), f32(amount))
    for factor in (0.5, 3):
        yield Case("AdjustSaturation", positive(2, 4, 3), f32(factor))
    yield Case("SpaceToBatch", distinct(1, 3, 4, 1), i32([[1, 0], [0, 2]]), block_size=2)
    yield Case("BatchToSpace", distinct(4, 2, 2, 1), i32([[1, 0], [0, 2]]), block_size=2)

    for settings in ({}, {"num_bits": 3, "narrow_range": True}):
        x, dy = normal(4, 3), normal(4, 3)
        yield Case("FakeQuantWithMinMaxArgs", x, min=-0.7, max=1.0, **settings)
        yield Case("FakeQuantWithMinMaxArgsGradient", dy, x, min=-0.7, max=1.0, **settings)
        for low, high in ((-0.7, 1), (0.2, 0.9), (0, 0)):
            yield Case("FakeQuantWithMinMaxVars", x, f32(low), f32(high), **settings)
            yield Case("FakeQuantWithMinMaxVarsGradient", dy, x, f32(low), f32(high), **settings)
        ranges = f32([-0.7, 0, -2]), f32([1, 0, -0.5])
        yield Case("FakeQuantWithMinMaxVarsPerChannel", x, *ranges, **settings)
        yield Case("FakeQuantWithMinMaxVarsPerChannelGradient", dy, x, *ranges, **settings)
