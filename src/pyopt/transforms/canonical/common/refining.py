"""Edits that make more of an op's shapes static, in place, with casts back to the types that its users expect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import memref, tensor
from pyopt.dialects.arith import constant_integer
from pyopt.dialects.common.shaped import refines
from pyopt.ir import MixedIndex, Op, Type, Value
from pyopt.ir.schema.fields import DYNAMIC
from pyopt.rewrite import Rewriter


def refine(op: Op, rewriter: Rewriter, result_types: Sequence[Type] | None = None, /, **fields: object) -> bool:
    """Assign to fields (or to `operands`) and retype the results, unless that would change nothing or be invalid.

    A constant may be a size that is negative or a slice that is out of bounds. That is for run time to find.
    """
    operands, properties, types = op.operands, op.properties.copy(), op.result_types

    _assign(op, fields, result_types or types)
    edited = op.operands, op.properties, op.result_types
    if edited == (operands, properties, types):
        return rewriter.fail("there is nothing to simplify")
    if not (all(map(can_cast, op.result_types, types)) and _is_valid(op)):
        _assign(op, {"operands": operands, "properties": properties}, types)
        return rewriter.fail("the simpler op would be invalid")
    for operand in operands:
        rewriter.listener.released(operand)
    rewriter.listener.modified(op)
    after = rewriter.at(op.block, op.next)
    for result, type in zip(op.results, types, strict=True):
        if result.type is not type and (uses := list(result.uses)):
            back = cast(after, result, type)
            for user, index in uses:
                rewriter.set_operand(user, index, back)
    return True


def _assign(op: Op, fields: dict[str, Any], result_types: Sequence[Type]) -> None:
    for name, given in fields.items():
        if name == "operands":
            op.set_operands(given)
        else:
            setattr(op, name, given)
    for result, type in zip(op.results, result_types, strict=True):
        result.type = type


def _is_valid(op: Op) -> bool:
    try:
        op.verify()
        op.verify_regions()
    except ir.Error:
        return False
    return True


def can_cast(source: Type, result: Type) -> bool:
    if isinstance(source, ir.TENSOR_TYPES):
        return tensor.can_cast(source, result) and _encoding(source) is _encoding(result)
    return source is result or memref.can_cast(source, result)


def cast(builder: ir.Builder, value: Value, type: Type) -> Value:
    if value.type is type:
        return value
    return builder.emit((tensor.Cast if isinstance(type, ir.TENSOR_TYPES) else memref.Cast)(value, type))


def replace_with_cast(op: Op, rewriter: Rewriter, value: Value) -> bool:
    """Replace an op by a value that equals its result, whose type may say more or less."""
    if not can_cast(value.type, op.results[0].type):
        return rewriter.fail("no cast joins the two types")
    return rewriter.replace(op, cast(rewriter, value, op.results[0].type))


def cast_source(value: Value) -> Value:
    """What a cast from a ranked type was given; any other value itself."""
    op = value.op
    return (
        op.source if isinstance(op, tensor.Cast | memref.Cast) and isinstance(op.source.type, ir.ShapedType) else value
    )


def more_static(value: Value) -> Value:
    """What a cast was given, if it only forgets things; any other value itself."""
    source = cast_source(value)
    return source if source is not value and says_as_much(source.type, value.type) else value


def says_as_much(exact: Type, loose: Type) -> bool:
    """Whether every size, stride and offset that `loose` knows is known to `exact`."""
    if not (isinstance(exact, ir.ShapedType) and isinstance(loose, ir.ShapedType)):
        return False
    if isinstance(exact, ir.MemRefType) and isinstance(loose, ir.MemRefType) and exact.layout is not loose.layout:
        a, b = exact.strided, loose.strided
        if (
            a is None
            or b is None
            or loose.layout is None
            or not refines((a.offset, *a.strides), (b.offset, *b.strides))
        ):
            return False
    return refines(exact.shape, loose.shape) and _encoding(exact) is _encoding(loose)


def absorb_casts(op: Op, rewriter: Rewriter) -> bool:
    """Use the sources of the casts among the operands. A result that is tied to a destination follows its type."""
    operands = tuple(map(more_static, op.operands))
    if operands == op.operands:
        return rewriter.fail("no operand comes from a cast that it can do without")
    tied = isinstance(op, ir.DestinationStyle) and [operands[index].type for index in op.destination_indices]
    return refine(op, rewriter, tied if tied and op.results else None, operands=operands)


def static_indices(indices: Iterable[MixedIndex]) -> tuple[MixedIndex, ...]:
    """With each constant value as an int."""
    return tuple(map(_static_index, indices))


def _static_index(index: MixedIndex) -> MixedIndex:
    number = constant_integer(index)
    return index if number is None or number == DYNAMIC else number


def _encoding(type: Type) -> ir.Attribute | None:
    return type.encoding if isinstance(type, ir.TensorType) else None
