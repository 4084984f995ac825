"""Estimates how many instructions an op runs."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from pyopt import ir
from pyopt.analysis.bounds import Size
from pyopt.dialects import arith, linalg, scf
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit.counting import ceil_quotient, maximum, minimum, product, quotient, subtract
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.transforms.linalg.regular import estimate, loop_sizes

LANES = 8
"""So many operations on elements are taken to cost as much as one op."""


def typical_work(emitter: Emitter, op: Op) -> int:
    """With a guess for each dynamic size. Nothing is emitted."""
    return estimate(_Estimator(emitter, None).work(op))


def emit_work(emitter: Emitter, op: Op) -> MixedIndex:
    """Computed from the dynamic sizes that are known before the op starts."""
    return _Estimator(emitter, op).work(op)


class _Estimator:
    def __init__(self, emitter: Emitter, root: Op | None) -> None:
        self._emitter, self._is_static = emitter, root is None
        self._inner = {block for op in (root.walk() if root else ()) for region in op.regions for block in region}

    def work(self, op: Op) -> MixedIndex:
        emitter = self._emitter
        inner = self._sum(self.work(nested) for region in op.regions for block in region for nested in block)
        if isinstance(op, linalg.Structured) and not op.results:
            sizes = [self._bound(loop_sizes(op, loop)[0]) for loop in range(op.num_loops)]
            return quotient(emitter, product(emitter, [inner, *sizes]), LANES)
        if isinstance(op, scf.For):
            return emitter.multiply(inner, self._trips(op.lower, op.upper, op.step))
        if isinstance(op, scf.Parallel):
            return product(emitter, [inner, *map(self._trips, op.lower, op.upper, op.step)])
        vectors = sum((type.size or 0) // LANES for type in op.result_types if isinstance(type, ir.VectorType))
        return emitter.add(inner, 1 + vectors)

    def _sum(self, terms: Iterable[MixedIndex]) -> MixedIndex:
        """The numbers are added first, so that they need no ops."""
        zero: MixedIndex = 0
        return reduce(self._emitter.add, sorted(terms, key=lambda term: isinstance(term, Value)), zero)

    def _trips(self, lower: Value, upper: Value, step: Value) -> MixedIndex:
        if isinstance(upper.op, arith.AddI) and upper.op.lhs is lower:
            length = self._bound(upper.op.rhs)
        else:
            length = subtract(self._emitter, self._bound(upper), arith.constant_integer(lower) or 0)
        stride = max(arith.constant_integer(step) or 1, 1)
        return ceil_quotient(self._emitter, maximum(self._emitter, length, 0), stride)

    def _bound(self, size: Size) -> MixedIndex:
        """The size itself, that of a whole tile if it is a tile's, or else a guess."""
        if isinstance(size, ir.DimSize):
            return self._emitter.size(*size) if self._is_known(size.shaped) else estimate(None)
        if isinstance(size, int):
            return size
        if (number := arith.constant_integer(size)) is not None:
            return number
        if self._is_known(size) and size.type is ir.INDEX:
            return size
        if isinstance(size.op, arith.MinSI) and (most := arith.constant_integer(size.op.rhs)) is not None:
            rest = size.op.lhs.op
            if not self._is_static and isinstance(rest, arith.SubI):
                return minimum(self._emitter, self._bound(rest.lhs), most)
            return most
        return estimate(None)

    def _is_known(self, value: Value) -> bool:
        return not self._is_static and value.block not in self._inner
