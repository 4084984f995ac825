"""The ops that work on each element by itself."""

from __future__ import annotations

import operator
from functools import partial, reduce
from math import inf

from pyopt import ir
from pyopt.dialects import stablehlo
from pyopt.dialects.stablehlo.elementwise import Elementwise
from pyopt.ir import Value
from pyopt.lowering.frontends.common.functions import compute
from pyopt.lowering.frontends.common.numbers import (
    bits_of,
    comparison,
    convert,
    converted,
    from_bits,
    literal,
    resized,
    total_order,
)
from pyopt.lowering.frontends.driver import lowers
from pyopt.rewrite.emit.arithmetic import compare, select, sizes_of
from pyopt.rewrite.emit.structured import elementwise, generate
from pyopt.rewrite.emit.tensors import Tensor, element_at


@lowers(Elementwise)
def by_name(op: Elementwise) -> Tensor:
    return elementwise(partial(compute, op.name.partition(".")[2]), *op.operands)


lowers(stablehlo.Constant)(literal)
lowers(stablehlo.Convert)(lambda op: converted(op.operand, op.result.type.element))
lowers(stablehlo.Select)(lambda op: elementwise(select, *op.operands))


@lowers(stablehlo.Clamp)
def _clamp(op: stablehlo.Clamp) -> Tensor:
    return elementwise(lambda low, x, high: compute("minimum", compute("maximum", x, low), high), *op.operands)


@lowers(stablehlo.Compare)
def _compare(op: stablehlo.Compare) -> Tensor:
    if op.compare_type == "TOTALORDER":
        return elementwise(lambda a, b: comparison(op.direction, total_order(a), total_order(b)), *op.operands)
    return elementwise(partial(comparison, op.direction), *op.operands)


@lowers(stablehlo.ReducePrecision)
def _reduce_precision(op: stablehlo.ReducePrecision) -> Tensor:
    type = op.operand.type.element
    assert isinstance(type, ir.FloatType)
    format, sign = type.format, 1 << type.width - 1

    def rounded(x: Value) -> Value:
        bits = bits_of(x)
        if (dropped := format.fraction_bits - op.mantissa_bits) > 0:  # to nearest even; a carry raises the exponent
            bits = (bits + (bits >> dropped & 1) + ((1 << dropped - 1) - 1)) & -(1 << dropped)
        if op.exponent_bits < format.exponent_bits:
            exponent, bias = ((bits & sign - 1) >> format.fraction_bits) - format.bias, (1 << op.exponent_bits - 1) - 1
            bits = select(compare("sgt", exponent, bias), bits & sign | format.encode(inf), bits)
            bits = select(compare("sle", exponent, -bias), bits & sign, bits)
        return select(compare("uno", x, x), x, from_bits(bits, type))

    return elementwise(rounded, op.operand)


@lowers(stablehlo.BitcastConvert)
def _bitcast(op: stablehlo.BitcastConvert) -> Tensor:
    (old, new), source, type, sizes = op.widths, op.operand, op.result.type.element, sizes_of(op.operand)

    def split(*at: Value) -> Value:
        bits = bits_of(element_at(source, at[:-1]))
        return from_bits(resized(bits >> convert(at[-1], bits.type) * new, new), type)

    def joined(*at: Value) -> Value:
        parts = (resized(bits_of(element_at(source, [*at, part])), new) << part * old for part in range(new // old))
        return from_bits(reduce(operator.or_, parts), type)

    if old == new:
        return source if source.type.element is type else elementwise(lambda x: from_bits(bits_of(x), type), source)
    return generate([*sizes, old // new], split) if new < old else generate(sizes[:-1], joined)
