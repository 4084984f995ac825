"""Constants, which LLVM IR writes where they are used."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TypeAlias

from pyopt import ir
from pyopt.backends.llvm_ir.spelling import bracketed, quoted, spell_type, symbol
from pyopt.dialects import llvm
from pyopt.dialects.llvm.constants import flattened
from pyopt.ir.builtin.elements import scalar_part

_ZERO = "zeroinitializer"
_FILLERS: dict[type[ir.Op], str] = {llvm.Zero: _ZERO, llvm.Undef: "undef", llvm.Poison: "poison"}
_MOST_SPELLED_OUT = 64
"""A global with more elements is written as bytes."""
_LARGEST_SPLAT = 1 << 30
"""The most bytes of a global that repeats one number other than 0. LLVM IR has no short form for such an array."""

_Members: TypeAlias = "str | list[_Members]"
"""The text of a constant, or the members of an aggregate that is being filled."""


def literal(op: ir.Op) -> str | None:
    """The constant that the op stands for; None if it is an instruction."""
    if isinstance(op, llvm.Constant):
        return _constant(op.value, op.result.type)
    if isinstance(op, llvm.AddressOf):
        return symbol(op.global_name)
    if isinstance(op, llvm.Zero) and isinstance(op.result.type, llvm.PointerType):
        return "null"
    return _FILLERS.get(type(op))


def global_contents(op: llvm.Global) -> tuple[str, int | None]:
    """The type and the first value of a global, and the alignment that it needs stated."""
    type, value = op.global_type, op.value
    if flattened(type)[0] > _MOST_SPELLED_OUT and (data := memory_image(op)):
        # Pointers have no types, so nothing can tell that the global has become an array of bytes.
        return f'[{len(data)} x i8] c"\\' + data.hex("\\") + '"', op.alignment or llvm.alignment_of(type)
    if value is not None:
        return f"{spell_type(type)} {_constant(value, type)}", op.alignment
    if op.is_external:
        return spell_type(type), op.alignment
    return f"{spell_type(type)} {'undef' if op.initializer.empty else _evaluate(op.initializer.entry)}", op.alignment


def _is_zero(value: ir.ElementsAttr) -> bool:
    return isinstance(value, ir.DenseElementsAttr) and value.is_splat and not any(value.data)


def memory_image(op: llvm.Global) -> bytes | None:
    """The bytes of a global that holds a shaped constant, unless it is zero or LLVM lays it out unlike MLIR."""
    type, value = op.global_type, op.value
    if not isinstance(value, ir.ElementsAttr) or _is_zero(value):
        return None
    if isinstance(value, ir.DenseElementsAttr) and value.is_splat and llvm.size_of(type) > _LARGEST_SPLAT:
        raise op.error(f"repeats one number over more than {_LARGEST_SPLAT >> 30} GiB; fill a buffer instead")
    count, element = flattened(type)
    data = value.data if isinstance(value, ir.DenseResourceAttr) else _dense(value).data
    width, stride = scalar_part(value.type.element).width, llvm.size_of(element)
    same_width = isinstance(element, llvm.StructType) or llvm.bit_width(element) == width
    if not same_width or ir.byte_size(value.type.element) != stride or llvm.size_of(type) != count * stride:
        return None
    if width % 8 and (width != 1 or _holds_vectors(type)):
        return None
    return data * count if len(data) == stride else data


def _holds_vectors(type: ir.Type) -> bool:
    return _holds_vectors(type.element) if isinstance(type, llvm.ArrayType) else isinstance(type, ir.VectorType)


def _dense(value: ir.ElementsAttr) -> ir.DenseElementsAttr:
    if isinstance(value, ir.DenseResourceAttr):
        return ir.DenseElementsAttr(value.type, value.data)
    if not isinstance(value, ir.DenseElementsAttr):
        raise ir.Error("only dense constants can be written as LLVM IR, not sparse ones")
    return value


def _constant(value: ir.Attribute, type: ir.Type) -> str:
    match value:
        case ir.IntegerAttr() | ir.FloatAttr():
            return _scalar(value, type)
        case ir.StringAttr(text):
            return f"c{quoted(text)}"
        case ir.ArrayAttr(elements):
            types = _member_types(type)
            return _aggregate(type, [_constant(*pair) for pair in zip(elements, types, strict=True)])
    assert isinstance(value, ir.ElementsAttr)
    dense, (count, element) = _dense(value), flattened(type)
    if _is_zero(dense) or not count:
        return _ZERO
    if isinstance(element, llvm.StructType):  # a complex number
        parts = iter([_scalar(part, element.members[0]) for part in dense.scalars()])
        texts = [_aggregate(element, [real, next(parts)]) for real in parts]
    else:
        texts = [_scalar(scalar, element) for scalar in dense.scalars()]
    return _splat(texts[0], type) if dense.is_splat else _nest(iter(texts), type)


def _splat(text: str, type: ir.Type) -> str:
    if isinstance(type, llvm.ArrayType):
        return _aggregate(type, [_splat(text, type.element)] * type.length)
    return f"splat ({spell_type(type.element)} {text})" if isinstance(type, ir.VectorType) else text


def _nest(texts: Iterator[str], type: ir.Type) -> str:
    if isinstance(type, llvm.ArrayType | ir.VectorType):
        return _aggregate(type, [_nest(texts, member) for member in _member_types(type)])
    return next(texts)


def _member_types(type: ir.Type) -> tuple[ir.Type, ...]:
    if isinstance(type, llvm.StructType):
        return type.members
    assert isinstance(type, llvm.ArrayType | ir.VectorType)
    return (type.element,) * (type.length if isinstance(type, llvm.ArrayType) else type.static_shape[0])


def _aggregate(type: ir.Type, members: list[str]) -> str:
    return bracketed(type, [f"{spell_type(t)} {text}" for t, text in zip(_member_types(type), members, strict=True)])


def _scalar(value: ir.IntegerAttr | ir.FloatAttr, type: ir.Type) -> str:
    if isinstance(type, ir.FloatType):
        assert isinstance(value, ir.FloatAttr)
        return _float(value)
    assert isinstance(type, ir.IntegerType)
    return _integer(value.bits if isinstance(value, ir.FloatAttr) else value.value, type)


def _integer(number: int, type: ir.IntegerType) -> str:
    if type is ir.I1:
        return "true" if number & 1 else "false"
    wrapped = ir.IntegerAttr(number, type)
    return str(wrapped.value) if type.width <= 128 else f"u0x{wrapped.unsigned:X}"


def _float(number: ir.FloatAttr) -> str:
    """Decimal if that is exact, and otherwise the bits."""
    bits = number.bits
    match number.type.name:
        case "f16":
            return f"0xH{bits:04X}"
        case "bf16":
            return f"0xR{bits:04X}"
        case "f80":
            return f"0xK{bits:020X}"
        case "f128":
            return f"0xL{bits % (1 << 64):016X}{bits >> 64:016X}"
    if math.isfinite(number.value) and float(decimal := f"{number.value:e}") == number.value:
        return decimal
    return f"0x{ir.F64.format.encode(number.value):016X}"  # an f32 is written as the f64 of the same value or payload


def _evaluate(initializer: ir.Block) -> str:
    """The constant expression for what a global's initializer returns."""
    known: dict[ir.Value, _Members] = {}

    def typed(value: ir.Value) -> str:
        return f"{spell_type(value.type)} {_joined(known[value], value.type)}"

    for op in initializer:
        if (text := literal(op)) is not None:
            known[op.results[0]] = text
        elif isinstance(op, llvm.InsertValue):
            reusable = len(op.container.uses) == 1
            known[op.result] = _inserted(known[op.container], op.result.type, op.position, known[op.value], reusable)
        elif isinstance(op, llvm.GetElementPtr):
            indices = [f"i32 {index}" if isinstance(index, int) else typed(index) for index in op.indices]
            known[op.result] = f"getelementptr ({', '.join([spell_type(op.element_type), typed(op.base), *indices])})"
        elif isinstance(op, llvm.PtrToInt | llvm.IntToPtr | llvm.Bitcast | llvm.AddrSpaceCast | llvm.Trunc):
            known[op.result] = f"{op.name.removeprefix('llvm.')} ({typed(op.source)} to {spell_type(op.result.type)})"
        elif isinstance(op, llvm.Add | llvm.Sub | llvm.XOr):
            known[op.result] = f"{op.name.removeprefix('llvm.')} ({typed(op.lhs)}, {typed(op.rhs)})"
        elif not isinstance(op, llvm.Return):
            raise op.error("cannot be part of a constant in LLVM IR, so it cannot initialize a global")
    returned = initializer.terminator.operands[0]
    return _joined(known[returned], returned.type)


def _inserted(whole: _Members, type: ir.Type, position: tuple[int, ...], part: _Members, reusable: bool) -> _Members:
    """`whole` is edited in place if it is `reusable`, so that filling an array takes linear time."""
    if not position:
        return part
    if isinstance(whole, str) and whole not in _FILLERS.values():
        raise ir.Error("an initializer can insert only into zero, undef, poison, and the results of such insertions")
    members: list[_Members] = [whole] * len(_member_types(type)) if isinstance(whole, str) else whole
    members = members if reusable else members.copy()
    index = position[0]
    members[index] = _inserted(members[index], llvm.member_type(type, [index]), position[1:], part, False)
    return members


def _joined(members: _Members, type: ir.Type) -> str:
    if isinstance(members, str):
        return members
    return _aggregate(type, [_joined(*pair) for pair in zip(members, _member_types(type), strict=True)])
