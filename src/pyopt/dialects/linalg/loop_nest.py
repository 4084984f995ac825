"""The loops that indexing maps and operand types imply. Both are interned, so each answer is worked out once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from pyopt import ir
from pyopt.ir import AffineMap, Error, Type
from pyopt.ir.diagnostics import counted

IteratorType: TypeAlias = Literal["parallel", "reduction"]
_INDEXED = ir.TensorType, ir.MemRefType


def operand_shape(type: Type) -> ir.Shape:
    """A vector counts as a scalar."""
    return type.shape if isinstance(type, _INDEXED) else ()


def scalar_type(type: Type) -> Type:
    """What a payload sees of an operand."""
    return type.element if isinstance(type, _INDEXED) else type


@cache
def iterators(count: int, parallel: Sequence[int | None]) -> tuple[IteratorType, ...]:
    """`count` loops, of which those that are not `parallel` reduce."""
    return tuple("parallel" if loop in parallel else "reduction" for loop in range(count))


def parallel_loops(count: int) -> tuple[IteratorType, ...]:
    return iterators(count, range(count))


class LoopNest(NamedTuple):
    ranges: ir.Shape
    sources: tuple[tuple[int, int], ...]


class _Size(NamedTuple):
    operand: int
    dim: int
    size: int | None


@cache
def loop_nest(maps: tuple[AffineMap, ...], types: tuple[Type, ...]) -> LoopNest:
    best = [next((s for s in sizes if s.size is not None), sizes[0]) for sizes in _sizes_by_loop(maps, types)]
    return LoopNest(tuple(s.size for s in best), tuple((s.operand, s.dim) for s in best))


def _sizes_by_loop(maps: tuple[AffineMap, ...], types: tuple[Type, ...]) -> list[list[_Size]]:
    """For each loop, the dimensions that it alone indexes."""
    sizes: list[list[_Size]] = [[] for _ in range(maps[0].num_dims if maps else 0)]
    for operand, (map, type) in enumerate(zip(maps, types, strict=True)):
        for dim, (loop, size) in enumerate(zip(map.positions, operand_shape(type), strict=True)):
            if loop is not None:
                sizes[loop].append(_Size(operand, dim, size))
    return sizes


@cache
def verify_loop_nest(maps: tuple[AffineMap, ...], num_loops: int, types: tuple[Type, ...]) -> None:
    """Raises an error whose message goes on from the op's name."""
    if {ir.TensorType, ir.MemRefType} <= set(map(type, types)):
        raise Error(f"must work on tensors or on memrefs, but mixes them: {', '.join(map(str, types))}")
    _verify_maps(maps, num_loops, types)
    ranges = []
    for loop, sizes in enumerate(_sizes_by_loop(maps, types)):
        if not sizes:
            raise Error(f"has no size for loop d{loop}: no indexing map has it as a result by itself")
        ranges.append(sizes[0].size)
    if len(static := [size for size in ranges if size is not None]) == num_loops:
        for operand, (indexing, operand_type) in enumerate(zip(maps, types, strict=True)):
            _verify_bounds(operand, indexing, operand_type, static)


def _verify_maps(maps: tuple[AffineMap, ...], num_loops: int, types: tuple[Type, ...]) -> None:
    if len(maps) != len(types):
        raise Error(f"has {counted(len(types), 'operand')}, but {counted(len(maps), 'indexing map')}")
    for operand, (map, type) in enumerate(zip(maps, types, strict=True)):
        if map.num_symbols:
            raise Error(f"indexes operand {operand} with {map}, which must not have symbols")
        if map.num_dims != num_loops:
            raise Error(f"has {counted(num_loops, 'loop')}, but indexes operand {operand} with {map}")
        if len(map.results) != (rank := len(operand_shape(type))):
            raise Error(f"indexes operand {operand} with {map}, but {type} has rank {rank}")


def _verify_bounds(operand: int, map: AffineMap, type: Type, ranges: list[int]) -> None:
    """As in MLIR, only the first and the last iteration are tried."""

    def place(dim: int) -> str:
        return f"dimension {dim} of operand {operand} ({type})"

    corners = [0] * len(ranges), [size - 1 for size in ranges]
    for dim, (expr, size) in enumerate(zip(map.results, operand_shape(type), strict=True)):
        if not size:
            continue
        if isinstance(expr, ir.AffineDim):
            if size != (count := ranges[expr.position]):
                raise Error(f"runs loop {expr} {counted(count, 'time')}, but {place(dim)} has size {size}")
            continue
        try:
            reached = [expr.evaluate(corner) for corner in corners]
        except ZeroDivisionError:
            raise Error(f"indexes {place(dim)} with {expr}, which divides by zero") from None
        for index in reached:
            if not 0 <= index < size:
                raise Error(f"indexes {place(dim)} with {expr}, which reaches {index}, outside its size of {size}")
