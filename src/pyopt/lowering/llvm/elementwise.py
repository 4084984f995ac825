"""Lowering ops that work element by element. A vector of several dimensions is an array of 1-D vectors: its rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import filterfalse, product
from typing import TypeAlias

from pyopt import ir
from pyopt.dialects import llvm
from pyopt.ir import Op, Value
from pyopt.lowering.llvm.descriptors import pack
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite import Pattern, Patterns
from pyopt.rewrite.emit import as_value, emit

RowLowering: TypeAlias = Callable[..., Value | Sequence[Value]]
"""`(op, rewriter, *operands)`: the results for converted operands that are scalars or 1-D vectors."""

_SHARED_FIELDS = ("predicate", "fastmath", "overflow", "exact")


def rowwise(*roots: type[Op], table: Patterns = LLVM_PATTERNS) -> Callable[[RowLowering], RowLowering]:
    """Decorates a `RowLowering`, and adds the pattern that applies it to operands of any rank."""

    def define(lower: RowLowering) -> RowLowering:
        def rewrite(op: Op, rewriter: LLVMRewriter) -> bool:
            for type in filterfalse(_is_computable, op.operand_types + op.result_types):
                return rewriter.fail(f"LLVM cannot compute with {type}")
            return replace_by_rows(op, rewriter, lower)

        table.add(Pattern(lower.__name__.lstrip("_"), roots, rewrite))
        return lower

    return define


@cache
def _is_computable(type: ir.Type) -> bool:
    element = type.element if isinstance(type, ir.VectorType) else type
    return isinstance(element, ir.IntegerType | ir.IndexType) or llvm.is_compatible(element)


def replace_by_rows(op: Op, rewriter: LLVMRewriter, lower: RowLowering) -> bool:
    operands = [rewriter.converted(operand) for operand in op.operands]
    type = op.results[0].type
    if not isinstance(type, ir.VectorType) or type.rank < 2:
        return rewriter.replace(op, lower(op, rewriter, *operands))
    positions = list(product(*map(range, type.static_shape[:-1])))
    rows = []
    for position in positions:
        results = lower(op, rewriter, *(emit(llvm.ExtractValue(array, position)) for array in operands))
        rows.append([results] if isinstance(results, Value) else results)
    columns = zip(op.result_types, zip(*rows, strict=True), strict=True)
    return rewriter.replace(op, [pack(rewriter.types(type), positions, column) for type, column in columns])


def row_type(rewriter: LLVMRewriter, value: Value) -> ir.Type:
    """The converted type of a scalar, or of each row of a vector."""
    type = rewriter.types(value.type)
    while isinstance(type, llvm.ArrayType):
        type = type.element
    return type


def by_lanes(operands: Sequence[Value], lower: Callable[..., Value]) -> Value:
    """`lower(*scalars)` for each lane, or once if the operands are scalars. The result is like the first operand."""
    type = operands[0].type
    if not isinstance(type, ir.VectorType):
        return lower(*operands)
    vector = emit(llvm.Poison(type))
    for lane in map(as_value, range(type.static_shape[0])):
        scalar = lower(*(emit(llvm.ExtractElement(operand, lane)) for operand in operands))
        vector = emit(llvm.InsertElement(vector, scalar, lane))
    return vector


def resize(value: Value, type: ir.Type, *, signed: bool = False) -> Value:
    """Extends or truncates an integer or a float to `type`, unless it has that type."""
    if value.type is type:
        return value
    is_wider = llvm.bit_width(type) > llvm.bit_width(value.type)
    if isinstance(ir.element_of(type), ir.FloatType):
        return emit((llvm.FPExt if is_wider else llvm.FPTrunc)(value, type))
    extend = llvm.SExt if signed else llvm.ZExt
    return emit((extend if is_wider else llvm.Trunc)(value, type))


def add_counterparts(counterparts: Mapping[type[Op], type[Op]]) -> None:
    """Lower each op to one that takes the same operands, with the same predicate and flags."""
    translated: dict[tuple[object, ...], dict[str, ir.Attribute]] = {}

    @rowwise(*counterparts)
    def counterpart(op: Op, rewriter: LLVMRewriter, *operands: Value) -> Value:
        kind = counterparts[type(op)]
        if (key := (type(op), *op.properties.items())) not in translated:
            shared = {name: getattr(op, name) for name in _SHARED_FIELDS if name in op.schema.fields}
            translated[key] = kind.schema.gather_properties(shared)
        return rewriter.emit(kind.create(operands, [row_type(rewriter, op.results[0])], translated[key]))
