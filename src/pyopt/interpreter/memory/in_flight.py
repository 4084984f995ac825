"""The bytes of an allocation that copies in flight are reading and writing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyopt import ir
from pyopt.runtime.numbers import Array


class Span(NamedTuple):
    """`width` bytes at each point of a view. All is counted in bytes."""

    start: int
    sizes: Sequence[int]
    strides: Sequence[int]
    width: int

    def of(self, array: Array) -> Array:
        """Returns a view of these bytes in an array that has an item for each byte."""
        item = array.itemsize
        steps = (*(item * stride for stride in self.strides), item)
        return np.ndarray((*self.sizes, self.width), array.dtype, array, item * self.start, steps)


class Claim(NamedTuple):
    """The copy that `op` started reads or writes a span, which is not empty."""

    span: Span
    write: bool
    op: ir.Op


class Claims:
    def __init__(self, size: int) -> None:
        self.held: list[Claim] = []
        self._counts = np.zeros((2, size), np.int32)
        """How many claims read each byte, and how many write it."""

    def add(self, claim: Claim) -> None:
        self.held.append(claim)
        claim.span.of(self._counts[int(claim.write)])[...] += 1

    def remove(self, claim: Claim) -> None:
        self.held.remove(claim)
        claim.span.of(self._counts[int(claim.write)])[...] -= 1

    def against(self, span: Span, write: bool) -> Claim | None:
        """Finds a claim that forbids this access."""
        reading, writing = self._counts
        if not (span.of(writing).any() or (write and span.of(reading).any())):
            return None
        touched = np.zeros(len(writing), bool)
        span.of(touched)[...] = True
        return next(claim for claim in self.held if (write or claim.write) and claim.span.of(touched).any())
