"""Complex functions as formulas on the parts, which emit at the insertion point.

They avoid overflow and cancellation as in Kahan, "Branch Cuts for Complex Elementary Functions" (1987). Division is
Smith's (1962), and recovers infinities and zeros as Annex G of the C standard does.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple, TypeAlias

from pyopt.dialects import arith, math
from pyopt.ir import Value
from pyopt.rewrite.emit import compare, constant, maximum, minimum, select
from pyopt.rewrite.emit.arithmetic import apply


class Parts(NamedTuple):
    real: Value
    imag: Value


def _choose(condition: Value, chosen: Parts, otherwise: Parts) -> Parts:
    return Parts(*(select(condition, a, b) for a, b in zip(chosen, otherwise, strict=True)))


def _is(x: Value, number: float) -> Value:
    return compare("oeq", x, number)


def _is_zero(z: Parts) -> Value:
    return _is(z.real, 0) & _is(z.imag, 0)


def _signed_as(magnitude: Value | float, x: Value) -> Value:
    return apply(math.CopySign, magnitude if isinstance(magnitude, Value) else constant(magnitude, x.type), x)


def _magnitudes(z: Parts) -> Parts:
    return Parts(apply(math.AbsF, z.real), apply(math.AbsF, z.imag))


def _larger_and_ratio(z: Parts) -> tuple[Value, Value]:
    """The ratio of the smaller magnitude to the larger is taken to be 0 for 0 / 0 and inf / inf."""
    x, y = _magnitudes(z)
    larger = select(_is(x, inf) | _is(y, inf), inf, maximum(x, y))
    ratio = minimum(x, y) / larger
    return larger, select(compare("uno", ratio, ratio), 0, ratio)


def _abs(z: Parts) -> Value:
    larger, ratio = _larger_and_ratio(z)
    return larger * apply(math.Sqrt, ratio * ratio + 1)


def _angle(z: Parts) -> Value:
    return apply(math.Atan2, z.imag, z.real)


def _multiply(a: Parts, b: Parts) -> Parts:
    return Parts(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def divide_plainly(a: Parts, b: Parts) -> Parts:
    """It overflows for a divisor beyond the root of the largest float."""
    norm = b.real * b.real + b.imag * b.imag
    return Parts((a.real * b.real + a.imag * b.imag) / norm, (a.imag * b.real - a.real * b.imag) / norm)


def _divide(a: Parts, b: Parts) -> Parts:
    (p, q), (c, d), a_sizes, b_sizes = a, b, _magnitudes(a), _magnitudes(b)
    is_flat = compare("oge", *b_sizes)
    # A steep divisor is made flat by turning both numbers a quarter.
    (x, y), (u, v) = _choose(is_flat, a, Parts(q, -p)), _choose(is_flat, b, Parts(d, -c))
    ratio = v / u
    scale = u + v * ratio
    usual = Parts((x + y * ratio) / scale, (y - x * ratio) / scale)

    def direction(z: Parts, sizes: Parts) -> Parts:
        zero, one = (constant(number, p.type) for number in (0, 1))
        return Parts(
            *(_signed_as(select(_is(size, inf), one, zero), part) for part, size in zip(z, sizes, strict=True))
        )

    def scaled_product(left: Parts, right: Parts, factor: float) -> Parts:
        return Parts(*(part * factor for part in _multiply(left, Parts(right.real, -right.imag))))

    a_is_infinite, b_is_infinite = (_is(sizes.real, inf) | _is(sizes.imag, inf) for sizes in (a_sizes, b_sizes))
    pole = _signed_as(inf, c)
    special = _choose(b_is_infinite & ~a_is_infinite, scaled_product(a, direction(b, b_sizes), 0), usual)
    special = _choose(a_is_infinite & ~b_is_infinite, scaled_product(direction(a, a_sizes), b, inf), special)
    special = _choose(_is_zero(b), Parts(pole * p, pole * q), special)
    return _choose(compare("uno", usual.real, usual.real) & compare("uno", usual.imag, usual.imag), special, usual)


def _exp(z: Parts) -> Parts:
    """Where `exp(x)` overflows, its product with a sine may not, so it is then applied in two halves."""
    whole, half = apply(math.Exp, z.real), apply(math.Exp, z.real * 0.5)
    turns = apply(math.Cos, z.imag), apply(math.Sin, z.imag)
    real, imag = (select(_is(whole, inf), turn * half * half, turn * whole) for turn in turns)
    return Parts(real, select(_is(z.imag, 0), z.imag, imag))


def _expm1(z: Parts) -> Parts:
    less_one, half_sine = apply(math.ExpM1, z.real), apply(math.Sin, z.imag * 0.5)
    imag = select(_is(z.imag, 0), z.imag, apply(math.Exp, z.real) * apply(math.Sin, z.imag))
    return Parts(less_one * apply(math.Cos, z.imag) - half_sine * half_sine * 2, imag)


def _log(z: Parts) -> Parts:
    return Parts(apply(math.Log, _abs(z)), _angle(z))


def _log1p(z: Parts) -> Parts:
    """Where `1 + x` is the larger part, `x` itself is the larger less one, and has lost no bits."""
    shifted = Parts(z.real + 1, z.imag)
    larger, ratio = _larger_and_ratio(shifted)
    less_one = select(compare("oeq", larger, shifted.real), z.real, larger - 1)
    return Parts(apply(math.Log1p, less_one) + apply(math.Log1p, ratio * ratio) * 0.5, _angle(shifted))


def _sqrt(z: Parts) -> Parts:
    x, y = _magnitudes(z)
    larger = apply(math.Sqrt, x * 0.5 + _abs(z) * 0.5)
    smaller = select(_is(y, inf), y, select(_is(larger, 0), 0, y / (larger * 2)))
    real, imag = _choose(compare("olt", z.real, 0), Parts(smaller, larger), Parts(larger, smaller))
    return Parts(real, _signed_as(imag, z.imag))


def _rsqrt(z: Parts) -> Parts:
    return _divide(Parts(constant(1, z.real.type), constant(0, z.real.type)), _sqrt(z))


def _pow(z: Parts, power: Parts) -> Parts:
    length, angle = _abs(z), _angle(z)
    scale = apply(math.PowF, length, power.real) * apply(math.Exp, -(power.imag * angle))
    turn = power.real * angle + power.imag * apply(math.Log, length)
    zero, one = (constant(number, length.type) for number in (0, 1))
    usual = Parts(scale * apply(math.Cos, turn), scale * apply(math.Sin, turn))
    vanishes = _is(length, 0) & compare("ogt", power.real, 0)
    return _choose(_is_zero(power), Parts(one, zero), _choose(vanishes, Parts(zero, zero), usual))


def _sin(z: Parts) -> Parts:
    x, y = z
    return Parts(apply(math.Sin, x) * apply(math.Cosh, y), apply(math.Cos, x) * apply(math.Sinh, y))


def _cos(z: Parts) -> Parts:
    x, y = z
    return Parts(apply(math.Cos, x) * apply(math.Cosh, y), -(apply(math.Sin, x) * apply(math.Sinh, y)))


def _tanh(z: Parts) -> Parts:
    """`(sinh 2x + i sin 2y) / (cosh 2x + cos 2y)`, with the numerator and the divisor scaled by `2 exp(-2|x|)`."""
    size, cosine = apply(math.AbsF, z.real), apply(math.Cos, z.imag)
    less_one = apply(math.ExpM1, size * -2.0)
    weight = (less_one + 1) * cosine * 4
    divisor = less_one * less_one + weight * cosine
    real = apply(math.ExpM1, size * -4.0) / divisor
    return Parts(_signed_as(real, z.real), weight * apply(math.Sin, z.imag) / divisor)


def _tan(z: Parts) -> Parts:
    turned = _tanh(Parts(-z.imag, z.real))
    return Parts(turned.imag, -turned.real)


def _atan2(y: Parts, x: Parts) -> Parts:
    squares = zip(_multiply(x, x), _multiply(y, y), strict=True)
    root = _sqrt(Parts(*(a + b for a, b in squares)))
    logarithm = _log(_divide(Parts(x.real - y.imag, x.imag + y.real), root))
    return Parts(logarithm.imag, -logarithm.real)


def _sign(z: Parts) -> Parts:
    length = _abs(z)
    return _choose(_is_zero(z), z, Parts(z.real / length, z.imag / length))


Formulas: TypeAlias = dict[str, Callable[..., Any]]

FORMULAS: Formulas = {
    "complex.abs": _abs,
    "complex.add": lambda a, b: Parts(a.real + b.real, a.imag + b.imag),
    "complex.angle": _angle,
    "complex.atan2": _atan2,
    "complex.conj": lambda z: Parts(z.real, apply(arith.NegF, z.imag)),
    "complex.cos": _cos,
    "complex.div": _divide,
    "complex.eq": lambda a, b: compare("oeq", a.real, b.real) & compare("oeq", a.imag, b.imag),
    "complex.exp": _exp,
    "complex.expm1": _expm1,
    "complex.log": _log,
    "complex.log1p": _log1p,
    "complex.mul": _multiply,
    "complex.neg": lambda z: Parts(-z.real, -z.imag),
    "complex.neq": lambda a, b: compare("une", a.real, b.real) | compare("une", a.imag, b.imag),
    "complex.pow": _pow,
    "complex.rsqrt": _rsqrt,
    "complex.sign": _sign,
    "complex.sin": _sin,
    "complex.sqrt": _sqrt,
    "complex.sub": lambda a, b: Parts(a.real - b.real, a.imag - b.imag),
    "complex.tan": _tan,
    "complex.tanh": _tanh,
}
"""By the name of the op. Each takes the `Parts` of its operands, and gives `Parts` or a real value."""
