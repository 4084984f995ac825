"""Arranges a contraction for the kernel, so that its large operands are read in the order that they have in memory."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from pyopt import ir
from pyopt.dialects import memref
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.cpu.dots import build_dots
from pyopt.lowering.cpu.gemm import LARGEST_CACHED, LEFT, OUTPUT, RIGHT, Contraction, GemmKernel, Groups
from pyopt.lowering.cpu.nest import Loop, advance, count_of, only
from pyopt.rewrite.emit.counting import product, tile_size
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.layout import Layout, element_bytes
from pyopt.rewrite.emit.nests import Range, enter_loops
from pyopt.target import Target
from pyopt.transforms.linalg.payloads import Factor
from pyopt.transforms.linalg.regular import estimate

_FAR = 128
"""A stride, in elements, at which the hardware no longer fetches ahead."""
_MANY_COLUMNS = 128
_FEW_VECTORS = 4
"""With no more vectors' worth of rows, reading the right factor costs more than multiplying by it."""
_MOST_DOTTED_ROWS = 8
_SHORTEST_DOT = 16
"""In vectors. Summing the lanes of a shorter one takes too much of the time."""
_STREAMS = 16
"""How many rows of the right factor the hardware can fetch ahead at once."""


def build_contraction(
    emitter: Emitter, contraction: Contraction, target: Target, panel_depth: int, *, may_copy_left: bool
) -> None:
    def build(emitter: Emitter, contraction: Contraction) -> None:
        GemmKernel(emitter, contraction, target, panel_depth).build(emitter)

    _, rows, columns, depth = contraction.groups
    lanes = target.vector_bytes // element_bytes(contraction.element)
    is_thin = count_of(rows) <= _FEW_VECTORS * lanes and count_of(columns + depth) > LARGEST_CACHED
    is_wide = count_of(columns) >= _MANY_COLUMNS
    suits_bands = is_thin and is_wide and len(depth) == 1
    is_deep = len(depth) == 1 and depth[0].strides[:OUTPUT] == (1, 1) and count_of(depth) >= _SHORTEST_DOT * lanes
    if is_deep and count_of(rows) <= _MOST_DOTTED_ROWS:
        build_dots(emitter, contraction, target)
    elif suits_bands and depth[0].strides[RIGHT] == 1:
        # A small batch through a linear layer: pack the batch, and not the weights.
        copy = _compacted(emitter, _swapped(contraction), OUTPUT)
        Factor(OUTPUT, ()).copy(emitter, copy.old, copy.new)
        build(emitter, copy.contraction)
        Factor(OUTPUT, ()).copy(emitter, copy.new, copy.old)
        emitter.insert(memref.Dealloc(copy.contraction.buffers[OUTPUT]))
    elif may_copy_left and is_wide and (contraction.left.casts or estimate(depth[-1].strides[LEFT]) >= _FAR):
        # The kernel reads the left factor once for each panel, and would convert it or cross it against the grain.
        copy = _compacted(emitter, contraction, LEFT)
        contraction.left.copy(emitter, copy.old, copy.new)
        plain = copy.contraction._replace(left=contraction.left._replace(casts=()))
        build(*_enter_bands(emitter, plain) if suits_bands else (emitter, plain))
        emitter.insert(memref.Dealloc(copy.contraction.buffers[LEFT]))
    elif suits_bands:
        build(*_enter_bands(emitter, contraction))
    else:
        build(emitter, contraction)


def _swapped(contraction: Contraction) -> Contraction:
    """The transposed product, whose output must yet be made contiguous along its columns."""
    left, right, element, buffers, start, groups = contraction
    order = RIGHT, LEFT, OUTPUT
    rest, rows, columns, depth = (only(loops, *order) for loops in groups)
    buffers, start = [buffers[at] for at in order], tuple([start[at] for at in order])
    return Contraction(right, left, element, buffers, start, Groups(rest, columns, rows, depth))


class _Compacted(NamedTuple):
    contraction: Contraction
    old: Value
    new: Value
    """Views of the operand's elements in each buffer."""


def _compacted(emitter: Emitter, contraction: Contraction, operand: int) -> _Compacted:
    """The same with one operand in a new buffer, laid out in the order of the groups."""
    sizes: list[MixedIndex] = []
    old: list[MixedIndex] = []
    new: list[MixedIndex] = []
    groups = Groups(*map(list, contraction.groups))
    for loops in reversed(groups):
        for at, loop in reversed(list(enumerate(loops))):
            if loop.strides[operand] != 0:
                new.insert(0, product(emitter, sizes))
                old.insert(0, loop.strides[operand])
                sizes.insert(0, loop.size)
                loops[at] = Loop(loop.size, _with(loop.strides, operand, new[0]), loop.reduces)
    length = product(emitter, sizes)
    type = ir.MemRefType(ir.static_part([length]), contraction.element)
    buffer = emitter.emit(memref.Alloc([length] if isinstance(length, Value) else [], type, alignment=64))
    buffers, start = _with(contraction.buffers, operand, buffer), _with(contraction.start, operand, 0)
    return _Compacted(
        contraction._replace(buffers=buffers, start=start, groups=groups),
        Layout(contraction.start[operand], sizes, old).view(emitter, contraction.buffers[operand]),
        Layout(0, sizes, new).view(emitter, buffer),
    )


_T = TypeVar("_T")


def _with(items: Iterable[_T], index: int, new: _T) -> tuple[_T, ...]:
    return tuple([new if at == index else item for at, item in enumerate(items)])


def _enter_bands(emitter: Emitter, contraction: Contraction) -> tuple[Emitter, Contraction]:
    """A loop over bands of the depth, so that the right factor is swept along its rows and not down its columns."""
    (depth,) = contraction.groups.depth
    emitter, (first,) = enter_loops(emitter, [Range(0, depth.size, _STREAMS)])
    band = depth._replace(size=tile_size(emitter, depth.size, first, _STREAMS))
    start = advance(emitter, contraction.start, [depth], [first])
    return emitter, contraction._replace(start=start, groups=contraction.groups._replace(depth=[band]))
