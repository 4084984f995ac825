"""Sliding windows, as the convolutions and poolings of `stablehlo` and `tosa` describe them."""

from __future__ import annotations

from collections.abc import Sequence
from string import digits
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects.common.inference import Inferred
from pyopt.ir import Shape


class Window(NamedTuple):
    """Along one dimension. The input is spread by `base_dilation` and then padded, where a negative amount cuts."""

    stride: int = 1
    low: Any = 0
    high: Any = 0
    """Each amount is an int, or what stands for one that is known only at run time: None, or a value."""
    base_dilation: int = 1
    dilation: int = 1
    reverses: bool = False

    def positions(self, extent: int | None, size: int | None) -> int | None:
        """How many windows of this size fit."""
        if extent is None or size is None or None in (self.low, self.high):
            return None
        padded: int = self.low + dilated(extent, self.base_dilation) + self.high
        spare = padded - dilated(size, self.dilation)
        return spare // self.stride + 1 if padded and spare >= 0 else 0


def dilated(size: int, dilation: int) -> int:
    return max(0, (size - 1) * dilation + 1)


def windowed_shape(op: Inferred, extents: Shape, sizes: Shape, windows: Sequence[Window]) -> Shape:
    steps = [step for window in windows for step in (window.stride, window.base_dilation, window.dilation)]
    op.require(min(steps, default=1) > 0, "needs strides and dilations that are positive")
    return tuple(map(Window.positions, windows, extents, sizes))


class Convolution(NamedTuple):
    """A layout has a label for each dimension: batch, feature, the kernel's input and output feature, or a digit."""

    layouts: tuple[str, str, str]
    """Of the input, the kernel and the result, such as "b01f", "01io" and "b01f"."""
    windows: Sequence[Window]
    feature_groups: int = 1
    batch_groups: int = 1

    @property
    def spatial_labels(self) -> str:
        return digits[: len(self.windows)]

    def result_shape(self, op: Inferred, *shapes: Shape) -> Shape:
        for layout, shape in zip(self.layouts, shapes, strict=False):
            op.require(len(layout) == len(shape), f"needs operands of rank {len(layout)}")
        input, kernel = (dict(zip(*pair, strict=True)) for pair in zip(self.layouts, shapes, strict=False))
        groups = self.feature_groups, self.batch_groups
        op.require(min(groups) == 1, "needs positive numbers of groups, for its features or its batch but not both")
        op.same_size("the input features", input["f"], ir.static_product([kernel["i"], self.feature_groups]))
        for size, count in ((input["b"], self.batch_groups), (kernel["o"], max(groups))):
            op.require((size or 0) % count == 0, f"cannot split the size {size} into {count} groups")
        extents, sizes = (tuple(each[label] for label in self.spatial_labels) for each in (input, kernel))
        result = dict(zip(self.spatial_labels, windowed_shape(op, extents, sizes, self.windows), strict=True))
        result |= {"b": input["b"] and input["b"] // self.batch_groups, "f": kernel["o"]}
        return tuple(result[label] for label in self.layouts[2])
