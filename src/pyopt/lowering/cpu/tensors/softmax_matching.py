"""Recognizes a softmax along the last dimension of a tensor, however a front end has spread it over ops.

Front ends reshape, broadcast and fuse as they please, but all keep the elements in row-major order. So an element is
traced back through the ops that only hand it on, to the scalar op or the reduction that computes it. Two traces that
end at the same value stand for the same number, if both or neither have passed a broadcast along the row.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.bounds import ValueBounds
from pyopt.dialects import arith, linalg, math, tensor
from pyopt.ir import Op, Value
from pyopt.rewrite.emit.combining import kind_of
from pyopt.rewrite.emit.tensors import Tensor
from pyopt.rewrite.folding import constant_of, scalar_of
from pyopt.transforms.linalg.matching.regular import kept_loops, loop_sizes

LOWEST: dict[ir.Type, float] = {
    ir.F32: float.fromhex("-0x1.fffffep127"),
    ir.F64: float.fromhex("-0x1.fffffffffffffp1023"),
}
Reshape = tensor.ExpandShape | tensor.CollapseShape


class Softmax(NamedTuple):
    scores: Tensor
    is_normalized: bool
    """If not, it is only the numerator, `exp(s - max s)`."""
    is_safe: bool
    """Whether a row whose scores are all -inf gives zeros. If not, it gives NaN."""


def match_softmax(weights: Tensor) -> Softmax | None:
    if weights.type.element not in LOWEST:
        return None
    if isinstance(op := weights.op, linalg.Softmax):
        return Softmax(op.input, True, False) if op.dimension == weights.type.rank - 1 else None
    term = _element_of(weights)
    match term.operands(arith.Select):
        case [is_masked, zero, rest] if zero.number == 0 and (found := _match_quotient(rest)):
            test = is_masked.reduced(["and"], [1, -1])
            is_guard = test is not None and test.tested_for(-inf) == term.trace(found.scores, False)
            return found._replace(is_safe=True) if is_guard else None
    return _match_quotient(term) or _match_numerator(term)


def is_row_sum(result: Tensor, weights: Tensor) -> bool:
    term = _element_of(weights)
    return term.trace(result, True).reduced(["add"], [0]) == term


def _match_quotient(term: _Term) -> Softmax | None:
    """`e / sum e`, or `e * (1 / sum e)`."""
    match term.operands(arith.DivF), term.operands(arith.MulF):
        case [numerator, total], _:
            pass
        case _, [numerator, inverse] if (pair := inverse.operands(arith.DivF)) and pair[0].number == 1:
            total = pair[1]
        case _:
            return None
    found = _match_numerator(numerator) if total.reduced(["add"], [0]) == numerator else None
    return found and Softmax(found.scores, True, False)


def _match_numerator(term: _Term) -> Softmax | None:
    """`exp(s - max s)`. It is safe if a maximum of -inf is replaced by 0, or cannot arise."""
    exponent = term.operands(math.Exp)
    if not exponent or not (difference := exponent[0].operands(arith.SubF)):
        return None
    (score, top), is_safe = difference, False
    match top.operands(arith.Select):
        case [is_masked, zero, rest] if zero.number == 0 and is_masked.tested_for(-inf) == rest:
            top, is_safe = rest, True
    for start in -inf, LOWEST[ir.element_of(term.value.type)]:
        if top.reduced(["maximumf", "maxnumf"], [start]) == score and isinstance(op := top.value.op, linalg.Structured):
            for scores, map in zip(op.inputs, op.indexing_maps, strict=False):
                if map.positions[-1:] == (op.num_loops - 1,) and term.trace(scores, False) == score:
                    return Softmax(scores, False, is_safe or start != -inf)
    return None


def _element_of(weights: Tensor) -> _Term:
    return _Term(weights, False, ir.DimSize(weights, weights.type.rank - 1)).trace(weights, False)


@dataclass(frozen=True)
class _Term:
    """A number for each element of the softmax, or one for each row."""

    value: Value
    """A scalar in a payload, or a tensor."""
    is_per_row: bool
    length: ir.DimSize = field(compare=False)
    """Of a row."""

    def trace(self, value: Value, is_per_row: bool) -> _Term:
        while True:
            op = value.op or value.block.parent_op
            if isinstance(op, Reshape):
                value = op.source
            elif not isinstance(op, linalg.Structured):
                break
            elif value.op is op:
                if len(kept_loops(op)) < op.num_loops or not _is_in_order(op, len(op.inputs) + value.index):
                    break
                value = op.yielded[value.index]
            elif value.index >= len(op.inputs):
                break
            elif _is_in_order(op, value.index) or _number(op.inputs[value.index]) is not None:
                value = op.inputs[value.index]
            elif not is_per_row and self._is_per_row_in(op, value.index):
                value, is_per_row = op.inputs[value.index], True
            else:
                break
        return _Term(value, is_per_row, self.length)

    def _is_per_row_in(self, op: linalg.Structured, operand: int) -> bool:
        """Whether the last loop runs along a row, and the others go through the operand in order."""
        last = op.num_loops - 1
        is_row = any(ValueBounds().are_equal(size, self.length) for size in loop_sizes(op, last))
        return is_row and _is_in_order(op, operand, last)

    @property
    def number(self) -> float | None:
        return _number(self.value)

    def operands(self, kind: type[Op]) -> list[_Term]:
        """Those of the op that computes it, if that is of this kind."""
        op = self.value.op
        is_scalar = not isinstance(self.value.type, ir.ShapedType)
        return [self.trace(each, self.is_per_row) for each in op.operands] if is_scalar and isinstance(op, kind) else []

    def tested_for(self, number: float) -> _Term | None:
        """The `x` in `x == number`, which may be compared in a wider type."""
        op, pair = self.value.op, self.operands(arith.CmpF)
        if not isinstance(op, arith.CmpF) or not pair or (op.predicate, pair[1].number) != ("oeq", number):
            return None
        return (pair[0].operands(arith.ExtF) or pair)[0]

    def reduced(self, kinds: Container[str], starts: Container[float]) -> _Term | None:
        """The term that is reduced along each row to give this one."""
        op, index = self.value.op, self.value.index
        if not self.is_per_row or not isinstance(op, linalg.Structured):
            return None
        output, combiner = len(op.inputs) + index, op.yielded[index].op
        if combiner is None or kind_of(combiner) not in kinds or not self._is_per_row_in(op, output):
            return None
        terms = [each for each in combiner.operands if each is not op.payload.arguments[output]]
        is_fresh = self.trace(op.outputs[index], True).number in starts
        return self.trace(terms[0], False) if is_fresh and len(terms) == 1 else None


def _number(value: Value) -> float | None:
    return getattr(scalar_of(constant_of(value)), "value", None)


def _is_in_order(op: linalg.Structured, operand: int, loops: int | None = None) -> bool:
    """Whether the first `loops` of an op, by default all, visit each element of an operand in row-major order."""
    shape, ranges = linalg.operand_shape(op.operand_types[operand]), op.loop_ranges
    used = [loop for loop, size in zip(op.indexing_maps[operand].positions, shape, strict=True) if size != 1]
    return used == [loop for loop in range(op.num_loops)[:loops] if ranges[loop] != 1]
