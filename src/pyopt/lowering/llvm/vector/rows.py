"""A converted vector is a nest of arrays, whose innermost members are 1-D vectors: its rows. Rank 0 is one lane."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import Value
from pyopt.lowering.llvm.descriptors import pack
from pyopt.lowering.llvm.emitter import create, current_emitter, tentative
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite.emit import constant
from pyopt.rewrite.emit.vectors import positions

_MAX_LOOK_BACK = 64


def lane_count(type: ir.Type) -> int:
    """The lanes in each row."""
    return (shape_of(type) or (1,))[-1]


def row_positions(type: ir.Type) -> list[tuple[int, ...]]:
    return positions(shape_of(type)[:-1])


def member(array: Value, position: tuple[int, ...]) -> Value:
    """A part of a nest of arrays. One that was put there a short while ago is taken as it is."""
    if not position:
        return array
    for _ in range(_MAX_LOOK_BACK):
        if not isinstance(insertion := array.op, llvm.InsertValue):
            break
        if insertion.position == position:
            return insertion.value
        if all(a == b for a, b in zip(insertion.position, position, strict=False)):
            break
        array = insertion.container
    return tentative(llvm.ExtractValue(array, position))


def rows_of(rewriter: LLVMRewriter, vector: Value) -> list[Value]:
    """The rows of an operand of the op being lowered."""
    array = rewriter.converted(vector)
    return [member(array, position) for position in row_positions(vector.type)]


def replace_with_rows(rewriter: LLVMRewriter, op: ir.Op, rows: Sequence[Value]) -> bool:
    (type,) = op.result_types
    if len(shape_of(type)) < 2:
        return rewriter.replace(op, rows)
    return rewriter.replace(op, pack(rewriter.types(type), row_positions(type), rows))


def splat(scalar: Value, lanes: int) -> Value:
    blank = current_emitter().literal(None, ir.VectorType((lanes,), scalar.type))
    first = tentative(create(llvm.InsertElement, [blank, scalar, constant(0)], blank.type))
    return first if lanes == 1 else shuffle(first, blank, [0] * lanes)


def shuffle(first: Value, second: Value, picks: Sequence[int]) -> Value:
    """The lanes `picks` of two rows of one type, laid end to end."""
    if list(picks) == list(range(lane_count(first.type))):
        return first
    type = ir.VectorType((len(picks),), ir.element_of(first.type))
    return tentative(create(llvm.ShuffleVector, [first, second], type, mask=tuple(picks)))


def row_constant(numbers: Sequence[int], element: ir.IntegerType) -> Value:
    type = ir.VectorType((len(numbers),), element)
    return current_emitter().literal(ir.DenseElementsAttr.of(type, [ir.IntegerAttr(n, element) for n in numbers]), type)
