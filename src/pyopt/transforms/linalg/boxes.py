"""A box of a structured op's iterations, what it reaches of each operand, and the op for that box alone."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from pyopt import ir
from pyopt.dialects import arith, linalg, memref
from pyopt.ir import MixedIndex, Value
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.transforms.linalg.regular import linear_form


class Box(NamedTuple):
    """A tile of a loop nest, or of a memref."""

    offsets: Sequence[MixedIndex]
    sizes: Sequence[MixedIndex]

    def view(self, emitter: Emitter, operand: Value[Any]) -> Value:
        """That part of a memref. A scalar stays as it is."""
        if not isinstance(operand.type, ir.MemRefType):
            return operand
        return emitter.emit(memref.SubView.of(operand, self.offsets, self.sizes, [1] * len(self.sizes)))


class Subscript(NamedTuple):
    """A constant plus a multiple of each loop's counter."""

    constant: int
    factors: tuple[int, ...]

    def extent(self, tile: Sequence[int]) -> int:
        """How many elements it takes, from the tile's start, to hold all that a tile reaches."""
        return self.constant + sum(map(operator.mul, self.factors, tile)) - sum(self.factors) + 1


def subscripts_of(op: linalg.Structured) -> list[list[Subscript]] | None:
    """Those of each operand, unless one is not linear or runs backwards."""
    forms = [[linear_form(result, op.num_loops) for result in map.results] for map in op.indexing_maps]
    if any(form is None or min((form[0], *form[1])) < 0 for each in forms for form in each):
        return None
    return [[Subscript(*form) for form in each if form] for each in forms]


def reach(emitter: Emitter, subscripts: Sequence[Subscript], tile: Box) -> Box:
    """What a tile reaches of one operand. The map still adds its constants, so the box starts that much earlier."""

    def total(start: MixedIndex, factors: Sequence[int], terms: Sequence[MixedIndex]) -> MixedIndex:
        return reduce(emitter.add, map(emitter.multiply, factors, terms), start)

    return Box(
        [total(0, factors, tile.offsets) for _, factors in subscripts],
        [total(constant - sum(factors) + 1, factors, tile.sizes) for constant, factors in subscripts],
    )


def emit_on_views(emitter: Emitter, op: linalg.Structured, views: Iterable[Value], tile: Box) -> None:
    """The op for one tile, given what it reaches of each operand. `linalg.index` keeps its values."""
    tiled = emitter.insert(op.clone())
    tiled.set_operands(views)
    for index in list(tiled.walk(linalg.Index)):
        if (start := tile.offsets[index.dim]) != 0:
            inner = emitter.at(index.block, index)
            inner.replace(index, arith.AddI(inner.emit(linalg.Index(index.dim)), emitter.value(start)))


def emit_tile(emitter: Emitter, op: linalg.Structured, tile: Box, moved: Mapping[Value, Value]) -> None:
    """The op for one tile, on subviews. An operand in `moved` is replaced by a view that begins at the tile."""
    subscripts, uses = subscripts_of(op), list(zip(op.operands, op.indexing_maps, strict=True))
    assert subscripts is not None
    views = {}  # one for each operand and map, so that an op in place is still seen to be
    for (operand, map), each in dict(zip(uses, subscripts, strict=True)).items():
        box = reach(emitter, each, tile)
        if operand in moved:
            box = box._replace(offsets=[0] * len(each))
        views[operand, map] = box.view(emitter, moved.get(operand, operand))
    emit_on_views(emitter, op, [views[use] for use in uses], tile)
