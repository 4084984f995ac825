"""Arithmetic on sizes and positions, which are never negative. What is known stays an int."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from pyopt.dialects import arith
from pyopt.ir import MixedIndex, Op
from pyopt.rewrite.emit.emitter import Emitter

_Binary = Callable[[Emitter, MixedIndex, MixedIndex], MixedIndex]


def _binary(kind: type[Op], fold: Callable[[int, int], int], neutral: int | None = None) -> _Binary:
    def compute(emitter: Emitter, a: MixedIndex, b: MixedIndex) -> MixedIndex:
        if isinstance(a, int) and isinstance(b, int):
            return fold(a, b)
        return a if b == neutral else emitter.emit(kind(emitter.value(a), emitter.value(b)))

    return compute


subtract = _binary(arith.SubI, operator.sub, neutral=0)
quotient = _binary(arith.DivUI, operator.floordiv, neutral=1)
remainder = _binary(arith.RemUI, operator.mod)
minimum = _binary(arith.MinSI, min)
maximum = _binary(arith.MaxSI, max)


def product(emitter: Emitter, factors: Sequence[MixedIndex]) -> MixedIndex:
    one: MixedIndex = 1
    return reduce(emitter.multiply, factors, one)


def dense_strides(emitter: Emitter, sizes: Sequence[MixedIndex]) -> list[MixedIndex]:
    return [product(emitter, sizes[dim + 1 :]) for dim in range(len(sizes))]


def divides(step: int, size: MixedIndex) -> bool:
    return step == 1 or (isinstance(size, int) and size % step == 0)


def tile_size(emitter: Emitter, size: MixedIndex, start: MixedIndex, step: int) -> MixedIndex:
    """That of the tile at `start`, which is less than `step` if it is the last."""
    return step if divides(step, size) else minimum(emitter, subtract(emitter, size, start), step)


def delinearize(emitter: Emitter, number: MixedIndex, sizes: Sequence[MixedIndex]) -> list[MixedIndex]:
    """The counters of the iteration with that number, in loops of those sizes."""
    counters = []
    for size in reversed(sizes[1:]):
        counters.append(remainder(emitter, number, size))
        number = quotient(emitter, number, size)
    return [number, *reversed(counters)] if sizes else []


def known(index: MixedIndex) -> MixedIndex:
    """An int in place of a constant."""
    number = arith.constant_integer(index)
    return index if number is None else number


def ceil_quotient(emitter: Emitter, size: MixedIndex, step: MixedIndex) -> MixedIndex:
    return quotient(emitter, emitter.add(size, subtract(emitter, step, 1)), step)
