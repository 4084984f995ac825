"""The elementwise ops of `stablehlo` and `chlo` as scalar arithmetic. None is undefined for any operand."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any, TypeAlias

from pyopt import ir
from pyopt.dialects import arith, math
from pyopt.dialects import complex as cx
from pyopt.dialects.common.inference import number_kind, width_of
from pyopt.ir import Op, Type, Value
from pyopt.lowering.frontends.common import special
from pyopt.lowering.frontends.common.numbers import (
    at_least_single,
    bits_of,
    bounds_of,
    comparison,
    convert,
    from_bits,
    number,
    parts_of,
    retyped,
    signless,
    signless_type,
)
from pyopt.rewrite.emit.arithmetic import compare, constant, emit, insert, maximum, minimum, select
from pyopt.rewrite.emit.control import while_loop

Formula: TypeAlias = Any
"""An op's class, or a function on signless scalars that gives a value or an op."""


def compute(name: str, *operands: Value) -> Value:
    """Applies the op of that name to scalars of one type."""
    type, kind = operands[0].type, number_kind(operands[0].type)
    formula = next(formula for kinds, formula in _FORMULAS[name].items() if kind in kinds)
    result = _built(formula, *map(signless, operands))
    return retyped(result, type) if result.type is signless_type(type) else result


def _built(formula: Formula, *operands: Value) -> Value:
    made: Value | Op = formula(*operands)
    return emit(made) if isinstance(made, Op) else made


def _in_precision(widen: Callable[[Type], Type], formula: Formula) -> Formula:
    def apply(*operands: Value) -> Value:
        type = operands[0].type
        return convert(_built(formula, *(convert(each, widen(type)) for each in operands)), type)

    return apply


_single = partial(_in_precision, at_least_single)
_double = partial(_in_precision, lambda type: ir.ComplexType(ir.F64) if number_kind(type) == "c" else ir.F64)


def _divide(kind: type[Op], a: Value, b: Value) -> Value:
    """As in XLA: `a / 0` has all its bits set, `a % 0` is `a`, and the least integer over -1 wraps."""
    is_zero = unsafe = compare("eq", b, 0)
    if kind in (arith.DivSI, arith.RemSI):
        unsafe |= compare("eq", b, -1) & compare("eq", a, bounds_of(a.type)[0])
    result = emit(kind(a, select(unsafe, 1, b)))
    return select(is_zero, a if kind in (arith.RemSI, arith.RemUI) else -1, result)


def _integer_power(is_signed: bool, base: Value, exponent: Value) -> Value:
    """By squaring. To a negative power, only 1 and -1 are not 0."""

    def step(result: Value, square: Value, rest: Value) -> list[Value]:
        return [
            select(compare("ne", rest & 1, 0), result * square, result),
            square * square,
            emit(arith.ShRUI(rest, one)),
        ]

    one = constant(1, base.type)
    result = while_loop([one, base, exponent], lambda *carried: compare("ne", carried[2], 0), step)[0]
    if not is_signed:
        return result
    return select(compare("slt", exponent, 0) & compare("ne", base, 1) & compare("ne", base, -1), 0, result)


def _shift(kind: type[Op], a: Value, b: Value) -> Value:
    last = constant(width_of(a.type) - 1, a.type)
    shifted = emit(kind(a, emit(arith.MinUI(b, last))))
    return shifted if kind is arith.ShRSI else select(compare("ugt", b, last), 0, shifted)


def _next_after(x: Value, y: Value) -> Value:
    sign = bounds_of(bits_of(x).type)[0]
    grows = compare("eq", compare("ogt", y, x), compare("ogt", x, 0))
    bits = select(compare("oeq", x, 0), bits_of(y) & sign | 1, select(grows, bits_of(x) + 1, bits_of(x) - 1))
    return select(compare("uno", x, y), x + y, select(compare("oeq", x, y), y, from_bits(bits, x.type)))


def _logistic(x: Value) -> Value:
    one = number(1, x.type)
    return compute("divide", one, compute("add", one, compute("exponential", compute("negate", x))))


def _float_sign(x: Value) -> Value:
    return select(compare("one", x, 0), emit(math.CopySign(constant(1, x.type), x)), x)


_FORMULAS: dict[str, dict[str, Formula]] = {
    "abs": {"i": math.AbsI, "f": math.AbsF, "c": cx.Abs},
    "acos": {"f": _single(math.Acos), "c": _double(special.acos)},
    "acosh": {"f": _single(math.Acosh), "c": _double(special.acosh)},
    "add": {"b": arith.OrI, "iu": arith.AddI, "f": arith.AddF, "c": cx.Add},
    "and": {"biu": arith.AndI},
    "asin": {"f": _single(math.Asin), "c": _double(special.asin)},
    "asinh": {"f": _single(math.Asinh), "c": _double(special.rotated(special.asin))},
    "atan": {"f": _single(math.Atan), "c": _double(special.rotated(special.atanh))},
    "atan2": {"f": _single(math.Atan2), "c": cx.Atan2},
    "atanh": {"f": _single(math.Atanh), "c": _double(special.atanh)},
    "bessel_i1e": {"f": _double(special.bessel_i1e)},
    "cbrt": {"f": _single(math.Cbrt), "c": _double(lambda z: cx.Pow(z, number(1 / 3, z.type)))},
    "ceil": {"f": math.Ceil},
    "complex": {"f": cx.Create},
    "conj": {"f": lambda x: x, "c": cx.Conj},
    "cosh": {"f": _single(math.Cosh), "c": special.cosh},
    "cosine": {"f": _single(math.Cos), "c": cx.Cos},
    "count_leading_zeros": {"iu": math.Ctlz},
    "digamma": {"f": _double(special.digamma)},
    "divide": {"i": partial(_divide, arith.DivSI), "u": partial(_divide, arith.DivUI), "f": arith.DivF, "c": cx.Div},
    "erf": {"f": _single(math.Erf)},
    "erf_inv": {"f": _double(special.erf_inv)},
    "erfc": {"f": _single(math.Erfc)},
    "exponential": {"f": _single(math.Exp), "c": cx.Exp},
    "exponential_minus_one": {"f": _single(math.ExpM1), "c": cx.ExpM1},
    "floor": {"f": math.Floor},
    "imag": {"fc": lambda x: parts_of(x)[1]},
    "is_finite": {"f": lambda x: compare("one", emit(math.AbsF(x)), inf)},
    "is_inf": {"f": lambda x: compare("oeq", emit(math.AbsF(x)), inf)},
    "is_neg_inf": {"f": lambda x: compare("oeq", x, -inf)},
    "is_pos_inf": {"f": lambda x: compare("oeq", x, inf)},
    "lgamma": {"f": _double(special.lgamma)},
    "log": {"f": _single(math.Log), "c": cx.Log},
    "log_plus_one": {"f": _single(math.Log1p), "c": cx.Log1p},
    "logistic": {"fc": _single(_logistic)},
    "maximum": {
        "i": arith.MaxSI,
        "bu": arith.MaxUI,
        "f": arith.MaximumF,
        "c": lambda a, b: select(comparison("GE", a, b), a, b),
    },
    "minimum": {
        "i": arith.MinSI,
        "bu": arith.MinUI,
        "f": arith.MinimumF,
        "c": lambda a, b: select(comparison("LE", a, b), a, b),
    },
    "mulhi": {
        "i": lambda a, b: insert(arith.MulSIExtended(a, b)).results[1],
        "u": lambda a, b: insert(arith.MulUIExtended(a, b)).results[1],
    },
    "multiply": {"b": arith.AndI, "iu": arith.MulI, "f": arith.MulF, "c": cx.Mul},
    "negate": {"iuf": operator.neg, "c": cx.Neg},
    "next_after": {"f": _next_after},
    "not": {"biu": operator.invert},
    "or": {"biu": arith.OrI},
    "polygamma": {"f": _double(special.polygamma)},
    "popcnt": {"iu": math.CtPop},
    "power": {
        "i": partial(_integer_power, True),
        "u": partial(_integer_power, False),
        "f": _single(math.PowF),
        "c": _double(cx.Pow),
    },
    "real": {"fc": lambda x: parts_of(x)[0]},
    "remainder": {"i": partial(_divide, arith.RemSI), "u": partial(_divide, arith.RemUI), "f": arith.RemF},
    "round_nearest_afz": {"f": math.Round},
    "round_nearest_even": {"f": math.RoundEven},
    "rsqrt": {"f": _single(math.Rsqrt), "c": cx.Rsqrt},
    "shift_left": {"iu": partial(_shift, arith.ShLI)},
    "shift_right_arithmetic": {"iu": partial(_shift, arith.ShRSI)},
    "shift_right_logical": {"iu": partial(_shift, arith.ShRUI)},
    "sign": {"i": lambda x: minimum(maximum(x, -1), 1), "f": _float_sign, "c": cx.Sign},
    "sine": {"f": _single(math.Sin), "c": cx.Sin},
    "sinh": {"f": _single(math.Sinh), "c": special.rotated(lambda z: emit(cx.Sin(z)))},
    "sqrt": {"f": math.Sqrt, "c": cx.Sqrt},
    "square": {"iufc": lambda x: compute("multiply", x, x)},
    "subtract": {"iu": arith.SubI, "f": arith.SubF, "c": cx.Sub},
    "tan": {"f": _single(math.Tan), "c": cx.Tan},
    "tanh": {"f": _single(math.Tanh), "c": cx.Tanh},
    "xor": {"biu": arith.XOrI},
    "zeta": {"f": _double(special.zeta)},
}
"""By name, and by the `number_kind`s that a formula is for."""


def multiply_add(a: Value, b: Value, total: Value) -> Value:
    """The payload of a contraction, in the type of the total."""
    return compute("add", total, compute("multiply", convert(a, total.type), convert(b, total.type)))
