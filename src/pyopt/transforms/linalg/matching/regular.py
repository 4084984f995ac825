"""The structured ops that are simple enough to tile, vectorize or stage, and what is known of their loops."""

from __future__ import annotations

from functools import cache
from math import prod

from pyopt import ir
from pyopt.analysis.bounds import Size, ValueBounds
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import arith, linalg
from pyopt.ir import AffineExpr, MemRefType, MixedIndex, Op
from pyopt.ir.traits import Elementwise

_ELEMENTS = frozenset([ir.I1, ir.I8, ir.I16, ir.I32, ir.I64, ir.INDEX, ir.F16, ir.BF16, ir.F32, ir.F64])
_TYPICAL_SIZE = 256
"""What a dynamic size is taken to be, where only speed depends on it."""


def is_regular(op: linalg.Structured) -> bool:
    """Whether the op is plain, is on memrefs, and may have iterations."""
    return not op.results and is_plain(op) and all(size > 0 for size in domain_of(op) if isinstance(size, int))


def is_plain(op: linalg.Structured) -> bool:
    """Whether the op steps linearly through numbers, and computes each element from elements alone."""
    outputs = op.outputs
    if not outputs or 0 in op.loop_ranges or not _steps_linearly(op.indexing_maps, op.operand_types, len(outputs)):
        return False
    return all(is_one_to_one(output) is not False for output in outputs) and all(map(_is_plain, list(op.payload)[:-1]))


@cache
def _steps_linearly(maps: tuple[ir.AffineMap, ...], types: tuple[ir.Type, ...], outputs: int) -> bool:
    for type, map in zip(types, maps, strict=True):
        if linalg.scalar_type(type) not in _ELEMENTS or None in (linear_form(r, map.num_dims) for r in map.results):
            return False
        if isinstance(type, MemRefType) and type.strided is None:
            return False
    # Each loop must move on in every output, or in none.
    written = maps[-outputs:]
    if any(result.dims and not isinstance(result, ir.AffineDim) for map in written for result in map.results):
        return False
    return len({frozenset(map.positions) - {None} for map in written}) == 1


def _is_plain(op: Op) -> bool:
    known = Elementwise in op.traits or isinstance(op, arith.Select | arith.Constant | linalg.Index)
    return (
        known
        and op.speculatability() is ir.Speculatability.ALWAYS
        and _ELEMENTS.issuperset(op.operand_types + op.result_types)
    )


@cache
def linear_form(expr: AffineExpr, loops: int) -> tuple[int, tuple[int, ...]] | None:
    """The constant term and the coefficient of each loop, if the expression is linear in the loops."""
    variables = ir.Block([ir.INDEX] * loops).arguments
    (form,) = ir.LinearForm.apply(ir.AffineMap(loops, 0, (expr,)), variables)
    if not form.coefficients.keys() <= set(variables):
        return None
    return form.constant, tuple(form.coefficients.get(variable, 0) for variable in variables)


def kept_loops(op: linalg.Structured) -> list[int]:
    """The loops whose iterations write different elements of every output, whatever the iterator types claim."""
    written = op.indexing_maps[len(op.inputs) :]
    return [loop for loop in range(op.num_loops) if all(loop in map.positions for map in written)]


def loop_sizes(op: linalg.Structured, loop: int) -> list[Size]:
    """The size of a loop as each operand gives it, which must be the same number. A static size stands alone."""
    if (size := op.loop_ranges[loop]) is not None:
        return [size]
    bounds, uses = ValueBounds(), zip(op.operands, op.indexing_maps, strict=True)
    return [bounds.origin(ir.DimSize(view, map.positions.index(loop))) for view, map in uses if loop in map.positions]


def domain_of(op: linalg.Structured) -> list[Size]:
    """The size of each loop, from an operand that bounds it if there is one, and else from the last."""

    def choose(sizes: list[Size]) -> Size:
        return min(reversed(sizes), key=lambda size: ValueBounds().upper_bound(size) is None)

    return [choose(loop_sizes(op, loop)) if size is None else size for loop, size in enumerate(op.loop_ranges)]


def estimate(size: MixedIndex | None) -> int:
    return size if isinstance(size, int) else _TYPICAL_SIZE


def iterations(op: linalg.Structured) -> int:
    """An estimate, if a size is dynamic."""
    return prod(map(estimate, op.loop_ranges))


def is_overwritten(op: linalg.Structured, operand: int) -> bool:
    """Whether an operand is an output of which the op sets every element, and reads none."""
    return (
        operand in op.destination_indices and not op.payload_uses(operand) and op.indexing_maps[operand].is_permutation
    )
