"""Arranges a contraction for a kernel, so that its large operands are read in the order that they have in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from pyopt import ir
from pyopt.dialects import memref
from pyopt.dialects.llvm.layout import element_bytes
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.nest import Loop, advance, count_of, only
from pyopt.lowering.cpu.products.dots import build_dots
from pyopt.lowering.cpu.products.gemm import LARGEST_CACHED, LEFT, OUTPUT, RIGHT, Contraction, GemmKernel, Groups, copy
from pyopt.rewrite.emit import Range, emit, insert, loops, product, tile_size
from pyopt.rewrite.emit.layout import Layout
from pyopt.target import Target
from pyopt.transforms.linalg.matching.regular import estimate

_FAR = 128
"""A stride, in elements, at which the hardware no longer prefetches."""
_MANY_COLUMNS = 128
_FEW_VECTORS = 4
"""With no more vectors' worth of rows, reading the right factor costs more than multiplying by it."""
_MOST_DOTTED_ROWS = 8
_SHORTEST_DOT = 16
"""In vectors. Summing the lanes of a shorter one takes too much of the time."""
_STREAMS = 16
"""How many rows of the right factor the hardware can prefetch at once."""

_T = TypeVar("_T")


def build_contraction(contraction: Contraction, target: Target, panel_depth: int, *, may_copy_left: bool) -> None:
    _, rows, columns, depth = contraction.groups
    lanes = target.vector_bytes // element_bytes(contraction.element)
    is_thin = count_of(rows) <= _FEW_VECTORS * lanes and count_of(columns + depth) > LARGEST_CACHED
    is_wide = count_of(columns) >= _MANY_COLUMNS
    suits_bands = is_thin and is_wide and len(depth) == 1
    is_deep = len(depth) == 1 and depth[0].strides[:OUTPUT] == (1, 1) and count_of(depth) >= _SHORTEST_DOT * lanes

    def build(whole: Contraction) -> None:
        if not suits_bands:
            GemmKernel(whole, target, panel_depth).build()
            return
        # In bands of k, the right factor is swept along its rows and not down its columns.
        (k,) = whole.groups.depth
        with loops([Range(0, k.size, _STREAMS)]) as (first,):
            groups = whole.groups._replace(depth=[k._replace(size=tile_size(k.size, first, _STREAMS))])
            band = whole._replace(start=advance(whole.start, [k], [first]), groups=groups)
            GemmKernel(band, target, panel_depth).build()

    if is_deep and count_of(rows) <= _MOST_DOTTED_ROWS:
        build_dots(contraction, target)
    elif suits_bands and depth[0].strides[RIGHT] == 1:
        # A small batch through a linear layer: pack the batch, and not the weights.
        with _promoted(_transposed(contraction), OUTPUT) as promoted:
            GemmKernel(promoted, target, panel_depth).build()
    elif may_copy_left and is_wide and (contraction.left.casts or estimate(depth[-1].strides[LEFT]) >= _FAR):
        # The kernel reads the left factor once for each panel, and would convert it or cross it against the grain.
        with _promoted(contraction, LEFT) as promoted:
            build(promoted._replace(left=promoted.left._replace(casts=())))
    else:
        build(contraction)


def _transposed(contraction: Contraction) -> Contraction:
    """Turns C += A B into C' += B' A', whose output must yet be made contiguous along its columns."""
    left, right, element, buffers, start, groups = contraction
    order = RIGHT, LEFT, OUTPUT
    batch, rows, columns, depth = (only(group, *order) for group in groups)
    buffers, start = [buffers[at] for at in order], tuple([start[at] for at in order])
    return Contraction(right, left, element, buffers, start, Groups(batch, columns, rows, depth))


@contextmanager
def _promoted(contraction: Contraction, operand: int) -> Iterator[Contraction]:
    """Holds the left factor, converted, or the output in a new buffer, which is dense in the order of the groups."""
    sizes: list[MixedIndex] = []
    old_strides: list[MixedIndex] = []
    new_strides: list[MixedIndex] = []
    groups = Groups(*map(list, contraction.groups))
    for group in reversed(groups):
        for at, loop in reversed(list(enumerate(group))):
            if loop.strides[operand] != 0:
                new_strides.insert(0, product(sizes))
                old_strides.insert(0, loop.strides[operand])
                sizes.insert(0, loop.size)
                group[at] = Loop(loop.size, _with(loop.strides, operand, new_strides[0]), loop.reduces)
    length = product(sizes)
    type = ir.MemRefType(ir.static_part([length]), contraction.element)
    buffer = emit(memref.Alloc([length] if isinstance(length, Value) else [], type, alignment=64))
    old = Layout(contraction.start[operand], sizes, old_strides).view(contraction.buffers[operand])
    new = Layout(0, sizes, new_strides).view(buffer)
    copy(old, new, contraction.left if operand == LEFT else None)
    buffers, start = _with(contraction.buffers, operand, buffer), _with(contraction.start, operand, 0)
    yield contraction._replace(buffers=buffers, start=start, groups=groups)
    if operand == OUTPUT:
        copy(new, old)
    insert(memref.Dealloc(buffer))


def _with(items: Iterable[_T], index: int, new: _T) -> tuple[_T, ...]:
    return tuple([new if at == index else item for at, item in enumerate(items)])
