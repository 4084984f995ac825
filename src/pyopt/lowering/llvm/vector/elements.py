"""Lowers the ops that make vectors and masks, and those that take or replace a part by its position."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.dialects import llvm, vector
from pyopt.dialects.vector.attributes import shape_of
from pyopt.ir import MixedIndex, Value
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.elementwise import resize, row_type
from pyopt.lowering.llvm.emitter import create, tentative
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.llvm.vector.rows import (
    lane_count,
    member,
    replace_with_rows,
    row_constant,
    row_positions,
    rows_of,
    splat,
)
from pyopt.rewrite.emit import as_value, compare, constant, emit, maximum, minimum, select


@LLVM_PATTERNS.on(vector.Step)
def _step(op: vector.Step, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(op, row_constant(range(lane_count(op.result.type)), rewriter.types.index))


@LLVM_PATTERNS.on(vector.ConstantMask, vector.CreateMask)
def _make_mask(op: vector.ConstantMask | vector.CreateMask, rewriter: LLVMRewriter) -> bool:
    *outer, count = map(rewriter.index, op.mask_dim_sizes)
    first = _first_lanes(count, lane_count(op.result.type))
    none, rows = constant(0, first.type), []
    for position in row_positions(op.result.type):
        row = first
        for index, size in zip(position, outer, strict=True):
            if isinstance(size, int):
                row = row if index < size else none
            else:
                row = select(compare("slt", index, size), row, none)
        rows.append(row)
    return replace_with_rows(rewriter, op, rows)


def _first_lanes(count: MixedIndex, lanes: int) -> Value:
    if isinstance(count, int):
        return row_constant([int(lane < count) for lane in range(lanes)], ir.I1)
    # Clamped, the count fits in 32 bits, of which a register compares twice as many.
    limit = splat(resize(minimum(maximum(count, 0), lanes), ir.I32), lanes)
    return compare("slt", row_constant(range(lanes), ir.I32), limit)


@LLVM_PATTERNS.on(vector.FromElements)
def _from_elements(op: vector.FromElements, rewriter: LLVMRewriter) -> bool:
    elements, rows = map(rewriter.converted, op.elements), []
    for _ in row_positions(op.dest.type):
        row = emit(llvm.Poison(row_type(rewriter, op.dest)))
        for lane in range(lane_count(op.dest.type)):
            row = emit(llvm.InsertElement(row, next(elements), as_value(lane)))
        rows.append(row)
    return replace_with_rows(rewriter, op, rows)


@LLVM_PATTERNS.on(vector.ToElements)
def _to_elements(op: vector.ToElements, rewriter: LLVMRewriter) -> bool:
    rows, lanes = rows_of(rewriter, op.source), range(lane_count(op.source.type))
    return rewriter.replace(op, [_take(row, [lane]) for row in rows for lane in lanes])


@LLVM_PATTERNS.on(vector.Extract)
def _extract(op: vector.Extract, rewriter: LLVMRewriter) -> bool:
    type, position = rewriter.types(op.result.type), _position(rewriter, op.position, op.source.type)
    if position is None:
        return rewriter.replace(op, llvm.Poison(type))
    part = _take(rewriter.converted(op.source), position)
    if part.type is not type:  # an element may be asked for as a vector of one lane, and the other way round
        part = splat(part, 1) if isinstance(type, ir.VectorType) else _take(part, [0])
    return rewriter.replace(op, part)


@LLVM_PATTERNS.on(vector.Insert)
def _insert(op: vector.Insert, rewriter: LLVMRewriter) -> bool:
    position = _position(rewriter, op.position, op.dest.type)
    if position is None:
        return rewriter.replace(op, llvm.Poison(rewriter.types(op.result.type)))
    view = rewriter.adapt(op)
    return rewriter.replace(op, _put(view.dest, position, view.value_to_store))


def _position(rewriter: LLVMRewriter, position: Sequence[MixedIndex], type: ir.Type) -> list[MixedIndex] | None:
    """The position in the converted vector; None if it is known to lie outside."""
    indices, shape = list(map(rewriter.index, position)), shape_of(type)
    if any(isinstance(index, int) and not 0 <= index < size for index, size in zip(indices, shape, strict=False)):
        return None
    return indices if shape else [0]


# LLVM indexes an array by constants only, so a computed index selects among all the members.


def _take(whole: Value, position: Sequence[MixedIndex]) -> Value:
    if not position:
        return whole
    if not isinstance(whole.type, llvm.ArrayType):
        return tentative(create(llvm.ExtractElement, [whole, as_value(position[0])], ir.element_of(whole.type)))
    if known := _known_members(whole.type, position):
        return _take(member(whole, known), position[len(known) :])
    chosen = member(whole, (0,))
    for index in range(1, whole.type.length):
        chosen = select(compare("eq", position[0], index), member(whole, (index,)), chosen)
    return _take(chosen, position[1:])


def _put(whole: Value, position: Sequence[MixedIndex], part: Value) -> Value:
    if not position:
        return part
    if not isinstance(whole.type, llvm.ArrayType):
        return tentative(llvm.InsertElement(whole, part, as_value(position[0])))
    known = _known_members(whole.type, position)
    if rest := position[len(known) or 1 :]:
        part = _put(_take(whole, known or position[:1]), rest, part)
    if known:
        return tentative(llvm.InsertValue(whole, part, known))
    result = whole
    for index in range(whole.type.length):
        chosen = select(compare("eq", position[0], index), part, member(whole, (index,)))
        result = tentative(llvm.InsertValue(result, chosen, [index]))
    return result


def _known_members(type: ir.Type, position: Sequence[MixedIndex]) -> tuple[int, ...]:
    """The leading indices that are constant and pick from arrays."""
    known = []
    for index in position:
        if not (isinstance(index, int) and isinstance(type, llvm.ArrayType)):
            break
        known.append(index)
        type = type.element
    return tuple(known)
