"""Traces a dynamic size to where it comes from, so that equal sizes are seen to be equal, and small ones small."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from pyopt.dialects import affine, arith, linalg, memref
from pyopt.ir import AffineConstant, MemRefType, MixedIndex, Value
from pyopt.rewrite.emit.counting import known
from pyopt.rewrite.emit.emitter import Emitter

_DEEPEST_FORMULA = 6


class Dimension(NamedTuple):
    """A size that only the memref itself can tell."""

    view: Value
    dim: int


Size: TypeAlias = MixedIndex | Dimension


def loop_sizes(op: linalg.Structured, loop: int) -> list[Size]:
    """What each operand says of a loop, which must be the same number. If that is static, it stands alone."""
    if (size := op.loop_ranges[loop]) is not None:
        return [size]
    uses = zip(op.operands, op.indexing_maps, strict=True)
    return [_size_of(view, map.positions.index(loop)) for view, map in uses if loop in map.positions]


def emit_size(emitter: Emitter, size: Size) -> MixedIndex:
    return emitter.size(*size) if isinstance(size, Dimension) else size


def emit_loop_sizes(emitter: Emitter, op: linalg.Structured) -> list[MixedIndex]:
    """One for each loop, from an operand that tells its bound if there is one."""
    choices = [loop_sizes(op, loop) for loop in range(op.num_loops)]
    return [known(emit_size(emitter, min(each, key=lambda size: upper_bound(size) is None))) for each in choices]


def sizes_of(emitter: Emitter, view: Value) -> list[MixedIndex]:
    return [emit_size(emitter, _size_of(view, dim)) for dim in range(len(linalg.operand_shape(view.type)))]


def upper_bound(size: Size) -> int | None:
    """A number that it does not exceed, as that of a whole tile for a ragged one. Sizes are taken not to wrap."""
    bound = _bound(size, _DEEPEST_FORMULA)
    return bound and max(bound, 0)


def _bound(size: Size, depth: int) -> int | None:
    size = size if isinstance(size, Dimension) else _traced(known(size))
    if isinstance(size, int):
        return size
    if isinstance(size, Dimension) or depth == 0:
        return None
    bounds = [_bound(operand, depth - 1) for operand in (size.op.operands if size.op else ())]
    numbers = [bound for bound in bounds if bound is not None]
    match size.op:
        case affine.Min(map=map):
            return min((result.value for result in map.results if isinstance(result, AffineConstant)), default=None)
        case arith.MinSI():
            return min(numbers, default=None)
        case arith.MaxSI() if numbers == bounds:
            return max(numbers)
        case arith.AddI() if numbers == bounds:
            return sum(numbers)
        case arith.MulI(rhs=factor) if numbers == bounds and (arith.constant_integer(factor) or 0) > 0:
            return numbers[0] * numbers[1]
    return None


def _size_of(view: Value, dim: int) -> Size:
    assert isinstance(view.type, MemRefType)
    match view.op:
        case _ if (size := view.type.shape[dim]) is not None:
            return size
        case memref.AllocLike() as op:
            return _traced(op.dynamic_sizes[view.type.dynamic_dims.index(dim)])
        case memref.SubView() as op:
            return _traced(op.sizes[op.kept_dims[dim]])
        case memref.ExpandShape() as op:
            return _traced(op.result_sizes[dim])
        case memref.CollapseShape() as op:
            if len(merged := [at for at in op.reassociation[dim] if op.source.type.shape[at] != 1]) == 1:
                return _size_of(op.source, merged[0])
    return Dimension(view, dim)


def _traced(size: MixedIndex) -> Size:
    if isinstance(size, Value) and isinstance(query := size.op, memref.Dim):
        dim, type = arith.constant_integer(query.index), query.source.type
        if isinstance(type, MemRefType) and dim is not None and 0 <= dim < type.rank:
            return _size_of(query.source, dim)
    return size
