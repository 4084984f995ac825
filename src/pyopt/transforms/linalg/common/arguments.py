"""The checks of arguments that the transforms share."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import linalg
from pyopt.ir import MixedIndex, Op
from pyopt.ir.diagnostics import counted
from pyopt.transforms.base import TransformError


def as_structured(op: Op) -> linalg.Structured:
    if not isinstance(op, linalg.Structured):
        raise TransformError(op, "which is not a structured op")
    return op


def size_for_each_loop(op: Op, count: int, sizes: Sequence[MixedIndex]) -> list[MixedIndex]:
    """The sizes that were given for the first of `count` loops, and 0 for the others."""
    if len(sizes) > count:
        raise TransformError(op, f"which has {counted(count, 'loop')}, with {len(sizes)} sizes")
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise TransformError(op, "whose loops cannot take a negative size")
    return [*sizes, *[0] * (count - len(sizes))]


def whole_permutation(op: Op, count: int, leading: Sequence[int]) -> list[int]:
    """An order of `count` loops or dimensions, given that of the first few."""
    if sorted(leading) != list(range(min(len(leading), count))):
        raise TransformError(op, f"for which {list(leading)} is not a permutation of at most {count} positions")
    return [*leading, *range(len(leading), count)]
