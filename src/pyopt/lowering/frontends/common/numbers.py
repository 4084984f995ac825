"""Constants, conversions and comparisons, for scalars of every `number_kind`."""

from __future__ import annotations

from math import inf

from pyopt import ir
from pyopt.dialects import arith, builtin, tensor
from pyopt.dialects import complex as complex_dialect
from pyopt.dialects.common.inference import Literal, number_kind, real_part, width_of
from pyopt.ir import Type, Value
from pyopt.rewrite.emit.arithmetic import as_index, compare, constant, emit, select
from pyopt.rewrite.emit.structured import elementwise
from pyopt.rewrite.emit.tensors import Tensor, filled, from_scalars

_FEW = 8
"""A vector of at most so many integers is likely a shape, and is kept as scalars."""


def signless_type(type: Type) -> Type:
    return ir.IntegerType(type.width) if isinstance(type, ir.IntegerType) else type


def retyped(scalar: Value, type: Type) -> Value:
    """The same bits, with or without a sign in their type: `arith` takes only signless integers."""
    if isinstance(scalar.op, builtin.UnrealizedConversionCast) and scalar.op.operand_types == (type,):
        return scalar.op.operands[0]
    return scalar if scalar.type is type else emit(builtin.UnrealizedConversionCast([scalar], [type]))


def signless(scalar: Value) -> Value:
    return retyped(scalar, signless_type(scalar.type))


def number(value: float, type: Type) -> Value:
    if isinstance(type, ir.ComplexType):
        return complex_of(constant(value, type.element), constant(0, type.element))
    return retyped(constant(value, signless_type(type)), type)


def bounds_of(type: Type) -> tuple[float, float]:
    """The least and the greatest value."""
    if not isinstance(type, ir.IntegerType):
        return -inf, inf
    low = -(1 << type.width - 1) if number_kind(type) == "i" else 0
    return low, low + (1 << type.width) - 1


def complex_of(real: Value, imaginary: Value) -> Value:
    return emit(complex_dialect.Create(real, imaginary))


def parts_of(scalar: Value) -> tuple[Value, Value]:
    """The real and the imaginary part, also of a float."""
    if not isinstance(scalar.type, ir.ComplexType):
        return scalar, constant(0, scalar.type)
    return emit(complex_dialect.Re(scalar)), emit(complex_dialect.Im(scalar))


def literal(op: Literal) -> Tensor:
    value, (shape, element) = op.value, (op.value.type.static_shape, op.value.type.element)
    plain = signless_type(element)
    if isinstance(value, ir.DenseElementsAttr) and (
        value.is_splat or (number_kind(element) == "i" and len(shape) == 1 and shape[0] <= _FEW)
    ):
        scalars = [emit(arith.Constant(each.replace(type=real_part(plain)))) for each in value.scalars()]
        scalars = (
            [complex_of(*scalars)] if number_kind(element) == "c" else [retyped(each, element) for each in scalars]
        )
        is_vector = len(shape) == 1 and shape[0] <= _FEW
        return from_scalars(scalars * (shape[0] // len(scalars)), shape) if is_vector else filled(shape, scalars[0])
    whole = emit(arith.Constant(value.replace(type=ir.TensorType(shape, plain))))
    return whole if plain is element else emit(tensor.Bitcast(whole, value.type))


def bits_of(scalar: Value) -> Value:
    if isinstance(scalar.type, ir.FloatType):
        return emit(arith.Bitcast(scalar, ir.IntegerType(scalar.type.width)))
    return signless(scalar)


def from_bits(bits: Value, type: Type) -> Value:
    return emit(arith.Bitcast(bits, type)) if isinstance(type, ir.FloatType) else retyped(bits, type)


def resized(bits: Value, width: int, is_signed: bool = False) -> Value:
    if width == width_of(bits.type):
        return bits
    kind = arith.TruncI if width < width_of(bits.type) else arith.ExtSI if is_signed else arith.ExtUI
    return emit(kind(bits, ir.IntegerType(width)))


def convert(scalar: Value, type: Type) -> Value:
    """To any type of number, from any or from an index. Floats are cut toward zero, and saturate."""
    source, target = number_kind(scalar.type), number_kind(type)
    if scalar.type is type:
        return scalar
    if scalar.type is ir.INDEX:
        return convert(emit(arith.IndexCast(scalar, signless_type(type) if target in "iu" else ir.I64)), type)
    if target == "b":
        return comparison("NE", scalar, number(0, scalar.type))
    if target == "c":
        parts = parts_of(scalar if source in "fc" else convert(scalar, real_part(type)))
        return complex_of(*(convert(part, real_part(type)) for part in parts))
    if source == "c":
        return convert(emit(complex_dialect.Re(scalar)), type)
    if source == "f":
        return _between_floats(scalar, type) if target == "f" else _saturated(scalar, type)
    if target == "f":
        return emit((arith.SIToFP if source == "i" else arith.UIToFP)(signless(scalar), type))
    return retyped(resized(signless(scalar), width_of(type), source == "i"), type)


def _between_floats(scalar: Value, type: Type) -> Value:
    old, new = width_of(scalar.type), width_of(type)
    if old == new:
        return convert(convert(scalar, ir.F32), type)
    return emit((arith.ExtF if old < new else arith.TruncF)(scalar, type))


def _saturated(scalar: Value, type: Type) -> Value:
    x, (low, high), plain = convert(scalar, at_least_single(scalar.type)), bounds_of(type), signless_type(type)
    cut = emit((arith.FPToSI if low else arith.FPToUI)(x, plain))
    below = select(compare("uno", x, x), constant(0, plain), low) if low else 0
    return retyped(select(compare("oge", x, high + 1), high, select(compare("ogt", x, low), cut, below)), type)


def at_least_single(type: Type) -> Type:
    """The type to compute in: narrow floats lose too much between steps."""
    return ir.F32 if isinstance(type, ir.FloatType) and type.width < 32 else type


def converted(source: Tensor, element: Type) -> Tensor:
    return source if source.type.element is element else elementwise(lambda x: convert(x, element), source)


def index_of(scalar: Value) -> Value:
    """An unsigned integer that is too large for an index gives the largest."""
    if number_kind(scalar.type) != "u":
        return as_index(signless(scalar))
    index = emit(arith.IndexCastUI(signless(scalar), ir.INDEX))
    return emit(arith.MinUI(index, constant((1 << 63) - 1))) if width_of(scalar.type) >= 64 else index


def comparison(direction: str, a: Value, b: Value) -> Value:
    """`direction` is one of EQ, NE, GE, GT, LE and LT. Complex numbers are ordered by their real parts first."""
    kind, predicate = number_kind(a.type), direction.lower()
    if kind == "c":
        real, imaginary = zip(parts_of(a), parts_of(b), strict=True)
        return select(compare("oeq", *real), comparison(direction, *imaginary), comparison(direction, *real))
    if kind == "f":
        return compare("une" if direction == "NE" else f"o{predicate}", a, b)
    sign = "" if direction in ("EQ", "NE") else "s" if kind == "i" else "u"
    return compare(sign + predicate, signless(a), signless(b))


def total_order(scalar: Value) -> Value:
    """A scalar whose order is IEEE's totalOrder of a float: its bits, with the magnitude of a negative one flipped."""
    if number_kind(scalar.type) != "f":
        return scalar
    bits = bits_of(scalar)
    return select(compare("slt", bits, 0), bits ^ bounds_of(bits.type)[1], bits)
