"""Replaces `exp`, `log`, `tanh` and `erf` on `f32` by arithmetic with no branch and no call, for scalars and vectors.

The coefficients, lowest power first, are minimax fits of the relative error on the stated intervals.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf, nan

from pyopt import ir
from pyopt.dialects import arith, math
from pyopt.ir import Op, Value
from pyopt.manager import Pass, option
from pyopt.rewrite.constant_pool import ConstantPool

_EXP = (0.49999994, 0.1666652, 0.041668396, 0.008368802, 0.0013814453)
"""(exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2."""
_LOG = (-0.49999988, 0.33333325, -0.25001583, 0.20001978, -0.16609067, 0.14181738, -0.13243029, 0.1290498, -0.07622332)
"""(log(1 + f) - f) / f^2 for 1 + f between sqrt(1/2) and sqrt(2)."""
_TANH = (-0.3333328, 0.13331442, -0.05373969, 0.020639, -0.0057048844)
"""(tanh(x) - x) / x^3 in powers of x^2, for |x| <= 0.625."""
_ERF = (0.12837917, -0.37612626, 0.112835854, -0.026853811, 0.0051883245, -0.00080101634, 7.8537545e-05)
"""erf(x) / x - 1 in powers of x^2, for |x| <= 1."""
_LOG_ERFC = (-1.8496056, -2.6389656, -0.84313536, -0.041424543, 0.009749327, -0.0017136056, 0.0001542287)
"""log(1 - erf(x)) in powers of x - 1, for x from 1 to 4."""

_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
"""The first has so few bits that its product with an exponent is exact."""
_FRACTION_BITS, _BIAS = 23, 127
_ROUNDER, _ROUNDER_BITS = 1.5 * 2**_FRACTION_BITS, 0x4B400000
"""A sum with this number is rounded to an integer, which its low bits then hold."""
_SQRT_HALF_BITS = 0x3F3504F3

_Operand = Value | float


class MathPolynomialApproximation(Pass, name="math-polynomial-approximation"):
    """Replace `exp`, `log`, `tanh` and `erf` on floats of up to 32 bits by inline polynomials."""

    fma: bool = option(default=True, help="Use `math.fma`, which is slow on a processor that lacks it.")

    def run(self, op: Op) -> None:
        approximate_functions(op, fma=self.fma)


class _Formulas:
    """Emits arithmetic in the shape of one op, before it. A Python number stands for a constant."""

    def __init__(self, op: Op, pool: ConstantPool, fma: bool) -> None:
        self._op, self._pool, self._fma, self._emit = op, pool, fma, ir.Builder.before(op).emit
        self._floats, self._integers = (ir.with_element(op.result_types[0], each) for each in (ir.F32, ir.I32))

    def _values(self, type: ir.Type, *operands: _Operand) -> list[Value]:
        return [
            x if isinstance(x, Value) else self._pool.place(arith.Constant.of(x, type), self._op).results[0]
            for x in operands
        ]

    def _float(self, kind: type[Op], *operands: _Operand) -> Value:
        return self._emit(kind(*self._values(self._floats, *operands)))

    def _integer(self, kind: type[Op], *operands: _Operand) -> Value:
        return self._emit(kind(*self._values(self._integers, *operands)))

    def _test(self, predicate: str, x: Value, bound: float) -> Value:
        return self._emit(arith.CmpF(predicate, *self._values(self._floats, x, bound)))

    def _choose(self, condition: Value, chosen: _Operand, otherwise: _Operand) -> Value:
        return self._float(arith.Select, condition, chosen, otherwise)

    def _at_most(self, x: Value, bound: float) -> Value:
        """A NaN stays."""
        return self._choose(self._test("ogt", x, bound), bound, x)

    def _multiply_add(self, a: _Operand, b: _Operand, c: _Operand) -> Value:
        return (
            self._float(math.Fma, a, b, c) if self._fma else self._float(arith.AddF, self._float(arith.MulF, a, b), c)
        )

    def _polynomial(self, x: Value, coefficients: Sequence[float]) -> Value:
        total = self._multiply_add(x, coefficients[-1], coefficients[-2])
        for coefficient in reversed(coefficients[:-2]):
            total = self._multiply_add(total, x, coefficient)
        return total

    def _bits(self, x: Value) -> Value:
        return self._emit(arith.Bitcast(x, self._integers))

    def _scale(self, x: Value, exponent: Value) -> Value:
        """`x * 2^exponent`, where that power is a normal number."""
        bits = self._integer(arith.ShLI, self._integer(arith.AddI, exponent, _BIAS), _FRACTION_BITS)
        return self._float(arith.MulF, x, self._emit(arith.Bitcast(bits, self._floats)))

    def _split_exp(self, x: Value) -> tuple[Value, Value]:
        """A number near 1 and an integer n, whose product with 2^n is exp(x)."""
        shifted = self._multiply_add(x, _LOG2_E, _ROUNDER)
        n = self._float(arith.SubF, shifted, _ROUNDER)
        r = self._multiply_add(n, -_LN2_LOW, self._multiply_add(n, -_LN2_HIGH, x))
        tail = self._multiply_add(self._polynomial(r, _EXP), self._float(arith.MulF, r, r), r)
        return self._float(arith.AddF, tail, 1), self._integer(arith.SubI, self._bits(shifted), _ROUNDER_BITS)

    def exp(self, x: Value) -> Value:
        # An underflow is slow on some processors, and a masked softmax is full of them.
        vanishes = self._test("olt", x, -104)
        near_one, n = self._split_exp(self._choose(vanishes, 0, self._at_most(x, 89)))
        half = self._integer(arith.ShRSI, n, 1)  # in two steps, the result can overflow or be subnormal
        return self._choose(vanishes, 0, self._scale(self._scale(near_one, half), self._integer(arith.SubI, n, half)))

    def log(self, x: Value) -> Value:
        subnormal = self._test("olt", x, 2.0 ** (1 - _BIAS))
        normal = self._float(arith.MulF, x, self._choose(subnormal, 2**_FRACTION_BITS, 1))
        bits = self._integer(arith.SubI, self._bits(normal), _SQRT_HALF_BITS)
        exponent = self._emit(arith.SIToFP(self._integer(arith.ShRSI, bits, _FRACTION_BITS), self._floats))
        exponent = self._float(arith.SubF, exponent, self._choose(subnormal, _FRACTION_BITS, 0))
        bits = self._integer(arith.AddI, self._integer(arith.AndI, bits, 2**_FRACTION_BITS - 1), _SQRT_HALF_BITS)
        f = self._float(arith.SubF, self._emit(arith.Bitcast(bits, self._floats)), 1)
        small = self._multiply_add(
            self._polynomial(f, _LOG), self._float(arith.MulF, f, f), self._float(arith.MulF, exponent, _LN2_LOW)
        )
        result = self._multiply_add(exponent, _LN2_HIGH, self._float(arith.AddF, small, f))
        result = self._choose(self._test("oeq", x, inf), inf, self._choose(self._test("oeq", x, 0), -inf, result))
        return self._choose(self._test("ult", x, 0), nan, result)

    def tanh(self, x: Value) -> Value:
        size = self._at_most(self._float(math.AbsF, x), 10)
        square = self._float(arith.MulF, size, size)
        small = self._multiply_add(self._polynomial(square, _TANH), self._float(arith.MulF, square, size), size)
        power = self._scale(*self._split_exp(self._float(arith.AddF, size, size)))
        large = self._float(arith.SubF, 1, self._float(arith.DivF, 2, self._float(arith.AddF, power, 1)))
        return self._float(math.CopySign, self._choose(self._test("ogt", size, 0.625), large, small), x)

    def erf(self, x: Value) -> Value:
        size = self._at_most(self._float(math.AbsF, x), 4)
        small = self._multiply_add(self._polynomial(self._float(arith.MulF, size, size), _ERF), size, size)
        rest = self._scale(*self._split_exp(self._polynomial(self._float(arith.SubF, size, 1), _LOG_ERFC)))
        large = self._float(arith.SubF, 1, rest)
        return self._float(math.CopySign, self._choose(self._test("ogt", size, 1), large, small), x)


_FORMULAS: dict[type[Op], Callable[[_Formulas, Value], Value]] = {
    math.Exp: _Formulas.exp,
    math.Log: _Formulas.log,
    math.Tanh: _Formulas.tanh,
    math.Erf: _Formulas.erf,
}


def approximate_functions(root: Op, *, fma: bool) -> None:
    """`f16` and `bf16` are computed in `f32`. Wider floats and tensors are left alone."""
    pool = ConstantPool(root)
    for op in root.walk(arith.FloatUnary):
        formula, given = _FORMULAS.get(type(op)), op.operand.type
        if (
            formula is None
            or isinstance(given, ir.TENSOR_TYPES)
            or ir.element_of(given) not in (ir.F16, ir.BF16, ir.F32)
        ):
            continue
        emit, wide = ir.Builder.before(op).emit, ir.with_element(given, ir.F32)
        result = formula(_Formulas(op, pool, fma), op.operand if given is wide else emit(arith.ExtF(op.operand, wide)))
        op.replace_with([result if given is wide else emit(arith.TruncF(result, given))])
