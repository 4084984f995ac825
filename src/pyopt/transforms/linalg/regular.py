"""The structured ops that are simple enough to tile, vectorize or stage, and what is known of their loops."""

from __future__ import annotations

from functools import cache
from math import prod

from pyopt import ir
from pyopt.analysis.bounds import Size, ValueBounds
from pyopt.analysis.self_overlap import is_one_to_one
from pyopt.dialects import arith, linalg
from pyopt.ir import AffineBinary, AffineExpr, MemRefType, MixedIndex, Op
from pyopt.ir.traits import Elementwise
from pyopt.rewrite.emit.arithmetic import emit_size

_ELEMENTS = frozenset([ir.I1, ir.I8, ir.I16, ir.I32, ir.I64, ir.INDEX, ir.F16, ir.BF16, ir.F32, ir.F64])
_TYPICAL_SIZE = 256
"""What a dynamic size is taken to be, where only speed depends on it."""


def is_regular(op: linalg.Structured) -> bool:
    """Whether the op steps linearly through memrefs of numbers, and computes each element from elements alone."""
    if op.results or not op.outputs or 0 in op.loop_ranges:
        return False
    for type, map in zip(op.operand_types, op.indexing_maps, strict=True):
        if linalg.scalar_type(type) not in _ELEMENTS or None in (linear_form(r, map.num_dims) for r in map.results):
            return False
        if isinstance(type, ir.ShapedType) and not (isinstance(type, MemRefType) and type.strided is not None):
            return False
    return _writes_each_element_alike(op) and all(
        nested is op.payload.last or _is_plain(nested) for nested in op.payload
    )


def _writes_each_element_alike(op: linalg.Structured) -> bool:
    """Each loop either moves on in every output, or in none."""
    maps = op.indexing_maps[len(op.inputs) :]
    if any(result.dims and not isinstance(result, ir.AffineDim) for map in maps for result in map.results):
        return False
    repeats = any(is_one_to_one(output) is False for output in op.outputs)
    return not repeats and len({frozenset(map.positions) - {None} for map in maps}) == 1


def _is_plain(op: Op) -> bool:
    known = Elementwise in op.traits or isinstance(op, arith.Select | arith.Constant | linalg.Index)
    return (
        known
        and op.speculatability() is ir.Speculatability.ALWAYS
        and _ELEMENTS.issuperset(op.operand_types + op.result_types)
    )


@cache
def linear_form(expr: AffineExpr, loops: int) -> tuple[int, tuple[int, ...]] | None:
    """The constant term, and the factor of each loop."""
    for part in expr.walk():
        if isinstance(part, ir.AffineSymbol) or (isinstance(part, AffineBinary) and part.operator not in ("+", "*")):
            return None
    start = expr.evaluate([0] * loops)
    return start, tuple([expr.evaluate([int(i == loop) for i in range(loops)]) - start for loop in range(loops)])


def kept_loops(op: linalg.Structured) -> list[int]:
    """Those of a regular op whose iterations write different elements, whatever its iterator types claim."""
    return sorted({loop for loop in op.indexing_maps[-1].positions if loop is not None})


def dynamic_window_loops(op: linalg.Structured) -> list[int]:
    """Should one of these turn out empty, the window over it would have no valid subview."""
    windows = [result for map in op.indexing_maps for result in map.results if not isinstance(result, ir.AffineDim)]
    return sorted({loop for window in windows for loop in window.dims if op.loop_ranges[loop] is None})


def loop_sizes(op: linalg.Structured, loop: int) -> list[Size]:
    """The size of a loop as each operand gives it, which must be the same number. A static size stands alone."""
    if (size := op.loop_ranges[loop]) is not None:
        return [size]
    bounds, uses = ValueBounds(), zip(op.operands, op.indexing_maps, strict=True)
    return [bounds.origin(ir.DimSize(view, map.positions.index(loop))) for view, map in uses if loop in map.positions]


def emit_loop_sizes(op: linalg.Structured) -> list[MixedIndex]:
    """The size of each loop, from an operand that bounds it if there is one."""
    bounds, choices = ValueBounds(), [loop_sizes(op, loop) for loop in range(op.num_loops)]
    return [emit_size(min(each, key=lambda size: bounds.upper_bound(size) is None)) for each in choices]


def estimate(size: MixedIndex | None) -> int:
    return size if isinstance(size, int) else _TYPICAL_SIZE


def iterations(op: linalg.Structured) -> int:
    """An estimate, if a size is dynamic."""
    return prod(map(estimate, op.loop_ranges))
