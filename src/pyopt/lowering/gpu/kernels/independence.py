"""Turns sequential loops whose iterations are provably independent into parallel ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple, TypeAlias

from pyopt import ir
from pyopt.analysis.alias import may_alias, view_base
from pyopt.dialects import affine, arith, gpu, memref, scf
from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineSymbol, Effect, Op, Value
from pyopt.lowering.gpu.host import is_on_device
from pyopt.lowering.gpu.options import Trusting
from pyopt.rewrite import Rewriter
from pyopt.transforms.linalg.self_overlap import is_one_to_one

_Sum: TypeAlias = dict[Value | None, int]
"""The factor of each value in a linear form, and under None its constant."""

_MAX_DEPTH = 8
"""How far the computation of an index is followed."""


class AffineParallelize(Trusting, name="affine-parallelize"):
    """Turn each affine.for and scf.for whose iterations are provably independent into a parallel loop."""

    def run(self, op: ir.Op) -> None:
        parallelize_loops(op, assume_disjoint=self.assume_disjoint)


class _Access(NamedTuple):
    buffer: Value
    indices: Sequence[_Sum | None]
    writes: bool


def parallelize_loops(root: Op, *, assume_disjoint: bool) -> None:
    """Unless `assume_disjoint`, an argument of a function may overlap itself, another, or a global."""
    for loop in root.walk():
        if isinstance(loop, affine.For | scf.For) and not is_on_device(loop) and _is_parallel(loop, assume_disjoint):
            rewriter = Rewriter(loop.block, loop, loop.location)
            if isinstance(loop, affine.For):
                new: Op = rewriter.insert(affine.Parallel.build([loop.lower], [loop.upper], [loop.step]))
            else:
                new = rewriter.insert(scf.Parallel.build([loop.lower], [loop.upper], [loop.step]))
            inside = rewriter.at(new.regions[0].entry)
            inside.inline_body(loop.body_block, inside.block.arguments)
            inside.insert(affine.Yield() if isinstance(new, affine.Parallel) else scf.Reduce.build())
            rewriter.erase(loop)


def _is_parallel(loop: affine.For | scf.For, assume_disjoint: bool) -> bool:
    step = arith.constant_integer(loop.step)
    if loop.results or loop.induction_variable.type is not ir.INDEX or step is None or step < 1:
        return False
    if isinstance(loop, scf.For) and loop.unsigned:
        return False
    accesses = []
    for op in loop.walk():
        if isinstance(op, gpu.Launch) or (isinstance(op, memref.AllocLike) and op.operands):
            return False  # a kernel could not hold it
        for effect, buffer in op.effects():
            if effect is Effect.UNKNOWN or buffer is None:
                return False
            if not (isinstance(view_base(buffer).op, memref.AllocLike) and _varies(view_base(buffer), loop)):
                accesses.append(_Access(buffer, _indices(op), effect is not Effect.READ))
    pairs = combinations_with_replacement(accesses, 2)
    return all(_are_apart(a, b, loop, assume_disjoint) for a, b in pairs if a.writes or b.writes)


def _varies(value: Value, loop: Op) -> bool:
    holder = value.block.parent_op
    return holder is not None and (holder is loop or loop.contains(holder))


def _are_apart(a: _Access, b: _Access, loop: affine.For | scf.For, assume_disjoint: bool) -> bool:
    """Whether the two touch no common element from different iterations."""
    if a.buffer is not b.buffer:
        return not may_alias(a.buffer, b.buffer, disjoint_arguments=assume_disjoint)
    if _varies(a.buffer, loop) or not is_one_to_one(a.buffer, trust_arguments=assume_disjoint):
        return False
    # In some dimension, both must have the same index, which changes with the counter and with nothing else.
    return any(
        index is not None
        and index == other
        and [value for value in index if value is not None and _varies(value, loop)] == [loop.induction_variable]
        for index, other in zip(a.indices, b.indices, strict=False)
    )


def _indices(op: Op) -> list[_Sum | None]:
    """Empty for an op that does not touch just one element."""
    if isinstance(op, affine.Load | affine.Store):
        return [_of_expression(expr, op.applied, _MAX_DEPTH) for expr in op.applied.map.results]
    return [_of_value(index, _MAX_DEPTH) for index in op.indices] if isinstance(op, memref.Load | memref.Store) else []


def _of_value(value: Value, depth: int) -> _Sum | None:
    op = value.op
    if (number := arith.constant_integer(value)) is not None:
        return _combine("+", {None: number}, {})
    if depth and isinstance(op, affine.Apply):
        return _of_expression(op.applied.map.results[0], op.applied, depth - 1)
    if depth and isinstance(op, arith.AddI | arith.SubI | arith.MulI):
        lhs, rhs = (_of_value(operand, depth - 1) for operand in op.operands)
        if isinstance(op, arith.SubI):
            rhs = _combine("*", rhs, {None: -1})
        return _combine("*" if isinstance(op, arith.MulI) else "+", lhs, rhs)
    return {value: 1}


def _of_expression(expr: AffineExpr, applied: affine.AppliedMap, depth: int) -> _Sum | None:
    match expr:
        case AffineConstant(number):
            return _combine("+", {None: number}, {})
        case AffineDim(position):
            return _of_value(applied.operands[position], depth)
        case AffineSymbol(position):
            return _of_value(applied.operands[applied.map.num_dims + position], depth)
    assert isinstance(expr, AffineBinary)
    return _combine(expr.operator, _of_expression(expr.lhs, applied, depth), _of_expression(expr.rhs, applied, depth))


def _combine(operator: str, lhs: _Sum | None, rhs: _Sum | None) -> _Sum | None:
    """None if the result is not linear. No factor is 0."""
    if lhs is None or rhs is None:
        return None
    if operator == "+":
        total = Counter(lhs)
        total.update(rhs)
        return {term: factor for term, factor in total.items() if factor}
    constant, other = (lhs, rhs) if lhs.keys() <= {None} else (rhs, lhs)
    if operator != "*" or not constant.keys() <= {None}:
        return None
    return {term: factor * constant[None] for term, factor in other.items()} if constant else {}
