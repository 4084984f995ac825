"""Interval arithmetic on unbounded integers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pyopt import ir


class Interval(NamedTuple):
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    @staticmethod
    def around(numbers: Iterable[int]) -> Interval:
        """The least interval that holds the numbers."""
        ordered = sorted(numbers)
        return Interval(ordered[0], ordered[-1])

    @staticmethod
    def of_type(type: ir.Type) -> Interval:
        """The values of an integer type, or of the elements of a container, read as signed."""
        element = ir.element_of(type)
        assert isinstance(element, ir.IntegerType | ir.IndexType)
        half = 1 << max(element.width - 1, 0)
        return Interval(-half, half - 1)

    def holds(self, number: int) -> bool:
        return self.low <= number <= self.high

    def is_within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high

    def plus(self, other: Interval) -> Interval:
        return Interval(self.low + other.low, self.high + other.high)

    def times(self, other: Interval) -> Interval:
        return Interval.around(a * b for a in self for b in other)

    def floordiv(self, divisor: Interval) -> Interval:
        """The quotients by those divisors that are positive."""
        return Interval.around(a // max(b, 1) for a in self for b in divisor)


SIZES = Interval(0, 1 << 56)
"""The sizes of dimensions. No address space holds more, and the margin shows that sums of sizes do not wrap."""
