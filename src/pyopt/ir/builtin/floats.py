"""Binary floating-point formats, and exact conversion between their bits and numbers.

As a Python float, a NaN has the same sign and the same leading bits of its fraction. So the bits of every format of up
to 64 bits survive `decode` and `encode`, those of a signalling NaN too.
"""

from __future__ import annotations

import math
import struct
from typing import Literal, NamedTuple

_DOUBLE_FRACTION_BITS = 52


class FloatFormat(NamedTuple):
    """A sign, an exponent and a fraction.

    `specials` says which codes are not numbers: IEEE's infinities and NaNs; one NaN with all bits set; one NaN in
    place of negative zero; or none.
    """

    exponent_bits: int
    fraction_bits: int
    bias: int
    specials: Literal["ieee", "ones", "minus zero", "none"] = "ieee"
    signed: bool = True
    stores_leading_bit: bool = False

    @property
    def width(self) -> int:
        return self.signed + self.exponent_bits + self.stores_leading_bit + self.fraction_bits

    @property
    def quiet_bit(self) -> int:
        """The bit that a quiet NaN has and a signalling one lacks; 0 in a format that has no such pair."""
        return 1 << (self.fraction_bits - 1) if self.specials == "ieee" else 0

    @property
    def _sign(self) -> int:
        return self.signed << (self.exponent_bits + self.fraction_bits)

    @property
    def _largest(self) -> int:
        """The code of the largest finite number."""
        ones = (1 << (self.exponent_bits + self.fraction_bits)) - 1
        return ones - {"ieee": 1 << self.fraction_bits, "ones": 1}.get(self.specials, 0)

    def split(self, bits: int) -> tuple[bool, int, int] | None:
        """(negative, m, e) such that the magnitude is exactly m * 2**e; None for infinities and NaNs."""
        code = self._code(bits)
        magnitude = code & ~self._sign
        if magnitude > self._largest or (self.specials == "minus zero" and code == self._sign):
            return None
        exponent, significand = divmod(magnitude, 1 << self.fraction_bits)
        if exponent or not self.fraction_bits:
            significand += 1 << self.fraction_bits
        else:
            exponent = 1
        return code != magnitude, significand, exponent - self.bias - self.fraction_bits

    def decode(self, bits: int) -> float:
        """The nearest Python float, which is exact for formats of up to 64 bits."""
        parts = self.split(bits)
        if parts is None:
            magnitude = _not_finite(bits, self.fraction_bits) if self.specials == "ieee" else math.nan
        else:
            try:
                magnitude = math.ldexp(parts[1], parts[2])
            except OverflowError:
                magnitude = math.inf
        return -magnitude if self._code(bits) & self._sign else magnitude

    def encode(self, value: float) -> int:
        """The bits of the nearest number, ties to even. An int is rounded once, not by way of a Python float."""
        negative = value < 0 or (isinstance(value, float) and math.copysign(1, value) < 0)
        if isinstance(value, float) and math.isnan(value) and self.specials == "ieee":
            payload = int.from_bytes(struct.pack(">d", value)) % (1 << _DOUBLE_FRACTION_BITS)
            return self._beyond(negative) | (payload << self.fraction_bits >> _DOUBLE_FRACTION_BITS or self.quiet_bit)
        if isinstance(value, float) and not math.isfinite(value):
            return self._beyond(negative)
        return self.encode_ratio(negative, *abs(value).as_integer_ratio())

    def encode_ratio(self, negative: bool, numerator: int, denominator: int) -> int:
        """The bits nearest to the magnitude `numerator / denominator`."""
        subnormal = self.fraction_bits > 0
        lowest = subnormal - self.bias
        exponent = numerator.bit_length() - denominator.bit_length()
        exponent -= (numerator << max(-exponent, 0)) < (denominator << max(exponent, 0))
        exponent = max(exponent, lowest) if numerator else lowest
        shift = self.fraction_bits - exponent
        numerator, denominator = numerator << max(shift, 0), denominator << max(-shift, 0)
        significand, rest = divmod(numerator, denominator)
        significand += 2 * rest + (significand & 1) > denominator
        # A carry out of the significand runs into the exponent, as it should.
        magnitude = max(0, ((exponent + self.bias - 1) << self.fraction_bits) + significand)
        if magnitude > self._largest:
            return self._beyond(negative)
        negative &= magnitude > 0 or self.specials != "minus zero"
        return self._bits(magnitude | negative * self._sign)

    def _beyond(self, negative: bool) -> int:
        """What the format gives on overflow: an infinity, or else its NaN, or else its largest number."""
        if self.specials == "minus zero":
            return self._sign
        magnitude = self._largest + (self.specials != "none")
        return self._bits(magnitude | negative * self._sign)

    def _code(self, bits: int) -> int:
        """The bits without a stored leading bit."""
        if not self.stores_leading_bit:
            return bits
        high, low = divmod(bits, 1 << self.fraction_bits)
        return (high >> 1 << self.fraction_bits) | low

    def _bits(self, code: int) -> int:
        if not self.stores_leading_bit:
            return code
        high, low = divmod(code, 1 << self.fraction_bits)
        normal = high % (1 << self.exponent_bits) > 0
        return ((high << 1 | normal) << self.fraction_bits) | low


def _not_finite(bits: int, fraction_bits: int) -> float:
    """The positive infinity or NaN that has the fraction of these bits."""
    fraction = bits % (1 << fraction_bits)
    payload = fraction << _DOUBLE_FRACTION_BITS >> fraction_bits
    if fraction and not payload:
        return math.nan
    number: float = struct.unpack(">d", (0x7FF << _DOUBLE_FRACTION_BITS | payload).to_bytes(8))[0]
    return number


FLOAT_FORMATS = {
    "f16": FloatFormat(5, 10, 15),
    "bf16": FloatFormat(8, 7, 127),
    "tf32": FloatFormat(8, 10, 127),
    "f32": FloatFormat(8, 23, 127),
    "f64": FloatFormat(11, 52, 1023),
    "f80": FloatFormat(15, 63, 16383, stores_leading_bit=True),
    "f128": FloatFormat(15, 112, 16383),
    "f8E5M2": FloatFormat(5, 2, 15),
    "f8E4M3": FloatFormat(4, 3, 7),
    "f8E3M4": FloatFormat(3, 4, 3),
    "f8E4M3FN": FloatFormat(4, 3, 7, "ones"),
    "f8E5M2FNUZ": FloatFormat(5, 2, 16, "minus zero"),
    "f8E4M3FNUZ": FloatFormat(4, 3, 8, "minus zero"),
    "f8E4M3B11FNUZ": FloatFormat(4, 3, 11, "minus zero"),
    "f8E8M0FNU": FloatFormat(8, 0, 127, "ones", signed=False),
    "f6E2M3FN": FloatFormat(2, 3, 1, "none"),
    "f6E3M2FN": FloatFormat(3, 2, 3, "none"),
    "f4E2M1FN": FloatFormat(2, 1, 1, "none"),
}
