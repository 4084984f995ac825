"""Conversions between `f32` and narrower floats, in integer arithmetic, for targets that have no such type.

One formula serves every format. Rounding is to nearest, with ties to even.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from pyopt import ir
from pyopt.dialects import arith
from pyopt.ir import Value
from pyopt.rewrite import Pattern, Rewriter
from pyopt.rewrite.emit import compare, minimum, select
from pyopt.transforms.math.formulas import convert

_FRACTION, _BIAS, _INFINITY, _QUIET_NAN = 23, 127, 0x7F800000, 0x7FC00000
_MAGNITUDE = (1 << 31) - 1


def conversion_patterns(types: Collection[ir.FloatType]) -> list[Pattern]:
    return [Pattern("narrow_float", (arith.ExtF, arith.TruncF), partial(_convert, types))]


def _convert(types: Collection[ir.FloatType], op: arith.ExtF | arith.TruncF, rewriter: Rewriter) -> bool:
    source, result = (ir.element_of(value.type) for value in (op.source, op.result))
    if isinstance(source, ir.FloatType) and source in types:
        single = _widen(op.source, source)
        return rewriter.replace(op, single if result is ir.F32 else convert(_resize(result), single, result))
    is_nearest = getattr(op, "rounding", None) in (None, "to_nearest_even")
    if isinstance(result, ir.FloatType) and result in types and is_nearest and source in (ir.F32, ir.F16, ir.BF16):
        return rewriter.replace(
            op, _narrow(op.source if source is ir.F32 else convert(arith.ExtF, op.source, ir.F32), result)
        )
    return rewriter.fail("it converts no such type, or would be rounded twice")


def _resize(type: ir.Type) -> type[ir.Op]:
    return arith.ExtF if isinstance(type, ir.FloatType) and type.width > 32 else arith.TruncF


def _magnitudes(type: ir.FloatType) -> int:
    """The mask of the bits that are no sign."""
    return (1 << type.width - (type.name != "f8E8M0FNU")) - 1


def _widen(value: Value, type: ir.FloatType) -> Value:
    """The bits are put where an `f32` has them, and a product then corrects the bias, also of a subnormal number."""
    format, mask = type.format, _magnitudes(type)
    bits = convert(arith.ExtUI, convert(arith.Bitcast, value, ir.IntegerType(type.width)), ir.I32)
    placed = (bits & mask) << (_FRACTION - format.fraction_bits) | (bits & ~mask) << (32 - type.width)
    if not format.fraction_bits:  # it has no zero, and its one NaN stands where infinity would
        placed = select(
            compare("eq", bits, 0), 1 << _FRACTION - 1, select(compare("eq", bits, mask), _QUIET_NAN, placed)
        )
    single = convert(arith.Bitcast, placed, ir.F32)
    return single if format.bias == _BIAS else single * 2.0 ** (_BIAS - format.bias)


def _narrow(value: Value, type: ir.FloatType) -> Value:
    format, mask = type.format, _magnitudes(type)
    dropped, whole = _FRACTION - format.fraction_bits, convert(arith.Bitcast, value, ir.I32)
    size = whole & _MAGNITUDE
    is_nan, sign = compare("ugt", size, _INFINITY), (whole >> 32 - type.width) & ~mask
    if format.bias == _BIAS:
        odd = (size >> dropped) & 1 if format.fraction_bits else 1
        rounded = (minimum(size, _INFINITY) + ((1 << dropped - 1) - 1) + odd) >> dropped
        is_invalid = is_nan if format.fraction_bits else is_nan | compare("sle", whole, 0)
        bits = select(is_invalid, mask, rounded)
    else:  # a few numbers and no infinity: count the midpoints below
        bits = sign & 0
        for code in range(mask):
            midpoint = ir.FloatAttr.of((format.decode(code) + format.decode(code + 1)) / 2, ir.F32).bits
            bits += convert(arith.ExtUI, compare("uge" if code % 2 else "ugt", size, midpoint), ir.I32)
    return convert(arith.Bitcast, convert(arith.TruncI, bits | sign, ir.IntegerType(type.width)), type)
