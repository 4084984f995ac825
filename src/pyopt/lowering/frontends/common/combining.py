"""Reductions, scans and sorts, by a function on scalars."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

from pyopt import ir
from pyopt.dialects import math
from pyopt.dialects.common.inference import other_dims
from pyopt.ir import MixedIndex, Region, Value
from pyopt.lowering.frontends.common.numbers import convert
from pyopt.rewrite.emit import Range, loops_carrying
from pyopt.rewrite.emit.arithmetic import as_index, compare, emit, insert, maximum, minimum, select, sizes_of
from pyopt.rewrite.emit.structured import dims, generic
from pyopt.rewrite.emit.tensors import (
    Indices,
    Tensor,
    element_at,
    empty,
    filled,
    from_scalars,
    replacing,
    slice_along,
    with_element,
    with_slice,
)

Combiner: TypeAlias = Callable[..., Sequence[Value]]
"""Takes an accumulator for each tensor and then an element of each, and gives the new accumulators."""


def on_scalars(region: Region) -> Combiner:
    """A function that copies a region to the insertion point. It takes and gives scalars for tensors of rank 0."""
    *ops, end = block = region.entry

    def call(*scalars: Value) -> list[Value]:
        pairs = zip(block.arguments, scalars, strict=True)
        mapping: dict[Value, Value] = {
            own: given if own.type is given.type else from_scalars([given]) for own, given in pairs
        }
        for op in ops:
            insert(op.clone(mapping))
        given = [mapping.get(each, each) for each in end.operands]
        return [element_at(each) if isinstance(each.type, ir.TensorType) else each for each in given]

    return call


def accumulating(combine: Combiner, count: int) -> Combiner:
    """As a payload, which has the inputs first, and last the `count` outputs whose types they are converted to."""

    def payload(*scalars: Value) -> Sequence[Value]:
        totals = scalars[-count:]
        return combine(*totals, *(convert(each, total.type) for each, total in zip(scalars, totals, strict=False)))

    return payload


def reduce_dims(
    combine: Combiner, inputs: Sequence[Tensor], inits: Sequence[Value], reduced: Collection[int]
) -> Sequence[Tensor]:
    sizes = sizes_of(inputs[0])
    loops, kept = dims(len(sizes)), other_dims(len(sizes), reduced)
    outs = [(filled([sizes[dim] for dim in kept], init), [loops[dim] for dim in kept]) for init in inits]
    return generic(accumulating(combine, len(inits)), [(input, loops) for input in inputs], outs)


def scan(combine: Combiner, tensors: Sequence[Tensor], dim: int, backwards: bool = False) -> Sequence[Tensor]:
    """The inclusive prefixes, in place and in one pass: `t[i] = combine(t[i - 1], t[i])`."""
    sizes = sizes_of(tensors[0])

    def step(indices: Sequence[Value], carried: Sequence[Tensor]) -> list[Tensor]:
        i = sizes[dim] - 1 - indices[dim] if backwards else indices[dim]
        here, previous = replacing(indices, dim, i), replacing(indices, dim, i + 1 if backwards else i - 1)
        totals = combine(*(element_at(each, at) for at in (previous, here) for each in carried))
        return [with_element(each, here, total) for each, total in zip(carried, totals, strict=True)]

    return loops_carrying([Range(int(each == dim), size) for each, size in enumerate(sizes)], tensors, step)


def sort(overtakes: Callable[[list[Value], list[Value]], Value], tensors: Sequence[Tensor], dim: int) -> list[Tensor]:
    """A stable bottom-up merge sort. `overtakes(later, earlier)` says whether two must change places.

    Each tensor gets a buffer of two halves, and each pass merges from one into the other. So no pass allocates, and
    bufferization sees only updates of one tensor.
    """
    sizes = sizes_of(tensors[0])
    length, origin = sizes[dim], [0] * (len(sizes) + 1)
    buffers = [with_slice(empty([2, *sizes], each.type.element), origin, [1, *sizes], each) for each in tensors]
    passes = _bit_length(maximum(length - 1, 0))

    def merge_runs(indices: Sequence[Value], carried: Sequence[Tensor]) -> Sequence[Tensor]:
        *row, level = indices
        width, half = 1 << level, level & 1

        def place(half: Value, at: MixedIndex) -> Indices:
            return [half, *row[:dim], at, *row[dim:]]

        def merge(starts: Sequence[Value], carried: Sequence[Tensor]) -> Sequence[Tensor]:
            middle, end = minimum(starts[0] + width, length), minimum(starts[0] + width + width, length)

            def take_one(at: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
                left, *halves = carried
                right = at[0] - left + middle
                earlier, later = (
                    [element_at(each, place(half, minimum(i, length - 1))) for each in halves] for i in (left, right)
                )
                is_right = compare("sge", left, middle) | (compare("slt", right, end) & overtakes(later, earlier))
                taken = [select(is_right, *pair) for pair in zip(later, earlier, strict=True)]
                updated = [
                    with_element(each, place(half ^ 1, at[0]), scalar)
                    for each, scalar in zip(halves, taken, strict=True)
                ]
                return [select(is_right, left, left + 1), *updated]

            return loops_carrying([Range(starts[0], end)], [starts[0], *carried], take_one)[1:]

        return loops_carrying([Range(0, length, width + width)], carried, merge)

    rows = [Range(0, size) for each, size in enumerate(sizes) if each != dim]
    return [
        slice_along(each, 0, passes & 1, 1, drop=True)
        for each in loops_carrying([*rows, Range(0, passes)], buffers, merge_runs)
    ]


def _bit_length(size: MixedIndex) -> MixedIndex:
    return size.bit_length() if isinstance(size, int) else as_index(64 - emit(math.Ctlz(convert(size, ir.I64))))


def interleaved(first: Sequence[Value], second: Sequence[Value]) -> list[Value]:
    return [each for pair in zip(first, second, strict=True) for each in pair]
