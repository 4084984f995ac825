"""Turns `math` into arithmetic that a GPU has, so that a kernel needs no library of its vendor's.

The common functions on `f32` use the polynomials of the CPU path. The rest are series in `f64`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import factorial, inf, log, nan, pi, prod, sqrt

from pyopt import ir
from pyopt.dialects import arith, math, scf
from pyopt.ir import Op, Value
from pyopt.ir.registry import dialect_of
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit.emitter import Emitter, lower
from pyopt.transforms.math.polynomials import approximate_functions

_NATIVE = (
    math.AbsF, math.AbsI, math.Ceil, math.CopySign, math.CtPop, math.Ctlz, math.Cttz, math.Floor, math.Fma, math.IPowI,
    math.Round, math.RoundEven, math.Rsqrt, math.Sqrt, math.Trunc, math.FloatTest,
)  # fmt: skip

_LN2 = (0.6931471805599453, 2.3190468138462996e-17)
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
"""Each constant is the sum of its parts."""
_LARGE_ANGLE = 2.0**48
"""From here on, the three parts of `_HALF_PI` are too few."""
_TWO_OVER_PI = int(
    "a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561b7246e3a424dd2e006492eea09d1921cfe1d"
    "eb1cb129a73ee88235f52ebb4484e99c7026b45f7e413991d639835339f49c845f8bbdf9283b1ff897ffde05980fef2f118b"
    "5a0a6d1f6d367ecf27cb09b74f463f669e5fea2d7527bac7ebe5f17b3d0739f78a5292ea6bfb5fb11f8d5d0856033046fc7b",
    16,
)
"""Its first 1200 bits after the point."""
_FRACTION_BITS, _BIAS = 52, 1023
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD

_Operand = Value | float


def expand_functions(root: Op) -> None:
    """A function that has no expansion is an error."""
    approximate_functions(root, fma=True)
    lower(root, _EXPANSIONS)
    for op in root.walk():
        if isinstance(op, arith.RemF) or (dialect_of(op.name) == "math" and not isinstance(op, _NATIVE)):
            raise op.error(f"on {op.operand_types[0]} is not supported in a kernel")


class _Series:
    """Formulas on `f64`, or vectors of it. A Python number stands for a constant."""

    def __init__(self, emitter: Emitter, like: ir.Type) -> None:
        self._emitter, self._emit = emitter, emitter.emit
        self.floats, self._integers = ir.with_element(like, ir.F64), ir.with_element(like, ir.I64)

    def _values(self, type: ir.Type, operands: Sequence[_Operand]) -> list[Value]:
        return [x if isinstance(x, Value) else self._emitter.constant(x, type) for x in operands]

    def _float(self, kind: type[Op], *operands: _Operand) -> Value:
        return self._emit(kind(*self._values(self.floats, operands)))

    def _integer(self, kind: type[Op], *operands: _Operand) -> Value:
        return self._emit(kind(*self._values(self._integers, operands)))

    def _test(self, predicate: str, *operands: _Operand) -> Value:
        return self._emit(arith.CmpF(predicate, *self._values(self.floats, operands)))

    def _where(self, x: Value, predicate: str, bound: _Operand, chosen: _Operand, otherwise: _Operand) -> Value:
        return self._float(arith.Select, self._test(predicate, x, bound), chosen, otherwise)

    def _polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        total = self._float(math.Fma, x, coefficients[-1], coefficients[-2])
        for coefficient in reversed(coefficients[:-2]):
            total = self._float(math.Fma, total, x, coefficient)
        return total

    def _reduce(self, x: Value, period: Sequence[float]) -> tuple[Value, Value]:
        """The nearest whole number of periods, and what is left."""
        count = self._float(math.RoundEven, self._float(arith.MulF, x, 1 / period[0]))
        for part in period:
            x = self._float(math.Fma, count, -part, x)
        return self._emit(arith.FPToSI(count, self._integers)), x

    def _scale(self, x: Value, exponent: Value) -> Value:
        bits = self._integer(arith.ShLI, self._integer(arith.AddI, exponent, _BIAS), _FRACTION_BITS)
        return self._float(arith.MulF, x, self._emit(arith.Bitcast(bits, self.floats)))

    def _exp_tail(self, r: Value) -> Value:
        """`exp(r) - 1` for |r| <= ln(2) / 2."""
        return self._float(arith.MulF, r, self._polynomial(r, [1 / factorial(n) for n in range(1, 14)]))

    def exp(self, x: Value) -> Value:
        n, r = self._reduce(self._where(x, "ogt", 710, 710, self._where(x, "ogt", -746, x, -746)), _LN2)
        half = self._integer(arith.ShRSI, n, 1)  # in two steps, the result can overflow or be subnormal
        near_one = self._float(arith.AddF, self._exp_tail(r), 1)
        return self._where(x, "uno", x, x, self._scale(self._scale(near_one, half), self._integer(arith.SubI, n, half)))

    def exp2(self, x: Value) -> Value:
        return self.exp(self._float(arith.MulF, x, log(2)))

    def expm1(self, x: Value) -> Value:
        large = self._float(arith.SubF, self.exp(x), 1)
        return self._where(self._float(math.AbsF, x), "olt", log(2) / 2, self._exp_tail(x), large)

    def tanh(self, x: Value) -> Value:
        tail = self.expm1(self._float(arith.MulF, self._float(math.AbsF, x), -2))
        return self._float(math.CopySign, self._float(arith.DivF, tail, self._float(arith.AddF, tail, 2)), x)

    def sinh(self, x: Value) -> Value:
        return self._float(arith.MulF, self.tanh(x), self.cosh(x))

    def cosh(self, x: Value) -> Value:
        """From half of `x`, so that nothing overflows before the result does."""
        root = self.exp(self._float(arith.MulF, self._float(math.AbsF, x), 0.5))
        half = self._float(arith.MulF, self._float(arith.MulF, root, 0.5), root)
        return self._float(arith.AddF, half, self._float(arith.DivF, 0.25, half))

    def erf(self, x: Value) -> Value:
        """By the series whose terms are all positive, which is long but loses nothing to cancellation."""
        size = self._float(math.AbsF, x)
        square = self._float(arith.MulF, size, size)
        series = self._polynomial(square, [2 ** (n + 1) / prod(range(1, 2 * n + 2, 2)) / sqrt(pi) for n in range(100)])
        result = self._float(
            arith.MulF, self._float(arith.MulF, series, size), self.exp(self._float(arith.NegF, square))
        )
        return self._float(math.CopySign, self._where(size, "ogt", 6, 1, result), x)

    def atan2(self, y: Value, x: _Operand = 1) -> Value:
        """The angle is brought into the first octant, and then halved twice."""
        rise, run = self._float(math.AbsF, y), self._float(math.AbsF, x)
        slope = self._float(
            arith.DivF, self._where(rise, "ogt", run, run, rise), self._where(rise, "ogt", run, rise, run)
        )
        slope = self._where(rise, "oeq", run, self._where(rise, "oeq", 0, 0, 1), slope)
        for _ in range(2):
            secant = self._float(math.Sqrt, self._float(math.Fma, slope, slope, 1))
            slope = self._float(arith.DivF, slope, self._float(arith.AddF, secant, 1))
        series = self._polynomial(
            self._float(arith.MulF, slope, slope), [4 * (-1) ** k / (2 * k + 1) for k in range(12)]
        )
        angle = self._float(arith.MulF, slope, series)
        angle = self._where(rise, "ogt", run, self._float(arith.SubF, pi / 2, angle), angle)
        angle = self._where(self._float(math.CopySign, 1, x), "olt", 0, self._float(arith.SubF, pi, angle), angle)
        return self._float(math.CopySign, angle, y)

    def _cosine(self, sine: Value) -> Value:
        return self._float(math.Sqrt, self._float(math.Fma, self._float(arith.NegF, sine), sine, 1))

    def asin(self, x: Value) -> Value:
        return self._where(self._float(math.AbsF, x), "ugt", 1, nan, self.atan2(x, self._cosine(x)))

    def acos(self, x: Value) -> Value:
        return self._where(self._float(math.AbsF, x), "ugt", 1, nan, self.atan2(self._cosine(x), x))

    def _log_of_double(self, x: Value, small: Value) -> Value:
        """`log(2x)` where the square of `x` would swamp 1, or overflow."""
        return self._where(x, "ogt", 2.0**28, self._float(arith.AddF, self.log(x), log(2)), small)

    def asinh(self, x: Value) -> Value:
        size = self._float(math.AbsF, x)
        root = self._float(math.Sqrt, self._float(math.Fma, x, x, 1))
        excess = self._float(math.Fma, size, self._float(arith.DivF, size, self._float(arith.AddF, root, 1)), size)
        return self._float(math.CopySign, self._log_of_double(size, self.log1p(excess)), x)

    def acosh(self, x: Value) -> Value:
        excess = self._float(
            arith.AddF, self._float(arith.SubF, x, 1), self._float(math.Sqrt, self._float(math.Fma, x, x, -1))
        )
        return self._where(x, "olt", 1, nan, self._log_of_double(x, self.log1p(excess)))

    def atanh(self, x: Value) -> Value:
        size = self._float(math.AbsF, x)
        excess = self._float(arith.DivF, self._float(arith.AddF, size, size), self._float(arith.SubF, 1, size))
        return self._float(math.CopySign, self._float(arith.MulF, self.log1p(excess), 0.5), x)

    def cbrt(self, x: Value) -> Value:
        """One step of Newton's method makes up for the rounding of the logarithm."""
        size = self._float(math.AbsF, x)
        guess = self.exp(self._float(arith.DivF, self.log(size), 3))
        error = self._float(arith.SubF, self._float(arith.DivF, size, self._float(arith.MulF, guess, guess)), guess)
        root = self._float(math.CopySign, self._float(math.Fma, error, 1 / 3, guess), x)
        return self._where(root, "uno", root, x, root)

    def remainder(self, x: Value, y: Value) -> Value:
        """Long division with digits of 24 bits, which is exact for operands that were at most `f32`."""
        rest = x
        for shift in range(264, -1, -24):
            divisor = self._float(arith.MulF, y, -(2.0**shift))
            digit = self._float(math.Trunc, self._float(arith.DivF, rest, divisor))
            rest = self._float(math.Fma, self._float(arith.NegF, digit), divisor, rest)
        return self._where(
            self._float(math.AbsF, x), "olt", self._float(math.AbsF, y), x, self._float(math.CopySign, rest, x)
        )

    def log(self, x: Value) -> Value:
        shift = self._where(x, "olt", 2.0 ** (1 - _BIAS), _FRACTION_BITS, 0)
        normal = self._float(arith.MulF, x, self._where(shift, "oeq", 0, 1, 2**_FRACTION_BITS))
        bits = self._integer(arith.SubI, self._emit(arith.Bitcast(normal, self._integers)), _SQRT_HALF_BITS)
        exponent = self._emit(arith.SIToFP(self._integer(arith.ShRSI, bits, _FRACTION_BITS), self.floats))
        bits = self._integer(arith.AddI, self._integer(arith.AndI, bits, 2**_FRACTION_BITS - 1), _SQRT_HALF_BITS)
        m = self._emit(arith.Bitcast(bits, self.floats))
        s = self._float(arith.DivF, self._float(arith.SubF, m, 1), self._float(arith.AddF, m, 1))
        series = self._polynomial(self._float(arith.MulF, s, s), [2 / n for n in range(1, 23, 2)])  # of 2 atanh(s)
        result = self._float(
            math.Fma, self._float(arith.SubF, exponent, shift), log(2), self._float(arith.MulF, s, series)
        )
        return self._where(x, "ult", 0, nan, self._where(x, "oeq", 0, -inf, self._where(x, "oeq", inf, inf, result)))

    def log2(self, x: Value) -> Value:
        return self._float(arith.DivF, self.log(x), log(2))

    def log10(self, x: Value) -> Value:
        return self._float(arith.DivF, self.log(x), log(10))

    def log1p(self, x: Value) -> Value:
        """The quotient makes up for the rounding of the sum."""
        total = self._float(arith.AddF, x, 1)
        result = self._float(arith.MulF, self.log(total), self._float(arith.DivF, x, self._float(arith.SubF, total, 1)))
        return self._where(total, "oeq", 1, x, self._where(x, "oeq", inf, inf, result))

    def _reduce_angle(self, x: Value, is_small: Value) -> Sequence[Value]:
        """The nearest whole number of quarter turns, and what is left. A scalar skips the work for large angles."""
        small = self._reduce(self._float(arith.Select, is_small, x, 0), _HALF_PI)
        if isinstance(x.type, ir.VectorType):
            large = self._reduce_large_angle(self._float(arith.Select, is_small, _LARGE_ANGLE, x))
            return [self._emit(arith.Select(is_small, *pair)) for pair in zip(small, large, strict=True)]
        choice = self._emitter.insert(scf.If.build(is_small, [ir.I64, ir.F64]))
        usual, rare = (self._emitter.at(region.entry) for region in choice.regions)
        usual.insert(scf.Yield(small))
        rare.insert(scf.Yield(_Series(rare, x.type)._reduce_large_angle(x)))
        return choice.results

    def _reduce_large_angle(self, x: Value) -> tuple[Value, Value]:
        """Payne and Hanek's reduction. For `x = m * 2**e`, only 192 bits of `2 / pi` matter to the quarter turns.

        Those above add whole turns. The product with `m` has 2 bits for the quadrant and 190 for the fraction.
        """
        emit, constant = self._emit, self._emitter.constant
        table, window = (ir.with_element(self.floats, ir.IntegerType(width)) for width in (1280, 192))
        bits = emit(arith.Bitcast(self._float(math.AbsF, x), self._integers))
        mantissa = self._integer(arith.OrI, self._integer(arith.AndI, bits, 2**_FRACTION_BITS - 1), 2**_FRACTION_BITS)
        biased = self._integer(arith.ShRUI, bits, _FRACTION_BITS)
        shift = self._integer(arith.SubI, _TWO_OVER_PI.bit_length() - 190 + _BIAS + _FRACTION_BITS, biased)
        digits = emit(
            arith.TruncI(emit(arith.ShRUI(constant(_TWO_OVER_PI, table), emit(arith.ExtUI(shift, table)))), window)
        )
        turns = emit(arith.MulI(emit(arith.ExtUI(mantissa, window)), digits))
        whole, high, low = (
            emit(arith.TruncI(emit(arith.ShRUI(turns, constant(lowest, window))), self._integers))
            for lowest in (190, 126, 62)
        )
        count = self._integer(arith.AddI, whole, self._integer(arith.ShRUI, high, 63))  # `high` is read as signed
        rest = self._float(
            math.Fma, emit(arith.UIToFP(low, self.floats)), 2.0**-64, emit(arith.SIToFP(high, self.floats))
        )
        sign = self._float(math.CopySign, 1, x)
        count = self._integer(arith.MulI, count, emit(arith.FPToSI(sign, self._integers)))
        return count, self._float(arith.MulF, rest, self._float(arith.MulF, sign, 2.0**-64 * pi / 2))

    def sin(self, x: Value, quarters: int = 0) -> Value:
        """The sine of `x` plus so many quarter turns."""
        size = self._float(math.AbsF, x)
        n, r = self._reduce_angle(x, self._test("olt", size, _LARGE_ANGLE))
        n, square = self._integer(arith.AddI, n, quarters), self._float(arith.MulF, r, r)
        even, odd = (self._polynomial(square, [(-1) ** k / factorial(2 * k + p) for k in range(9)]) for p in (0, 1))
        swapped, negated = (self._emit(arith.SIToFP(self._integer(arith.AndI, n, bit), self.floats)) for bit in (1, 2))
        result = self._where(swapped, "oeq", 0, self._float(arith.MulF, r, odd), even)
        result = self._float(arith.MulF, result, self._float(arith.SubF, 1, negated))
        return self._where(size, "olt", inf, result, nan)

    def cos(self, x: Value) -> Value:
        return self.sin(x, 1)

    def tan(self, x: Value) -> Value:
        return self._float(arith.DivF, self.sin(x), self.cos(x))

    def pow(self, x: Value, y: Value) -> Value:
        size = self._float(math.AbsF, x)
        result = self._where(size, "oeq", 1, 1, self.exp(self._float(arith.MulF, self.log(size), y)))
        half = self._float(arith.MulF, y, 0.5)
        whole = self._where(half, "oeq", self._float(math.Floor, half), result, self._float(math.CopySign, result, x))
        broken = self._where(x, "oeq", -inf, result, self._where(x, "olt", 0, nan, result))
        return self._where(y, "oeq", 0, 1, self._where(y, "oeq", self._float(math.Floor, y), whole, broken))


_FORMULAS: dict[type[Op], Callable[..., Value]] = {
    math.Exp: _Series.exp, math.Exp2: _Series.exp2, math.ExpM1: _Series.expm1, math.Tanh: _Series.tanh,
    math.Log: _Series.log, math.Log2: _Series.log2, math.Log10: _Series.log10, math.Log1p: _Series.log1p,
    math.Sin: _Series.sin, math.Cos: _Series.cos, math.Tan: _Series.tan, math.PowF: _Series.pow,
    math.FPowI: _Series.pow, math.Sinh: _Series.sinh, math.Cosh: _Series.cosh, math.Erf: _Series.erf,
    math.Atan: _Series.atan2, math.Atan2: _Series.atan2, arith.RemF: _Series.remainder,
    math.Asin: _Series.asin, math.Acos: _Series.acos, math.Asinh: _Series.asinh, math.Acosh: _Series.acosh,
    math.Atanh: _Series.atanh, math.Cbrt: _Series.cbrt,
}  # fmt: skip
_EXPANSIONS = Patterns()


@_EXPANSIONS.on(math.FPowI, benefit=2)
def _known_power(op: math.FPowI, emitter: Emitter) -> bool:
    """Squares and multiplies."""
    base, power = op.operands[0], arith.constant_integer(op.operands[1])
    if power is None:
        return False
    one = emitter.constant(1, base.type)
    result = base if power else one
    for bit in f"{abs(power):b}"[1:]:
        result = emitter.emit(arith.MulF(result, result))
        result = emitter.emit(arith.MulF(result, base)) if bit == "1" else result
    return emitter.replace(op, emitter.emit(arith.DivF(one, result)) if power < 0 else result)


@_EXPANSIONS.on(*_FORMULAS)
def _by_series(op: Op, emitter: Emitter) -> bool:
    (type,) = op.result_types
    if ir.element_of(type) not in (ir.F16, ir.BF16, ir.F32, *([] if isinstance(op, arith.RemF) else [ir.F64])):
        return False
    series = _Series(emitter, type)

    def widen(x: Value) -> Value:
        cast = arith.ExtF if isinstance(ir.element_of(x.type), ir.FloatType) else arith.SIToFP
        return x if x.type is series.floats else emitter.emit(cast(x, series.floats))

    result = _FORMULAS[op.__class__](series, *map(widen, op.operands))
    return emitter.replace(op, result if result.type is type else arith.TruncF(result, type))
