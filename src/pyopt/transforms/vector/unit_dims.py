"""Takes the leading dimensions of size 1 off vectors. Each op is followed by a broadcast, which its users cancel."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from pyopt import ir
from pyopt.dialects import vector
from pyopt.ir import Op, Value
from pyopt.ir.traits import Elementwise
from pyopt.rewrite import Patterns, Rewriter
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.vectors import part, spread, transposed

LEADING_ONE_PATTERNS = Patterns()


def _leading_ones(type: ir.Type) -> int:
    """The last dimension stays."""
    return sum(takewhile(lambda size: size == 1, type.static_shape[:-1])) if isinstance(type, ir.VectorType) else 0


def _without(value: Value[Any], count: int) -> Value:
    if (
        isinstance(value.op, vector.Broadcast)
        and getattr(value.op.source.type, "shape", None) == value.type.shape[count:]
    ):
        return value.op.source
    return part(value, [0] * count) if isinstance(value.type, ir.VectorType) else value


@LEADING_ONE_PATTERNS.on(Op)
def _elementwise(op: Op, rewriter: Rewriter) -> bool:
    if Elementwise not in op.traits or len(op.results) != 1 or not (count := _leading_ones(op.results[0].type)):
        return rewriter.fail("it is no elementwise op on vectors with a leading 1")
    type: Any = op.results[0].type
    operands = [_without(each, count) for each in op.operands]
    new = op.create(operands, [type.replace(shape=type.shape[count:])], op.properties, op.attributes)
    return rewriter.replace(op, spread(emit(new), type))


@LEADING_ONE_PATTERNS.on(vector.Transfer)
def _transfer(op: vector.Transfer, rewriter: Rewriter) -> bool:
    type, count = op.vector_type, _leading_ones(op.vector_type)
    if (
        not count
        or op.mask
        or op.masking_op
        or not all(op.in_bounds[:count])
        or op.base.type.element is not type.element
    ):
        return rewriter.fail("it has no leading 1 that is surely moved")
    map, in_bounds = op.permutation_map.replace(results=op.permutation_map.results[count:]), op.in_bounds[count:]
    if isinstance(op, vector.TransferRead):
        read = vector.TransferRead(
            op.base, op.indices, op.padding, type.replace(shape=type.shape[count:]), map, in_bounds
        )
        return rewriter.replace(op, spread(emit(read), type))
    return rewriter.replace(
        op, vector.TransferWrite(_without(op.operands[0], count), op.base, op.indices, map, in_bounds)
    )


@LEADING_ONE_PATTERNS.on(vector.Contract)
def _contract(op: vector.Contract, rewriter: Rewriter) -> bool:
    if op.masking_op or not _leading_ones(op.acc.type):
        return rewriter.fail("it is masked, or its result has no leading 1")
    loop = op.indexing_maps[2].positions[0]
    kept = [each for each in range(len(op.iterator_types)) if each != loop]
    operands, maps = [], []
    for value, map in zip(op.operands, op.indexing_maps, strict=True):
        dims = [each or 0 for each in map.positions]
        if loop in dims:
            value = _without(transposed(value, dims, [loop, *(it for it in dims if it != loop)]), 1)
        operands.append(value)
        maps.append(ir.AffineMap.projection(len(kept), [kept.index(each) for each in dims if each != loop]))
    new = vector.Contract(*operands, maps, [op.iterator_types[each] for each in kept], op.kind)
    return rewriter.replace(op, spread(emit(new), op.result.type))
