"""Reads and writes of elements and slices, alike for tensors and memrefs, at indices that may be symbolic."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from pyopt.checking.proving.executor import Executor
from pyopt.checking.proving.memory import View
from pyopt.checking.proving.outcomes import FaultError
from pyopt.checking.proving.terms import SMTTerm, array_of, each
from pyopt.ir import MixedIndex
from pyopt.runtime.numbers import Array


def positions_of(source: View | Array) -> Array:
    """A number for each element, which `read_at` and `write_at` take."""
    return source.positions if isinstance(source, View) else np.arange(source.size).reshape(source.shape)


def read_at(ex: Executor, source: View | Array, positions: Array) -> Array:
    if isinstance(source, View):
        return ex.memory.read(source, positions)
    return source.ravel()[positions.ravel()].reshape(positions.shape)


def write_at(ex: Executor, target: View | Array, positions: Array, elements: Array) -> Any:
    """Returns the new tensor, or None for a memref."""
    if isinstance(target, View):
        return ex.memory.write(target, elements, positions)
    flat = target.flatten()
    flat[positions.ravel()] = elements.ravel()
    return flat.reshape(target.shape)


def _candidates(ex: Executor, shaped: View | Array, indices: Sequence[SMTTerm]) -> tuple[Array, list[SMTTerm]]:
    """The positions that the indices may mean, with a dimension for each index that is symbolic; and those indices."""
    for index, size in zip(indices, shaped.shape, strict=True):
        ex.path.require(ex.terms.binary("cmpi.ult", index, size) if size else ex.terms.false)
        if not size or (index.bits or 0) >= size:
            raise FaultError
    chosen = tuple(slice(None) if index.bits is None else index.bits for index in indices)
    return np.asarray(positions_of(shaped)[chosen]), [index for index in indices if index.bits is None]


def load(ex: Executor, source: View | Array, indices: Sequence[SMTTerm]) -> SMTTerm:
    numbers: list[Any] = [index.number for index in indices]
    if None not in numbers:
        if isinstance(source, View):
            return ex.memory.load(source, source.position(numbers))
        if not all(0 <= number < size for number, size in zip(numbers, source.shape, strict=True)):
            raise FaultError
        return source[tuple(numbers)]  # type: ignore[no-any-return]
    positions, symbolic = _candidates(ex, source, indices)
    options = read_at(ex, source, positions)
    for index in reversed(symbolic):
        rows = options.reshape(-1, options.shape[-1])
        options = array_of([ex.terms.apply("pick", row[0].sort, index, *row) for row in rows], options.shape[:-1])
    return options.item()  # type: ignore[no-any-return]


def store(ex: Executor, target: View | Array, indices: Sequence[SMTTerm], term: SMTTerm) -> Any:
    numbers: list[Any] = [index.number for index in indices]
    if None not in numbers and isinstance(target, View):
        return ex.memory.store(target, target.position(numbers), term)
    positions, symbolic = _candidates(ex, target, indices)
    if len(np.unique(positions)) < positions.size:  # a view that overlaps itself
        return store(ex, target, [ex.terms.constant(ex.path.number(each, max(target.shape))) for each in indices], term)
    tests = (
        array_of([ex.terms.binary("cmpi.eq", index, at) for at in range(size)], [size])
        for index, size in zip(symbolic, positions.shape, strict=True)
    )
    axes = (test.reshape([-1] + [1] * (len(symbolic) - 1 - dim)) for dim, test in enumerate(tests))
    hits = reduce(partial(each, partial(ex.terms.binary, "andi")), axes) if symbolic else ex.terms.true
    return write_at(ex, target, positions, each(ex.terms.select, hits, term, read_at(ex, target, positions)))


class Slice(NamedTuple):
    offsets: list[int]
    sizes: list[int]
    strides: list[int]

    @staticmethod
    def of(ex: Executor, op: Any, shape: Sequence[int]) -> Slice:
        """That of an op with `offsets`, `sizes` and `strides`, which must lie within the shape."""

        def within(indices: Sequence[MixedIndex]) -> list[int]:
            return [ex.numbers([index], size)[0] for index, size in zip(indices, shape, strict=True)]

        strides = ex.numbers(op.strides)
        sizes = within(op.sizes) if 0 not in strides else ex.numbers(op.sizes)
        found = Slice(within(op.offsets) if 0 not in sizes else ex.numbers(op.offsets), sizes, strides)
        for offset, size, stride, whole in zip(*found, shape, strict=True):
            ends = [offset, offset + (size - 1) * stride]
            if size < 0 or (size and not all(0 <= end < whole for end in ends)) or not 0 <= offset <= whole:
                raise FaultError
        return found

    def positions(self, shaped: View | Array, kept: Sequence[int]) -> Array:
        steps = (offset + stride * np.arange(size) for offset, size, stride in zip(*self, strict=True))
        return np.asarray(positions_of(shaped)[np.ix_(*steps)]).reshape([self.sizes[dim] for dim in kept])
