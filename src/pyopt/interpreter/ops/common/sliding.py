"""Padding, sliding windows and convolutions on arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyopt.dialects.common.windows import Convolution, Window, dilated
from pyopt.runtime.numbers import Array


def padded(array: Array, value: Any, windows: Sequence[Window]) -> Array:
    """Spreads and pads each dimension as its window says."""
    pairs = list(zip(array.shape, windows, strict=True))
    spans = [(max(each.low, 0), dilated(size, each.base_dilation), each) for size, each in pairs]
    whole = np.full([start + span + max(each.high, 0) for start, span, each in spans], value, array.dtype)
    whole[tuple(slice(start, start + span, each.base_dilation) for start, span, each in spans)] = array
    kept = tuple(slice(max(-each.low, 0), max(start + span + each.high, 0)) for start, span, each in spans)
    return np.asarray(whole[kept])


def sliding(array: Array, value: Any, sizes: Sequence[int], windows: Sequence[Window]) -> Array:
    """A view whose first dimensions say which window, and whose others run within it."""
    whole = padded(array, value, windows)
    counts = [count or 0 for count in map(Window.positions, windows, array.shape, sizes)]
    pairs = list(zip(whole.strides, windows, strict=True))
    strides = [stride * each.stride for stride, each in pairs] + [stride * each.dilation for stride, each in pairs]
    # numpy makes the view by a protocol that has no name for bf16.
    view = np.lib.stride_tricks.as_strided(
        whole.view(f"V{whole.itemsize}"), [*counts, *sizes], strides, writeable=False
    )
    return view.view(whole.dtype)


def flat_windows(array: Array, value: Any, sizes: Sequence[int], windows: Sequence[Window]) -> Array:
    """The elements of each window along one last axis."""
    view = sliding(array, value, sizes, windows)
    return view.reshape(*view.shape[: array.ndim], math.prod(sizes))


def convolve(input: Array, kernel: Array, convolution: Convolution) -> Array:
    labels, windows = convolution.spatial_labels, convolution.windows
    input = input.transpose([convolution.layouts[0].index(label) for label in f"bf{labels}"])
    kernel = kernel.transpose([convolution.layouts[1].index(label) for label in f"oi{labels}"])
    kernel = np.flip(kernel, tuple(dim for dim, window in enumerate(windows, 2) if window.reverses))
    view = sliding(input, 0, (1, 1, *kernel.shape[2:]), [Window(), Window(), *windows])
    view = view.squeeze((input.ndim, input.ndim + 1))
    by_batch = convolution.batch_groups > 1
    groups = max(convolution.batch_groups, convolution.feature_groups)
    summed = [1, *range(input.ndim, view.ndim)], list(range(1, kernel.ndim))
    pairs = zip(np.split(view, groups, 0 if by_batch else 1), np.split(kernel, groups), strict=True)
    result = np.concatenate([np.tensordot(part, weights, summed) for part, weights in pairs], -1)
    return result.transpose([f"b{labels}f".index(label) for label in convolution.layouts[2]])
