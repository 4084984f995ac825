"""Products of matrices whose elements are spread over the lanes of a warp."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.runtime.numbers import Array

Layout: TypeAlias = Callable[[Any, Any], tuple[Any, Any]]
"""The row and the column of item `i` of a lane, given the lane and `i` as arrays."""


class MatrixInstruction(NamedTuple):
    """`a * b + c`, where `a` is m by k and `b` is k by n. The result is laid out as `c` is."""

    lanes: int
    m: int
    n: int
    k: int
    a: Layout
    b: Layout
    c: Layout

    def multiply(self, a: Sequence[Array], b: Sequence[Array], c: Sequence[Array]) -> Array:
        """Multiplies fragments, given for each lane, and returns those of the result. It is rounded once, to f32."""
        if len(c) != self.lanes:
            raise ir.Error(f"a matrix instruction needs all {self.lanes} lanes of a warp, but has {len(c)}")
        product = _whole(a, self.a, self.m, self.k) @ _whole(b, self.b, self.k, self.n)
        total = product + _whole(c, self.c, self.m, self.n)
        return np.asarray(total[self.c(*np.indices(np.shape(c)))], np.float32)


def _whole(fragments: Sequence[Array], layout: Layout, rows: int, columns: int) -> Array:
    matrix, items = np.empty((rows, columns)), np.array(fragments)
    matrix[layout(*np.indices(items.shape))] = items
    return matrix
