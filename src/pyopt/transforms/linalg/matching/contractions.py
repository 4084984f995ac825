"""Recognizes contractions: structured ops that add the product of two operands to their output.

The payload says whether an op is one (`factors_of`), and the indexing maps say what each loop is for
(`infer_contraction_dims`, after MLIR's `inferContractionDims`). A convolution counts, with its window among `k`.

    C[b, m, n] += A[b, m, k] * B[b, k, n]
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.dialects import arith, linalg
from pyopt.ir import Op, Value
from pyopt.rewrite.emit import emit
from pyopt.rewrite.emit.combining import kind_of

WIDE_SUMS = frozenset([ir.F32, ir.F64, ir.I32, ir.I64])


class Factor(NamedTuple):
    """An element of an operand, after some casts."""

    operand: int
    casts: Sequence[Op] = ()

    def convert(self, value: Value) -> Value:
        """Emits the casts, on one element or on a vector of them."""
        for cast in self.casts:
            type = ir.with_element(value.type, cast.results[0].type)
            value = emit(cast.create([value], [type], cast.properties, cast.attributes, location=cast.location))
        return value


def factors_of(
    op: linalg.Structured, sums: Container[ir.Type] = WIDE_SUMS, kinds: tuple[str, str] = ("add", "mul")
) -> list[Factor] | None:
    """Finds the two factors, if the payload adds their product to the only output, in one of the types `sums`.

    `kinds` are those of the sum and of the product.
    """
    if len(op.outputs) != 1:
        return None
    total, old = op.yielded[0], op.payload.arguments[-1]
    if total.type not in sums or total.op is None or kind_of(total.op) != kinds[0] or total.op.operands.count(old) != 1:
        return None
    (term,) = (operand for operand in total.op.operands if operand is not old)
    if term.op is None or kind_of(term.op) != kinds[1]:
        return None
    factors = []
    for value in term.op.operands:
        casts: list[Op] = []
        while isinstance(value.op, arith.Cast):
            casts.insert(0, value.op)
            value = value.op.source
        if value not in op.payload.arguments[:-1] or not isinstance(op.operand_types[value.index], ir.ShapedType):
            return None
        factors.append(Factor(value.index, casts))
    return factors


def factors_in_order(op: linalg.Structured) -> list[Factor]:
    """The factors of an op that is known to be a contraction, in the order of their operands."""
    factors = factors_of(op, [op.yielded[0].type])
    assert factors is not None
    return sorted(factors, key=lambda factor: factor.operand)


class ContractionDims(NamedTuple):
    """The loops of a contraction, in their order, sorted by the operands that they index."""

    batch: list[int]
    """The loops that index both factors and the output."""
    m: list[int]
    """The loops that index the output and not the right factor."""
    n: list[int]
    """The other loops that index the output, and so not the left factor."""
    k: list[int]
    """The loops that are summed over."""
    is_proper: bool
    """Whether each loop indexes at least two operands, so that nothing is merely broadcast or summed."""


def infer_contraction_dims(op: linalg.Structured, lhs: int = 0, rhs: int = 1) -> ContractionDims:
    """Sorts the loops of an op whose factors are the operands with these numbers."""
    maps, loops = op.indexing_maps, range(op.num_loops)
    left, right, output = ({loop for result in maps[at].results for loop in result.dims} for at in (lhs, rhs, -1))
    return ContractionDims(
        batch=sorted(output & left & right),
        m=sorted(output - right),
        n=sorted((output & right) - left),
        k=[loop for loop in loops if loop not in output],
        is_proper=((left & right) | (left & output) | (right & output)).issuperset(loops),
    )
