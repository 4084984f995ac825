"""Floats as MLIR writes them: six digits if those read back exactly, else all that matter, else the bits in hex."""

from __future__ import annotations

from functools import lru_cache

from pyopt.ir.builtin.floats import FloatFormat

_SHORT = 6
_MAX_PADDING = 3


@lru_cache(maxsize=4096)
def spell_float(bits: int, format: FloatFormat) -> str:
    parts = format.split(bits)
    if parts is not None:
        negative, significand, exponent = parts
        sign = "-" if negative else ""
        if not significand:
            return f"{sign}0.000000e+00"
        digits, power = _decimal(significand, exponent, _SHORT)
        if format.encode_ratio(negative, int(digits) * 10 ** max(power, 0), 10 ** max(-power, 0)) == bits:
            return f"{sign}{digits[0]}.{digits[1:]:0<{_SHORT}}e{power + len(digits) - 1:+03}"
        precision = 2 + (format.fraction_bits + 1) * 59 // 196
        text = _long_form(*_decimal(significand, exponent, precision), precision)
        if "." in text:
            return sign + text
    return f"0x{bits:X}"


def _decimal(significand: int, exponent: int, precision: int) -> tuple[str, int]:
    """Digits and a power of ten. Like LLVM, this first cuts spare digits off and then rounds half up."""
    zeros = (significand & -significand).bit_length() - 1
    significand, exponent = significand >> zeros, exponent + zeros
    number, power = (significand << exponent, 0) if exponent >= 0 else (significand * 5**-exponent, exponent)
    spare = max(0, number.bit_length() - (precision * 196 + 58) // 59) * 59 // 196  # 196/59 is just above log2(10)
    number, power = number // 10**spare, power + spare
    if (excess := len(str(number)) - precision) > 0:
        number, power = (number // 10 ** (excess - 1) + 5) // 10, power + excess
    digits = str(number).rstrip("0")
    return digits, power + len(str(number)) - len(digits)


def _long_form(digits: str, power: int, precision: int) -> str:
    leading = power + len(digits) - 1
    if power > _MAX_PADDING or (power >= 0 and leading >= precision) or leading < -_MAX_PADDING:
        return f"{digits[0]}.{digits[1:] or '0'}E{leading:+}"
    if power >= 0:
        return digits + "0" * power
    padded = digits.rjust(1 - power, "0")
    return f"{padded[:power]}.{padded[power:]}"
