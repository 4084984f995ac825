"""What the ops of `math` give for constants. An argument outside a function's domain is left to run time."""

from __future__ import annotations

import math
from collections.abc import Callable

from pyopt.dialects import math as dialect
from pyopt.ir import FloatAttr, IntegerAttr, Op
from pyopt.transforms.canonical.common.numbers import Number, folds_elementwise


def _partial(function: Callable[..., float]) -> Callable[..., Number]:
    def evaluate(*scalars: FloatAttr) -> Number:
        try:
            return function(*(scalar.value for scalar in scalars))
        except (ArithmeticError, ValueError):
            return None

    return evaluate


def _rounding(to_integer: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(to_integer(x), x) if math.isfinite(x) else x


def _with_sign(magnitude: FloatAttr, sign_bits: int) -> FloatAttr:
    sign = 1 << magnitude.type.width - 1
    return FloatAttr(magnitude.bits & ~sign | sign_bits & sign, magnitude.type)


def _fma(a: FloatAttr, b: FloatAttr, c: FloatAttr) -> Number:
    from fractions import Fraction  # slow to load, and seldom needed

    if not all(math.isfinite(x.value) for x in (a, b, c)):
        return None
    exact = Fraction(a.value) * Fraction(b.value) + Fraction(c.value)
    if not exact:
        return a.value * b.value + c.value  # which has the right sign
    return FloatAttr(a.type.format.encode_ratio(exact < 0, *abs(exact).as_integer_ratio()), a.type)


def _is_normal(a: FloatAttr) -> bool:
    return math.ldexp(1, 1 - a.type.format.bias) <= abs(a.value) < math.inf


def _integer_power(base: IntegerAttr, power: IntegerAttr) -> Number:
    if power.signed >= 0:
        return pow(base.signed, power.signed, 1 << base.type.width)
    if base.value == 0:
        return None
    return base.signed if abs(base.signed) == 1 and power.signed % 2 else int(abs(base.signed) == 1)


# fmt: off
_ON_FLOATS: dict[type[Op], Callable[..., float]] = {
    dialect.Acos: math.acos, dialect.Acosh: math.acosh, dialect.Asin: math.asin, dialect.Asinh: math.asinh,
    dialect.Atan: math.atan, dialect.Atan2: math.atan2, dialect.Atanh: math.atanh, dialect.Cbrt: math.cbrt,
    dialect.Cos: math.cos, dialect.Cosh: math.cosh, dialect.Erf: math.erf, dialect.Erfc: math.erfc,
    dialect.Exp: math.exp, dialect.Exp2: math.exp2, dialect.ExpM1: math.expm1, dialect.Log: math.log,
    dialect.Log10: math.log10, dialect.Log1p: math.log1p, dialect.Log2: math.log2, dialect.PowF: math.pow,
    dialect.Sin: math.sin, dialect.Sinh: math.sinh, dialect.Sqrt: math.sqrt, dialect.Tan: math.tan,
    dialect.Tanh: math.tanh, dialect.IsFinite: math.isfinite, dialect.IsInf: math.isinf, dialect.IsNaN: math.isnan,
    dialect.Rsqrt: lambda x: 1 / math.sqrt(x),
    dialect.Ceil: _rounding(math.ceil),
    dialect.Floor: _rounding(math.floor),
    dialect.Trunc: _rounding(math.trunc),
    dialect.RoundEven: _rounding(round),
    dialect.Round: _rounding(lambda x: math.floor(abs(x)) + (abs(x) % 1 >= 0.5)),
}
# fmt: on

_ON_SCALARS: dict[type[Op], Callable[..., Number]] = {
    **{op_class: _partial(function) for op_class, function in _ON_FLOATS.items()},
    dialect.AbsF: lambda a: _with_sign(a, 0),
    dialect.CopySign: lambda a, b: _with_sign(a, b.bits),
    dialect.Fma: _fma,
    dialect.IsNormal: _is_normal,
    dialect.AbsI: lambda a: abs(a.signed),
    dialect.Ctlz: lambda a: a.type.width - a.unsigned.bit_length(),
    dialect.Cttz: lambda a: (a.unsigned & -a.unsigned).bit_length() - 1 if a.value else a.type.width,
    dialect.CtPop: lambda a: a.unsigned.bit_count(),
    dialect.IPowI: _integer_power,
}
for _op_class, _function in _ON_SCALARS.items():
    folds_elementwise(_op_class, _function)
