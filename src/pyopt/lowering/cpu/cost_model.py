"""Estimates how many instructions an op runs."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis.bounds import Size, ValueBounds
from pyopt.dialects import linalg, scf
from pyopt.ir import MixedIndex, Op, Value
from pyopt.rewrite.emit import ceil_quotient, maximum, minimum, product, quotient
from pyopt.rewrite.emit.arithmetic import emit_size
from pyopt.transforms.linalg.matching.regular import estimate

LANES = 8
"""So many operations on elements are taken to cost as much as one op."""


def typical_work(op: Op, bounds: ValueBounds) -> int:
    """Estimates with a guess for each dynamic size, and emits nothing."""
    return estimate(_Estimator(bounds, None).work(op))


def emit_work(op: Op, bounds: ValueBounds) -> MixedIndex:
    """Computes the estimate from the dynamic sizes that are known before the op starts."""
    return _Estimator(bounds, op).work(op)


class _Estimator:
    """Uses the values that are defined outside `root`, or with no `root`, constants alone."""

    def __init__(self, bounds: ValueBounds, root: Op | None) -> None:
        self._bounds, self._root = bounds, root
        self._limits: list[Value] = []
        """The upper bounds of the loops around the op at hand, which may also bound the size of a tile."""

    def work(self, op: Op) -> MixedIndex:
        if isinstance(op, linalg.Structured) and not op.results:
            sizes = [self._bound(ir.DimSize(op.operands[operand], dim)) for operand, dim in op.loop_sources]
            return quotient(product([self._work_within(op), *sizes]), LANES)
        if isinstance(op, scf.For):
            return self._loop_work(op, [(op.lower, op.upper, op.step)])
        if isinstance(op, scf.Parallel):
            return self._loop_work(op, list(zip(op.lower, op.upper, op.step, strict=True)))
        return self._work_within(op) + _own_work(op)

    def _work_within(self, op: Op) -> MixedIndex:
        ops = [nested for region in op.regions for block in region for nested in block]
        terms = [self.work(nested) if nested.regions else _own_work(nested) for nested in ops]
        return sum(sorted(terms, key=lambda term: isinstance(term, Value)))  # the numbers first, which need no ops

    def _loop_work(self, loop: Op, ranges: list[tuple[Value, Value, Value]]) -> MixedIndex:
        trip_counts = [self._trip_count(*bounds) for bounds in ranges]
        self._limits += [upper for _, upper, _ in ranges]
        body = self._work_within(loop)
        del self._limits[-len(ranges) :]
        return product([body, *trip_counts])

    def _trip_count(self, lower: Value, upper: Value, step: Value) -> MixedIndex:
        bounds = self._bounds
        difference = bounds.form(upper) - bounds.form(lower)
        if (exact := difference.leaf or difference.number) is not None:
            length = self._bound(exact)
        else:
            length = self._bound(upper) - (bounds.constant(lower) or 0)
        return ceil_quotient(maximum(length, 0), max(bounds.constant(step) or 1, 1))

    def _bound(self, size: Size) -> MixedIndex:
        """Gives the size itself, that of a whole tile if it is a tile's, or else a guess."""
        bounds = self._bounds
        size = bounds.origin(size)
        if isinstance(size, int) or self._is_known(size):
            return emit_size(size)
        if (most := bounds.upper_bound(size)) is None:
            return estimate(None)
        for limit in filter(self._is_known, self._limits):
            if bounds.constant(limit) is None and bounds.is_non_negative(bounds.form(limit) - bounds.form(size)):
                return minimum(limit, most)
        return most

    def _is_known(self, size: Value | ir.DimSize) -> bool:
        value = size.shaped if isinstance(size, ir.DimSize) else size
        if self._root is None or (value is size and value.type is not ir.INDEX):
            return False
        holder = value.block.parent_op
        return holder is None or not self._root.contains(holder)


def _own_work(op: Op) -> int:
    return 1 + sum((type.size or 0) // LANES for type in op.result_types if isinstance(type, ir.VectorType))
